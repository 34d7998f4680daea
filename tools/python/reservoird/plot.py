"""Pictures of recordings, fits and searches. Those with `axes` draw there, or on a new figure."""

from __future__ import annotations

import difflib
import re
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from .protocol import Array, Json, PathLike
from .recording import Readout, Recording
from .results import describe_test, read_results

Table = dict[str, Array]

MARKED_EVENTS = ("reloaded", "command", "retrain", "diverged", "dropped", "record_loss")
MAX_MARKS = 50
SHOWN_FRAMES = 200
MAX_LEGEND = 12
FIGURE_NAMES = {"ser": "Symbol error rate", "nmse": "NMSE", "step": "Step size"}
USUAL_FIGURES = (r"nrmse_mean", r"readouts\.[^.]+\.test\.ser", r"readouts\.[^.]+\.test\.nmse",
                 r"readouts\.[^.]+\.train\.ser", r"readouts\.[^.]+\.train\.nmse")


def literal(text: str) -> str:
    """Keeps matplotlib from reading a name as mathematics, or hiding it from the legend."""
    return re.sub("^_", " _", text).replace("$", r"\$")


def prepare(axes: Axes | None, x_label: str, y_label: str) -> Axes:
    axes = axes or plt.subplots(layout="constrained")[1]
    axes.set(xlabel=literal(x_label), ylabel=literal(y_label))
    axes.grid(True, alpha=0.3)
    return axes


def add_legend(axes: Axes) -> None:
    if 0 < len(axes.get_legend_handles_labels()[1]) <= MAX_LEGEND:
        axes.legend(fontsize="small")


def log_if_wide(axes: Axes, axis: str, values: Array) -> None:
    """A log axis cannot show 0, so its bottom is linear if there is one."""
    positive = values[values > 0]
    if len(positive) and positive.max() >= 20 * positive.min() and not np.any(values < 0):
        scale = getattr(axes, f"set_{axis}scale")
        if np.any(values == 0):
            decade = 10 ** np.floor(np.log10(positive.min()))
            scale("symlog", linthresh=decade, linscale=0.5)
            getattr(axes, f"set_{axis}lim")(-0.1 * decade, 2 * positive.max())
        else:
            scale("log")


def pool(windows: Array, figure: str, starts: Array) -> tuple[Array, Array]:
    """The end frame and the mean figure of each group of windows, given where they start."""
    known = np.isfinite(windows[figure])
    weights = np.where(known, windows["scored"], 0)
    sums = np.add.reduceat(np.where(known, windows[figure], 0) * weights, starts)
    with np.errstate(invalid="ignore"):
        return (np.maximum.reduceat(windows["frame"], starts),
                sums / np.add.reduceat(weights, starts))


def mark_events(run: Recording, axes: Axes) -> None:
    """Of events too close together to tell apart, only the first is marked."""
    left, right = axes.get_xlim()
    marked = -np.inf
    for event in run.events:
        if event["kind"] in MARKED_EVENTS and event["frame"] - marked > (right - left) / MAX_MARKS:
            marked = event["frame"]
            axes.axvline(marked, color="grey", linestyle=":", linewidth=1)
            axes.text(marked, 0.98, event["kind"], transform=axes.get_xaxis_transform(),
                      rotation=90, ha="right", va="top", color="grey", fontsize="x-small")


