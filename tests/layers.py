"""A reservoir and an analogue output layer in NumPy, as a user would put behind `bench=`."""

from dataclasses import dataclass, replace

import numpy as np

import reservoird

CHANNEL = {"kind": "channel", "snr_db": 32, "delay": 1}
NARMA = {"kind": "narma"}


@dataclass(frozen=True)
class Flaws:
    """The defaults are those of config/analogue-readout.yaml."""

    nodes: int = 50
    call: int = 100  # frames
    every: int = 100
    delay: int = 200
    late: int = 0  # the output, in frames
    decay: float = 0.03
    signs: float = 0  # the share of nodes that invert
    spread: float = 0  # of the logarithm of the nodes' gains
    bias: float = 0.1
    bits: int = 10
    saturation: float = 5
    gain: float = 1
    offset: float = 0  # as the noise, before the gain
    noise: float = 1e-3
    state_noise: float = 1e-3
    drift: float = 0  # of the gain, as a share of it, and of the bias, in 100,000 frames
    oddity: str = ""
    ring: tuple = (0.5, 0.2, 0.2)  # its feedback gain, input gain and bias


ODDITIES = ("linear multiplier", "hard clip", "second pole", "crosstalk", "slewing weights",
            "uneven delay", "states read askew", "echo state network", "bias of each node",
            "uneven DAC", "AC-coupled output", "shared noise")


def draw_flaws(seed):
    random = np.random.default_rng([seed, 1])

    def pick(*values):
        return values[random.integers(len(values))]

    nodes = pick(30, 50, 50, 80)
    return Flaws(nodes, call=pick(37, 100, 256, 1000), every=pick(1, 30, 100, 400),
                 delay=pick(0, 50, 200, 700), late=pick(0, 0, 0, 1, 3),
                 decay=random.uniform(0.5, 4) / nodes, signs=pick(0, 0.5, 1), spread=pick(0, 0.3),
                 bias=random.uniform(-0.25, 0.25), bits=pick(8, 10, 12),
                 saturation=pick(4, 10, 1e6), gain=pick(1, -1) * 10 ** random.uniform(-6, 5),
                 offset=pick(0, 1, -30), noise=10 ** random.uniform(-4, -2.3),
                 state_noise=pick(0, 3e-4, 3e-3))


class Layer:
    def __init__(self, seed, flaws=Flaws(), **changes):
        self.flaws = flaws = replace(flaws, **changes)
        self.random = random = np.random.default_rng([seed, 2])
        nodes = flaws.nodes
        self.mask = random.uniform(-1, 1, nodes)
        self.links = random.normal(0, 0.5 / nodes ** 0.5, (nodes, nodes))
        self.gains = (np.exp(-flaws.decay * np.arange(nodes)[::-1])
                      * np.where(random.random(nodes) < flaws.signs, -1, 1)
                      * np.exp(random.normal(0, flaws.spread, nodes)))
        self.own = random.uniform(-1, 1, (3, nodes))
        self.code_errors = random.normal(0, 0.5, 2 ** flaws.bits)
        self.states, self.wrapped = np.zeros(nodes), 0.0
        self.weights, self.goal, self.queue = np.zeros(nodes), np.zeros(nodes), []
        self.sum = self.smoothed = self.mean = 0.0
        self.outputs = [0.0] * flaws.late
        self.frame, self.sent = 0, []

    def has(self, oddity):
        return self.flaws.oddity == oddity

    def run_reservoir(self, inputs):
        feedback, gain, bias = self.flaws.ring
        rows = gain * np.outer(inputs, self.mask) + bias
        for row in rows:
            if self.has("echo state network"):
                row[:] = np.tanh(row + self.links @ self.states)
            else:
                row[0] += feedback * self.wrapped
                row[1:] += feedback * self.states[:-1]
                np.sin(row, out=row)
            self.states, self.wrapped = row, self.states[-1]
        return rows

    def convert(self, weights):
        steps = 2 ** (self.flaws.bits - 1) - 1
        codes = np.rint(weights * steps)
        if self.has("uneven DAC"):
            codes += self.code_errors[codes.astype(int)]
        if self.has("crosstalk"):
            codes = 0.9 * codes + 0.1 * np.roll(codes, 1)
        return codes / steps

    def play(self, weights, frames):
        """The weights in force in each frame."""
        played = np.empty((frames, self.flaws.nodes))
        for row, frame in enumerate(range(self.frame, self.frame + frames)):
            if frame % self.flaws.every == 0:
                extra = self.random.integers(300) if self.has("uneven delay") else 0
                self.queue.append((frame + self.flaws.delay + extra, weights))
            while self.queue and self.queue[0][0] <= frame:
                self.goal = self.queue.pop(0)[1]
            slews = self.has("slewing weights")
            self.weights = played[row] = (0.95 * self.weights + 0.05 * self.goal if slews
                                          else self.goal)
        return played

    def integrate(self, charges):
        carry_over = np.exp(-self.flaws.decay * self.flaws.nodes)
        smoothing, coupling = 0.15 * self.has("second pole"), 1e-3 * self.has("AC-coupled output")
        for charge in charges.tolist():
            self.sum = carry_over * self.sum + charge
            self.smoothed = smoothing * self.smoothed + (1 - smoothing) * self.sum
            self.mean += coupling * (self.smoothed - self.mean)
            self.outputs.append(self.smoothed - self.mean)
        sums, self.outputs = self.outputs[:len(charges)], self.outputs[len(charges):]
        return np.array(sums)

    def __call__(self, request):
        flaws, frames = self.flaws, len(request.drive)
        self.sent.append(request.weights.copy())
        states = self.run_reservoir(request.drive[:, 0])
        read = states + self.random.normal(0, flaws.state_noise, states.shape)
        drift = flaws.drift * 1e-5 * (self.frame + np.arange(frames))
        bias = flaws.bias + drift[:, None] + 0.3 * self.own[0] * self.has("bias of each node")
        phases = np.pi / 2 * self.play(self.convert(request.weights), frames) + bias
        factors = phases if self.has("linear multiplier") else np.sin(phases)
        sums = self.integrate(factors * (read if self.has("shared noise") else states) @ self.gains)
        levels = sums / flaws.saturation
        levels = np.clip(levels, -1, 1) if self.has("hard clip") else np.tanh(levels)
        output = ((1 - drift) * flaws.saturation * levels + flaws.offset
                  + self.random.normal(0, flaws.noise, frames))
        self.frame += frames
        if self.has("states read askew"):
            read = 1000 * (read * 2 ** self.own[1] + self.own[2] - 2)
        return read, flaws.gain * output


def train(layer, seed, train=20_000, test=20_000, task=CHANNEL, **readout):
    """Gives the result, with the readouts `main` and `digital`."""
    flaws = layer.flaws
    config = {"seed": seed, "task": task,
              "source": {"kind": "bench", "nodes": flaws.nodes, "frames": flaws.call},
              "readouts": {"main": {"rule": "analogue", "lag": flaws.late, **readout},
                           "digital": {}},
              "run": {"washout": 100, "train": train, "frames": 100 + train + test,
                      "baseline": False}}
    return reservoird.run(config, bench=layer, progress=False)
