"""Recording 50-node frames, beside dd writing as many bytes to the same disk."""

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
    """Bytes a second: into the page cache, and until they are on the disk."""
    folder.mkdir()
    os.sync()
    start = time.perf_counter()
    write()
    cached = time.perf_counter()
    os.sync()
    synced = time.perf_counter()
    size = sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())
    shutil.rmtree(folder)
    return size / (cached - start), size / (synced - start), size


def main():
    with tempfile.TemporaryDirectory(dir=BUILD) as parent:
        folder, ours, theirs = Path(parent) / "run", [], []
        for _ in range(7):
            ours.append(timed(lambda: summary(CONFIG, f"record.path={folder}"), folder))
            dd = ["dd", "if=/dev/zero", f"of={folder}/zeros", "bs=1M", "status=none",
                  f"count={ours[-1][2] >> 20}"]
            theirs.append(timed(lambda: subprocess.check_call(dd), folder))
    for column, title in enumerate(["into the page cache", "onto the disk"]):
        our, their = (max(run[column] for run in runs) / 1e6 for runs in (ours, theirs))
        print(f"recording, {title}: {our:.0f} MB/s, dd {their:.0f} MB/s, "
              f"ratio {our / their:.2f} (target 0.8)")


main()
