"""reservoird.fit() beside scikit-learn's RidgeCV, the whole call of each, on the same states.

RidgeCV gets its best: its quick leave-one-out mode, every core, and standardised float64 states.
"""

import functools
import time

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.preprocessing import StandardScaler

import reservoird

TEST_ROWS = 5000
RIDGES = np.logspace(-10, 6, 17)  # as many decades as we search


def best_times(*calls, rounds=5):
    times = np.empty((rounds, len(calls)))
    for row in times:
        for i, call in enumerate(calls):
            start = time.perf_counter()
            call()
            row[i] = time.perf_counter() - start
    return times.min(axis=0)


def compare(rows, nodes, target=0):
    config = {"task": {"kind": "narma"}, "source": {"kind": "esn", "nodes": nodes}}
    states, _, targets = reservoird.simulate(config, 200 + rows + TEST_ROWS)
    states, targets = StandardScaler().fit_transform(states[200:].astype(float)), targets[200:, 0]
    train, test = (states[:rows], targets[:rows]), (states[rows:], targets[rows:])
    model = reservoird.fit(*train)
    peers = {"the same ridges": RidgeCV(RIDGES), "its own three": RidgeCV()}
    ours, unscored, *theirs = best_times(
        lambda: reservoird.fit(*train), lambda: reservoird.fit(*train, train="all"),
        *(functools.partial(peer.fit, *train) for peer in peers.values()))
    (predicting,) = best_times(lambda: model.predict(test[0]))
    print(f"{rows} x {nodes}: fit {1e3 * ours:.0f} ms ({1e3 * unscored:.0f} with no held-out score)"
          f", test NMSE {1 - model.score(*test):.5f}, predict {1e3 * predicting:.0f} ms")
    for (name, peer), seconds in zip(peers.items(), theirs):
        verdict = f" (target {target}{', MISSED' if seconds < target * ours else ''})"
        print(f"    RidgeCV, {name}: {1e3 * seconds:.1f} ms, test NMSE {1 - peer.score(*test):.5f},"
              f" ratio {seconds / ours:.2f}{verdict if target else ''}")


if __name__ == "__main__":
    compare(20_000, 300, target=2)
    compare(5000, 100)
    compare(500, 20)
    small = {"source": {"kind": "ring"}, "run": {"train": 500, "frames": 1000}}
    print(f"run() of 1000 frames: {1e3 * best_times(lambda: reservoird.run(small))[0]:.0f} ms")
