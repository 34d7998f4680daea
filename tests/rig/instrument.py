"""A stand-in ADALM2000, whose output has a real unit's errors."""

import numpy as np

from lab import CONFIGS
from rig import NETWORK, Rig
from rig.benches import scored
from rig.descriptions import dump

EXAMPLE, HERE = CONFIGS / "adalm2000.yaml", f"source.uri={NETWORK}"
TRUE_GAIN, TRUE_OFFSET = 0.6747, 2014


def adalm2000(description, nodes=50, **options):
    return Rig("optical", description=description, adc="m2k-adc", dac="m2k-dac-a", kernel="adi",
               delay=5 * (nodes + 1), **options)


def calibrate(rig, gain=TRUE_GAIN, offset=TRUE_OFFSET):
    rig.write(rig.dac, {"calibscale": gain})
    rig.write("../../names/ad5625", {"out_voltage0_raw": offset})


def assert_within_limits(rig, low=-1, high=1, park=0):
    volts = rig.volts()
    print("volts from", volts.min(), "to", volts.max(), "and at the end", volts[-1])
    assert low <= volts.min() and volts.max() <= high
    assert np.ptp(volts) > 0.9 * (high - low)
    assert park is None or np.allclose(volts[-100:], park, atol=0.005)


def equalise(firmware, nodes, frames, *overrides):
    """Runs the shipped example until it has tested so many frames, and gives its summary."""
    with adalm2000(dump(f"m2k-{firmware}", values_from="m2k-0.26"), nodes) as rig:
        if firmware == "0.26":  # it stores no calibration, so another program has made one
            calibrate(rig)
        rig.start_iiod()
        with rig.daemon(EXAMPLE, HERE, f"drive.nodes={nodes}", *overrides) as daemon:
            daemon.until(scored(frames))
            result = daemon.stop()
        assert_within_limits(rig)
    print("SER", result["readouts"]["main"]["test"]["ser"], "at", result["framer"]["ppm"], "ppm")
    return result
