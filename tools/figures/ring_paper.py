"""Online training of a ring reservoir that equalises a channel."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reservoird import Readout, plot
from reservoird.protocol import Array
from runner import ROOT, Runner

RING_LMS = ROOT / "config/ring-lms.yaml"
SWITCHING = ROOT / "config/switching.yaml"
# The paper's final error rates, by its noise amplitude A and by its k.
PAPER_BY_NOISE = {0.1: 5.8e-3, 0.5: 1.25e-2, 1.0: 4.0e-2}
PAPER_BY_DECAY = {10: 1.55e-2, 100: 5.2e-3, 1000: 2.6e-3}
# Training symbols and error rate of its simulations.
PAPER_ONLINE, PAPER_OFFLINE = (100_000, 8.3e-3), (3000, 3.3e-3)


def training_axes(title: str) -> Axes:
    axes = plot.prepare(None, "Training symbols", "Symbol error rate")
    axes.set(title=title, yscale="log", ylim=(1e-3, 1e-1))
    return axes


def draw_training(axes: Axes, readout: Readout, starts: Array, label: str,
                  paper: float) -> None:
    line, = axes.plot(*plot.pool(readout.windows, "ser", starts), label=label)
    axes.axhline(paper, color=line.get_color(), linestyle=":")


def finish_training(axes: Axes) -> Figure:
    axes.plot([], [], ":", color="grey", label="the paper's final rate")
    axes.legend(loc="lower left", ncols=2, fontsize="small")
    return axes.figure


def noise_levels(runner: Runner) -> Figure:
    axes = training_axes("Training at three noise levels (ring paper, Figure 3)")
    for noise, paper in PAPER_BY_NOISE.items():
        # The paper's A is the whole width of the noise.
        main = runner.record(RING_LMS, {"task.noise_amplitude": noise / 2, "run.train": "always",
                                        "run.frames": runner.frames(500_000),
                                        "readouts.main.retrain_above": "never"}).readouts["main"]
        draw_training(axes, main, np.arange(0, len(main.windows), 5),
                      f"A = {noise} (noise_amplitude: {noise / 2})", paper)
    return finish_training(axes)


def decay_speeds(runner: Runner) -> Figure:
    axes = training_axes("The step decays every k symbols (ring paper, Figure 4)")
    for every, paper in PAPER_BY_DECAY.items():
        main = runner.record(RING_LMS, {"readouts.main.decay_every": every, "run.train": "always",
                                        "run.frames": runner.frames(4_000_000)}).readouts["main"]
        starts = np.unique(np.geomspace(1, len(main.windows), 50, endpoint=False).astype(int)) - 1
        draw_training(axes, main, starts, f"k = {every}", paper)
    axes.set_xscale("log")
    return finish_training(axes)


def online_offline(runner: Runner) -> Figure:
    lengths = [100, 300, 1000, 3000, 10_000, 30_000, 100_000, 300_000][:3 if runner.quick else None]
    settings = {"sweep.grid": {"run.train": lengths}, "sweep.repeats": 2 if runner.quick else 9,
                "run.frames": runner.frames(500_000), "readouts.rls": {"rule": "rls"}}
    online = runner.search("sweep", "online", RING_LMS, settings)
    offline = runner.search("sweep", "offline", RING_LMS, {
        **settings, "sweep.evaluate": "fit", "readouts.main": {"rule": "ridge", "lag": 0}})
    axes = plot.sweep(online, "readouts.main.test.ser", label="online, gradient descent")
    plot.sweep(online, "readouts.rls.test.ser", label="online, RLS", axes=axes)
    plot.sweep(offline, "ser_mean", label="offline, ridge regression", axes=axes)
    axes.lines[-1].set_linestyle("--")
    axes.plot(*PAPER_ONLINE, "k^", label="in the paper, online")
    axes.plot(*PAPER_OFFLINE, "kv", label="in the paper, offline")
    axes.set(title="Online against offline training (ring paper, section 5)", xscale="log",
             yscale="log", xlabel="Training symbols", ylabel="Test symbol error rate")
    axes.legend(title="Median and range over seeds")
    return axes.figure


def switching_channel(runner: Runner) -> Figure:
    figure, (errors, steps, ours) = plt.subplots(3, figsize=(8, 8), height_ratios=[2, 1, 2])
    every = runner.frames(700_000)
    run = runner.record(RING_LMS, {"task.noise_amplitude": 0, "task.linear_gain": [1, 0.85, 0.7],
                                   "task.switch_every": every, "run.train": "always",
                                   "run.frames": 4 * every})
    for axes, name in ((errors, "ser"), (steps, "step")):
        plot.learning_curves(run, name, axes=axes).get_legend().remove()
    errors.set_title("The channel's gain goes 1, 0.85, 0.7, 1 (ring paper, Figure 5)")
    errors.set(yscale="log", ylim=(1e-3, 0.2))
    steps.set_yscale("linear")
    run = runner.record(SWITCHING, {"run.frames": 2000 if runner.quick else 80_000})
    plot.learning_curves(run, axes=ours)
    ours.set_title("The same switches, 35 times as often: config/switching.yaml")
    return figure
