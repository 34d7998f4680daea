"""Reading text: `reservoir inspect`, start-up included, against numpy.loadtxt already imported."""
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Callable

import numpy as np

RESERVOIR = Path(os.environ["RESERVOIRD_BUILD"]) / "reservoir"
CASES = [  # name, columns, format, delimiter
    ("oscilloscope", 3, "%.6e", ","),
    ("50 nodes", 50, "%.6f", ","),
    ("333 nodes, 17 digits", 333, "%.17g", "\t"),
    ("savetxt's default", 50, "%.18e", " "),
    ("ADC codes", 1, "%d", ","),
]
SIZE = 16 << 20


def best_seconds(job: Callable[[], object]) -> float:
    times = []
    for _ in range(2):
        start = time.perf_counter()
        job()
        times.append(time.perf_counter() - start)
    return min(times)


def inspect(path: Path) -> None:
    subprocess.run([RESERVOIR, "inspect", path], check=True, stdout=subprocess.DEVNULL)


def peak_megabytes(path: Path) -> float:
    """Linux would charge our own memory to a child, so ask the child while it reads a pipe."""
    with subprocess.Popen([RESERVOIR, "inspect", "-"], stdin=subprocess.PIPE,
                          stdout=subprocess.DEVNULL) as child:
        subprocess.run(["cat", path], stdout=child.stdin, check=True)
        status = Path(f"/proc/{child.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) / 1024


def main(path: Path) -> None:
    random = np.random.default_rng(1)
    for name, columns, form, delimiter in CASES:
        values = random.normal(size=(30000 // columns, columns)) * (3000 if form == "%d" else 1)
        np.savetxt(path, values, fmt=form, delimiter=delimiter)
        text = path.read_bytes()
        path.write_bytes(text * (SIZE // len(text)))
        ours = best_seconds(lambda: inspect(path))
        theirs = best_seconds(lambda: np.loadtxt(path, delimiter=delimiter))
        print(f"{name:22} {path.stat().st_size / ours / 1e6:5.0f} MB/s "
              f"{theirs / ours:5.1f}x numpy.loadtxt")
    small = peak_megabytes(path)
    path.write_bytes(path.read_bytes() * 10)
    print(f"peak memory {small:.1f} MB, and {peak_megabytes(path):.1f} MB on ten times the rows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder) / "table.txt")
