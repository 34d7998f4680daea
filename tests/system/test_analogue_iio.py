"""An analogue output layer between a second channel of the rig's DAC and one of its ADC."""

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
    """A live run does not wait for the slow work, so how long training takes is left open."""
    def trained(now):
        ser = now["readouts"]["main"]["ser"]
        return ser is not None and ser < 1e-3

    with layer_rig("lockstep") as rig:
        with rig.daemon(layer_bench(), "run={train: always, window: 5000, baseline: false}",
                        f"record.path={tmp_path}") as daemon:
            daemon.until(trained)
            daemon.ask("freeze")
            daemon.advance(2000)
            daemon.stop()
            assert "lost the lock" not in daemon.log()
        wait_until_parked(rig, PARK)
        played = rig.played()
    weights = Recording(only_recording(tmp_path)).readouts["main"].weights[-1, 0, :-1]
    first, last = np.flatnonzero(played[:, 0] != PARK)[[0, -1]]
    frame = played[(last // FRAME - 1) * FRAME:][:FRAME, 1]
    assert np.allclose(frame * DAC_VOLTS, 2 * weights.repeat(DRIVE["samples_per_node"]), atol=1e-3)
    assert played[first, 1] == played[-1, 1] == PARK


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
