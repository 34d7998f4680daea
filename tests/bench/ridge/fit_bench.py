"""One whole evaluation of a delay network, on one core: against the paper's own method, with a
RidgeCV for each lag, and against careful NumPy, which fits all the lags at once.

Usage: fit_bench.py RESERVOIR
"""

import json
import os
import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np
from sklearn.linear_model import RidgeCV

import reservoird
from bench.networks.numpy_networks import PAPER_DDN, DelayNetwork, SparseDelayNetwork
from bench.ridge import careful

WASHOUT, TRAIN_END, FRAMES, LAGS, NETWORKS = 400, 8000, 12000, 16, 20
# The paper's range. We search seventeen decades.
RIDGES = (1e-8, 1e-7, 1e-6)
CONFIG = {
    "task": {"kind": "narma"},
    "source": PAPER_DDN,
    "run": {"washout": WASHOUT, "train": TRAIN_END - WASHOUT, "frames": FRAMES},
    "fit": {"validation": FRAMES - TRAIN_END, "max_lag": LAGS - 1},
}


def validation_nrmse(states: np.ndarray, targets: np.ndarray, lag: int) -> float:
    model = RidgeCV(alphas=RIDGES, cv=5)
    model.fit(states[WASHOUT:TRAIN_END], targets[WASHOUT - lag:TRAIN_END - lag])
    wanted = targets[TRAIN_END - lag:FRAMES - lag]
    return float(np.sqrt(np.mean((model.predict(states[TRAIN_END:]) - wanted) ** 2) / wanted.var()))


def papers_profile(states: np.ndarray, targets: np.ndarray) -> np.ndarray:
    return np.array([validation_nrmse(states, targets, lag) for lag in range(LAGS)])


def careful_profile(states: np.ndarray, targets: np.ndarray) -> np.ndarray:
    lagged = np.column_stack([np.roll(targets, lag) for lag in range(LAGS)])
    weights = careful.fit(states[WASHOUT:TRAIN_END], lagged[WASHOUT:TRAIN_END])
    return careful.nrmse(weights, states[TRAIN_END:], lagged[TRAIN_END:])


def compare(ours: float, process: float) -> None:
    # Our series, since the error differs far more between series than between networks.
    _, inputs, targets = reservoird.simulate({"task": CONFIG["task"], "source": PAPER_DDN}, FRAMES)
    inputs, targets = inputs[:, 0].astype(float), targets[:, 0].astype(float)
    for name, network, method in (
            ("the paper's method", DelayNetwork(PAPER_DDN), papers_profile),
            ("careful NumPy", SparseDelayNetwork(PAPER_DDN, dtype=np.float32), careful_profile)):
        start = time.perf_counter()  # starting Python is not counted
        states = network.run(inputs)
        simulating = time.perf_counter() - start
        profile = method(states, targets)
        peer = time.perf_counter() - start
        print(f"{name}: {peer:.3f} s, {simulating:.3f} of it to simulate,"
              f" NRMSE {profile.min():.4f} at lag {profile.argmin()};"
              f" ratio {peer / ours:.1f}, or {peer / process:.1f} to a process")


def best_time(command: list[str]) -> float:
    return min(timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=3))


def main(reservoir: str) -> None:
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump(CONFIG, config)
        config.flush()
        command = [reservoir, "fit", config.name, "--json"]
        result = json.loads(subprocess.check_output(command))
        print(f"ours: NRMSE {result['validation_nrmse_mean']:.4f} at lag {result['lag']}")
        ours = best_time([*command, "--networks", str(NETWORKS)]) / NETWORKS
        process = best_time(command)
    print(f"ours: {1e3 * ours:.1f} ms each of {NETWORKS}, or {1e3 * process:.1f} ms as a process")
    compare(ours, process)


if __name__ == "__main__":
    main(*sys.argv[1:])
