"""Labels and trials: pooling, scores, folds, weights and recordings."""

import json
import re

import numpy as np
import pytest
from scipy.stats import beta

from lab import (CONFIGS, DATA, ROOT, RESERVOIRD, NO_SOCKETS, as_options, call, needs_data,
                 only_recording, refusal, reservoir, reservoird, summary, unsanitized, write_config)
from labelled import (NAMES, config_for, fit, main, make_trials, reference, score_of, shuffled,
                      through, write)

DIGITS = DATA / "digits" / "digits.npz"


@pytest.mark.parametrize("pool, parts", [("mean", 1), ("mean", 3), ("vote", 1), ("last", 1)])
def test_each_pooling_is_numpys_in_the_daemon_and_in_fit(tmp_path, pool, parts):
    trials = make_trials(shuffled(200))
    config = config_for(write(tmp_path / "a.csv", trials), 120, rule="ridge", ridge=1, pool=pool,
                        parts=parts)
    outputs = reference(trials[:120], trials[120:], pool, parts)
    confusion = np.zeros((3, 3), int)
    np.add.at(confusion, ([label for label, _ in trials[120:]], outputs.argmax(1)), 1)
    right = confusion.trace()
    report = main(config)
    fitted = fit(tmp_path, config, more=["--predictions", tmp_path / "p.npy"])
    assert report["classes"] == fitted["classes"] == NAMES
    for test in report["test"], score_of(fitted):
        assert test["confusion"] == confusion.tolist()
        assert (test["trials"], test["errors"], test["accuracy"]) == (80, 80 - right, right / 80)
        assert test["frames"] == sum(len(rows) for _, rows in trials[120:])
        assert test["accuracy_ci95"] == pytest.approx(
            [beta.ppf(0.025, right, 81 - right), beta.ppf(0.975, right + 1, 80 - right)])
    predictions = np.load(tmp_path / "p.npy")
    assert np.isnan(predictions[:120]).all()
    assert predictions[120:] == pytest.approx(outputs, abs=1e-4)


@pytest.mark.parametrize("pool", ["mean", "vote"])
@pytest.mark.parametrize("rule", ["lms", "nlms", "rls", "ridge"])
def test_every_rule_learns_signal_and_not_noise(tmp_path, rule, pool):
    labels = shuffled(600)
    good = config_for(write(tmp_path / "a.csv", make_trials(labels, 3)), 400, rule=rule, pool=pool)
    report = main(good)
    assert report["test"]["accuracy"] > 0.9 and not report["at_chance"]
    assert main(good, "run.block=1") == main(good, "run.block=37") == report

    # Learning within a trial would know its label by its second frame.
    write(tmp_path / "a.csv", make_trials(labels, 0, longest=30))
    report = main(good)
    assert report["at_chance"]
    assert report["train"]["accuracy"] < 0.42 and report["test"]["accuracy"] < 0.45


def test_folds_keep_trials_whole(tmp_path):
    """With more nodes than trials, a frame-wise fold would score nearly 1."""
    trials = make_trials(shuffled(90), 0, nodes=120)
    result = fit(tmp_path, config_for(write(tmp_path / "a.csv", trials), pool="vote"))
    assert result["cross_validation"]["by"] == "trials" and result["at_chance"]
    assert score_of(result)["trials"] == 90 and score_of(result)["accuracy"] < 0.5
    assert result["validation_nrmse_mean"] > 0.95


def test_always_answering_the_commonest_class_is_chance(tmp_path):
    labels = shuffled(600, shares=[0.9, 0.05, 0.05])
    config = config_for(write(tmp_path / "a.csv", make_trials(labels, 0)), 300)
    report = main(config)
    assert report["test"]["accuracy"] > 0.85 and report["at_chance"]
    write(tmp_path / "a.csv", make_trials(labels, 3))
    assert not main(config)["at_chance"]


