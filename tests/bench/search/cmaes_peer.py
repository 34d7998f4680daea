"""Counts the evaluations that our CMA-ES and python3-cmaes need to get below 1e-8.

Both start at the origin with unit spread and the default population. Runs that end in
Rosenbrock's local minimum are counted apart.
"""
import statistics
import subprocess
import sys
from typing import Callable

import cmaes  # type: ignore
import numpy as np

GOAL = 1e-8
STUCK = 1e-9
SEEDS = 11
ALLOWED = 1.2

FUNCTIONS: dict[str, Callable[[np.ndarray], float]] = {
    "sphere": lambda x: np.sum((x - 3) ** 2),
    "ellipsoid": lambda x: np.sum(np.logspace(0, 6, len(x)) * (x - 3) ** 2),
    "rosenbrock": lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2),
}


def peer_count(name: str, dimensions: int, seed: int) -> int:
    peer = cmaes.CMA(mean=np.zeros(dimensions), sigma=1.0, seed=seed)
    while True:
        points = [peer.ask() for _ in range(peer.population_size)]
        scores = [FUNCTIONS[name](point) for point in points]
        peer.tell(list(zip(points, scores)))
        if min(scores) <= GOAL:
            return peer.generation * peer.population_size
        if max(scores) - min(scores) <= STUCK * min(scores):
            return 0


def median_and_stuck(counts: list[int]) -> tuple[float, int]:
    return statistics.median(count for count in counts if count), counts.count(0)


def compare(program: str, name: str, dimensions: int) -> float:
    output = subprocess.check_output([program, name, str(dimensions), str(SEEDS)])
    ours, we_stuck = median_and_stuck([int(line) for line in output.split()])
    theirs, they_stuck = median_and_stuck(
        [peer_count(name, dimensions, seed) for seed in range(SEEDS)])
    print(f"{name:10} {dimensions:2}-D: ours {ours:6.0f} ({we_stuck} stuck), "
          f"python3-cmaes {theirs:6.0f} ({they_stuck} stuck), ratio {ours / theirs:.2f}")
    return ours / theirs


if __name__ == "__main__":
    print(f"Median evaluations over {SEEDS} seeds")
    ratios = [compare(sys.argv[1], name, size) for name in FUNCTIONS for size in (5, 10, 20)]
    sys.exit(max(ratios) > ALLOWED)
