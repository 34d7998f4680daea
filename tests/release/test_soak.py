"""Half an hour on the stand-in instrument, with everything going wrong in turn."""

import itertools
import json
import os
import signal
import time
from pathlib import Path

import numpy as np
import pytest

from lab import only_recording, write_config
from rig import NETWORK
from rig.benches import UNUSABLE, frozen, ring_bench, ring_rig

SECONDS = float(os.environ.get("SOAK_SECONDS", 1800))


def footprint(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    resident = int((process / "statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    return resident / 1e6, len(os.listdir(process / "fd")), len(os.listdir(process / "task"))


def scored(status):
    return status["readouts"]["main"]["train"]["frames"]


def disturbances(rig, daemon, config):
    def reload():
        daemon.reload({**config, "readouts": {"main": {}, "passing": {"rule": "ridge"}}})
        daemon.reload("source: [", ok=False)
        write_config(daemon.folder, config)
        generation = daemon.status()["generation"]
        daemon.process.send_signal(signal.SIGHUP)
        daemon.until(lambda now: now["generation"] > generation)

    def subscribers():
        for stream in (False, True):
            daemon.subscribe(stream=stream).socket.recv_multipart()
        while daemon.subscribers[2:]:  # the first two stay, and never read
            daemon.subscribers.pop().socket.close()

    def waiting():
        daemon.until(lambda now: now["source"]["waiting"])

    def kill_iiod():
        rig.kill_iiod()
        waiting()
        rig.start_iiod()

    def freeze_iiod():
        with frozen(rig.iiod):
            waiting()

    def silence():
        rig.silence()
        waiting()
        rig.resume()

    return [reload, subscribers, rig.drop, reload, kill_iiod, lambda: daemon.ask("save"), silence,
            subscribers, lambda: daemon.ask("load"), freeze_iiod]


@pytest.mark.timeout(SECONDS + 600)
def test_memory_and_descriptors_stay_flat_and_every_frame_is_accounted_for(tmp_path):
    config = {**ring_bench(NETWORK, timeout=2), "readouts": {"main": {}},
              "record": {"path": str(tmp_path / "runs")},
              "control": {"state_directory": str(tmp_path / "state"), "checkpoint_every": 5}}
    with ring_rig() as rig:
        rig.start_iiod()
        with rig.daemon(config) as daemon:
            end, samples = time.monotonic() + SECONDS, []
            for disturb in itertools.cycle(disturbances(rig, daemon, config)):
                goal = scored(daemon.status()) + 6000
                daemon.until(lambda now: scored(now) > goal)
                samples.append(footprint(daemon))
                if time.monotonic() > end:
                    break
                disturb()
            result = daemon.stop()

    folder = only_recording(tmp_path / "runs")
    frames, flags = np.load(folder / "frames.npy"), np.load(folder / "flags.npy")
    # The first quarter is left out: it fills the backlogs of the stalled subscribers.
    _, early, _, late = (np.median(part, axis=0) for part in np.array_split(samples, 4))
    main = result["readouts"]["main"]
    print(f"{len(samples)} disturbances; MB, descriptors, threads: {early} early, {late} late")
    print(json.dumps(result))
    assert late[0] < early[0] + 2 and late[1] <= early[1] + 2 and late[2] <= early[2]
    assert result["recording"]["lost_frames"] == 0 and result["source"]["reconnects"] > 0
    assert len(frames) + result["dropped_frames"] == result["frames"]
    assert main["train"]["frames"] + main["skipped_frames"] == len(frames)
    assert main["skipped_frames"] >= np.count_nonzero(flags & UNUSABLE)
    assert main["train"]["ser"] < 0.01  # one misaligned stretch would spoil the readout for good
