"""The optical loop with an analogue output layer behind it."""

from rig import S16, Rig
from rig.benches import DRIVE, capture, dac


def layer_rig(pace, **options):
    return Rig("layer", pace, adc=[S16] * 2, extra=None, **options)


def layer_bench(uri="local:", lockstep=True, **source):
    source = {"states": "voltage0", "output": "voltage1", "kernel_buffers": 32,
              "rate": DRIVE["rate"] * (1 if lockstep else 1.85),
              "dac": dac(weights="voltage1", lockstep=lockstep), **source}
    return {"task": {"kind": "channel", "snr_db": 32, "delay": 1}, "drive": DRIVE,
            **capture(uri, **source), "run": {"train": 40000, "frames": 70100, "baseline": False},
            "readouts": {"main": {"rule": "analogue"}, "digital": {}}}
