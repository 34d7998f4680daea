"""Writes simulated stand-ins for the measurements that the manual's pages open with."""
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import reservoird

CHANNEL = {"kind": "channel", "noise_amplitude": 0.1, "delay": 2}
RING = {"kind": "ring", "nodes": 50}
NODES = [f"x{i}" for i in range(50)]
DELAY = 51  # nodes
TAKES, STEPS = 300, 20


def write_states(path: Path) -> None:
    states, inputs, targets = reservoird.simulate({"task": CHANNEL, "source": RING}, 5000)
    np.savetxt(path, np.hstack([inputs, targets, states]), "%.6g", ",",
               header=",".join(["u", "y", *NODES]), comments="")


def write_capture(path: Path) -> None:
    """A delay loop's response to the drive of docs/framing.md, captured from before it starts."""
    config = {"task": CHANNEL, "source": {"kind": "optoelectronic"}, "run": {"frames": 10_000},
              "drive": {"nodes": 50, "rate": 1e6, "samples_per_node": 4, "sync": True}}
    with tempfile.NamedTemporaryFile(suffix=".npy") as drive:
        subprocess.run(["reservoir", "drive", "/dev/stdin", "-o", drive.name], check=True,
                       input=json.dumps(config).encode(), capture_output=True)
        loop = np.pad(0.4 * np.load(drive.name)[::4], 3000)
    for start in range(DELAY, len(loop) - DELAY, DELAY):
        now = slice(start, start + DELAY)
        loop[now] = np.sin(0.45 * loop[start - DELAY:start] + loop[now] + 0.1)
    samples_per_node = 10 * (1 + 80e-6)  # the oscilloscope's clock is a little fast
    trace = loop[np.arange(0, len(loop) - DELAY, 1 / samples_per_node).astype(int)]
    np.save(path, np.float32(trace + np.random.default_rng(1).normal(0, 1e-3, len(trace))))


def write_gestures(path: Path) -> None:
    """The signs have the same mean, so the mean of the input alone cannot tell them apart."""
    random, ramp = np.random.default_rng(1), np.linspace(-1, 1, STEPS)
    shapes = {"up": ramp, "down": -ramp, "wave": np.sin(2 * np.pi * ramp)}
    signs = random.choice(list(shapes), TAKES)
    with path.open("w") as file:
        print("take", "sign", *NODES[:10], sep=",", file=file)
        for take, sign in enumerate(signs):
            states = np.zeros(10)
            for u in shapes[sign] + random.normal(0, 0.5, STEPS):
                states = np.tanh(0.8 * np.roll(states, 1) + u * np.cos(np.arange(10)) + 0.3)
                print(take, sign, *states.round(5), sep=",", file=file)


for name, write in {"states.csv": write_states, "capture.npy": write_capture,
                    "gestures.csv": write_gestures}.items():
    if Path(name).exists():
        print(f"{name} is there already, and is left alone", file=sys.stderr)
    else:
        write(Path(name))
        print(f"wrote {name}")
