"""What a frame of a .npy file costs the whole daemon, hashing included, with `lms` on 300 nodes.

The peer only reads the same file into float32 states, in cache-sized pieces. Give the build folder
of another version to time that too.
"""
import functools
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

FRAMES, FEW, NODES, PIECE, ROUNDS = 200_000, 1000, 300, 100, 5
CASES = {"float32": (1, 0), "float64": (1 / 3, 0), "int16": (1000, 0), "uint8": (20, 128)}
CONFIG = f"""
source: {{kind: file, path: states.npy, states: 0..{NODES - 1}, target: {NODES}}}
readouts: {{main: {{rule: lms}}}}
"""


def learn(build, folder, name):
    subprocess.run([Path(build) / "reservoird", folder / "lms.yaml", f"--set=source.path={name}"],
                   check=True, capture_output=True, cwd=folder)


def read(folder, name):
    rows, states = np.load(folder / name, mmap_mode="r"), np.empty((PIECE, NODES), "f4")
    for start in range(0, len(rows), PIECE):
        states[:] = rows[start:start + PIECE, :NODES]


def nanoseconds_a_frame(jobs):
    times = np.empty((ROUNDS, len(jobs), 2))
    for turn, job, size in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[job](("few.npy", "states.npy")[size])
        times[turn, job, size] = time.perf_counter() - start
    return np.diff(times.min(axis=0))[:, 0] / (FRAMES - FEW) * 1e9


def main(folder, builds):
    (folder / "lms.yaml").write_text(CONFIG)
    values = np.random.default_rng(1).standard_normal((FRAMES, NODES + 1), "f4")
    values[:, NODES] = values[:, :NODES].sum(axis=1) / 20
    for dtype, (gain, level) in CASES.items():
        stored = (values * np.array([gain], "f8" if dtype == "float64" else "f4") + level)
        np.save(folder / "states.npy", stored.astype(dtype, copy=False))
        np.save(folder / "few.npy", stored[:FEW].astype(dtype))
        peer, ours, *others = nanoseconds_a_frame(
            [functools.partial(read, folder)]
            + [functools.partial(learn, build, folder) for build in builds])
        print(f"{dtype:8} {ours:4.0f} ns a frame; NumPy only reads it in {peer:.0f}"
              + "".join(f"; the other build {other:.0f}, {other / ours:.2f}x" for other in others))


if __name__ == "__main__":
    with TemporaryDirectory() as temporary:
        main(Path(temporary), [os.environ["RESERVOIRD_BUILD"], *sys.argv[1:]])
