"""iio_bench.py streaming|latency: the whole daemon beside bare libiio, on the rig."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from lab import BUILD, summary
from rig import ADC_VOLTS, S16, URIS, Rig, voltages
from rig.benches import CHANNEL, Recording, capture, dac, run

NODES, PERIOD, BLOCK_BYTES = 50, 1000, 1 << 17
LOOPED = {**CHANNEL, "period": PERIOD}


def ring_codes() -> np.ndarray:
    """One period of a ring's states."""
    with tempfile.TemporaryDirectory() as folder:
        summary({"task": LOOPED, "source": {"kind": "ring"}, "run": {"frames": 2 * PERIOD}},
                f"record.path={folder}")
        return np.rint(Recording(Path(folder)).states[PERIOD:] / ADC_VOLTS)


def readdev_rate(rig: Rig, uri: str, channels: int, scans: int) -> float:
    def seconds(count: int) -> float:
        start = time.perf_counter()
        subprocess.run([*rig.prefix, "iio_readdev", "-u", uri, "-s", str(count), "-b",
                        str(BLOCK_BYTES // 2 // channels), "adc"],
                       stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start

    return scans * channels / (seconds(scans) - seconds(1))


def compare_streaming(title: str, table: np.ndarray, config: dict, pace: str, samples: int) -> None:
    channels, per_frame = table.shape[1], table.size // PERIOD
    for uri in URIS:
        with Rig(pace=pace, adc=[S16] * channels, extra=None, table=table) as rig:
            config["source"].update(uri=rig.serve(uri), block=BLOCK_BYTES // 2 // channels)
            ours = peer = 0.0
            for _ in range(2):
                result = json.loads(run(rig, config, f"run.frames={samples // per_frame}").stdout)
                kept = result["frames"] - result["dropped_frames"]
                ours = max(ours, kept * per_frame / result["seconds"])
                peer = max(peer, readdev_rate(rig, uri, channels, samples // channels))
        print(f"  {title}, {uri}: {ours / 1e6:.0f} MS/s, iio_readdev {peer / 1e6:.0f} MS/s: "
              f"{ours / peer:.2f}x (target 0.9x)")


def streaming() -> None:
    """We frame and learn as well; iio_readdev writes to /dev/null."""
    codes, held = ring_codes(), 8
    learning = {"task": LOOPED, "readouts": {"main": {"rule": "nlms"}}}
    trace = {**learning, **capture(states="voltage0", rate=held * 1e6, kernel_buffers=4096),
             "drive": {"nodes": NODES, "rate": 1e6, "samples_per_node": 1}}
    parallel = {**learning, **capture(states=voltages(NODES), rate=1e5, kernel_buffers=4096)}
    for device, pace, samples in (("makes each scan", "free", 100000000),
                                  ("only copies memory", "flood", 200000000)):
        print(f"From a device that {device}:")
        compare_streaming("a trace", codes.reshape(-1, 1).repeat(held, 0), trace, pace, samples)
        compare_streaming(f"{NODES} channels", codes, parallel, pace, samples)


def latency() -> None:
    frames, rounds = 800, 4
    for uri in URIS:
        config = {"task": CHANNEL, "readouts": {"main": {"rule": "rls"}}, "run": {"frames": frames},
                  **capture(uri, states=voltages(NODES), dac=dac(channels=[])),
                  "feedback": {"input": False, "channel": "voltage0"}}
        ours, peer = [], []
        with Rig(pace="probe", adc=[S16] * NODES, table=ring_codes(), rate=2000) as rig:
            rig.serve(uri)
            for _ in range(rounds):
                before = len(rig.latencies())
                run(rig, config)
                between = len(rig.latencies())
                rig.call(BUILD / "tests/bench/iio/iio_echo", uri, frames)
                ours.extend(rig.latencies()[before:between][150:-10])
                peer.extend(rig.latencies()[between:][150:-10])
        for name, share in (("median", 50), ("p99", 99)):
            mine, bare = np.percentile(ours, share), np.percentile(peer, share)
            print(f"ADC to DAC, {uri}, {name}: {mine * 1e6:.1f} us, "
                  f"a bare echo {bare * 1e6:.1f} us: {mine / bare:.2f}x (target at most 1.25x)")


if __name__ == "__main__":
    {"streaming": streaming, "latency": latency}[sys.argv[1]]()
