"""Readouts that are trained with teacher forcing and then drive their own reservoir."""

import numpy as np
import pytest

from lab import CONFIGS, only_recording, refusal, reservoird

SINE = CONFIGS / "sine-generator.yaml"
CYCLE, FREE_FROM = 23.7, 5100
BENCH = "source={kind: optoelectronic, feedback_gain: 0.7, input_gain: 0.5, latency: 0.0005}"


def generate(folder, *overrides):
    log = reservoird(SINE, f"record.path={folder}", *overrides).stderr
    assert "now drives the loop" in log and "teacher drives" not in log
    return [np.load(only_recording(folder) / f"{name}.npy")[:, 0]
            for name in ("inputs", "targets", "outputs-main")]


def cycles(signal):
    """The length of each, from one rise through zero to the next."""
    rises = np.flatnonzero((signal[:-1] < 0) & (signal[1:] >= 0))
    return np.diff(rises - signal[rises] / (signal[rises + 1] - signal[rises]))


@pytest.mark.parametrize("seed", range(1, 6))
def test_the_sine_generator_holds_its_frequency_for_100000_frames(seed, tmp_path):
    free = generate(tmp_path, f"seed={seed}")[2][FREE_FROM:]
    assert len(free) == 100000
    print("worst cycle is off by", abs(cycles(free) / CYCLE - 1).max())
    assert abs(cycles(free) / CYCLE - 1).max() < 0.01
    assert free[-1000:].max() == pytest.approx(1, abs=0.05)


@pytest.mark.parametrize("source, delay", [
    ("source.nodes=50", 30), ("source={kind: esn, nodes: 50}", 5),
    ("source={kind: ddn, nodes: 50}", 3), (BENCH, 6),
])
def test_the_delay_is_the_same_in_training_and_running_free(source, delay, tmp_path):
    inputs, targets, outputs = generate(tmp_path, source, f"feedback.delay={delay}",
                                        "run.frames=9000")
    taught = np.arange(2000, FREE_FROM - 1)
    assert np.std(inputs[taught + delay] - targets[taught]) < 0.05
    assert np.array_equal(inputs[FREE_FROM + delay:], outputs[FREE_FROM:-delay])
    assert cycles(outputs[FREE_FROM:]).mean() == pytest.approx(CYCLE, rel=0.01)


def test_a_pattern_is_repeated(tmp_path):
    _, targets, outputs = generate(tmp_path, "task={kind: pattern, length: 12}", "run.frames=9000",
                                   "source.input_gain=1.5")
    assert abs(outputs - targets)[FREE_FROM:].max() < 0.02


def test_mackey_glass_is_followed_and_then_stays_on_its_attractor(tmp_path):
    def misses(seed):
        _, targets, outputs = generate(
            tmp_path / str(seed), f"seed={seed}", "task={kind: mackey_glass}", "run.frames=9000",
            "source={kind: esn, nodes: 200}", "feedback.noise=1e-4")
        return np.array([abs(outputs - targets)[FREE_FROM:FREE_FROM + 84].max(),
                         abs(outputs[-3000:].mean() - targets.mean()),
                         abs(outputs[-3000:].std() - targets.std())]) / targets.std()

    # A random network now and then strays from a chaotic series sooner.
    assert (np.median([misses(seed) for seed in range(1, 8)], axis=0) < 0.2).all()


def test_the_block_size_changes_nothing(tmp_path):
    one, other = (generate(tmp_path / str(block), "feedback.delay=7", f"run.block={block}",
                           "run.frames=6000")[2] for block in (3, 500))
    assert np.array_equal(one, other, equal_nan=True)


@pytest.mark.parametrize("overrides, message", [
    (["task={kind: channel}"], "only a prediction can be fed back"),
    (["task.horizon=4"], "differs from feedback.delay"),
    (["feedback.readout=other"], 'no "other" under readouts'),
    (["readouts.main.lag=2"], "would change the length of the loop"),
    (["feedback.channel=voltage1"], "only source.kind iio has a DAC"),
    ([BENCH], "it needs at least"),
])
def test_a_loop_that_cannot_work_is_refused(overrides, message):
    assert message in refusal(SINE, *overrides)
