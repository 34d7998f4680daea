"""`reservoir fit` on a file of states against careful.py: whole processes, both on all cores.

Usage: states_bench.py RESERVOIR [FRAMESxFEATURES...]
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

SIZES = ["200000x50", "12000x300", "10000x2000", "10000x4000", "2500x4900", "2000x100000"]
CAMERA_PIXELS = 10_000  # from here on the states are bytes
CAUSES, ROWS_AT_ONCE, SECONDS, TARGET = 20, 250, 2.5, 2
# A child starts with its parent's peak of memory, so a small process stands between.
MEASURE = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.check_call(sys.argv[1:])
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write_data(folder: Path, frames: int, features: int) -> int:
    """Noisy nonlinear mixtures of a few causes, and a target that needs the nonlinearity."""
    random = np.random.default_rng(features)
    causes = random.standard_normal((frames, CAUSES), dtype=np.float32)
    mixing = 0.2 * random.standard_normal((CAUSES, features), dtype=np.float32)
    biases = 0.5 * random.standard_normal(features, dtype=np.float32)
    camera = features >= CAMERA_PIXELS
    states = np.empty((frames, features), np.uint8 if camera else np.float32)
    for row in range(0, frames, ROWS_AT_ONCE):
        part = np.tanh(causes[row:row + ROWS_AT_ONCE] @ mixing + biases)
        part += 0.02 * random.standard_normal(part.shape, dtype=np.float32)
        states[row:row + ROWS_AT_ONCE] = 128 + 100 * part if camera else part
    target = causes[:, 0] * causes[:, 1] + causes[:, 2] + 0.1 * random.standard_normal(frames)
    np.save(folder / "x.npy", states)
    np.save(folder / "y.npy", target.astype(np.float32)[:, None])
    (folder / "fit.yaml").write_text("source: {kind: file, path: x.npy, states: 0..-1}\n"
                                     "task: {kind: file, path: y.npy, target: 0}\n")
    return states.nbytes


def best_run(command: list[str], folder: Path) -> tuple[float, float, str]:
    """Its seconds, megabytes and output."""
    runs: list[tuple[float, float, str]] = []
    end = time.monotonic() + SECONDS
    # The first run pays for memory that the machine has not touched lately.
    while len(runs) < 2 or time.monotonic() < end and len(runs) < 5:
        output, usage = subprocess.check_output([sys.executable, "-c", MEASURE, *command],
                                                cwd=folder, text=True).splitlines()
        seconds, kilobytes = map(float, usage.split())
        runs.append((seconds, kilobytes * 1024e-6, output))
    return min(runs)


def compare(reservoir: str, size: str, folder: Path) -> None:
    frames, features = map(int, size.split("x"))
    data = write_data(folder, frames, features) / 1e6
    ours, memory, output = best_run([reservoir, "fit", "fit.yaml", "--json"], folder)
    error = json.loads(output)["nrmse_mean"]
    print(f"{frames} x {features}, {data:.0f} MB: ours {ours:.3f} s, {memory:.0f} MB,"
          f" NRMSE {error:.4f}")
    for kind in "float64", "float32":
        script = str(Path(__file__).resolve().with_name("careful.py"))
        peer, memory, output = best_run([sys.executable, script, "x.npy", "y.npy", kind], folder)
        peer_error, inside = map(float, output.split())
        print(f"  NumPy, {kind}: {peer:.3f} s, {memory:.0f} MB, NRMSE {peer_error:.4f};"
              f" ratio {peer / ours:.2f}, or {inside / ours:.2f} without starting Python"
              + (" (MISSED)" if kind == "float64" and peer < TARGET * ours else "")
              + (" (OUR ERROR IS LARGER)" if error > 1.03 * peer_error else ""), flush=True)


def main(reservoir: str, *sizes: str) -> None:
    for size in sizes or SIZES:
        with tempfile.TemporaryDirectory() as folder:
            compare(str(Path(reservoir).resolve()), size, Path(folder))


if __name__ == "__main__":
    main(*sys.argv[1:])
