"""One whole evaluation of a delay network, against the paper's method in NumPy and scikit-learn.

Usage: fit_bench.py RIDGE_TIMER RESERVOIR
"""

import json
import subprocess
import sys
import tempfile
import time
import timeit

import numpy as np
from sklearn.linear_model import RidgeCV

from bench.networks.numpy_networks import PAPER_DDN, DelayNetwork

WASHOUT, TRAIN_END, FRAMES, LAGS = 400, 8000, 12000, 16
# The paper's range. We search seventeen decades.
RIDGES = (1e-8, 1e-7, 1e-6)
CONFIG = {
    "task": {"kind": "narma"},
    "source": PAPER_DDN,
    "run": {"washout": WASHOUT, "train": TRAIN_END - WASHOUT, "frames": FRAMES},
    "fit": {"validation": FRAMES - TRAIN_END, "max_lag": LAGS - 1},
}


def narma(inputs: np.ndarray) -> np.ndarray:
    """The target y(n + 1) of each input u(n)."""
    y = np.zeros(len(inputs) + 1)
    for n in range(9, len(inputs)):
        y[n + 1] = (0.3 * y[n] + 0.05 * y[n] * y[n - 9:n + 1].sum()
                    + 1.5 * inputs[n - 9] * inputs[n] + 0.1)
    return y[1:]


def validation_nrmse(states: np.ndarray, targets: np.ndarray, lag: int) -> float:
    model = RidgeCV(alphas=RIDGES, cv=5)
    model.fit(states[WASHOUT:TRAIN_END], targets[WASHOUT - lag:TRAIN_END - lag])
    wanted = targets[TRAIN_END - lag:FRAMES - lag]
    return float(np.sqrt(np.mean((model.predict(states[TRAIN_END:]) - wanted) ** 2) / wanted.var()))


def time_peer() -> float:
    inputs = np.random.default_rng(1).uniform(0, 0.5, FRAMES)
    targets = narma(inputs)
    start = time.perf_counter()
    states = DelayNetwork(PAPER_DDN).run(inputs)
    simulated = time.perf_counter()
    profile = [validation_nrmse(states, targets, lag) for lag in range(LAGS)]
    end = time.perf_counter()
    print(f"NumPy: {simulated - start:.2f} s to simulate and {end - simulated:.2f} s to fit;"
          f" NRMSE {min(profile):.4f} at lag {np.argmin(profile)}")
    return end - start


def main(timer: str, reservoir: str) -> None:
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as config:
        json.dump(CONFIG, config)
        config.flush()
        command = [reservoir, "fit", config.name, "--json"]
        result = json.loads(subprocess.check_output(command))
        print(f"ours: NRMSE {result['validation_nrmse_mean']:.4f} at lag {result['lag']}")
        ours = float(subprocess.check_output([timer, "fit", config.name]))
        process = min(timeit.repeat(lambda: subprocess.check_output(command), number=1, repeat=5))
    peer = time_peer()
    print(f"one evaluation  ours {1e3 * ours:.1f} ms  NumPy {1e3 * peer:.0f} ms"
          f"  ratio {peer / ours:.0f} (target 200{', MISSED' if peer < 200 * ours else ''})")
    print(f"the same as a process of its own  {1e3 * process:.1f} ms  ratio {peer / process:.0f}")


if __name__ == "__main__":
    main(*sys.argv[1:])
