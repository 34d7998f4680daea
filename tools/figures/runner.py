"""Runs the programs as a user would, so that every number in a figure is theirs."""

import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import reservoird

ROOT = Path(__file__).resolve().parents[2]
Settings = Mapping[str, object]


@dataclass(frozen=True)
class Runner:
    folder: Path
    quick: bool
    generations: int
    resume: bool

    def frames(self, count: int) -> int:
        return count // 50 if self.quick else count

    def record(self, config: Path, settings: Settings) -> reservoird.Recording:
        """The files are removed at once, and last as long as they are mapped."""
        with tempfile.TemporaryDirectory(dir=self.folder) as parent:
            keys = {"run.rate": "max", **settings, "record.path": Path(parent).resolve()}
            run = reservoird.run(config, overrides=keys).recording
            _ = run.events, run.readouts  # which loads them
            return run

    def search(self, command: str, name: str, config: Path, settings: Settings) -> Path:
        """The table of a sweep or an evolution."""
        print(f"{command} {name}", file=sys.stderr)
        getattr(reservoird, command)(config, overrides=settings, output=self.folder / name,
                                     overwrite=not self.resume)
        return self.folder / f"{name}.csv"
