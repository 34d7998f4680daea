"""Ways in which noise could pass for classes: drift, copies, runs of one label, and late states."""

import numpy as np
import pytest

from labelled import config_for, fit, main, make_trials, reference, score_of, shuffled, write

SORTED = np.repeat([0, 1, 2], 60)


def with_rows(path, labels, rows, trial=None):
    config = config_for(write(path, [(label, row[None]) for label, row in zip(labels, rows)]))
    config["source"]["trial"] = trial
    return config


@pytest.mark.parametrize("trial", ["take", None])
@pytest.mark.parametrize("kind", ["steady", "wandering"])
def test_drift_does_not_pass_for_sorted_classes(tmp_path, kind, trial):
    noise, steps = np.random.default_rng(0).normal(size=(2, 180, 20))
    rows = noise + (np.arange(180)[:, None] / 60 if kind == "steady" else steps.cumsum(0) / 6)
    config = with_rows(tmp_path / "a.csv", SORTED, rows, trial)
    assert "fit.drift_free: the data is sorted by class" in fit(tmp_path, config, status=1)
    assert fit(tmp_path, config, "fit.drift_free=true")["accuracy_mean"] > 0.6

    with_rows(tmp_path / "a.csv", shuffled(180), rows)
    assert fit(tmp_path, config)["at_chance"]
    with_rows(tmp_path / "a.csv", SORTED, noise + 4 * np.eye(20)[SORTED])
    assert fit(tmp_path, config)["accuracy_mean"] > 0.95


def test_copies_of_a_row_share_a_fold(tmp_path):
    """With as many nodes as rows, a copy in the training gives the label away."""
    random = np.random.default_rng(0)
    copies = random.permutation(np.repeat(np.arange(90), 3))
    rows = random.normal(size=(90, 100))[copies]
    config = with_rows(tmp_path / "a.csv", shuffled(90)[copies], rows)
    config["readouts"]["main"] = {"rule": "ridge", "ridge": 1}
    result = fit(tmp_path, config)
    assert score_of(result)["frames"] == 270 and result["accuracy_mean"] < 0.5
    assert fit(tmp_path, config, "task.period=never")["accuracy_mean"] > 0.9

    np.save(tmp_path / "a.npy", np.c_[rows, random.normal(size=90)[copies]])
    config["source"] = {"kind": "file", "path": str(tmp_path / "a.npy"), "target": 100}
    assert fit(tmp_path, config, "fit.folds=5")["nrmse_mean"] > 1


@pytest.mark.parametrize("rule", ["ridge", "rls"])
def test_rows_that_were_oversampled_before_the_split_are_no_test(tmp_path, rule):
    random = np.random.default_rng(0)
    copies = random.permutation(np.repeat(np.arange(120), 3))
    config = with_rows(tmp_path / "a.csv", shuffled(120)[copies],
                       random.normal(size=(120, 150))[copies])
    config.update(readouts={"main": {"rule": rule, "ridge": 1}}, run={"washout": 0, "train": 120})
    fresh = np.isin(copies[120:], copies[:120], invert=True).sum()
    report = main(config)
    assert (report["test"]["frames"], report["known_frames"]) == (fresh, 240 - fresh)
    assert report["test"]["accuracy"] < 0.55 and main(config, "run.block=7") == report
    assert score_of(fit(tmp_path, config))["frames"] == fresh
    assert main(config, "task.period=never")["test"]["accuracy"] > 0.6


def test_following_the_last_label_is_chance(tmp_path):
    noise = np.random.default_rng(0).normal(size=(180, 6))
    report = main(with_rows(tmp_path / "a.csv", SORTED, noise, "take"), "readouts.main.rule=lms")
    assert report["train"]["accuracy"] > 0.7
    assert report["at_chance"] and "repeating the last label" in report["likely_cause"]
    labels = shuffled(180)
    assert not main(with_rows(tmp_path / "a.csv", labels, noise + 4 * np.eye(6)[labels], "take"),
                    "readouts.main.rule=lms")["at_chance"]


def test_late_states_of_the_trial_before_are_left_out(tmp_path):
    trials = [trial for trial in make_trials(shuffled(150)) if len(trial[1]) > 2]
    config = config_for(write(tmp_path / "a.csv", trials), 80, rule="ridge", ridge=1, lag=2)
    own = [(label, rows[2:]) for label, rows in trials]
    fit(tmp_path, config, more=["--predictions", tmp_path / "p.npy"])
    expected = reference(own[:80], own[80:])
    assert np.load(tmp_path / "p.npy")[80:] == pytest.approx(expected, abs=1e-4)
    assert main(config)["test"]["frames"] == sum(len(rows) for _, rows in own[80:])
