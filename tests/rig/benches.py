"""Configurations for the rig, and checks that several tests make."""

import json
import re
import signal
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest

from lab import (NO_SOCKETS, RESERVOIRD, SANITIZER, as_options, only_recording, wait_for,
                 write_config)
from rig import ADC_VOLTS, S16, Rig, voltages

KNOWN, GAP, CLIPPED, UNLOCKED, INVALID, SLIP, STALE = (1 << bit for bit in range(7))
UNUSABLE = CLIPPED | UNLOCKED | INVALID | STALE
RING_NODES = 16
CHANNEL = {"kind": "channel", "noise_amplitude": 0.1, "delay": 2}
SLOWER = 1 if SANITIZER == "none" else 4
DRIVE = {"nodes": 50, "rate": 200000 / SLOWER, "samples_per_node": 2}
SINE = {"kind": "sine", "cycle": 23.7}


def capture(uri="local:", **source):
    """Queues two seconds deep and a long timeout, so that a busy machine changes nothing."""
    return {"source": {"kind": "iio", "uri": uri, "device": "adc", "states": voltages(2),
                       "kernel_buffers": 200, "timeout": 8, **source}}


def dac(**settings):
    return {"device": "dac", "channels": ["voltage0"], "min": -2, "max": 2, "park": 0.25,
            **settings}


def ring_rig(pace="clock", rate=4000, **options):
    return Rig("ring", pace, adc=[S16] * (RING_NODES + 1), rate=rate, **options)


def ring_bench(uri="local:", **source):
    """The DAC plays the channel task into the ring, and the last channel is wired to it."""
    source = {"states": voltages(RING_NODES), "input": f"voltage{RING_NODES}", "dac": dac(),
              **source}
    return {"task": CHANNEL, **capture(uri, **{k: v for k, v in source.items() if v is not None})}


def optical_rig():
    return Rig("optical", adc=[S16], extra=None, ppm=80)


def optical_bench(uri, **source):
    return {"task": CHANNEL, "drive": DRIVE, "run": {"train": 2500},
            **capture(uri, states="voltage0", rate=370000 / SLOWER, dac=dac(), **source)}


def generator(uri, delay, lockstep):
    source = {"dac": dac(lockstep=True), "input": None} if lockstep else {}
    return {**ring_bench(uri, **source), "task": SINE,
            "feedback": {"delay": delay, "channel": "voltage1", "gain": 0.5, "offset": 1}}


def run(rig, config, *overrides, status=0):
    with tempfile.TemporaryDirectory() as folder:
        return rig.call(RESERVOIRD, write_config(folder, config), "--json",
                        *as_options([*NO_SOCKETS, *overrides]), status=status)


class Recording:
    def __init__(self, parent):
        folder = only_recording(Path(parent))
        for array in folder.glob("*.npy"):
            setattr(self, array.stem.replace("-main", ""), np.load(array))
        self.frames = self.frames.astype(np.int64)
        self.usable = self.flags & UNUSABLE == 0

    def ramp_offsets(self):
        """The default table counts up, so its code less the frame's number never changes."""
        codes = np.rint(self.states[:, 0] / ADC_VOLTS).astype(np.int64)
        return (codes + 10000 - self.frames) % 20000


@contextmanager
def frozen(process):
    process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        process.send_signal(signal.SIGCONT)


def scored(frames):
    return lambda now: now["readouts"]["main"]["test"]["frames"] >= frames


def logged(daemon, text, times=1):
    wait_for(lambda: daemon.log().count(text) >= times or daemon.process.poll() is not None, text)
    assert daemon.log().count(text) >= times


def locked_again(daemon, frames):
    """Waits until so many frames have followed a second lock. The log may be ahead of the readouts,
    so the frames are counted from the one that it names."""
    logged(daemon, "follows the task, at its frame", times=2)
    locks = re.findall(r"frame (\d+): source.input follows the task", daemon.log())
    daemon.until(lambda now: now["frame"] >= int(locks[1]) + frames)


def wait_until_parked(rig, code):
    wait_for(lambda: list(rig.played()[-1:, 0]) == [code], "the parked DAC")


def assert_the_true_rate_is_found(rig, config, rate, folder):
    with rig.daemon(config, f"record.path={folder}") as daemon:
        logged(daemon, "really delivers about")
        said = float(daemon.log().split("really delivers about ")[1].split()[0])
        daemon.advance(int(rate))
        result = daemon.stop()
    got = Recording(folder)
    assert said == pytest.approx(rate, rel=0.15)
    assert result["dropped_frames"] == result["source"]["lost_samples"] == 0
    assert got.usable.all() and np.array_equal(got.frames, np.arange(len(got.frames)))


def assert_a_framed_generator_runs_free(pace, delay):
    with Rig("optical", pace, adc=[S16], extra=None) as rig:
        source = capture(states="voltage0", rate=DRIVE["rate"], dac=dac(lockstep=pace != "clock"))
        config = {"task": SINE, "drive": DRIVE, **source, "feedback": {"delay": delay}}
        done = run(rig, config, f"run={{train: 2000, frames: {2500 + 2 * delay}}}")
    assert "now drives the loop" in done.stderr and "teacher drives" not in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["nmse"] < 0.05