@pytest.mark.parametrize("trial", ["take", None])
def test_a_file_sorted_by_class(tmp_path, trial):
    trials = make_trials(np.repeat([0, 1, 2], 60), 3, longest=12 if trial else 2)
    config = config_for(write(tmp_path / "a.csv", trials), rule="ridge")
    config["source"]["trial"] = trial
    rows = sum(len(rows) for _, rows in trials)
    for share, complaint in (0.5, 'class "up" is in the test but not'), (0.9, "only the class"):
        split = f"run.train={int(share * rows)}"
        assert complaint in reservoird(config, split, status=1).stderr
        assert complaint in fit(tmp_path, config, split, status=1)
    result = fit(tmp_path, config)
    assert result["cross_validation"]["folds"] == 5 and score_of(result)["accuracy"] > 0.97
    assert result["validation_nrmse_mean"] < 0.5  # the ridge's folds had every class


def test_each_group_is_left_out_in_turn(tmp_path):
    trials = make_trials(shuffled(120))
    config = config_for(write(tmp_path / "a.csv", trials), rule="ridge", ridge=1)
    assert "no groups" in fit(tmp_path, config, "fit.folds=groups", status=2)
    result = fit(tmp_path, config, "source.group=who", more=["--predictions", tmp_path / "p.npy"])
    folds = result["cross_validation"]["each"]
    assert [fold["group"] for fold in folds] == ["p0", "p1", "p2", "p3"]
    for group in range(4):
        others = [trial for take, trial in enumerate(trials) if take % 4 != group]
        assert np.load(tmp_path / "p.npy")[group::4] == pytest.approx(
            reference(others, trials[group::4]), abs=1e-4)
    write(tmp_path / "a.csv", make_trials([take % 4 % 3 for take in range(120)]))
    assert 'only the group "p1" has the class "left"' in fit(
        tmp_path, config, "source.group=who", status=1)


def test_predictions_of_a_regression_are_held_out_and_in_step_with_the_targets(tmp_path):
    x = np.random.default_rng(0).normal(size=(500, 3))
    y = np.roll(x @ [1, 2, 3], -2)
    np.save(tmp_path / "a.npy", np.c_[x, y])
    config = {"source": {"kind": "file", "path": str(tmp_path / "a.npy"), "target": 3},
              "readouts": {"main": {"lag": 2}}, "run": {"washout": 10}}
    for choice, first, least in ("run.train=290", 298, 200), ("fit.folds=4", 8, 480):
        result = fit(tmp_path, config, choice, more=["--predictions", tmp_path / "p.npy"])
        outputs = np.load(tmp_path / "p.npy")[:, 0]
        made = ~np.isnan(outputs)
        assert len(outputs) == 500 and not made[:first].any()
        assert made.sum() >= score_of(result)["frames"] >= least
        assert outputs[made] == pytest.approx(y[made], abs=1e-3)


def test_a_trial_is_never_split(tmp_path):
    trials = make_trials(shuffled(100), 3)
    config = config_for(write(tmp_path / "a.csv", trials))
    edge = sum(len(rows) for _, rows in trials[:60])
    report = main(config, f"run.train={edge + 1}")
    assert (report["train"]["trials"], report["test"]["trials"]) == (61, 39)
    assert "ended after 100 trials" in reservoird(config, "run.train_trials=101", status=1).stderr
    assert "only 100 trials" in fit(tmp_path, config, "run.train_trials=101", status=2)
    assert "no trials" in refusal(config, "source.trial=null", "run.train_trials=10")

    config["source"].update(label=None, states=["x0", "x1"], target="x2")
    assert main(config, "run.train_trials=60")["train"]["frames"] == edge
    assert fit(tmp_path, config)["frames"]["train"] in np.cumsum([len(rows) for _, rows in trials])
    write(tmp_path / "a.csv", trials[:1])
    assert "at least two trials" in fit(tmp_path, config, "fit.folds=5", status=2)


