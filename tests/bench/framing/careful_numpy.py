"""The peer: an int16 capture to a test score, by a careful NumPy user who is handed the timing and
trusts the clock. It prints the test's NMSE, and the seconds since NumPy was loaded."""
import sys
import time
from fractions import Fraction

import numpy as np

CHUNK = 1 << 16  # samples


def node_means(trace: np.ndarray, hold: Fraction) -> np.ndarray:
    """Of the part of each node that has settled. A row is the fewest nodes of whole samples."""
    width = hold.numerator
    node, place = np.divmod(np.arange(width) * hold.denominator, width)
    window = ((node[:, None] == np.arange(hold.denominator)) & (place >= 0.15 * width)[:, None])
    window = (window / window.sum(axis=0)).astype(np.float32).squeeze()
    rows = np.asarray(trace[:len(trace) // width * width]).reshape(-1, width)
    means, step = np.empty((len(rows), *window.shape[1:]), np.float32), CHUNK // width
    for first in range(0, len(rows), step):
        np.matmul(rows[first:first + step].astype(np.float32), window,
                  out=means[first:first + step])
    return means


def test_nmse(states: np.ndarray, targets: np.ndarray, washout: int, train: int) -> float:
    """The ridge is chosen by generalised cross-validation, from one eigendecomposition."""
    end = washout + train
    mean, level = states[washout:end].mean(axis=0), targets[washout:end].mean()
    x, y = (states[washout:end] - mean).astype(np.float64), targets[washout:end] - level
    powers, axes = np.linalg.eigh(x.T @ x)
    products = axes.T @ (y @ x)
    gains = 1 / (powers + powers.mean() * np.logspace(-12, 0, 17)[:, None])
    left = y @ y - (products ** 2 * gains * (2 - powers * gains)).sum(axis=1)
    best = np.argmin(left / (train - (powers * gains).sum(axis=1)) ** 2)
    weights = (axes @ (products * gains[best])).astype(np.float32)
    errors = (states[end:] - mean) @ weights + level - targets[end:]
    return float(np.mean(errors ** 2) / targets[end:].var())


def main(folder: str, nodes: int, hold: Fraction, start: int, washout: int, train: int) -> None:
    began = time.perf_counter()
    targets = np.load(f"{folder}/task.npy")[:, 1]
    end = start + int(len(targets) * nodes * hold)
    trace = np.load(f"{folder}/trace.npy", mmap_mode="r")[start:end]
    nmse = test_nmse(node_means(trace, hold).reshape(-1, nodes), targets, washout, train)
    print(nmse, time.perf_counter() - began)


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), Fraction(sys.argv[3]), *map(int, sys.argv[4:]))
