"""An experiment in one call: run it, or take its task's arrays or its simulated states."""

from __future__ import annotations

import contextlib
import dataclasses
import json
import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from .config import Config, Settings, Setup, lookup, size_of
from .daemon import MAX_RECORDING_BYTES, Bench, BenchLink, Daemon, Park
from .programs import RunFailed, Workspace, warn
from .protocol import Array, Json, PathLike
from .recording import Readout, Recording
from .results import describe_test

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class HeldRecording(Recording):
    """One in memory, which outlasts its folder."""

    def __init__(self, path: PathLike) -> None:
        super().__init__(path)
        _ = self.events, self.readouts

    def _map(self, name: str) -> Array:
        array: Array = np.load(self.path / f"{name}.npy")
        return array


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """The daemon's summary, and the arrays of the first readout; result["NAME"] has another's."""

    summary: Json
    name: str
    _recording: Recording | None

    def __getitem__(self, name: str) -> Result:
        if name not in self.summary["readouts"]:
            raise KeyError(f"{name} is not among the readouts {list(self.summary['readouts'])}")
        return dataclasses.replace(self, name=name)

    @property
    def recording(self) -> Recording:
        if self._recording is None:
            raise ValueError("the run was not recorded, so only its summary is known")
        return self._recording

    @property
    def _readout(self) -> Readout:
        return [one for one in self.recording.readouts.values() if one.name == self.name][-1]

    @property
    def states(self) -> Array:
        return self.recording.states

    @property
    def inputs(self) -> Array:
        return self.recording.inputs

    @property
    def targets(self) -> Array:
        return self.recording.targets

    @property
    def weights(self) -> Array:
        """At the end of the run: [target, feature]."""
        return np.asarray(self._readout.weights[-1])

    @property
    def intercept(self) -> Array:
        return np.asarray(self._readout.intercepts[-1])

    @property
    def predictions(self) -> Array:
        """A row for each of `targets`, whatever the lag. NaN where there was no output."""
        readout, frames = self._readout, self.recording.frames.astype(np.int64)
        lag = max(self.summary["readouts"][self.name]["lag"] or 0, 0)
        answered = frames[readout.rows] - lag
        rows = np.searchsorted(frames, answered)
        found = frames[rows] == answered
        predictions = np.full((len(frames), readout.outputs.shape[1]), np.nan, np.float32)
        predictions[rows[found]] = readout.outputs[found]
        return predictions

    @property
    def decisions(self) -> Array | None:
        """A record for each labelled trial, as in a recording."""
        return self._readout.decisions

    def plot(self) -> Figure:
        from . import plot
        return plot.recording(self.recording, self.name)

    def __repr__(self) -> str:
        reports = {**self.summary["readouts"], "baseline": self.summary.get("baseline")}
        lines = [f"{name}: {describe_report(report)}" for name, report in reports.items() if report]
        return "\n  ".join([f"<Result of {self.summary['frames']} frames", *lines]) + ">"


def describe_report(report: Json) -> str:
    figures = describe_test(report["test"])
    return (f"test {figures}" if figures else "not tested") + (
        ", NO BETTER THAN CHANCE" if report["at_chance"] else "")


def gather(daemon: Daemon, summary: Json) -> Result:
    recording: Recording | None = None
    if daemon.folder:
        manifests = {path.parent: json.loads(path.read_bytes())
                     for path in daemon.folder.glob("*/recording.json")}
        starts = {path: one["first_frame"] for path, one in manifests.items() if one["frames"]}
        recording = HeldRecording(max(starts, key=starts.__getitem__)) if starts else None
        summary["recording"] = None
    elif summary.get("recording"):
        recording = Recording(summary["recording"]["path"])
    return Result(summary, next(iter(summary["readouts"])), recording)


def run(config: Config, bench: Bench | None = None, *, park: Park | None = None,
        overrides: Settings | None = None, publish: bool = False, progress: bool = True) -> Result:
    """Runs an experiment to its end. `config` is a path or a dict, and `overrides` has dotted keys.

    `bench(request)` plays `request.drive` and returns the response, in this thread; `park()` is
    called however the run ends. With `publish`, the usual ports and control socket are open. An
    exception, Ctrl-C included, has what was measured until then as its `partial_result`.
    """
    with Workspace(size_of([config]) + size_of(overrides), progress) as space:
        setup = Setup(space, config, overrides)
        link = BenchLink(setup, bench, park)
        daemon = Daemon(setup, link.keys, publish=publish, record=MAX_RECORDING_BYTES)
        try:
            link.serve(daemon.program)
            result = gather(daemon, daemon.program.result())
        except BaseException as error:
            daemon.program.stop()
            summary = daemon.program.printed()
            with contextlib.suppress(OSError, ValueError, AttributeError):
                setattr(error, "partial_result", summary and gather(daemon, summary))
            raise
    if daemon.trimmed:
        first, last = result.recording.frames[[0, -1]]
        warn(f"the run was too large to hold, so its arrays are of frames {first} to {last}; give "
             "record.path to keep them all. The summary is of the whole run")
    return result


class Simulation(NamedTuple):
    states: Array
    inputs: Array
    targets: Array


def simulate(config: Config, frames: int, *, overrides: Settings | None = None,
             progress: bool = True) -> Simulation:
    """The first frames of a configuration's source, a row each. Nothing is learned, so a task of
    your own `input` needs no target."""
    idle = {"run": {"washout": frames, "frames": frames, "baseline": False}, "record": None,
            "control": None, "readouts": {"main": {"rule": "nlms"}}}
    if frames < 1:
        raise ValueError(f"frames: is {frames}; ask for at least one")
    section = lookup(config, "task")
    aimless = isinstance(section, Mapping) and "input" in section and not (
        section.keys() & {"target", "label"} or section.get("kind", "file") != "file"
        or any(key.startswith("task") for key in overrides or {}))
    if aimless and isinstance(config, Mapping):  # a task must name a target
        config = {**config, "task": {**section, "target": section["input"]}}
    with Workspace(size_of([config]) + int(frames) * 4096, progress) as space:
        setup = Setup(space, config, {**(overrides or {}), **idle})
        if setup.get("feedback") is not None:
            raise ValueError("feedback: the states of a closed loop depend on what is learned; "
                             "take them from run()")
        daemon = Daemon(setup, BenchLink(setup, None, None).keys, record=math.inf)
        try:
            result = gather(daemon, daemon.program.result())
        except RunFailed as failure:
            if not (ended := re.search(r"the data ended after \d+ frames", str(failure))):
                raise
            raise ValueError(f"frames: is {frames}, but {ended[0]}") from None
    if daemon.trimmed:
        raise ValueError(f"frames: {frames} of them do not fit in {space.folder.parent}; ask for "
                         "fewer, or set TMPDIR")
    return Simulation(result.states, result.inputs, result.targets[:, :0 if aimless else None])


def task(kind: str | Mapping[str, Any], frames: int, *, seed: int = 1,
         **keys: Any) -> tuple[Array, Array]:
    """The inputs and targets of a task, as in task("narma", 5000, order=10): a row a frame."""
    section = {**({"kind": kind} if isinstance(kind, str) else kind), **keys}
    config = {"seed": seed, "task": section, "source": {"kind": "ring", "nodes": 1}}
    return simulate(config, frames)[1:]
