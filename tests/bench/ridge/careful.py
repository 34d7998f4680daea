"""Ridge regression as a careful NumPy user writes it: one eigendecomposition of the smaller Gram
matrix gives every ridge, and generalised cross-validation picks one, which costs nothing more.

Usage: careful.py STATES.npy TARGETS.npy float64|float32; prints the test NRMSE and its own seconds
"""

import sys
import time

import numpy as np

TRAIN_SHARE = 0.7


def fit(states: np.ndarray, targets: np.ndarray, kind: str = "float64") -> np.ndarray:
    """Weights on the raw states, a column for each target, with the intercepts as the last row."""
    frames, features = states.shape
    x = states.astype(kind)
    mean, target_mean = x.mean(axis=0), targets.mean(axis=0, dtype=kind)
    x -= mean
    y = targets - target_mean
    scale = np.sqrt(np.einsum("ij,ij->j", x, x) / frames)
    scale[scale == 0] = 1
    if features <= frames:
        values, vectors = np.linalg.eigh(x.T @ x / np.outer(scale, scale))
        along = vectors.T @ (x.T @ y / scale[:, None])
    else:
        x /= scale
        values, vectors = np.linalg.eigh(x @ x.T)
        values, vectors = values[1:], vectors[:, 1:]  # centring leaves nothing in one direction
        along = vectors.T @ y
    values = np.maximum(values, np.finfo(kind).eps * values[-1]).astype(float)
    ridges = 10.0 ** (round(np.log10(frames)) + np.arange(-14, 3))[:, None]
    left = ridges / (values + ridges)
    if features <= frames:
        explained = (1 - left ** 2) / values @ along ** 2
        errors = np.abs((y.astype(float) ** 2).sum(axis=0) - explained)
    else:
        errors = left ** 2 @ along ** 2
    freedom = frames - 1 - len(values) + left.sum(axis=1)
    best = ridges[np.argmin(errors / freedom[:, None] ** 2, axis=0), 0]
    solved = vectors @ (along / (values[:, None] + best)).astype(kind)
    weights = (solved if features <= frames else x.T @ solved) / scale[:, None]
    return np.vstack([weights, target_mean - mean @ weights])


def nrmse(weights: np.ndarray, states: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Of each target."""
    kind = np.result_type(states, np.float32)
    errors = states.astype(kind, copy=False) @ weights[:-1].astype(kind) + weights[-1] - targets
    return np.asarray(np.sqrt((errors ** 2).mean(axis=0) / targets.var(axis=0)))


def main(states_path: str, targets_path: str, kind: str) -> None:
    start = time.perf_counter()
    states, targets = np.load(states_path, mmap_mode="r"), np.load(targets_path)
    train = round(TRAIN_SHARE * len(states))
    weights = fit(states[:train], targets[:train], kind)
    print(nrmse(weights, states[train:], targets[train:]).mean(), time.perf_counter() - start)


if __name__ == "__main__":
    main(*sys.argv[1:])
