"""The rule `analogue`, on the simulated layer."""

import json
import re

import numpy as np
import pytest

from lab import (CONFIGS, Daemon, as_options, only_recording, refusal, reservoir, reservoird,
                 summary, unsanitized)
from reservoird import Recording

LAYER = CONFIGS / "analogue-readout.yaml"
SHORT = ["run.train=7000", "run.frames=9100", "run.baseline=false", "source.nodes=20",
         "source.layer.decay=0.06"]


def flaws(**keys):
    return [f"source.layer.{key}={value}" for key, value in keys.items()]


def record(folder, *overrides, config=LAYER):
    summary(config, *overrides, f"record.path={folder}")
    return Recording(only_recording(folder))


def outputs(run):
    return run.readouts["main"].outputs.tobytes()


@unsanitized
@pytest.mark.parametrize("overrides", [
    [], flaws(bits=8), flaws(decay=0.01), flaws(decay=0.1),
    flaws(gain=-1e-6, offset=1e-4, noise=1e-9),
    ["source={kind: optoelectronic, feedback_gain: 0.5, input_gain: 0.2, bias: 0.2}", "drive={}"]])
def test_it_comes_close_to_a_digital_readout(overrides):
    main, digital = summary(LAYER, "run.frames=70100", "run.baseline=false",
                            *overrides)["readouts"].values()
    assert main["test"]["ser"] < 5e-4
    assert 0.9 < main["test"]["nmse"] / digital["test"]["nmse"] < 2


@unsanitized
def test_the_probes_find_the_layer():
    log = reservoird(LAYER, "run={train: 7000, frames: 7200}", *flaws(gain=-2, decay=0.02)).stderr
    (line,) = re.findall(r"probes, (.*)", log)
    adding, subtracting, carry_over, late, soonest, latest = map(float, re.findall(r"[.\d]+", line))
    assert adding == late == 0 and subtracting >= 40 and 200 <= soonest <= latest <= 330
    assert carry_over == pytest.approx(np.exp(-1), abs=0.05)


def test_the_simulated_layer_is_its_equation_and_the_output_only_scales_it(tmp_path):
    run = record(tmp_path, *SHORT, *flaws(noise=0, state_noise=0, bits=8, gain=-3, offset=2))
    main = run.readouts["main"]
    (*weights, gain), offset = main.weights[-1, 0], main.intercepts[-1]
    factors = np.sin(np.pi / 2 * np.rint(np.array(weights) * 127) / 127 + 0.1)
    charges = run.states[-2000:] @ (np.exp(-0.06 * np.arange(20)[::-1]) * factors)
    sums = np.convolve(charges, np.exp(-1.2 * np.arange(30)), "valid")
    measured = run.measured[-len(sums):].ravel()
    assert np.allclose(measured, 2 - 15 * np.tanh(sums / 5), atol=1e-5)
    assert np.allclose(main.outputs[-len(sums):, 0], gain * measured + offset, atol=1e-4)
    assert 0.01 < np.abs(weights).max() <= 0.8001


def test_neither_the_block_size_nor_a_replay_changes_a_bit(tmp_path):
    runs = [record(tmp_path / str(block), *SHORT, f"run.block={block}") for block in (1, 37, 4096)]
    replay = record(tmp_path / "again",
                    config={"source": {"kind": "file", "path": str(runs[1].path)}})
    assert len({outputs(run) for run in (*runs, replay)}) == 1
    assert replay.readouts["main"].windows["nmse"][-1] < 0.1


@pytest.mark.parametrize("noise", [0, 1])
def test_a_dead_layer_is_reported_and_scores_as_chance(noise):
    done = reservoird(LAYER, *SHORT, *flaws(gain=0, noise=noise))
    main, digital = json.loads(done.stdout)["readouts"].values()
    assert "did not follow its weights, so they are parked" in done.stderr
    assert main["at_chance"] and main["test"]["ser"] > 0.7 and digital["test"]["ser"] < 0.01


def test_a_target_that_is_noise_scores_as_noise():
    main = summary(LAYER, *SHORT, "task.snr_db=-60")["readouts"]["main"]
    assert main["at_chance"] and main["test"]["nmse"] > 0.98


def test_a_training_too_short_for_the_probes_says_so():
    done = reservoird(LAYER, *SHORT, "run.train=2000")
    assert "still being probed" in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["at_chance"]


@unsanitized
@pytest.mark.parametrize("seed", [1, 4])
def test_a_fast_drift_does_not_pass_for_the_arrival_of_a_probe(seed):
    done = reservoird(LAYER, f"seed={seed}", "run={train: always, frames: 20000}",
                      *flaws(bias_drift=1e-5))
    assert "not followed" not in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["nmse"] < 0.1


@unsanitized
def test_with_pilots_it_follows_a_drift_that_ruins_fixed_weights():
    drifting = ["run.frames=70100", "run.baseline=false", *flaws(bias_drift=2e-6)]
    fixed, following = (summary(LAYER, *drifting, *more)["readouts"]["main"]["test"]["ser"]
                        for more in ([], ["readouts.main.pilots={every: 200, length: 100}"]))
    assert fixed > 0.1 and following < 5e-3


def test_saved_weights_play_on_the_layer_and_suit_no_digital_readout(tmp_path):
    with Daemon(LAYER, *SHORT, "run.frames=1e15", "run.rate=50000",
                f"control.state_directory={tmp_path}") as daemon:
        before = daemon.until(lambda now: now["readouts"]["main"]["test"]["frames"] > 2000)
        daemon.ask("save", name="kept", readout="main")
    (path,) = tmp_path.rglob("kept*")
    loading = [*SHORT, "run.train=0", "source.seed=1", "seed=2"]
    after = summary(LAYER, *loading, f"readouts={{main: {{rule: analogue, weights: {path}}}}}")
    assert after["readouts"]["main"]["test"]["nmse"] == pytest.approx(
        before["readouts"]["main"]["test"]["nmse"], rel=0.3)
    assert "the weights are for 21 layer" in refusal(LAYER, *loading,
                                                     f"readouts.digital.weights={path}")


@pytest.mark.threaded
def test_a_layer_that_dies_is_reported_and_trained_again_when_it_is_back():
    def trained(now):
        return now["readouts"]["main"]["nmse"] is not None and now["readouts"]["main"]["nmse"] < 0.1

    with Daemon(LAYER, *SHORT, "run.train=always", "run.frames=1e15", "run.rate=40000") as daemon:
        daemon.until(trained)
        daemon.set("source.layer.gain=0")
        daemon.until(lambda now: "no longer follows" in daemon.log() and not trained(now))
        daemon.set("source.layer.gain=-5")
        daemon.until(trained)


@pytest.mark.parametrize("overrides, message", [
    (["readouts.digital.rule=analogue"], "only one readout can be analogue"),
    (["readouts.main.history=2"], "only sums the present states"),
    (["readouts.main.lag=auto"], "no lag can be sought"),
    (["task={kind: memory}"], "a layer has one output"),
    (["source.nodes=501"], "at most 500 nodes"),
    (["task={kind: sine}", "feedback={}"], "cannot be fed back"),
])
def test_what_a_layer_cannot_do_is_refused(overrides, message):
    assert message in refusal(LAYER, *overrides)


def test_a_fit_does_not_pass_for_the_layer():
    assert "not the layer" in reservoir("fit", LAYER, status=2).stderr
    reservoir("fit", LAYER, *as_options([*SHORT, "readouts.main.rule=ridge"]))