@pytest.mark.parametrize("kind", ["ring", "esn", "ddn"])
def test_a_simulated_reservoir_starts_each_trial_from_rest(tmp_path, kind):
    trials = make_trials(shuffled(60), 3)
    path = write(tmp_path / "a.csv", trials + trials[:1])
    config = through(kind, path, 40, rule="ridge", ridge=1)
    result = summary(config, f"record.path={tmp_path / 'runs'}")
    folder = only_recording(tmp_path / "runs")
    states, length = np.load(folder / "states.npy"), len(trials[0][1])
    assert states[:length].any() and (states[:length] == states[-length:]).all()
    assert result["readouts"]["main"]["known_trials"] == 1
    assert result["baseline"]["test"]["accuracy"] > 0.9

    fitted = fit(tmp_path, config, more=["--predictions", tmp_path / "p.npy"])
    ends = np.cumsum([len(rows) for _, rows in trials]) - 1
    assert np.load(tmp_path / "p.npy")[40:60] == pytest.approx(
        np.load(folder / "outputs-main.npy")[ends[40:]], abs=1e-3)
    assert fitted["baseline"]["test"]["confusion"] == result["baseline"]["test"]["confusion"]


def test_decisions_are_recorded_and_the_recording_replays(tmp_path):
    trials = make_trials(shuffled(100), 1)
    config = config_for(write(tmp_path / "a.csv", trials), 60, parts=2)
    report = main(config, f"record.path={tmp_path / 'runs'}")
    folder = only_recording(tmp_path / "runs")
    first, frames, label, decision, tested = np.load(folder / "decisions-main.npy").T
    assert frames.tolist() == [len(rows) for _, rows in trials]
    assert label.tolist() == [label for label, _ in trials]
    assert tested.tolist() == [0] * 60 + [1] * 40
    assert (decision != label)[60:].sum() == report["test"]["errors"] > 0
    last = np.load(folder / "outputs-main.npy")[(first + frames - 1).astype(int)]
    assert (last.argmax(1) == decision).all()
    again = summary({"source": {"kind": "file", "path": str(folder)}})
    assert again["replay"]["exact"] and again["readouts"]["main"] == report


