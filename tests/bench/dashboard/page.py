"""How smooth the page is beside a daemon at full speed with five subscribers, one of them stalled,
and what the dashboard costs."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np

from browser import Dashboard, open_browser
from lab import CONFIGS, RESERVOIR, Daemon, summary

RUN = [CONFIGS / "ring-lms.yaml", "run.train=always", "run.rate=max", "run.frames=1e15"]
SECONDS = 3
MEASURE = """
    const [seconds, done] = arguments, frames = [], updates = [];
    new MutationObserver(() => updates.push(performance.now()))
        .observe(document.getElementById("progress"), {childList: true});
    requestAnimationFrame(function tick() {
        frames.push(performance.now());
        if (performance.now() - frames[0] < 1000 * seconds) requestAnimationFrame(tick);
        else done([frames, updates]);
    });"""


def rate(daemon):
    before = daemon.status()
    time.sleep(1.5)
    after = daemon.status()
    return (after["frame"] - before["frame"]) / (after["seconds"] - before["seconds"])


def cpu_seconds(process):
    fields = Path(f"/proc/{process.pid}/stat").read_text().split()
    return (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")


def main():
    with Daemon(*RUN) as daemon:
        alone = rate(daemon)
        with Dashboard("--control", daemon.control):
            print(f"daemon: {alone / 1e6:.1f} M frames/s alone, "
                  f"{rate(daemon) / alone:.2f}x that with the dashboard")

    with open_browser() as page, Daemon(*RUN) as daemon, \
            Dashboard("--control", daemon.control) as dashboard:
        watchers = [subprocess.Popen([RESERVOIR, "watch", "--control", daemon.control],
                                     stdout=subprocess.DEVNULL) for _ in range(3)]
        daemon.subscribe("block/", stream=True, rcvhwm=1)
        page.get(dashboard.url)
        time.sleep(1)
        before = cpu_seconds(dashboard.process)
        frames, updates = map(np.diff, page.execute_async_script(MEASURE, SECONDS))
        share = (cpu_seconds(dashboard.process) - before) / SECONDS
        status = Path(f"/proc/{dashboard.process.pid}/status").read_text()
        for watcher in watchers:
            watcher.terminate()
            watcher.wait()
        watched = daemon.stop()
    print(f"page: {len(frames) / SECONDS:.0f} frames/s, longest {frames.max():.0f} ms; "
          f"new data every {np.median(updates):.0f} ms, longest {updates.max():.0f} ms")
    print(f"dashboard: {share:.0%} of a core, {int(status.split('VmHWM:')[1].split()[0]) >> 10} MB")
    same = watched["readouts"] == summary(*RUN, f"run.frames={watched['frames']}")["readouts"]
    print(f"result of {watched['frames']} frames: {'unchanged' if same else 'CHANGED'}")
    return not same


if __name__ == "__main__":
    raise SystemExit(main())
