"""What the tests of reservoird.run() and fit() share."""

import contextlib
import os
import tempfile
from pathlib import Path

import pytest

from lab import BUILD, ROOT


def processes_using(folder):
    found = []
    for path in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if os.fsencode(folder) in (words := path.read_bytes()):
                found.append(words)
    return found


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    """The temporary folder, which every test must leave empty. It is too deep for a socket."""
    folder = tmp_path / ("deep" * 20)
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    monkeypatch.setenv("PATH", f"{BUILD.resolve()}:{os.environ['PATH']}")
    monkeypatch.setenv("PYTHONPATH", str(ROOT / "tools/python"))
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr(tempfile, "tempdir", None)
    yield folder
    assert not list(folder.glob("reservoird*")) and not processes_using(folder)
