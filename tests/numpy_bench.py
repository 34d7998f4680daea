"""A delay-loop bench in NumPy that shares nothing with the product: it takes the file from
`reservoir drive`, and gives a raw trace together with the true time of every sample."""
from dataclasses import dataclass

import numpy as np
from scipy import signal


@dataclass
class Bench:
    nodes: int = 50
    samples_per_node: float = 7.3
    ppm: float = 80
    ppm_at_end: float = None
    start: float = 0.37  # nodes into the drive; below 0 the capture starts first
    feedback: float = 0.45
    swing: float = 0.35  # radians at the drive's full scale
    bias: float = 0.1
    delay: int = None  # nodes
    time_constant: float = 0.125  # nodes
    order: int = 1  # of the detector's Butterworth filter
    inertia: float = 0  # time constant of a filter inside the loop
    ac_coupling: float = None  # nodes
    gain: float = -1
    offset: float = 0.3
    noise: float = 1e-3

    def loop(self, levels):
        delay = self.delay or self.nodes + 1
        x = np.zeros(delay + len(levels) + delay)
        phase = np.r_[self.swing * levels + self.bias, np.zeros(delay)]
        keep, memory = np.exp(-1 / self.inertia) if self.inertia else 0, [0.0]
        for k in range(0, len(levels), delay):
            light = np.sin(self.feedback * x[k:k + delay] + phase[k:k + delay])
            if keep:
                light, memory = signal.lfilter([1 - keep], [1, -keep], light, zi=memory)
            x[k + delay:k + 2 * delay] = light
        return x[delay:delay + len(levels)]

    def times(self, node_count):
        """Of the samples, in nodes."""
        count = int((node_count - self.start) * self.samples_per_node * 1.001)
        index = np.arange(count, dtype=float)
        drift = 0 if self.ppm_at_end is None else (self.ppm_at_end - self.ppm) / (2 * count)
        times = self.start + index / self.samples_per_node / (1 + (self.ppm + drift * index) * 1e-6)
        return times[:np.searchsorted(times, node_count)]

    def detect(self, x, times):
        """Each step of x leaves a dying exponential for each pole of the filter."""
        node = times.astype(int)
        within = (times - node).astype(np.float32)
        steps = np.diff(x, prepend=0)
        volts = x.astype(np.float32)[node]
        if self.time_constant:
            b, a = signal.butter(self.order, 1 / self.time_constant, analog=True)
            for residue, pole in zip(*signal.residue(b, a)[:2]):
                left = signal.lfilter([residue / pole], [1, -np.exp(pole)], steps)
                volts += (left[node] * np.exp(pole * within)).real
        return volts

    def capture(self, levels):
        """Takes one level a node. Returns the samples and their times."""
        lead = int(max(0, np.ceil(-self.start)))
        times = self.times(len(levels))
        volts = self.detect(self.loop(np.r_[np.zeros(lead), levels]), times + lead)
        if self.ac_coupling:
            keep = np.exp(-1 / (self.ac_coupling * self.samples_per_node))
            volts = signal.lfilter([keep, -keep], [1, -keep], volts)
        noise = np.random.default_rng(0).standard_normal(len(volts), dtype=np.float32)
        return (self.gain * (volts + self.noise * noise) + self.offset).astype(np.float32), times


def frame_with_true_timing(volts, times, nodes, window=(0.3, 1.0)):
    """The mean of the samples in a part of each node; NAN where there are none."""
    node = np.floor(times - window[0]).astype(int)
    used = (node >= 0) & (times - node < window[1])
    size = (node[-1] // nodes + 1) * nodes
    sums = np.bincount(node[used], volts[used], size)
    counts = np.bincount(node[used], minlength=size)
    return np.divide(sums, counts, out=np.full(size, np.nan), where=counts > 0).reshape(-1, nodes)


def least_squares(states, targets, train):
    """Fits the frames where `train` is set, and returns the outputs for all."""
    known = train & np.isfinite(states).all(axis=1)
    centred = states - states[known].mean(axis=0)
    rows, mean = centred[known], targets[known].mean()
    return centred @ np.linalg.solve(rows.T @ rows, rows.T @ (targets[known] - mean)) + mean


def symbol_error_rate(outputs, targets):
    known = np.isfinite(outputs)
    return np.mean(np.clip(2 * np.floor(outputs[known] / 2) + 1, -3, 3) != targets[known])
