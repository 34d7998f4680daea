"""What a slow experiment costs: 5000 frames a second with RLS on 50 nodes."""

import re
import time
from pathlib import Path

from lab import Daemon

SECONDS = 3

with Daemon({"source": {"kind": "ring"}, "run": {"rate": 5000}}) as daemon:
    daemon.subscribe().json()
    process = Path(f"/proc/{daemon.process.pid}")

    def busy():
        return sum(int(path.read_text().split()[0]) for path in process.glob("task/*/schedstat"))

    before = busy()
    time.sleep(SECONDS)
    share = 100e-9 * (busy() - before) / SECONDS
    peak = int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1]) / 1024
    print(f"5000 frames a second: {share:.1f}% of a core (target 5), {peak:.0f} MB (target 32)")