def learning_curves(run: Recording, figure: str | None = None, *, points: int = 300,
                    axes: Axes | None = None) -> Axes:
    """Each readout's "ser", "nmse" or "step", with neighbouring windows pooled to `points`."""
    figure = figure or ("ser" if run.manifest["symbols"] else "nmse")
    if figure not in FIGURE_NAMES:
        raise ValueError(f'"{figure}" is not in a learning curve; choose from {list(FIGURE_NAMES)}')
    axes = prepare(axes, "Frame", FIGURE_NAMES[figure])
    drawn = [np.empty(0)]
    for name, readout in run.readouts.items():
        if count := len(readout.windows):
            frames, values = pool(readout.windows, figure, np.arange(0, count, -(-count // points)))
            axes.plot(frames, values, ".-", markersize=2, linewidth=1, label=literal(name))
            drawn.append(values)
    mark_events(run, axes)
    log_if_wide(axes, "y", np.concatenate(drawn))
    add_legend(axes)
    return axes


def draw_states(run: Recording, axes: Axes) -> None:
    shown = run.states[-SHOWN_FRAMES:]
    image = axes.imshow(shown.T, aspect="auto", origin="lower", interpolation="nearest")
    axes.set(xlabel=f"States of the last {len(shown)} frames", ylabel="Node")
    axes.figure.colorbar(image, cax=axes.inset_axes([1.03, 0, 0.04, 1]))


def final_report(run: Recording, readout: Readout) -> Json:
    """Empty unless both the recording and the readout lasted to the end of the run."""
    for event in run.events:
        if event["kind"] == "finished" and readout.rows.stop == len(run):
            return dict(event["summary"]["readouts"].get(readout.name, {}))
    return {}


def describe(report: Json) -> str:
    test = report.get("test", {})
    scores = describe_test(test)
    lines = [f"Test: {scores}"] if scores else []
    if (test.get("repeats") or 0) > 1:
        lines.append(f"on the same frames, {test['repeats']:.3g} times over")
    if report.get("verified") is False:
        lines.append("unverified: the weights may know these frames")
    if report.get("at_chance"):
        lines.append("no better than chance")
    return "\n".join(lines)


def draw_outputs(run: Recording, readout: Readout, axes: Axes) -> None:
    report = final_report(run, readout)
    if run.classes and report.get("test", {}).get("confusion"):
        confusion(report["test"]["confusion"], run.classes, describe(report), axes=axes)
        return
    prepare(axes, f"Output of {readout.name}", "Frames, of the last 10,000")
    outputs = readout.outputs[-10_000:, 0]
    axes.hist(outputs[np.isfinite(outputs)], bins=100)
    levels = np.array(run.symbols or [])
    for threshold in (levels[1:] + levels[:-1]) / 2:
        axes.axvline(threshold, color="grey", linewidth=1)
    axes.set_title(describe(report), fontsize="small")


def draw_weights(readout: Readout, axes: Axes) -> None:
    prepare(axes, "Feature", f"Last weights of {readout.name}")
    if len(readout.weights):
        axes.plot(readout.weights[-1].T, ".-", linewidth=0.7)


def recording(run: Recording | PathLike, readout: str | None = None) -> Figure:
    """The learning curves and the last states, with one readout's outputs and weights."""
    run = run if isinstance(run, Recording) else Recording(run)
    if not len(run):
        raise ValueError(f"{run.path} holds no frames")
    figure, panels = plt.subplot_mosaic("CCC;SOW", figsize=(11, 7), layout="constrained")
    figure.suptitle(literal(run.path.name))
    learning_curves(run, axes=panels["C"])
    draw_states(run, panels["S"])
    if readout or run.readouts:
        name = readout or ("main" if "main" in run.readouts else next(iter(run.readouts)))
        draw_outputs(run, run.readouts[name], panels["O"])
        draw_weights(run.readouts[name], panels["W"])
    return figure


def regression(targets: Array, outputs: Array, weights: Array, title: str) -> Figure:
    """Of the first target: the start of the test, all of it, and the weights."""
    figure, panels = plt.subplot_mosaic("TT;SW", figsize=(9, 6), layout="constrained")
    figure.suptitle(literal(title), fontsize="medium")
    tested = np.flatnonzero(np.isfinite(outputs[:, 0]))
    shown, thinned = tested[:SHOWN_FRAMES], tested[::len(tested) // 10_000 + 1]
    prepare(panels["T"], "Row", "").plot(shown, targets[shown, 0], label="target")
    panels["T"].plot(shown, outputs[shown, 0], linewidth=1, label="prediction")
    add_legend(panels["T"])
    prepare(panels["S"], "Target", "Prediction").plot(targets[thinned, 0], outputs[thinned, 0], ".",
                                                      markersize=2)
    prepare(panels["W"], "Feature", "Weight").plot(weights[0], ".-", linewidth=0.7)
    return figure


def confusion(counts: Sequence[Sequence[int]], classes: Sequence[str], title: str, *,
              axes: Axes | None = None) -> Axes:
    """`counts` has a row for each label, and a column for each decision."""
    axes = axes or plt.subplots(figsize=(7, 6), layout="constrained")[1]
    axes.set_title(literal(title), fontsize="small")
    axes.figure.colorbar(axes.imshow(counts, cmap="Blues"), cax=axes.inset_axes([1.03, 0, 0.04, 1]))
    axes.set(xlabel="Decision", ylabel="Label")
    if len(classes) <= MAX_MARKS:
        names = [literal(name) for name in classes]
        axes.set_xticks(range(len(names)), names, rotation=90 * (max(map(len, names)) > 3))
        axes.set_yticks(range(len(names)), names)
    return axes


def column(table: Table, name: str) -> Array:
    if name not in table:
        close = difflib.get_close_matches(name, table, 3, 0.3)
        raise ValueError(f'the table has no column "{name}"; the nearest are {close}')
    return table[name]


def usual_figure(table: Table) -> str:
    for pattern in USUAL_FIGURES:
        for name, values in table.items():
            if re.fullmatch(pattern, name) and np.isfinite(values).any():
                return name
    raise ValueError("the table has no error rate or NMSE; name the column to draw")


def at_chance(table: Table, figure: str) -> Array:
    """For each row, whether the readout or the fit that the figure is of did no better."""
    owner = "".join(re.findall(r"^readouts\.[^.]+\.|^baseline\.", figure))
    return np.asarray(table.get(owner + "at_chance", np.zeros(len(table[figure]))) == 1)


def groups(table: Table, keys: Sequence[str], rows: Array) -> dict[tuple[Any, ...], Array]:
    """Those rows, split by the values of the keys, in order of appearance."""
    found: dict[tuple[Any, ...], list[int]] = {}
    for row in rows:
        found.setdefault(tuple(table[key][row] for key in keys), []).append(row)
    return {values: np.array(members) for values, members in found.items()}


def draw_doubts(axes: Axes, place: Any, value: float, chance: Array, tried: int) -> None:
    """`chance` has an item for each repeat that gave a figure."""
    if chance.mean() >= 0.5:
        named = "at chance" in axes.get_legend_handles_labels()[1]
        axes.scatter([place], [value], 80, "red", marker="x", zorder=3,
                     label="" if named else "at chance")
    if len(chance) < tried:
        axes.annotate(f" {len(chance)} of {tried}", (place, value), color="red", fontsize="x-small")


def sweep(path: PathLike | Table, y: str | None = None, x: str | None = None, *, label: str = "",
          axes: Axes | None = None) -> Axes:
    """`y` against the key `x`, a line for each value of the other keys: the median of the
    repeats, in a band from their least to their greatest.

    Failed points are left out, and one where some repeats failed says how many are left. Points at
    chance are crossed. Without `y`, a symbol error rate has the bit error rate dotted beside it.
    """
    table = path if isinstance(path, dict) else read_results(path)
    names = list(table)
    if "rank" in table:
        raise ValueError("this is the history of a search; draw it with search()")
    keys = [name for name in names[:names.index("repeat")] if name != "seed"] or ["seed"]
    bits = None if y else table.get(usual_figure(table).removesuffix(".ser") + ".ber")
    x, y = x or max(keys, key=lambda key: len(set(table[key]))), y or usual_figure(table)
    places, values, chance = column(table, x), column(table, y).astype(float), at_chance(table, y)
    others = [key for key in keys if key != x]
    tried = groups(table, [*others, x], np.arange(len(values)))
    axes = prepare(axes, x, y)
    for setting, rows in groups(table, others, np.flatnonzero(np.isfinite(values))).items():
        points = sorted(groups(table, [x], rows).items())
        at = [literal(place) if isinstance(place, str) else place for (place,), _ in points]
        low, middle, high = np.transpose([np.quantile(values[of], [0, 0.5, 1]) for _, of in points])
        words = [*filter(None, [label]), *(f"{key} = {item}" for key, item in zip(others, setting))]
        line, = axes.plot(at, middle, "o-", markersize=4, label=literal(", ".join(words)))
        axes.fill_between(at, low, high, color=line.get_color(), alpha=0.2, linewidth=0)
        if bits is not None and np.isfinite(bits[rows]).all():
            axes.plot(at, [np.median(bits[of]) for _, of in points], ":", color=line.get_color(),
                      label=literal(", ".join([*words, "BER"])))
        for place, value, (point, of) in zip(at, middle, points):
            draw_doubts(axes, place, value, chance[of], len(tried.get(setting + point, of)))
    if places.dtype.kind in "if" and not np.allclose(np.diff(np.unique(places), 2), 0):
        log_if_wide(axes, "x", places)
    log_if_wide(axes, "y", values if bits is None else np.concatenate([values, bits]))
    add_legend(axes)
    return axes


def running_median(values: Sequence[Any], reach: int) -> list[float]:
    return [float(np.median(values[max(i - reach, 0):i + reach + 1])) for i in range(len(values))]


def search(path: PathLike | Table, y: str = "score", *, smooth: int = 0, label: str = "",
           axes: Axes | None = None) -> Axes:
    """`y` in each generation: that of the best candidate, and the median of all (dashed). These
    steered the search, so they are no test.

    With `smooth`, each point is the median over that many generations on either side.
    """
    table = path if isinstance(path, dict) else read_results(path)
    values = column(table, y).astype(float)
    rank = column(table, "rank")
    generations = groups(table, ["generation"], np.flatnonzero(np.isfinite(values)))
    at = [generation for generation, in generations]
    best = [values[rows[rank[rows] == rank[rows].min()]].mean() for rows in generations.values()]
    median = [np.median(values[rows]) for rows in generations.values()]
    best, median = running_median(best, smooth), running_median(median, smooth)
    axes = prepare(axes, "Generation", y)
    prefix = literal(label) + ", " if label else ""
    line, = axes.plot(at, best, label=prefix + "best")
    axes.plot(at, median, "--", color=line.get_color(), linewidth=1, label=prefix + "median")
    log_if_wide(axes, "y", np.array(best + median))
    add_legend(axes)
    return axes
