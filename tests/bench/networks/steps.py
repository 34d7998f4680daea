"""Times `esn` and `ddn` in the daemon, with a task and an LMS readout, beside NumPy's bare steps.

Usage: steps.py RESERVOIRD [NODES]...

All run on one core, and the peers in float32, which is their fastest.
"""
import json
import os
import subprocess
import sys
import tempfile
import timeit
from typing import Any

import numpy as np
import scipy.sparse

from bench.networks.numpy_networks import (PAPER_DDN, DelayNetwork, EchoStateNetwork,
                                           SparseDelayNetwork)


def frames_for(source: dict[str, Any], multiplications: float) -> int:
    return max(3, int(multiplications / (source["nodes"] ** 2 + 200 ** 2)))


def daemon_seconds(daemon: str, source: dict[str, Any]) -> float:
    experiment = {"source": source, "task": {"kind": "narma"},
                  "readouts": {"main": {"rule": "lms"}},
                  "run": {"frames": frames_for(source, 1e10), "rate": "max"},
                  "publish": {"telemetry": "off", "stream": "off"}, "control": {"endpoint": "off"}}
    with tempfile.NamedTemporaryFile("w", suffix=".yaml") as file:
        json.dump(experiment, file)
        file.flush()
        done = subprocess.run([daemon, file.name, "--json"], check=True, capture_output=True)
    summary = json.loads(done.stdout)
    return float(summary["seconds"] / summary["frames"])


def peer_seconds(network: EchoStateNetwork, frames: int) -> float:
    inputs = np.random.default_rng(1).uniform(0, 0.5, frames)
    return min(timeit.repeat(lambda: network.run(inputs), number=1, repeat=3)) / frames


def report(title: str, ours: float, peers: dict[str, float], target: float) -> None:
    ratio = min(peers.values()) / ours
    times = "".join(f"  {name} {1e6 * seconds:.2f} us" for name, seconds in peers.items())
    print(f"{title:24}  reservoird {1e6 * ours:.2f} us{times}  ratio {ratio:.1f} "
          f"(target {target}{', MISSED' if ratio < target else ''})", flush=True)


def compare_esn(daemon: str, nodes: int, connectivity: float) -> None:
    source = {"kind": "esn", "nodes": nodes, "connectivity": connectivity, "leak": 0.9,
              "weight_scale": 3 / (nodes * connectivity) ** 0.5, "input_scale": 1, "bias_scale": 1}
    network, frames = EchoStateNetwork(source, dtype=np.float32), frames_for(source, 3e8)
    peers = {"NumPy": peer_seconds(network, frames)}
    if connectivity < 1:
        network.weights = scipy.sparse.csr_matrix(network.weights)
        peers["SciPy sparse"] = peer_seconds(network, frames)
    report(f"esn {nodes}, {connectivity:.0%} linked", daemon_seconds(daemon, source), peers, 2)


def compare_ddn(daemon: str, nodes: int) -> None:
    source = {**PAPER_DDN, "nodes": nodes}
    peers = {name: peer_seconds(kind(source, dtype=np.float32), frames_for(source, 1e9))
             for name, kind in (("NumPy", DelayNetwork), ("SciPy sparse", SparseDelayNetwork))}
    report(f"ddn {nodes}", daemon_seconds(daemon, source), peers, 2)


def main() -> None:
    daemon, *sizes = sys.argv[1:]
    os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    for nodes in map(int, sizes or ["300"]):
        compare_esn(daemon, nodes, 1)
        compare_esn(daemon, nodes, 0.1)
        compare_ddn(daemon, nodes)


if __name__ == "__main__":
    main()
