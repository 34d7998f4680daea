"""Delay loops of six kinds and an oscilloscope, which share nothing with the product. A case plays
the file from `reservoir drive`, and is scored beside states that are cut with the true timing."""
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.signal import lfilter

from lab import reservoir, reservoird, write_config

FINE = 10  # steps of the simulation in a node
RESPONSES = {  # to the echo x and the drive j
    "modulator": lambda x, j: np.sin(0.75 * x + 0.45 * j + 0.4) ** 2,
    "overdriven": lambda x, j: np.sin(0.75 * x + 2.3 * j + 0.4) ** 2,
    "saturating": lambda x, j: np.tanh(0.7 * x + 1.2 * j + 0.3),
    "mackey-glass": lambda x, j: 0.9 * (x + 0.5 * j + 0.9) / (1 + np.abs(x + 0.5 * j + 0.9) ** 3),
    "cavity": lambda x, j: 0.75 * np.exp(0.8j) * x + 0.5 * j + 0.35,
    "dark cavity": lambda x, j: 0.75 * np.exp(0.8j) * x + 0.5 * j,
}
MASKS = ("uniform", "binary", "pedestal", "levels")
TIMINGS = ("start", "marker", "sync", "blind")


@dataclass
class Case:
    response: str = "modulator"
    nodes: int = 50
    low_pass: float = 0.2  # nodes
    detuning: float = 1  # nodes by which the loop is longer than a frame
    mask: str = "uniform"
    samples_per_node: float = 5
    ppm: float = 40
    codes: float = 28  # of the ADC, for the deviation of the trace
    noise: float = 0.1  # codes
    poles: int = 0  # of a detector, each with the time constant `low_pass`
    lead: float = 311.3  # nodes of silence
    seed: int = 1
    frames: int = 3000

    def light(self, levels):
        delay = round((self.nodes + self.detuning) * FINE)
        keep = np.exp(-1 / (FINE * self.low_pass))
        settle = 40 * delay + int(np.ceil(self.lead)) * FINE
        drive = np.r_[np.zeros(settle), np.repeat(levels, FINE), np.zeros(4 * delay)]
        echo, memory, pieces = np.zeros(delay), [0.0], []
        for piece in drive[:len(drive) // delay * delay].reshape(-1, delay):
            echo, memory = lfilter([1 - keep], [1, -keep], RESPONSES[self.response](echo, piece),
                                   zi=memory)
            pieces.append(echo)
        light = np.concatenate(pieces)
        light = np.abs(light) ** 2 if "cavity" in self.response else light
        for _ in range(self.poles):
            light = lfilter([1 - keep], [1, -keep], light)
        return light, settle

    def capture(self, levels, seed=0):
        """The samples, and the time of each in nodes after the drive's start."""
        light, settle = self.light(levels)
        times = np.arange(-self.lead, len(levels) + self.nodes,
                          1 / (self.samples_per_node * (1 + self.ppm * 1e-6)))
        volts = np.interp(times * FINE + settle - 1, np.arange(len(light)), light)
        driven = light[settle:settle + FINE * len(levels)]
        volts = self.codes * (volts - driven.mean()) / driven.std()
        noise = np.random.default_rng(seed).normal(0, self.noise, len(volts))
        return np.round(volts + noise).astype("f4"), times

    def own_mask(self, seed):
        random = np.random.default_rng([seed, self.nodes])
        if self.mask == "pedestal":
            return random.uniform(1, 2, self.nodes)
        return random.choice([-1, -0.6, -0.2, 0.2, 0.6, 1], self.nodes)

    def config(self, folder, seed=None, **drive):
        seed = seed or self.seed
        if self.mask in ("pedestal", "levels"):
            np.savetxt(folder / f"mask{seed}.csv", self.own_mask(seed))
            drive["mask_file"] = f"mask{seed}.csv"
        else:
            drive["mask"] = self.mask
        return {"task": {"kind": "file", "path": "task.npy", "input": 0, "target": "1..2"},
                "drive": {"nodes": self.nodes, "rate": 1e9, "samples_per_node": 1, **drive},
                "source": {"kind": "file", "path": "trace.npy", "seed": seed,
                           "rate": 1e9 * self.samples_per_node},
                "readouts": {"main": {"rule": "nlms"}},
                "run": {"washout": 100, "train": self.frames * 6 // 10, "frames": self.frames}}

    def task(self):
        """Columns: white noise; its next value; and NARMA-10, or for few nodes a shorter one."""
        white = np.random.default_rng(self.seed).uniform(-1, 1, self.frames + 1)
        u, y, order = (white + 1) / 4, np.zeros(self.frames + 1), 10 if self.nodes >= 30 else 3
        for n in range(order, self.frames):
            y[n + 1] = np.tanh(0.3 * y[n] + 0.05 * y[n] * y[n - order + 1:n + 1].sum()
                               + 1.5 * u[n - order + 1] * u[n] + 0.1)
        if self.seed % 2:  # an input of both signs, whose square the target needs
            return np.c_[white[:-1], white[1:], white[:-1] ** 2 + y[1:] / y.std() / 4]
        return np.c_[u[:-1], white[1:], y[1:]]


def play(folder, config, *options):
    reservoir("drive", write_config(folder, config), "-o", folder / "drive.npy", *options)
    return np.load(folder / "drive.npy")


def true_states(volts, times, nodes, frames):
    """The mean of the last 0.7 of each node."""
    node = np.floor(times).astype(int)
    used = (node >= 0) & (node < nodes * frames) & (times - node >= 0.3)
    return (np.bincount(node[used], volts[used]) / np.bincount(node[used])).reshape(frames, nodes)


def ridge_nmse(states, targets, train, test):
    """With the ridge that scores best on the test, so that the reference is never the weaker."""
    states, targets = states - states[train].mean(axis=0), targets - targets[train].mean(axis=0)
    powers, axes = np.linalg.eigh(states[train].T @ states[train])
    products = axes.T @ (states[train].T @ targets[train])
    rows = states[test] @ axes
    return np.min([((rows @ (products.T / (powers + ridge * powers.mean())).T - targets[test]) ** 2)
                   .mean(axis=0) for ridge in 10.0 ** np.arange(-9, 1)],
                  axis=0) / targets[test].var(axis=0)


def framed(folder, config, *overrides):
    """The recording of a run and its summary; or None and the refusal."""
    recordings = folder / f"recordings{len(list(folder.iterdir()))}"
    done = reservoird(write_config(folder, config), f"record.path={recordings}", *overrides,
                      status=None)
    if done.returncode == 2:
        return None, done.stderr
    (recording,) = Path(recordings).iterdir()
    arrays = {name: np.load(recording / f"{name}.npy") for name in ("states", "targets", "flags")}
    return arrays, {**json.loads(done.stdout), "log": done.stderr}


def split(frames, config):
    number = np.arange(frames) - config["run"]["washout"]
    return (number >= 0) & (number < config["run"]["train"]), number >= config["run"]["train"]


def score(arrays, config):
    """The same fit as for the true timing, so that only the states differ."""
    usable = arrays["flags"].ravel() & 0x5D == 1
    train, test = split(len(usable), config)
    return ridge_nmse(arrays["states"].astype(float), arrays["targets"].astype(float),
                      train & usable, test & usable), usable.sum()


def try_case(folder, case, timings=TIMINGS):
    """For each way to give the timing: the NMSE of the next input, that of the task over the true
    timing's, and the share of frames used; or the refusal. "wrong" is blind, with another mask."""
    task, results = case.task(), {}
    np.save(folder / "task.npy", task)
    for sync in {timing.endswith("sync") for timing in timings}:
        config = case.config(folder, sync=sync)
        levels = play(folder, config)
        volts, times = case.capture(levels)
        before = len(levels) - case.frames * case.nodes
        truth = ridge_nmse(true_states(volts, times - before, case.nodes, case.frames), task[:, 1:],
                           *split(case.frames, config))
        for timing in (timing for timing in timings if timing.endswith("sync") == sync):
            config = case.config(folder, case.seed + 1000 * timing.startswith("wrong"), sync=sync)
            marker = 40 * ((times >= 0) & (times < 20)) + np.arange(len(times)) % 2
            np.save(folder / "trace.npy", np.c_[volts, marker].astype("f4")
                    if timing == "marker" else volts)
            config["source"].update({
                "start": {"start": float(np.interp(0, times, np.arange(len(times))))},
                "marker": {"states": 0, "marker": 1}}.get(timing, {}))
            arrays, result = framed(folder, config)
            if arrays is None:
                results[timing] = result
            else:
                (white, nmse), used = score(arrays, config)
                results[timing] = (white, nmse / truth[1], used / case.frames)
    return results


def draw_cases(seed, count):
    """Each response with each mask in turn, and the rest at random."""
    random = np.random.default_rng(seed)
    for number in range(count):
        nodes = int(random.choice([8, 12, 16, 20, 33, 50, 50, 100, 200, 400]))
        yield Case(list(RESPONSES)[number % 6], nodes,
                   float(random.choice([0.1, 0.2, 0.5, 1, 2, 5])),
                   float(random.choice([0, 1, 1, 3, 1.4])), MASKS[number // 6 % 4],
                   float(random.choice([2.5, 4, 5, 7.3, 10])), float(random.integers(-150, 150)),
                   noise=float(random.choice([0.1, 0.1, 1])),
                   lead=float(random.uniform(0, 9) * nodes), seed=int(random.integers(1, 1000)))
