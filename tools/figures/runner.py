"""Runs the programs as a user would, so that every number in a figure is theirs."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from reservoird import Recording

ROOT = Path(__file__).resolve().parents[2]
Settings = Mapping[str, object]
UNATTENDED = {"publish.telemetry": "off", "publish.stream": "off", "control.endpoint": "off",
              "run.rate": "max"}


class RunFailed(Exception):
    pass


@dataclass(frozen=True)
class Runner:
    build: Path
    folder: Path
    quick: bool
    generations: int
    resume: bool

    def frames(self, count: int) -> int:
        return count // 50 if self.quick else count

    def record(self, config: Path, settings: Settings) -> Recording:
        """The files are removed at once, and last as long as they are mapped."""
        with tempfile.TemporaryDirectory(dir=self.folder) as parent:
            path = str(Path(parent).resolve())
            self._call(["reservoird", config], {**UNATTENDED, **settings, "record.path": path})
            run = Recording.latest(parent)
            if not run.events or not run.readouts:  # which also loads them
                raise RunFailed(f"the recording of {config} is empty")
            return run

    def search(self, command: str, name: str, config: Path, settings: Settings) -> Path:
        """The table of a sweep or an evolution."""
        print(f"{command} {name}", file=sys.stderr)
        afresh = [] if self.resume else ["--overwrite"]
        self._call(["reservoir", command, config, "-o", self.folder / name, *afresh], settings)
        return self.folder / f"{name}.csv"

    def _call(self, words: list[str | Path], settings: Settings) -> None:
        program = (self.build / words[0]).resolve()
        if not program.exists():
            raise RunFailed(f"{program} is missing; run `tools/dev build`, or give --build")
        overrides = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        done = subprocess.run([program, *words[1:], *overrides], capture_output=True, text=True)
        if done.returncode:
            raise RunFailed(done.stderr.strip())
