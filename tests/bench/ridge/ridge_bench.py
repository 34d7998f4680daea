"""`rule: ridge`, online outputs and early solves included, against the normal equations in NumPy.

Usage: ridge_bench.py RIDGE_TIMER
"""

import subprocess
import sys
import timeit

import numpy as np
import scipy.linalg

RIDGE = 0.1
SHAPES = [(8000, 300, 1), (8000, 7, 1), (8000, 50, 30), (8000, 333, 30), (8000, 2000, 1)]


def normal_equations(states: np.ndarray, targets: np.ndarray) -> np.ndarray:
    centred = states - states.mean(axis=0)
    gram = centred.T @ centred
    gram.flat[::len(gram) + 1] += RIDGE
    factor = scipy.linalg.cho_factor(gram, overwrite_a=True, check_finite=False)
    return scipy.linalg.cho_solve(factor, centred.T @ targets, check_finite=False)


def compare(timer: str, frames: int, features: int, targets: int) -> None:
    random = np.random.default_rng(1)
    x, y = random.normal(size=(frames, features)), random.normal(size=(frames, targets))
    peer = min(timeit.repeat(lambda: normal_equations(x, y), number=1,
                             repeat=10 if features < 1000 else 2))
    ours = float(subprocess.check_output(
        [timer, "rule", *map(str, (frames, features, targets, RIDGE))]))
    print(f"ridge {frames} x {features:4}, {targets:2} targets  ours {1e3 * ours:7.2f} ms"
          f"  NumPy/SciPy {1e3 * peer:7.2f} ms  ratio {peer / ours:.2f}"
          f" (target 1{', MISSED' if peer < ours else ''})", flush=True)


if __name__ == "__main__":
    for shape in SHAPES:
        compare(sys.argv[1], *shape)
