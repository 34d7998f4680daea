"""Recording 50-node frames, beside dd writing and syncing as many bytes on the same disk."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from lab import BUILD, summary

CONFIG = {
    "source": {"kind": "ring", "nodes": 50},
    "readouts": {"main": {"rule": "nlms"}},
    "run": {"frames": 8_000_000, "baseline": False},
}


def timed(write, folder):
    """Bytes a second, and bytes."""
    folder.mkdir()
    os.sync()
    start = time.perf_counter()
    write()
    seconds = time.perf_counter() - start
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder)
    return size / seconds, size


def main():
    with tempfile.TemporaryDirectory(dir=BUILD) as parent:
        folder, ours, theirs = Path(parent) / "run", [], []
        for _ in range(7):
            ours.append(timed(lambda: summary(CONFIG, f"record.path={folder}"), folder))
            dd = ["dd", "if=/dev/zero", f"of={folder}/zeros", "bs=1M", "status=none",
                  "conv=fsync", f"count={ours[-1][1] >> 20}"]
            theirs.append(timed(lambda: subprocess.check_call(dd), folder))
    our, their = (max(runs)[0] / 1e6 for runs in (ours, theirs))
    print(f"recording onto the disk: {our:.0f} MB/s, dd {their:.0f} MB/s, "
          f"ratio {our / their:.2f} (target 0.8)")


main()
