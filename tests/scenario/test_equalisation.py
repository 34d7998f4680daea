"""The ring paper's figures, and how far the presets go past them."""

import numpy as np
import pytest

from lab import CONFIGS, only_recording, summary, unsanitized

SEEDS = range(1, 6)
PAPER = CONFIGS / "ring-lms.yaml"
EQUALISER = CONFIGS / "equaliser.yaml"


def main(config, *overrides):
    return summary(config, "run.baseline=false", *overrides)["readouts"]["main"]


def recorded(folder, config, *overrides):
    main(config, f"record.path={folder}", *overrides)
    return only_recording(folder)


@unsanitized
@pytest.mark.parametrize("amplitude, paper", [(0.05, 5.8e-3), (0.25, 1.25e-2), (0.5, 4.0e-2)])
def test_the_paper_is_reproduced(amplitude, paper):
    rates = [main(PAPER, f"seed={seed}", f"task.noise_amplitude={amplitude}")["test"]["ser"]
             for seed in SEEDS]
    assert np.median(rates) == pytest.approx(paper, rel=0.25)


@unsanitized
def test_the_equaliser_makes_under_five_errors_in_a_million():
    tests = [main(EQUALISER, f"seed={seed}", "run.frames=1030100")["test"] for seed in SEEDS]
    assert np.median([test["ser"] for test in tests]) <= 5e-6
    for test in tests:
        assert test["frames"] == 1_000_000
        assert test["ser_ci95"][0] <= test["ser"] < test["ser_ci95"][1]


def test_the_equaliser_is_under_one_percent_over_its_first_thousand_symbols():
    for seed in SEEDS:
        train = main(EQUALISER, f"seed={seed}", "run.frames=1100")["train"]
        assert train["frames"] == 1000 and train["ser"] < 1e-2


def test_the_equaliser_beats_the_linear_filter_on_the_same_frames():
    result = summary(EQUALISER, "run.frames=130100")
    ours, linear = result["readouts"]["main"]["test"], result["baseline"]["test"]
    assert ours["frames"] == linear["frames"]
    assert ours["ser_ci95"][1] < linear["ser"] / 10 < 1e-3


def test_a_switch_is_followed_within_a_thousand_symbols(tmp_path):
    gains = [1.0, 0.85, 0.7, 1.0]
    folder = recorded(tmp_path, CONFIGS / "switching.yaml", "run.washout=0", "run.frames=80000")
    curve = np.load(folder / "windows-main.npy")[:, 3].reshape(len(gains), 20)
    assert curve[:, 1:].max() < 1e-2
    for gain, rates in zip(gains, curve):
        paper = main(PAPER, "task.noise_amplitude=0", f"task.linear_gain={gain}")["test"]["ser"]
        assert rates[5:].mean() < paper / 10


def test_the_paper_s_rule_retrains_once_for_a_switch_to_a_hard_channel():
    result = main(PAPER, "task.noise_amplitude=0", "task.linear_gain=[1, 0.7, 0.7, 0.7]",
                  "task.switch_every=700000", "run.train=always", "run.frames=2800000")
    assert result["retrains"] == 1
    assert 0.03 < result["ser"] < 0.07


def test_the_paper_s_rule_also_retrains_when_a_hard_channel_turns_easy():
    result = main(PAPER, "task.noise_amplitude=0", "task.linear_gain=[0.7, 1]",
                  "task.switch_every=700000", "run.train=always", "run.frames=1400000")
    assert result["retrains"] == 1
    assert result["ser"] < 0.015


def test_decisions_between_pilots_follow_a_drifting_channel():
    readouts = summary(CONFIGS / "pilots.yaml", "run.frames=202100")["readouts"]
    assert readouts["main"]["train"]["frames"] == 2000 + 4000
    assert readouts["main"]["test"]["frames"] == 196_000
    for rival in ("pilots_only", "frozen"):
        assert readouts["main"]["test"]["ser"] < readouts[rival]["test"]["ser"] / 10


def test_nlms_reaches_the_paper_s_rate_on_raw_volts(tmp_path):
    folder = recorded(tmp_path / "runs", PAPER, "run.frames=230000")
    states, symbols = np.load(folder / "states.npy"), np.load(folder / "targets.npy")
    random = np.random.default_rng(1)
    gains = random.permutation(np.geomspace(0.1, 10, 18))
    volts = states * gains + random.uniform(-5, 5, 18)
    np.save(tmp_path / "volts.npy", np.hstack([volts, symbols]).astype(np.float32))
    result = main({
        "source": {"kind": "file", "path": str(tmp_path / "volts.npy"), "states": "0..17",
                   "target": 18},
        "readouts": {"main": {"rule": "nlms"}},
        "run": {"train": 120_000},
    })
    assert result["test"]["ser"] <= 5.8e-3 and result["divergences"] == 0
