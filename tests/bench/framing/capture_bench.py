"""An int16 capture to a test score, as whole processes, beside careful NumPy that is handed the
timing. Both sides may use every core. Ours also follows the clock, checks every frame for slips and
clipping, and hashes the files."""
import json
import subprocess
import sys
import tempfile
import time
from fractions import Fraction
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from lab import NO_SOCKETS, RESERVOIR, RESERVOIRD, as_options, reservoir, write_config

TARGET, ROUNDS, WASHOUT, START = 2, 3, 100, 1234
CASES = [(50, 5, 5000), (50, 5, 200_000), (50, 40, 5000), (50, 40, 60_000), (200, 5, 20_000),
         (50, Fraction(5, 2), 200_000), (50, Fraction(29, 4), 100_000)]
PEER = Path(__file__).with_name("careful_numpy.py")


def write_capture(folder, nodes, hold, frames):
    """NARMA-10 through a modulator in a loop, a detector of a tenth of a node, and a noisy ADC."""
    random = np.random.default_rng(frames)
    u, y = random.uniform(0, 0.5, frames), [0.0] * (frames + 1)
    for n in range(9, frames):
        y[n + 1] = np.tanh(0.3 * y[n] + 0.05 * y[n] * sum(y[n - 9:n + 1])
                           + 1.5 * u[n - 9] * u[n] + 0.1)
    np.save(folder / "task.npy", np.c_[u, y[1:]])
    config = write_config(folder, {
        "task": {"kind": "file", "path": "task.npy", "input": 0, "target": 1},
        "drive": {"nodes": nodes, "rate": 1e6, "samples_per_node": 1},
        "source": {"kind": "file", "path": "trace.npy", "rate": 1e6 * hold},
        "readouts": {"main": {"rule": "ridge"}},
        "run": {"washout": WASHOUT, "train": frames * 7 // 10}})
    reservoir("drive", config, "-o", folder / "drive.npy")
    rest = 100 * (nodes + 1)
    light = np.r_[np.zeros(rest), 0.5 * np.load(folder / "drive.npy"), np.zeros(rest)] + 0.3
    trips = light[:len(light) // (nodes + 1) * (nodes + 1)].reshape(-1, nodes + 1)
    for before, trip in zip(trips, trips[1:]):
        trip[:] = np.sin(0.9 * before + trip)
    fine, skip = hold.as_integer_ratio()
    keep, memory, codes = np.exp(-10 / fine), [0.0], []
    noise = random.normal(0, 20, 2_000_000)
    step = 1_000_000 // fine * skip
    for piece in np.split(trips.ravel(), range(step, trips.size, step)):
        volts, memory = lfilter([1 - keep], [1, -keep], 25_000 * piece.repeat(fine), zi=memory)
        volts = volts[::skip]
        codes.append((volts + noise[random.integers(500_000):][:len(volts)]).astype(np.int16))
    np.save(folder / "trace.npy", np.concatenate(codes)[int(rest * hold) - START:])
    return config


def timed(*command):
    began = time.perf_counter()
    output = subprocess.run(list(map(str, command)), check=True, capture_output=True).stdout
    return time.perf_counter() - began, output


def compare(folder, config, nodes, hold, frames):
    ways = {f"{name}, {timing}": [*command, "--json", *as_options(keys)]
            for name, command in (("fit", [RESERVOIR, "fit", config]),
                                  ("daemon", [RESERVOIRD, config, *as_options(NO_SOCKETS)]))
            for timing, keys in (("start", [f"source.start={START - 0.5}"]), ("blind", []))}
    ways["peer"] = [sys.executable, PEER, folder, nodes, hold, START, WASHOUT, frames * 7 // 10]
    rounds = [{way: timed(*command) for way, command in ways.items()} for _ in range(ROUNDS)]
    whole = min(times["peer"][0] for times in rounds)
    loaded, nmse = min(tuple(map(float, times.pop("peer")[1].split()))[::-1] for times in rounds)
    for way in rounds[0]:
        seconds, output = min(times[way] for times in rounds)
        result = json.loads(output)
        test = (result.get("networks") or [result["readouts"]["main"]])[0]["test"]
        print(f"{nodes:5} {float(hold):7g} {frames:7}  {way:14} {seconds * 1e3:6.0f} "
              f"{whole * 1e3:6.0f} {whole / seconds:6.2f} {loaded / seconds:13.2f} "
              f"{test['nmse']:8.4f} {nmse:7.4f}")
        assert test["nmse"] < 1.03 * nmse and test["frames"] > 0.99 * (0.3 * frames - WASHOUT)


if __name__ == "__main__":
    print(f"nodes samples  frames  {'':14}     ms   peer  ratio  NumPy loaded     NMSE    peer"
          f"  (target {TARGET})")
    for case in CASES:
        with tempfile.TemporaryDirectory() as name:
            compare(Path(name), write_capture(Path(name), *case), *case)
