"""`reservoir characterise` in one call, and its picture."""

from __future__ import annotations

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

from .config import Config, Settings, Setup, size_of
from .daemon import Bench, BenchLink, Park
from .programs import Workspace
from .protocol import Array, Json

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Characterisation:
    """`summary` is what `reservoir characterise --json` prints."""

    summary: Json

    @property
    def capacities(self) -> Array:
        """[degree - 1, delay of the oldest input], NaN where nothing was tried. Row 0 is the linear
        memory curve."""
        if not self.summary["capacity"]:
            raise ValueError("there is no capacity: " + "; ".join(self.summary["notes"]))
        curves = self.summary["capacity"]["by_delay"]
        table = np.full((len(curves), max(map(len, curves))), np.nan)
        for row, curve in zip(table, curves):
            row[:len(curve)] = curve
        return table

    def plot(self) -> Figure:
        """The memory curve, the capacity by degree and delay, and each node's noise."""
        import matplotlib.pyplot as plt

        from .plot import add_legend, prepare
        table = np.nan_to_num(self.capacities)
        table = table[:, :max(np.flatnonzero(table.any(axis=0)), default=0) + 3]
        delays = np.arange(table.shape[1])
        noise = (self.summary["consistency"] or {}).get("noise") or []
        count = 2 + any(noise)
        figure = plt.figure(figsize=(4 * count, 3.4), layout="constrained")
        figure.suptitle(self._headline())
        panels: list[Axes] = [figure.add_subplot(1, count, i + 1) for i in range(count)]
        prepare(panels[0], "Delay (frames)", "Linear memory").plot(delays, table[0], ".-")
        panels[0].set_ylim(bottom=0)
        prepare(panels[1], "Delay of the oldest input (frames)", "Capacity")
        for degree, row in enumerate(table):
            if row.any():
                panels[1].bar(delays, row, bottom=table[:degree].sum(axis=0), color=f"C{degree}",
                              label=f"degree {degree + 1}: {row.sum():.2f}")
        add_legend(panels[1])
        if any(noise):
            prepare(panels[2], "Node", "Noise").plot(noise, ".")
            panels[2].set_ylim(0, 1.1 * max(noise))
        for axes in panels:
            axes.xaxis.get_major_locator().set_params(integer=True)
        return figure

    def _headline(self) -> str:
        capacity = self.summary["capacity"]
        total = "unknown" if not capacity else (
            f"{'at least ' * capacity['too_short']}{capacity['total']:.2f}")
        return (f"Capacity {total}, rank {self.summary['rank']} "
                f"of {self.summary['nodes']['count']} nodes")

    def __repr__(self) -> str:
        return "\n  ".join([f"<{self._headline()}", *self.summary["notes"]]) + ">"


def characterise(config: Config, bench: Bench | None = None, *, park: Park | None = None,
                 overrides: Settings | None = None, progress: bool = True) -> Characterisation:
    """Takes what run() takes. For arrays: {"source": {"states": states, "input": inputs}}."""
    with Workspace(size_of([config]) + size_of(overrides), progress) as space:
        setup = Setup(space, config, overrides)
        link = BenchLink(setup, bench, park)
        program = setup.start("reservoir characterise", more=link.keys, tick=str)
        link.serve(program)
        return Characterisation(program.result())
