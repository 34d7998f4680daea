"""The shipped example on a stand-in ADALM2000, whose output has a real unit's errors."""

import json

import numpy as np
import pytest

from lab import needs_data, unsanitized, wait_for
from rig import NETWORK, Rig
from rig.benches import Recording, logged, run
from rig.descriptions import dump, small_adalm2000
from rig.instrument import (EXAMPLE, HERE, TRUE_GAIN, TRUE_OFFSET, adalm2000, assert_within_limits,
                            calibrate, equalise)

# A tenth of the example's rates, at which the DAC's filter has another gain.
SLOW = ["drive.rate=75e3", "source.rate=1e5"]
FULL_SWING = ["drive.mask=binary", "task={kind: pattern, values: [1, -1, 0.5]}"]


def reboot(rig):
    rig.kill_iiod()
    rig.write("../../names/m2k-fabric", {"out_voltage0_powerdown": 1})
    calibrate(rig, 1, 2048)
    rig.start_iiod()


@needs_data
@unsanitized
def test_the_example_equalises_within_its_limits():
    result = equalise("0.32", 51, 2000, *SLOW, "run.train=2000")
    assert result["readouts"]["main"]["test"]["ser"] < 1e-2
    assert abs(result["framer"]["ppm"]) < 20


@pytest.mark.parametrize("table, before, said", [
    (True, None, "stored in the unit"),
    (True, (0.718, 2048), "stored in the unit"),  # what libm2k's reset leaves
    (False, (TRUE_GAIN, TRUE_OFFSET), "that was in force"),
])
def test_no_sample_leaves_the_limits_even_after_a_reboot(table, before, said):
    with adalm2000(small_adalm2000() if table else small_adalm2000(None), 51) as rig:
        if before:
            calibrate(rig, *before)
        rig.start_iiod()
        with rig.daemon(EXAMPLE, HERE, *SLOW, "drive.nodes=51", "source.dac.min=0.2",
                        "source.dac.park=0.3", *FULL_SWING) as daemon:
            logged(daemon, "samples a second")
            wait_for(lambda: len(rig.volts()) > 1000)
            reply = daemon.set("source.attributes.m2k-dac-a.calibscale=1", ok=False)
            assert "is the DAC's calibration" in reply["error"]
            reboot(rig)
            logged(daemon, said if table else "is not calibrated", times=2 if table else 1)
            if table:
                logged(daemon, "samples a second", times=2)
            daemon.stop()
            assert said in daemon.log()
        assert_within_limits(rig, 0.2, 1, 0.3 if table else None)


@pytest.mark.parametrize("description, before, override, message", [
    (lambda: small_adalm2000(None), None, "seed=1", "connect once with Scopy"),
    (lambda: small_adalm2000(None), (0.718, 2048), "source.dac.scale=-1.7764e-4", "not calibrated"),
    (lambda: small_adalm2000("46,2021,2011,1.08,1.07,2014,2034,0,0.66"), None, "seed=1", "Scopy"),
    pytest.param(lambda: dump("m2k-0.26"), None, "seed=1", "Scopy", marks=needs_data),
    (small_adalm2000, None, "source.dac.scale=-1.7764e-4", "would leave min and max"),
    (small_adalm2000, None, "source.dac.max=6", "spans -5 to 5 V"),
])
def test_it_refuses_to_drive_on_trust(description, before, override, message):
    with adalm2000(description()) as rig:
        if before:
            calibrate(rig, *before)
        rig.start_iiod()
        assert message in run(rig, EXAMPLE, HERE, *SLOW, override, status=2).stderr
        assert len(rig.played()) == 0
        assert rig.read("../../names/m2k-fabric", "out_voltage0_powerdown") == "1"


@pytest.mark.parametrize("gain, attenuation", [("high", 0.21229), ("low", 0.02017)])
def test_one_input_is_told_from_the_other_and_comes_in_volts(gain, attenuation, tmp_path):
    config = {"source": {"kind": "iio", "uri": NETWORK, "device": "m2k-adc", "states": "voltage1",
                         "rate": 1e4, "attributes": {"m2k-fabric": {"in_voltage1_gain": gain}}}}
    with Rig(description=small_adalm2000(), adc="m2k-adc", kernel="adi", table=[[-7, 500]]) as rig:
        rig.start_iiod()
        done = run(rig, config, "run.frames=100", f"record.path={tmp_path}")
        assert rig.read("../../names/ad5625", "out_voltage3_raw") == "2011"
    assert json.loads(done.stdout)["frames"] == 100
    volts = 500 * 0.78 / (2048 * 1.3 * attenuation) * 1.2 * 1.07
    np.testing.assert_allclose(Recording(tmp_path).states, volts, rtol=1e-5)
