"""reservoird.fit(), and its models under scikit-learn."""

import json
import pickle
import re

import numpy as np
import pandas
import pytest
from sklearn.base import clone, is_classifier
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import reservoird
from lab import ROOT
from python_user import scratch  # noqa: F401
from reservoird import BadInput, Classifier, Regressor, RunWarning, fit

RANDOM = np.random.default_rng(0)
X = RANDOM.normal(size=(400, 5))
Y = X @ [1, -2, 0, 0.5, 3] + 4 + 0.1 * RANDOM.normal(size=400)
WORDS = np.array(["a10", "a9", "=ü $x$"])
LABELS = np.repeat(WORDS, 12)  # sorted by class, as files are
TRIALS = [RANDOM.normal(size=(8 + i % 7, 4)) + 3 * np.eye(4)[i // 12] for i in range(36)]


def test_the_weights_are_from_all_rows_and_the_score_from_rows_held_out():
    model = fit(X, Y, ridge=2.0, standardise=False)
    whole, part = Ridge(2.0).fit(X, Y), Ridge(2.0).fit(X[:280], Y[:280])
    assert np.allclose(model.coef_, whole.coef_, atol=1e-5)
    assert np.allclose(model.predict(X), whole.predict(X), atol=1e-4)
    assert model.score(X, Y) == pytest.approx(whole.score(X, Y))
    assert np.isnan(model.predictions[:280]).all()
    assert np.allclose(model.predictions[280:], part.predict(X[280:]), atol=1e-4)
    assert model.summary["test"]["nmse"] == pytest.approx(1 - part.score(X[280:], Y[280:]), 1e-3)
    assert "rows 280 to 399" in str(model) and "from all rows" in model.summary["scored_on"]
    assert len(model.plot().axes[0].lines[0].get_xdata()) == 120

    same = fit(X, Y, ridge=2.0, standardise=False, train=280)
    assert np.allclose(same.coef_, part.coef_, atol=1e-5) and "all rows" not in str(same)
    assert "rows 330 to 399" in str(fit(X, Y, train=0.8, washout=50))
    assert fit(X, Y, train="all").summary["scored_on"].startswith("nothing")


def test_a_daemon_takes_the_model_and_knows_its_rows():
    config = {"source": {"kind": "ring", "nodes": 20}, "run": {"train": 0, "frames": 1200}}
    states, _, targets = reservoird.simulate(config, 600)
    model = fit(states, targets)
    loaded = reservoird.run(config, overrides={"readouts.main.weights": model})
    assert np.allclose(loaded.predictions[:600], model.predict(states), atol=1e-3)
    assert loaded.summary["readouts"]["main"]["known_frames"] == 600


def test_noise_scores_as_noise():
    noise = np.random.default_rng(1).normal(size=(400, 100))
    model = fit(noise, Y)
    assert model.summary["test"]["nmse"] > 0.95 and "NO BETTER THAN CHANCE" in str(model)
    model = fit(noise.reshape(80, 5, 100), labels=np.arange(80) // 40)
    assert model.summary["test"]["accuracy"] < 0.7 and model.summary["at_chance"]


@pytest.mark.parametrize("lag, given", [(0, 0), (3, 3), (3, "auto"), (-2, -2)])
def test_row_n_answers_for_target_n(lag, given):
    y = np.roll(X[:, 0] + np.roll(X[:, 1], 1)**2, -lag)
    model = pickle.loads(pickle.dumps(fit(X[:300], y[:300], history=2, squares=True, lag=given)))
    predicted, state = model.predict(X[300:]), np.arange(100) + lag
    known = (state >= 1) & (state < 100)
    assert np.array_equal(np.isfinite(predicted), known)
    assert np.allclose(predicted[known], y[300:][known], atol=1e-3)
    assert model.score(X[300:], y[300:]) == pytest.approx(1)


def test_arrays_as_people_have_them():
    counts = np.round(100 * X).astype(int)
    frame = pandas.DataFrame(counts, columns=list("abcde"), index=np.arange(400) + 7)
    expected = fit(counts, Y, train="all").coef_
    for states, targets in [(counts.tolist(), tuple(Y)), (np.asfortranarray(counts, ">i2"), Y),
                            (counts.astype(object), Y), (frame.astype("Int64"), pandas.Series(Y))]:
        assert np.array_equal(fit(states, targets, train="all").coef_, expected)
    model = fit(frame, pandas.DataFrame({"y": Y}), train="all")
    assert model.predict(frame[:1]).shape == (1, 1)
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[list("badce")])
    with pytest.raises(ValueError, match="has 4 columns"):
        model.predict(counts[:, 1:])
    line = fit(range(50), 2 * np.arange(50.0) + 100, train="all")
    assert line.predict([7]) == pytest.approx([114], abs=0.01)
    assert line.predict(7 + 1e-7 * X[:, 0]) == pytest.approx(114, abs=0.01)


def test_missing_values_are_left_out_and_keep_their_rows():
    states, targets = np.ma.array(X.copy()), Y.copy()
    states[5, 2], states[9, 0], targets[20] = np.ma.masked, np.inf, np.nan
    with pytest.warns(RunWarning, match='frame 5: column "2" has no value') as warned:
        model = fit(states, targets)
    assert warned[0].filename == __file__ and model.summary["networks"][0]["unusable_frames"] == 3
    assert list(np.flatnonzero(np.isnan(model.predict(states)))) == [5, 9]


def test_a_large_offset_is_not_rounded_away():
    states = 1550 + 1e-4 * X
    with pytest.raises(BadInput, match="offset"):
        fit(states, Y, intercept=False)
    assert np.allclose(fit(states, Y, offset=1550).predict(states), Y, atol=0.5)

    states[0], states[:, 1], targets = np.nan, X[:, 1], np.c_[Y + 1e9, Y]
    with pytest.warns(RunWarning, match="no value"):
        model = fit(states, targets, ridge=0)
    peer = Ridge(0).fit(X[1:], targets[1:])
    for predicted in model.predict(states), states @ model.coef_.T + model.intercept_:
        assert np.allclose(predicted[1:], peer.predict(X[1:]), rtol=0, atol=1e-4)
    assert model.score(states, targets) == pytest.approx(peer.score(X[1:], targets[1:]))
    assert np.allclose(model.predictions[280:], targets[280:], rtol=0, atol=0.5)


def test_a_level_too_small_to_be_refused_does_not_spoil_the_score():
    states = np.c_[X[:, 0], X[:, 0] + 1e-4 * X[:, 1]] + 3000
    model = fit(states, X[:, 1])
    assert model.summary["test"]["nmse"] < 1e-4
    assert model.weights_file["learned_from"]["complete"]


def test_a_camera_s_frames_are_images():
    frames = np.random.default_rng(5).integers(256, size=(400, 50, 60), dtype=np.uint8)
    target = frames[:, 10:15, 20:25].mean(axis=(1, 2))
    model = fit(frames, target, roi=(20, 5, 30, 20), binning=5, train=0.8)
    assert np.allclose(model.weights[0], np.eye(24)[6], atol=1e-3)
    assert np.allclose(model.predict(frames[:3]), target[:3], atol=0.01)
    assert fit(frames[:40], target[:40], train="all").weights.shape == (1, 3000)
    assert fit(frames, labels=target > 127.5, binning=5).score(frames, target > 127.5) > 0.9


def test_the_weights_are_for_the_states_as_given():
    trials = np.array([trial[:8] for trial in TRIALS]) + [1e3, -2e3, 0, 500]
    model = fit(trials, LABELS, history=2, squares=True, parts=2, washout=2, train="all")
    rows = np.concatenate([trials[:, 1:-1], trials[:, 2:]], axis=2)
    means = np.concatenate([rows, rows**2], axis=2).reshape(36, 2, 3, -1).mean(axis=2)
    outputs = means.reshape(36, -1) @ model.weights.T + model.intercept_
    assert np.allclose(np.sort(outputs), np.sort(model.decision_function(trials)), atol=1e-4)


@pytest.mark.parametrize("states, targets, words", [
    (X.T, Y, "has 400 rows, but states has 5.*transposing"), (X[:0], Y[:0], "states: is empty"),
    (X * 1j, Y, "complex"), ([[1, 2], [3]], [1, 2], "from 1 to 2 numbers"),
    ("states.csv", Y, "not str"), ([["a"], ["b"]], [1, 2], "only numbers"),
    (X, None, "targets or labels"), (TRIALS, np.arange(36.0), "labels= for each trial"),
    ([X, X[:, 1:]], ["a", "b"], r"states\[1\]: has the shape"), (X[:2], ["a", None], "item 1 is"),
    (X, np.full(400, np.nan), "none of the 400 training frames"),
])
def test_what_cannot_be_fitted_says_why(states, targets, words):
    with pytest.raises((TypeError, ValueError), match=words):
        fit(states, targets)


def test_history_stops_at_the_edge_of_a_trial():
    targets = [np.r_[0, trial[:-1, 0]] for trial in TRIALS]
    model = fit(TRIALS, targets, history=2, groups=np.arange(36) % 3)
    assert "3 folds of groups" in str(model) and model.summary["test"]["nmse"] < 1e-6
    for predicted, wanted in zip(model.predict(TRIALS), targets):
        assert np.isnan(predicted[0]) and np.allclose(predicted[1:], wanted[1:], atol=1e-3)
    assert model.predict(np.array([trial[:8] for trial in TRIALS])).shape == (36, 8)


def test_trials_are_classified_in_any_form(tmp_path):
    model = fit(TRIALS, LABELS)
    assert model.summary["test"]["accuracy"] == 1 and "5 folds" in str(model)
    assert list(model.predictions) == list(model.predict(TRIALS)) == list(LABELS)
    assert list(model.classes_[model.decision_function(TRIALS).argmax(axis=1)]) == list(LABELS)
    assert model.predict(TRIALS[-1:]) == LABELS[-1] and model.plot().axes[0].images
    model.save(tmp_path / "weights.json")
    assert sorted(json.loads((tmp_path / "weights.json").read_text())["classes"]) == sorted(WORDS)

    lengths, numbers = [len(trial) for trial in TRIALS], np.repeat([10, -1, 2], 12)
    by_column = fit(np.vstack(TRIALS), labels=np.repeat(numbers, lengths),
                    trials=np.repeat(np.arange(36), lengths), groups=list("xyz") * 12)
    assert "3 folds of groups" in str(by_column) and list(by_column.predictions) == list(numbers)
    cube = np.array([trial[:8] for trial in TRIALS])
    assert fit(cube, numbers).score(cube, np.r_[numbers[1:], 5]) == pytest.approx(33 / 36)
    mixed = np.arange(36).reshape(3, 12).T.ravel()
    held = fit(cube[mixed], labels=numbers[mixed], train=30).predictions
    assert list(held) == [None] * 30 + list(numbers[mixed][30:])


def test_a_score_says_what_it_left_out():
    short = sum(len(trial) <= 9 for trial in TRIALS)
    assert str(fit(TRIALS, LABELS, washout=9)).endswith(f"unusable trials left out: {short}")
    assert "left out" not in str(fit(TRIALS, LABELS)) + str(fit(X, Y))


def test_labels_come_back_as_they_were_given():
    for names in (["nan", "", " ", "01", "1", "1.0", "'1'", "a\nb", "a b", "e\u0301", "\xe9"],
                  [-0.5, 0, 0.1234567, 3, 1e20], [2**60, 2**60 + 1]):
        states, labels = np.tile(np.eye(len(names)), (3, 1)), names * 3
        model = fit(states + 0.01 * RANDOM.normal(size=states.shape), labels=labels, train="all")
        assert list(model.predict(states)) == labels and model.predict(states[:1]) == names[0]


def test_a_run_decides_trials():
    config = {"source": {"states": TRIALS[::-1] + TRIALS[:1], "label": [*LABELS[::-1], WORDS[0]]}}
    result = reservoird.run(config)
    assert list(result.decisions["frames"]) == [len(trial) for trial in config["source"]["states"]]
    assert result.recording.classes[int(result.decisions["decision"][-1])] == WORDS[0]
    tested = reservoird.run({"source": {"states": TRIALS[::2] + TRIALS[1::2],
                                        "label": [*LABELS[::2], *LABELS[1::2]]},
                             "run": {"train_trials": 18}})
    assert "Test: accuracy 1" in [axes.get_title() for axes in tested.plot().axes]


def test_scikit_learn_takes_the_models():
    model = clone(Regressor(ridge=1.0, train="all").fit(X, Y))
    assert repr(model) == "Regressor(ridge=1.0, train='all')" and not hasattr(model, "summary")
    ours, theirs = (cross_val_score(make_pipeline(StandardScaler(), one), X, Y, cv=2)
                    for one in (model, Ridge(1.0)))
    assert ours == pytest.approx(theirs)
    search = GridSearchCV(model, {"ridge": [1e6, 1e-3]}, cv=2, scoring="neg_mean_squared_error")
    assert search.fit(X, Y).best_params_ == {"ridge": 1e-3}
    classifier = Classifier(train="all")
    assert is_classifier(classifier) and min(cross_val_score(classifier, TRIALS, LABELS, cv=2)) == 1
    assert min(cross_val_score(classifier, X, Y > 4, cv=2, scoring="roc_auc")) > 0.99
    with pytest.raises(ValueError, match="not fitted"):
        reservoird.Classifier().predict(X)


def test_the_manuals_first_examples_work(capsys):
    page, names = (ROOT / "docs/python.md").read_text().partition("## A running daemon")[0], {}
    for example in re.findall(r"```python\n(.*?)```", page, re.S):
        exec(example, names)
    assert names["outputs"].shape == (6000, 1) and len(names["table"]["error"]) == 2
    figures = re.findall(r"(?:^|main: )test NMSE ([\d.e-]+)", capsys.readouterr().out, re.M)
    assert len(figures) == 2 and max(map(float, figures)) < 0.3