def test_a_slip_takes_decisions_back_and_a_lost_edge_spoils_its_trial(tmp_path):
    trials = make_trials(np.arange(300) % 3, 3)
    main(config_for(write(tmp_path / "a.csv", trials), 100), f"record.path={tmp_path / 'runs'}")
    folder = only_recording(tmp_path / "runs")
    flags = np.load(folder / "flags.npy")
    starts = np.flatnonzero(flags & 128)
    flags[starts[250] + 1] |= 32
    flags[starts[280]] &= 127
    np.save(folder / "flags.npy", flags)
    manifest = json.loads((folder / "recording.json").read_text())
    (folder / "recording.json").write_text(json.dumps({**manifest, "may_slip": True}))
    report = main({"source": {"kind": "file", "path": str(folder)}})
    taken_back = np.sum(starts[1:251] >= (starts[250] + 1) // 256 * 256 - 256)
    assert np.trace(report["test"]["confusion"]) == report["test"]["trials"] == 197 - taken_back
    assert report["skipped_trials"] == taken_back + 2


def test_weights_know_their_classes_and_their_trials(tmp_path):
    trials, weights = make_trials(shuffled(150), 3), tmp_path / "weights.json"
    fit(tmp_path, config_for(write(tmp_path / "a.csv", trials[:90])), more=["-o", weights])
    config = config_for(tmp_path / "a.csv", weights=str(weights))
    config["run"]["train"] = 0
    assert "nothing is left to test on" in reservoird(config, status=1).stderr

    # Fewer classes, in another order, among trials that were learned from.
    rest = [trial for trial in trials[::-1] if trial[0] != 0]
    write(tmp_path / "a.csv", rest)
    report = main(config, f"record.path={tmp_path / 'runs'}")
    unseen = sum(label != 0 for label, _ in trials[90:])
    assert (report["test"]["trials"], report["known_trials"]) == (unseen, len(rest) - unseen)
    assert report["classes"] == NAMES and report["test"]["accuracy"] > 0.95 and report["verified"]
    replay = {"source": {"kind": "file", "path": str(only_recording(tmp_path / "runs"))}}
    assert summary(replay)["replay"]["exact"]
    assert "pool mean" in refusal(config, "readouts.main.pool=vote")

    write(tmp_path / "a.csv", trials[90:], ["down", "left", "sideways"])
    assert 'no class "sideways"' in refusal(config)
    fit(tmp_path, config, "source.label=null", more=["--predictions", tmp_path / "p.npy"])
    assert np.mean(np.load(tmp_path / "p.npy").argmax(1) == [k for k, _ in trials[90:]]) > 0.95


def test_a_second_file_is_the_test(tmp_path):
    trials = make_trials(shuffled(100), 3)
    config = config_for(write(tmp_path / "a.csv", trials[:70]))
    config["source"]["test_path"] = str(write(tmp_path / "b.csv", trials[70:]))
    for test in main(config, "run.washout=1")["test"], score_of(fit(tmp_path, config)):
        assert test["trials"] == 30 and test["accuracy"] > 0.9
    assert "reaches into test_path" in refusal(config, "run.train=600")


def test_a_search_tunes_the_accuracy_within_the_training(tmp_path):
    """The test's labels are wrong, so only a search that never saw them tunes to a high score."""
    trials = make_trials(shuffled(120), 3)
    wrong = [((label + 1) % 3, rows) for label, rows in trials[80:]]
    config = through("esn", write(tmp_path / "a.csv", trials[:80] + wrong), 80)
    config["source"]["leak"] = 0.5
    config["fit"] = {}
    config["evolve"] = {"score": "accuracy_mean", "maximise": True, "generations": 1,
                        "population": 4, "keys": {"source.leak": {"min": 0.1, "max": 1}}}
    done = reservoir("evolve", write_config(tmp_path, config), "--json", cwd=tmp_path)
    result = json.loads(done.stdout)
    assert result["tuning_score"] > 0.9 and result["score"] < 0.1


def test_a_looped_test_counts_each_trial_once(tmp_path):
    trials = make_trials(shuffled(100), 3)
    rows = sum(len(rows) for _, rows in trials)
    report = main(through("esn", write(tmp_path / "a.csv", trials), 60), f"task.period={rows}",
                  f"run.frames={3 * rows + 3}")
    assert report["test"]["trials"] == 40 and report["known_trials"] == 120


def test_the_summary_names_the_classes(tmp_path):
    names = ["down", "turn left", "up"]
    config = through("esn", write(tmp_path / "a.csv", make_trials(shuffled(100), 3), names), 60)
    path = write_config(tmp_path, config)
    for done in call(RESERVOIRD, path, *as_options(NO_SOCKETS)), reservoir("fit", path):
        assert re.search(r"trials +errors +accuracy", done.stdout)
        assert "no reservoir" in done.stdout and re.search(r"turn left( +\d+){3}\n", done.stdout)


@needs_data
def test_the_digits_with_no_reservoir():
    readouts = summary({
        "source": {"kind": "file", "path": str(DIGITS), "states": "bands", "trial": "utterance",
                   "label": "digit"},
        "readouts": {name: {"rule": "ridge", "ridge": 1, **keys} for name, keys in
                     {"vote": {"pool": "vote"}, "mean": {}, "thirds": {"parts": 3}}.items()},
        "run": {"train_trials": 2700}})["readouts"]
    assert [report["test"]["errors"] for report in readouts.values()] == [82, 58, 25]


@needs_data
@unsanitized
def test_the_digits_through_a_network():
    result = json.loads(reservoir("fit", CONFIGS / "digits.yaml", "--set", f"task.path={DIGITS}",
                                  "--set", "source.seed=7001", "--networks", 5, "--json").stdout)
    assert np.median([network["test"]["errors"] for network in result["networks"]]) <= 3


def test_the_manuals_example(tmp_path):
    page = (ROOT / "docs" / "classify.md").read_text()
    (tmp_path / "gestures.yaml").write_text(re.search(r"```yaml\n(.*?)```", page, re.S)[1])
    write(tmp_path / "gestures.csv", make_trials(shuffled(300), 3))
    assert summary(tmp_path / "gestures.yaml")["readouts"]["main"]["test"]["accuracy"] > 0.9
