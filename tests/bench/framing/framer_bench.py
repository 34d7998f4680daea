"""Framing 16-bit samples, locking and tracking included, beside NumPy's reshape and mean, which
trusts the nominal clock and needs a whole number of samples a node."""
import subprocess
import sys
import tempfile
import timeit

import numpy as np

TARGET = 4
CASES = [(50, 2, 200_000), (50, 4, 100_000), (50, 8, 100_000), (50, 50, 30_000), (333, 16, 15_000),
         (7, 8, 500_000)]


def numpy_seconds(trace, nodes, hold, dtype):
    cube = trace[:len(trace) // (nodes * hold) * nodes * hold].reshape(-1, nodes, hold)
    return min(timeit.repeat(lambda: cube.mean(axis=2, dtype=dtype), number=1, repeat=2))


def main(program):
    print(f"nodes  samples/node    MS/s  first lock  times mean()  times float32  once locked"
          f" (target {TARGET})")
    for nodes, hold, frames in CASES:
        with tempfile.NamedTemporaryFile() as file:
            command = [program, *map(str, (nodes, hold, frames)), file.name]
            seconds, locking = map(float, subprocess.check_output(command).split()[-2:])
            trace = np.fromfile(file.name, np.int16)
        plain, single = (numpy_seconds(trace, nodes, hold, dtype) for dtype in (None, np.float32))
        print(f"{nodes:5} {hold:13} {len(trace) / 1e6 / seconds:7.0f} {locking * 1e3:8.1f} ms "
              f"{plain / seconds:13.1f} {single / seconds:14.1f} "
              f"{plain / (seconds - locking):12.1f}")


if __name__ == "__main__":
    main(sys.argv[1])
