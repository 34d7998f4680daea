"""`reservoir sweep` and `reservoir evolve` in one call, on a simulation, arrays or a bench."""

from __future__ import annotations

import contextlib
import filecmp
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .config import Config, Settings, Setup, size_of
from .connection import NoDaemon
from .daemon import Bench, BenchLink, Daemon, Park
from .programs import BadInput, Program, Workspace
from .protocol import Array, Json, PathLike
from .results import read_results

if TYPE_CHECKING:
    from matplotlib.axes import Axes

PROGRESS = re.compile(r"\d+/\d+ evaluated")


@dataclass(frozen=True, eq=False, repr=False)
class Search:
    """The command's JSON, and the columns of its table."""

    summary: Json
    table: dict[str, Array]

    @property
    def best(self) -> Json:
        """The dotted keys that evolve chose, ready to be `overrides`."""
        if "best" not in self.summary:
            raise AttributeError("a sweep names no best row, since the lowest of many is partly "
                                 "luck; use evolve()")
        return dict(self.summary["best"])

    def plot(self, *figures: Any, **options: Any) -> Axes:
        from . import plot
        if "best" in self.summary:
            return plot.search(self.table, *figures, **options)
        return plot.sweep(self.table, *figures, **options)

    def __repr__(self) -> str:
        shown = ("evaluations", "failed", "best", "figure", "score", "start_score", "at_chance")
        return f"<Search {({key: self.summary[key] for key in shown if key in self.summary})}>"


def start(setup: Setup, command: str, *words: str, more: Settings | None = None) -> Program:
    def tick() -> str:
        return next(filter(PROGRESS.match, reversed(setup.space.programs[-1].log)), "")

    return setup.start(f"reservoir {command}", *words, more=more, tick=tick)


def on_bench(setup: Setup, command: str, words: list[str], link: BenchLink) -> Json:
    if setup.get(f"{command}.evaluate") == "characterise":  # it opens the bench for each candidate
        program = start(setup, command, *words, more=link.keys)
        while not program.ended.is_set():
            link.serve(program)
        if "yaml" in (summary := program.result()):  # that endpoint ends with this call
            best = Path(summary["yaml"])
            best.write_bytes(re.sub(rb'(?m)^  endpoint: .*/bench"?\n', b"", best.read_bytes()))
        return summary
    # The search steers it, through a socket that needs no keys.
    keys = {"run.frames": "unlimited", "control.endpoint": setup.space.endpoint("control")}
    daemon = Daemon(setup, {**link.keys, **keys}, quiet=True)
    while not daemon.program.ended.is_set():
        with contextlib.suppress(NoDaemon, TimeoutError):
            daemon.control.status()
            break
    program = start(setup, command, *words, "--control", daemon.control.endpoint,
                    more={"source.kind": "bench"})
    link.serve(daemon.program, program.ended.is_set)
    daemon.program.result()
    return program.result()


def check_kept_arrays(space: Workspace, config: Config, overrides: Settings, stem: str) -> None:
    """Saving ours must not replace those that an earlier search's files name."""
    Setup(space, config, overrides)
    for ours in space.folder.iterdir():
        kept = Path(f"{stem}.{ours.name}")
        if kept.exists() and not filecmp.cmp(ours, kept, shallow=False):
            raise BadInput(f"{kept}: holds other data; give another output=, or overwrite=True")
        ours.unlink()


def search(command: str, config: Config, keys: Settings, bench: Bench | None, park: Park | None,
           overrides: Settings | None, output: PathLike | None, overwrite: bool,
           progress: bool) -> Search:
    overrides = {**(overrides or {}),
                 **{f"{command}.{key}": value for key, value in keys.items() if value is not None}}
    with Workspace(size_of([config]) + size_of(overrides), progress) as space:
        stem = os.path.abspath(output or space.folder / command)
        words = ["-o", stem, *["--overwrite"] * overwrite]
        if output and not overwrite:
            check_kept_arrays(space, config, overrides, stem)
        # Files that are kept name the arrays, so those are kept too.
        setup = Setup(space, config, overrides, f"{stem}." if output else None)
        if (link := BenchLink(setup, bench, park)).keys:
            summary = on_bench(setup, command, words, link)
        else:
            summary = start(setup, command, *words).result()
        table = read_results(summary["csv"])
    if not output:
        summary = {key: value for key, value in summary.items() if key not in ("csv", "yaml")}
    return Search(summary, table)


def sweep(config: Config, grid: Settings | None = None, *, bench: Bench | None = None,
          park: Park | None = None, overrides: Settings | None = None,
          output: PathLike | None = None, overwrite: bool = False, progress: bool = True,
          **settings: Any) -> Search:
    """Evaluates every combination of the grid's values. `settings` are other keys of the section
    `sweep`. With `output`, files of that name are kept, and the same call resumes from them
    unless it may `overwrite` them."""
    return search("sweep", config, {"grid": grid, **settings}, bench, park, overrides, output,
                  overwrite, progress)


def evolve(config: Config, keys: Settings | None = None, *, bench: Bench | None = None,
           park: Park | None = None, overrides: Settings | None = None,
           output: PathLike | None = None, overwrite: bool = False, progress: bool = True,
           **settings: Any) -> Search:
    """Seeks the best values of the keys, each given with its range; otherwise as sweep()."""
    return search("evolve", config, {"keys": keys, **settings}, bench, park, overrides, output,
                  overwrite, progress)
