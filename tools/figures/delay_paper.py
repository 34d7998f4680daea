"""Evolution of networks with and without distance-based delays, on NARMA-10."""

from functools import cache
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from reservoird import plot, read_results
from runner import ROOT, Runner

SEARCHES = ROOT / "config/searches"
KINDS = {"esn": "Without delays", "ddn": "With delays"}
CLUSTERS = {1: "One cluster", 4: "Four clusters"}
# The paper's best validation NRMSE, after about 100 generations.
PAPER = {("esn", 1): 0.1579, ("ddn", 1): 0.04234, ("esn", 4): 0.08319, ("ddn", 4): 0.03696}
QUICK = {"source.nodes": 24, "run.train": 500, "fit.validation": 300, "evolve.population": 4,
         "evolve.generations": 2}
PROFILES = 6
TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.4]
# Each generation has new task data, which moves all its scores together.
SMOOTH = 3


@cache
def history(runner: Runner, kind: str, clusters: int) -> Path:
    name = f"{kind}-{clusters}"
    settings = {"evolve.final_repeats": 1, "evolve.generations": runner.generations,
                **(QUICK if runner.quick else {})}
    return runner.search("evolve", name, SEARCHES / f"{name}.yaml", settings)


def evolution(runner: Runner) -> Figure:
    figure, panels = plt.subplots(1, 2, figsize=(11, 4.5), sharey=True)
    figure.suptitle("NARMA-10 through evolution (delay paper, Figure 1)")
    for axes, (clusters, title) in zip(panels, CLUSTERS.items()):
        for kind, label in KINDS.items():
            plot.search(history(runner, kind, clusters), smooth=SMOOTH, label=label, axes=axes)
            axes.axhline(PAPER[kind, clusters], color=axes.lines[-1].get_color(), linestyle=":")
        axes.plot([], [], ":", color="grey", label="the paper's best")
        axes.set(title=title, ylabel="Validation NRMSE", yscale="log")
        axes.set_yticks(TICKS, map(str, TICKS))
        axes.minorticks_off()
        axes.get_legend().remove()
    panels[0].legend(fontsize="small", title=f"Running medians of {2 * SMOOTH + 1} generations")
    return figure


def draw_profiles(axes: Axes, table: plot.Table) -> None:
    lags = range(sum(name.startswith("lag_profile.") and name.endswith(".nrmse") for name in table))
    generations = np.unique(table["generation"])
    for fraction in np.linspace(0, 1, min(PROFILES, len(generations))):
        generation = generations[round(fraction * (len(generations) - 1))]
        best = (table["generation"] == generation) & (table["rank"] == 0)
        profile = [table[f"lag_profile.{lag}.nrmse"][best].mean() for lag in lags]
        colour = plt.get_cmap("viridis")(0.9 * fraction)
        axes.plot(lags, profile, color=colour, label=str(generation))
        axes.plot(np.argmin(profile), min(profile), "o", color=colour)
    axes.legend(title="Generation", fontsize="small")


def lag_profiles(runner: Runner) -> Figure:
    figure, panels = plt.subplots(1, 2, figsize=(11, 4.5), sharey=True)
    figure.suptitle("Lag profiles of each generation's best, one cluster (delay paper, Figure 2)")
    for axes, (kind, title) in zip(panels, KINDS.items()):
        plot.prepare(axes, "Lag (frames)", "Validation NRMSE").set_title(title)
        draw_profiles(axes, read_results(history(runner, kind, 1)))
    return figure


def delay_variance(runner: Runner) -> Figure:
    figure, axes = plt.subplots()
    for clusters, label in CLUSTERS.items():
        plot.search(history(runner, "ddn", clusters), "delays.variance", smooth=SMOOTH, label=label,
                    axes=axes)
    axes.set(title="Variance of the delays through evolution (delay paper, Figure 3)",
             ylabel="Variance (frames²)", yscale="linear")
    return figure
