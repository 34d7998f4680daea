"""The capacity of 100 nodes on 100,000 frames for 5000 targets, against NumPy on all cores.

Usage: capacity_bench.py RESERVOIR

Ours is timed as a process, from the file to the JSON, and also finds the ranks and the faulty nodes
and checks that the targets are orthogonal. NumPy starts with the arrays in memory.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.polynomial import legendre

NODES, FRAMES = 100, 100_000
DELAYS = [126, 49, 19, 11, 7]  # the longest at each degree
PAST = DELAYS[0]
TILE_TARGETS = 512


def echo_states(inputs: np.ndarray) -> np.ndarray:
    random = np.random.default_rng(2)
    weights = 0.9 * np.linalg.qr(random.normal(size=(NODES, NODES)))[0]
    states = np.outer(inputs, random.uniform(-0.3, 0.3, NODES)) + random.uniform(-0.2, 0.2, NODES)
    for before, now in zip(states, states[1:]):
        np.tanh(now + weights @ before, out=now)
    return states.astype(np.float32)


def list_targets() -> list[list[tuple[int, int]]]:
    """Each as its factors: (delay, degree)."""
    return [list(Counter(delays).items()) for degree, longest in enumerate(DELAYS, 1)
            for delays in itertools.combinations_with_replacement(range(longest + 1), degree)]


def numpy_capacity(states: np.ndarray, inputs: np.ndarray, dtype: type) -> float:
    """One QR, then products with tiles of targets that are made in place."""
    centred = states[PAST:] - states[PAST:].mean(axis=0, dtype=float)
    basis = np.linalg.qr(centred)[0].astype(dtype, copy=False)
    polynomials = np.ascontiguousarray(legendre.legvander(inputs, len(DELAYS)).T, dtype)
    targets, frames = list_targets(), len(basis)
    tile = np.empty((TILE_TARGETS, frames), dtype)
    capacities = []
    for first in range(0, len(targets), TILE_TARGETS):
        some = targets[first:first + TILE_TARGETS]
        squares = np.empty(len(some))
        for index, (row, factors) in enumerate(zip(tile, some)):
            series = [polynomials[degree, PAST - delay:len(inputs) - delay]
                      for delay, degree in factors]
            np.multiply(series[0], series[1] if len(series) > 1 else 1, out=row)
            for more in series[2:]:
                row *= more
            squares[index] = row @ row
        capacities.append(np.square(tile[:len(some)] @ basis).sum(axis=1) / squares)
    found, chance = np.concatenate(capacities), NODES / frames
    return float(np.sum(found[found > 2 * chance] - chance) / (1 - chance))


def best_of(work: Callable[[], float]) -> tuple[float, float]:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        total = work()
        times.append(time.perf_counter() - start)
    return min(times), total


def main(reservoir: str) -> None:
    inputs = np.random.default_rng(1).uniform(-1, 1, FRAMES + PAST).astype(np.float32)
    states = echo_states(inputs)
    with tempfile.TemporaryDirectory() as folder:
        np.save(Path(folder, "states.npy"), np.c_[states, inputs])
        (config := Path(folder, "bench.yaml")).write_text(json.dumps({
            "source": {"kind": "file", "path": "states.npy", "input": NODES},
            "characterise": {"delays": DELAYS}}))

        def characterise() -> float:
            command = [reservoir, "characterise", str(config), "--json"]
            result = json.loads(subprocess.check_output(command))
            assert result["frames"]["used"] == FRAMES and result["rank"] == NODES
            assert sum(result["capacity"]["targets"]) == len(list_targets())
            return float(result["capacity"]["total"])

        ours, total = best_of(characterise)
    print(f"{len(list_targets())} targets, {len(os.sched_getaffinity(0))} cores: "
          f"ours {ours:.2f} s, total {total:.2f}")
    for dtype in (np.float64, np.float32):
        peer, total = best_of(lambda: numpy_capacity(states, inputs, dtype))
        print(f"NumPy, products in {dtype.__name__}: {peer:.2f} s, total {total:.2f}"
              f"  ratio {peer / ours:.2f} (target 2{', MISSED' if peer < 2 * ours else ''})")


if __name__ == "__main__":
    main(*sys.argv[1:])
