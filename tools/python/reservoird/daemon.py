"""A daemon for the length of one call, on sockets of its own, and the lab's function behind it."""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .bench import Request, serve
from .config import Settings, Setup
from .connection import NoDaemon
from .control import Control, Refused
from .programs import STOP_SECONDS, Program
from .protocol import STREAM, TELEMETRY, Json

Bench = Callable[[Request], Any]
Park = Callable[[], object]

USUAL_ENDPOINTS = {"publish.telemetry": TELEMETRY, "publish.stream": STREAM,
                   "control.endpoint": "default"}
# A run may have no end, and a simulation writes this much in a second.
MAX_RECORDING_BYTES = 1 << 30


class BenchLink:
    """The lab's function, if there is one, and the `keys` that lead a program to it."""

    def __init__(self, setup: Setup, bench: Bench | None, park: Park | None) -> None:
        self.bench, self.park, self.keys = bench, park, dict[str, str]()
        kind = setup.get("source.kind")
        if bench is None:
            if kind == "bench" and not setup.chosen("source.endpoint", "default"):
                raise ValueError("source.kind: a bench needs its function, as bench=; or give the "
                                 "source.endpoint at which another program serves it")
        elif not callable(bench):
            raise TypeError(f"bench: expected a function, not {type(bench).__name__}")
        elif kind not in ("bench", None):
            raise ValueError(f'source.kind: is "{kind}", which would never call your function; '
                             'make it "bench", or leave out bench=')
        else:
            self.keys = {"source.kind": "bench", "source.endpoint": setup.space.endpoint("bench")}

    def serve(self, program: Program, until: Callable[[], bool] = bool) -> None:
        """Calls the function in this thread until the program ends, which `until()` can ask for."""
        def has_ended() -> bool:
            nonlocal until
            if until():
                program.interrupt()
                until = bool
            return program.ended.is_set()

        try:
            if self.bench:
                serve(self.bench, self.keys["source.endpoint"], park=self.park or bool,
                      stop=has_ended)
        except NoDaemon:
            if not program.ended.wait(STOP_SECONDS):  # if it has, its own message says more
                raise


def describe(status: Json) -> str:
    name, readout = next(iter(status["readouts"].items()))
    figures = [f"{figure.upper()} {readout[figure]:.3g}" for figure in ("ser", "nmse")
               if readout.get(figure) is not None]
    return ", ".join([f"frame {status['frames']}", f"{name} {readout['state']}", *figures])


class Daemon:
    """With `keys`, overrides beside the user's. It records if `record` gives a limit in bytes, or
    if the configuration says so."""

    def __init__(self, setup: Setup, keys: Settings, *, publish: bool = False,
                 record: float | None = None, quiet: bool = False) -> None:
        space, keys = setup.space, dict(keys)
        for key, usual in USUAL_ENDPOINTS.items():
            if not publish and not setup.chosen(key, usual):
                keys[key] = space.endpoint("control") if key == "control.endpoint" else "off"
        endpoint = keys.get("control.endpoint") or setup.get("control.endpoint")
        self.control = Control(None if endpoint == "default" else endpoint, wait=0, timeout=2)
        space.cleanup.callback(self.control.close)

        self.folder: Path | None = None  # of a recording that only we want
        self.trimmed = False
        self.record_limit = min(record or 0, shutil.disk_usage(space.folder).free / 4)
        if record and not setup.get("record.path") and setup.get("record.start") is not False:
            self.folder = space.folder / "recordings"
            keys["record.path"] = str(self.folder)
        self.program = setup.start("reservoird", more=keys, tick=None if quiet else self._tick)

    def _tick(self) -> str:
        if self.control.endpoint.startswith("ipc://"):
            with contextlib.suppress(OSError, Refused):
                status = self.control.status()
                if self.folder and "recording" in status:
                    self._limit_recording(self.folder, status["recording"])
                return describe(status)
        return ""

    def _limit_recording(self, folder: Path, recording: Json | None) -> None:
        """Begins another, so that the end of the run is what remains. The full one stays for now,
        in case no frame follows."""
        if recording:
            full = folder / Path(recording["path"]).name
            if sum(file.stat().st_size for file in full.iterdir()) < self.record_limit:
                return
            for older in set(folder.iterdir()) - {full}:
                shutil.rmtree(older)
            self.trimmed = True
            self.control.record(stop=True)
        self.control.record()
