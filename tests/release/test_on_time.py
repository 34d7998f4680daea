"""What the rig can show only on a machine that keeps time."""

import pytest

from lab import RESERVOIR, needs_data
from rig import S16, Rig, voltages
from rig.benches import assert_a_framed_generator_runs_free, assert_the_true_rate_is_found, capture
from rig.descriptions import dump
from rig.instrument import equalise


@needs_data
@pytest.mark.parametrize("firmware, nodes", [("0.32", 50), ("0.26", 51)])
def test_the_adalm2000_example_equalises_at_its_own_rate(firmware, nodes):
    result = equalise(firmware, nodes, 5000)
    assert result["readouts"]["main"]["test"]["ser"] < 1e-3
    assert abs(result["framer"]["ppm"]) < 20


def test_a_multiplexer_without_timestamps_loses_nothing(tmp_path):
    with Rig(adc=[S16] * 4, extra=None, rate=8000, multiplexed=True) as rig:
        config = capture(states=voltages(3), kernel_buffers=50)
        assert_the_true_rate_is_found(rig, config, 8000 / 3, tmp_path)


@needs_data
def test_nor_does_that_of_an_ad7124(tmp_path):
    with Rig(description=dump("cn0554"), adc="ad7124-8", multiplexed=True, table=[[5] * 8]) as rig:
        config = rig.call(RESERVOIR, "devices", "local:").stdout
        assert_the_true_rate_is_found(rig, config, 19200 / 8, tmp_path)


def test_a_generator_runs_free_through_the_framer_on_free_clocks():
    assert_a_framed_generator_runs_free("clock", 1000)
