"""An analogue output layer, trained in place."""

import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from reservoird import Readout, plot
from runner import ROOT, Runner

ANALOGUE = ROOT / "config/analogue-readout.yaml"
LARGEST_WEIGHT = 0.8


def save_for_layer(digital: Readout, path: Path) -> str:
    """A digital readout's last weights, as they would suit a layer with no flaw but its sine."""
    weights = digital.weights[-1, 0]
    gain = np.abs(weights).max() / LARGEST_WEIGHT
    path.write_text(json.dumps({
        "format": "reservoird-weights", "version": 1, "from": "layer", "width": len(weights) + 1,
        "history": 1, "squares": False, "lag": 0, "targets": [0],
        "weights": [[*(np.arcsin(weights / gain) * 2 / np.pi), gain]],
        "intercept": [digital.intercepts[-1, 0]]}))
    return str(path.resolve())


def analogue_readout(runner: Runner) -> Figure:
    lengths = [5000, 7000, 10_000, 14_000, 20_000, 40_000, 83_000][:2 if runner.quick else None]
    test = runner.frames(500_000)
    settings = {"sweep.grid": {"run.train": lengths}, "sweep.repeats": 2 if runner.quick else 9,
                "run.frames": lengths[-1] + test, "run.baseline": False}
    table = runner.search("sweep", "analogue", ANALOGUE, settings)
    axes = plot.sweep(table, "readouts.main.test.ser", label="the layer, trained in place")
    plot.sweep(table, "readouts.digital.test.ser", label="a digital readout", axes=axes)
    fitted = runner.record(ANALOGUE, {"readouts.main.rule": "ridge", "run.frames": 20_100})
    offline = save_for_layer(fitted.readouts["main"], runner.folder / "offline.json")
    played = runner.record(ANALOGUE, {"readouts.main.weights": offline, "run.train": 0,
                                      "run.frames": 40_100, "readouts.digital": None})
    axes.axhline(played.readouts["main"].windows["ser"].mean(), color="k", linestyle="--",
                 label="the layer, with weights fitted offline")
    axes.set(title="An analogue output layer (ring paper, conclusion)", xscale="log", yscale="log",
             xlabel="Training symbols", ylabel="Test symbol error rate", ylim=(1e-6, 1.5))
    axes.legend(title="Median and range over seeds", loc="center right")
    return axes.figure
