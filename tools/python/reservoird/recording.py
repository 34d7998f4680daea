"""Opens a recording in place: nothing is read until it is used."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from .protocol import DECISION_COLUMNS, WINDOW_COLUMNS, Array, Json, PathLike

FORMAT, VERSION = "reservoird-recording", 2
MANIFEST = "recording.json"
WINDOW = np.dtype([(name, "<f8") for name in WINDOW_COLUMNS])
DECISION = np.dtype([(name, "<f8") for name in DECISION_COLUMNS])
OUTPUTS = re.compile(r"outputs-(?P<stem>(?P<name>[^.]+)(\.(?P<generation>\d+))?)\.npy")


@dataclass(frozen=True, eq=False, repr=False)
class Readout:
    """One readout, for as long as it kept its shape."""

    name: str
    rows: slice  # of the recording's arrays, which the outputs match
    frames: Array
    outputs: Array
    windows: Array  # the learning curve, with fields such as "frame", "ser" and "nmse"
    weights: Array  # [snapshot, target, feature]
    intercepts: Array  # [snapshot, target]
    weight_frames: Array
    decisions: Array | None  # for each trial; its "label" and "decision" index the `classes`


class Recording:
    """The folder of one run, which may have been killed or may still be going on.

    `frames`, `states`, `inputs`, `targets` and `flags` are read-only, and have the same rows.
    """

    def __init__(self, path: PathLike) -> None:
        self.path = Path(path)
        self.manifest = self._read_manifest()
        self.complete: bool = self.manifest["complete"]
        self.lost_frames: int = self.manifest["lost_frames"]
        # The levels of the targets, or None. Version 1 knew only the channel's.
        symbols = self.manifest["symbols"]
        self.symbols: list[float] | None = [-3, -1, 1, 3] if symbols is True else symbols or None
        self.classes: list[str] | None = self.manifest.get("classes")
        self.frames, self.states, self.flags = map(self._per_frame, ("frames", "states", "flags"))
        self.inputs, self.targets = (
            self._per_frame(name) if self.manifest[name] else np.empty((len(self), 0), np.float32)
            for name in ("inputs", "targets"))
        self.measured = self._per_frame("measured") if self.manifest.get("layer") else None
        self.samples, self.timing = (
            self._map(name) if (self.path / f"{name}.npy").exists() else None
            for name in ("samples", "timing"))

    @classmethod
    def latest(cls, parent: PathLike) -> Recording:
        """The last one begun in the folder that `record.path` names."""
        found = [manifest.parent for manifest in Path(parent).glob(f"*/{MANIFEST}")]
        if not found:
            raise FileNotFoundError(f"{parent} holds no recording; give the daemon's record.path")
        return cls(max(found))

    def __len__(self) -> int:
        return int(self.manifest["frames"])

    def __repr__(self) -> str:
        return (f"<Recording {self.path}: {len(self)} frames of {self.manifest['nodes']} nodes"
                f"{'' if self.complete else ', incomplete'}>")

    def _read_manifest(self) -> Json:
        path = self.path / MANIFEST
        if not path.is_file():
            raise FileNotFoundError(f"{self.path} has no {MANIFEST}; give the folder of one run, "
                                    "or its parent to Recording.latest()")
        try:
            manifest = json.loads(path.read_bytes())
        except ValueError as error:
            raise ValueError(f"{path}: damaged: {error}") from None
        if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
            raise ValueError(f"{path}: not the manifest of a recording")
        if not 1 <= manifest["version"] <= VERSION:
            raise ValueError(f"{path}: format version {manifest['version']}, but this package "
                             f"reads up to {VERSION}; upgrade it")
        return manifest

    def _map(self, name: str) -> Array:
        path = self.path / f"{name}.npy"
        try:
            # As a plain array, since NumPy's memmap class makes slicing several times slower.
            return np.asarray(np.load(path, mmap_mode="r"))
        except ValueError as error:
            raise ValueError(f"{path}: damaged: {error}") from None

    def _per_frame(self, name: str) -> Array:
        array = self._map(name)
        if len(array) < len(self):
            raise ValueError(f"{self.path / name}.npy has {len(array)} rows, but {MANIFEST} "
                             f"counts {len(self)}; if the run was being copied, copy it again")
        return array[:len(self)]

    @cached_property
    def events(self) -> list[Json]:
        written = (self.path / "events.jsonl").read_bytes().partition(b"\0")[0]  # by a power cut
        *lines, _unfinished = written.split(b"\n")
        return [json.loads(line) for line in lines if line.strip()]

    @cached_property
    def readouts(self) -> dict[str, Readout]:
        """By name. One that comes again, or changes its shape, goes on as "NAME.GENERATION"."""
        matches = filter(None, (OUTPUTS.fullmatch(path.name) for path in self.path.iterdir()))
        found = sorted((int(m["generation"] or 0), m["name"], m["stem"]) for m in matches)
        readouts: dict[str, Readout] = {}
        for generation, name, stem in found:
            first_row = self._first_row(generation)
            if first_row is not None:
                readouts[stem if name in readouts else name] = self._readout(name, stem, first_row)
        return readouts

    def _first_row(self, generation: int) -> int | None:
        """None if the recording ends before that reload."""
        if generation == 0:
            return 0
        for event in self.events:
            if event["kind"] == "reloaded" and event["generation"] == generation:
                row = int(np.searchsorted(self.frames, np.uint64(event["frame"])))
                return row if row < len(self) else None
        return None

    def _readout(self, name: str, stem: str, first_row: int) -> Readout:
        outputs = self._map(f"outputs-{stem}")[:len(self) - first_row]
        rows = slice(first_row, first_row + len(outputs))
        weights, weight_frames = self._map(f"weights-{stem}"), self._map(f"weight_frames-{stem}")
        count, targets = min(len(weights), len(weight_frames)), outputs.shape[1]
        weights = weights[:count].reshape(count, targets, weights.shape[1] // targets)
        windows = self._map(f"windows-{stem}").view(WINDOW)[:, 0]
        decided = (self.path / f"decisions-{stem}.npy").exists()
        decisions = self._map(f"decisions-{stem}").view(DECISION)[:, 0] if decided else None
        return Readout(name, rows, self.frames[rows], outputs, windows, weights[..., :-1],
                       weights[..., -1], weight_frames[:count], decisions)
