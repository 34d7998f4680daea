"""An analogue output layer between a second channel of the rig's DAC and one of its ADC."""

import json

import numpy as np
import pytest

from lab import only_recording, unsanitized, wait_for
from reservoird import Recording
from rig import DAC_VOLTS, NETWORK
from rig.benches import DRIVE, dac, run, wait_until_parked
from rig.layer import layer_bench, layer_rig

PARK = 250
FRAME = DRIVE["nodes"] * DRIVE["samples_per_node"]


@unsanitized
def test_it_trains_the_layer_plays_its_weights_in_step_and_parks(tmp_path):
    with layer_rig("lockstep") as rig:
        done = run(rig, layer_bench(), f"record.path={tmp_path}")
        wait_until_parked(rig, PARK)
        played = rig.played()
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["ser"] < 1e-3
    assert "lost the lock" not in done.stderr
    weights = Recording(only_recording(tmp_path)).readouts["main"].weights[-1, 0, :-1]
    first = np.flatnonzero(played[:, 0] != PARK)[0] // FRAME
    frame = played[(first + 20000) * FRAME:][:FRAME, 1]
    assert np.allclose(frame * DAC_VOLTS, 2 * weights.repeat(DRIVE["samples_per_node"]), atol=1e-3)
    assert played[0, 1] == played[-1, 1] == PARK


@pytest.mark.threaded
def test_weights_reach_a_dac_with_its_own_clock_and_park_after_a_fault():
    with layer_rig("clock") as rig:
        config = layer_bench(rig.serve(NETWORK), lockstep=False, timeout=0.5)
        with rig.daemon(config, "run={train: always}"):
            wait_for(lambda: len(set(rig.played()[-FRAME:, 1])) > 10, "a probe")
            rig.silence()
            since = len(rig.played())
            wait_for(lambda: (rig.played()[since:] == PARK).all(axis=1).any(), "the parked DAC")


@pytest.mark.parametrize("source, message", [
    ({"output": None}, "source.output: name the ADC's channel"),
    ({"output": "voltage0"}, "voltage0 holds the states"),
    ({"dac": dac()}, "source.dac.weights: name the DAC's channel"),
    ({"dac": dac(weights="voltage0")}, "voltage0 plays the drive"),
    ({"states": ["voltage0", "voltage2"]}, "one channel of source.states"),
])
def test_a_layer_that_is_not_wired_is_refused(source, message):
    with layer_rig("clock") as rig:
        assert message in run(rig, layer_bench(**source), status=2).stderr
