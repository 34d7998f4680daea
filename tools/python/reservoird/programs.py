"""Starts reservoird and reservoir, so that nothing of them outlasts the call or the interpreter."""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from .connection import Closing
from .protocol import Json

CHECKOUT_BUILD = Path(__file__).resolve().parent / "../../../build"
# In memory, the syncs of a recording take no time. On a disk they are most of a short run.
MEMORY, MEMORY_TO_SPARE = "/dev/shm", 4 << 30
MAX_SOCKET_FOLDER = 90
QUIET_SECONDS, TICK_SECONDS = 2.0, 0.25
SLOWING = 1.01  # of the progress line, so that a night's run does not fill a log
# Long enough for a daemon to park its instrument.
STOP_SECONDS = 10

# Stops what still runs and removes the folder, at an empty line or the end of its input.
# It knows a program by its standard output too, since a process number may have been used again.
JANITOR = f"""
FOLDER=$0
trap '' HUP INT TERM
while read -r program && [ "$program" ]; do programs="$programs $program"; done
runs() {{ pid=${{program%:*}}; [ /proc/$pid/fd/1 -ef "$FOLDER/${{program#*:}}" ]; }}
for program in $programs; do runs && kill $pid; done
for program in $programs; do
    while runs; do
        [ $((waited += 1)) -gt {STOP_SECONDS * 20} ] && kill -KILL $pid
        sleep 0.05
    done
done
[ ! -e "$FOLDER" ] || exec rm -rf "$FOLDER"
"""
# The program names itself to the janitor, so that a Ctrl-C while it starts cannot hide it.
LAUNCHER = 'exec 3>&1 >"$0" && echo "$$:${0##*/}" >&3 && exec "$@" 3>&-'
# Our own function, which a busy machine may be slow to start.
AWAITING_US = re.compile(r".*waiting for the bench's program to connect to ipc://(/proc/.*/)?bench")
WARNING = re.compile(r"(?:warning: |error: |reservoir \w+: |(?=a candidate failed))(.*)")


class BadInput(ValueError):
    """A program turned down the configuration or the data."""


class RunFailed(RuntimeError):
    """A program could not finish. `summary` is what it had by then, if anything."""

    summary: Json | None = None


class RunWarning(UserWarning):
    """A program's warning."""


def warn(message: str) -> None:
    """Points at the user's own line."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__package__") == __package__:
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RunWarning, level)


def find_program(name: str) -> str:
    found = shutil.which(name) or shutil.which(name, path=CHECKOUT_BUILD)
    if not found:
        raise FileNotFoundError(f"the program {name} is not on PATH; install the reservoird "
                                "package, or add its build folder to PATH")
    return found


def temporary_folder(size: int) -> str:
    if "TMPDIR" not in os.environ and os.access(MEMORY, os.W_OK):
        if shutil.disk_usage(MEMORY).free > MEMORY_TO_SPARE + 4 * size:
            return MEMORY
    return tempfile.gettempdir()


class Workspace(Closing):
    """A private folder for about `size` bytes, and the programs that use it."""

    def __init__(self, size: int = 0, progress: bool = True) -> None:
        self.folder = Path(temporary_folder(size), f"reservoird-{os.urandom(8).hex()}")
        self.progress = progress
        self.programs: list[Program] = []
        self.launches = 0  # one more than the programs, if Ctrl-C came while one was starting
        self.cleanup = contextlib.ExitStack()

    def __enter__(self) -> Workspace:
        # Sessions of their own keep a terminal's or a notebook's signals away: we pass those on.
        self.janitor = subprocess.Popen(
            ["/bin/sh", "-c", JANITOR, self.folder], stdin=subprocess.PIPE, bufsize=0,
            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True,
            env={"PATH": os.defpath})
        try:
            self.folder.mkdir(0o700)
        except BaseException:
            self.close()
            raise
        return self

    def endpoint(self, name: str) -> str:
        folder = str(self.folder)
        if len(os.fsencode(folder)) > MAX_SOCKET_FOLDER:
            descriptor = os.open(folder, os.O_RDONLY)
            self.cleanup.callback(os.close, descriptor)
            folder = f"/proc/{os.getpid()}/fd/{descriptor}"
        return f"ipc://{folder}/{name}"

    def close(self) -> None:
        """If a second Ctrl-C cuts this short, the janitor does the rest."""
        assert self.janitor.stdin
        with self.janitor.stdin as line, self.cleanup:
            for program in reversed(self.programs):
                program.stop()
            # A forked worker may hold the pipe open; but so does a program that has yet to report.
            if self.launches == len(self.programs):
                shutil.rmtree(self.folder, ignore_errors=True)  # quicker than starting rm
                with contextlib.suppress(BrokenPipeError):
                    line.write(b"\n")
        if self.janitor.wait():
            shutil.rmtree(self.folder, ignore_errors=True)


class Program:
    """One call with --json. While it is slow, `tick` is called now and then from another thread,
    and gives the line of progress."""

    def __init__(self, space: Workspace, words: Sequence[str], text: bytes = b"",
                 tick: Callable[[], str] | None = None) -> None:
        self.space, self.tick = space, tick
        self.name = " ".join(words[:2]) if words[0] == "reservoir" else words[0]
        self.log: list[str] = []
        self.ended = threading.Event()
        space.launches += 1
        self._output = space.folder / f"output-{space.launches}"
        self._began, self._shown, self._width = time.monotonic(), 0, 0
        self._process = subprocess.Popen(
            ["/bin/sh", "-c", LAUNCHER, self._output, find_program(words[0]), *words[1:],
             "--json"], stdin=subprocess.PIPE, stdout=space.janitor.stdin, stderr=subprocess.PIPE,
            start_new_session=True,
            # The programs use one thread of OpenBLAS, but it would first start one for each core.
            env={**os.environ, "OPENBLAS_NUM_THREADS": "1"})
        threading.Thread(target=self._attend, args=[text], name=self.name, daemon=True).start()
        space.programs.append(self)

    def _attend(self, text: bytes) -> None:
        assert self._process.stdin and self._process.stderr
        try:
            with contextlib.suppress(BrokenPipeError), self._process.stdin as config:
                config.write(text)
            with self._process.stderr as log:
                self._follow(log.fileno())
            if self._width:
                self._show("")
        finally:
            self.ended.set()

    def _follow(self, log: int) -> None:
        poller, rest, next_tick = select.poll(), b"", self._began + TICK_SECONDS
        show_at = QUIET_SECONDS
        poller.register(log, select.POLLIN)
        while True:
            if poller.poll(1000 * TICK_SECONDS):
                if not (more := os.read(log, 1 << 16)):
                    return
                *lines, rest = (rest + more).split(b"\n")
                tidied = (self._tidy(line.decode(errors="replace")) for line in lines)
                self.log += [line for line in tidied if not AWAITING_US.fullmatch(line)]
            if self.tick and (now := time.monotonic()) > next_tick:
                next_tick, state = now + TICK_SECONDS, self.tick()
                if self.space.progress and (age := now - self._began) > show_at:
                    self._show(f"{self.name}: {age:.0f} s{state and ', '}{state}")
                    show_at = age * SLOWING

    def _tidy(self, line: str) -> str:
        """Without the places and options that are ours and not the user's."""
        line = line.replace(f"{self.space.folder}/", "")
        line = line.replace("--output, or --overwrite", "output=, or overwrite=True")
        return re.sub(r"/dev/stdin(:\d+)?: |(?<=: )--set ", "", line)

    def _show(self, state: str) -> None:
        """Warnings stay, as a long run should not keep them until its end. The state does not."""
        news, self._shown = filter(WARNING.match, self.log[self._shown:]), len(self.log)
        lines = [*news, state] if state else [""]
        text = "\n".join(line.ljust(self._width) for line in lines)
        self._width = len(state)
        with contextlib.suppress(OSError, ValueError):
            print("\r" + text, end="" if state else "\r", file=sys.stderr, flush=True)

    def interrupt(self) -> None:
        self._process.terminate()

    def stop(self) -> None:
        self.interrupt()
        if not self.ended.wait(STOP_SECONDS):
            self._process.kill()
        self._process.wait()

    def printed(self) -> Json | None:
        try:
            printed: Json = json.loads(self._output.read_bytes())
        except (OSError, ValueError):
            return None
        return printed

    def result(self, quiet: bool = False) -> Json:
        """Waits for the end. Unless `quiet`, the program's warnings become Python's."""
        self.ended.wait()
        status, printed, log = self._process.wait(), self.printed(), self.log
        last = max((i for i, line in enumerate(log) if line.startswith(self.name + ": ")),
                   default=len(log)) if status > 0 else len(log)
        said = [match[1] for match in map(WARNING.match, log[:last]) if match]
        if status == 0 and printed is not None:
            for message in [] if quiet else dict.fromkeys(said):
                warn(message)
            return printed
        cause = "\n".join(log[last:]).removeprefix(self.name + ": ") or "\n".join([
            f"{self.name} " + (f"was ended by signal {-status}" if status < 0
                               else f"ended with status {status}"), *log[-20:]])
        message = "\n".join([cause, *(f"before that: {line}" for line in said[-3:]
                                      if not line.endswith(": failed"))])
        if status == 2:
            raise BadInput(message)
        failure = RunFailed(message)
        failure.summary = printed
        raise failure
