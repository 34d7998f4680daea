"""Every way to get trials, labels and groups from files, as a source and as a task."""
import re

import h5py
import numpy as np
import pytest
import scipy.io

from lab import Daemon, refusal, reservoir, reservoir_json, reservoird, summary, write_config
from reservoird import Recording

RANDOM = np.random.default_rng(1)
WORDS = ["up", "none", "turn 10", "turn 2", "up", 'dówn, "fast"']
CLASSES = ['dówn, "fast"', "none", "turn 2", "turn 10", "up"]
EQUAL = list(RANDOM.normal(size=(6, 5, 2)).astype("f4"))
UNEQUAL = [RANDOM.normal(size=(rows, 2)).astype("f4") for rows in (4, 1, 7, 3, 9, 2)]
KNOWN, TRIAL = 1, 128


def cells(values):
    array = np.empty((len(values), 1), object)
    for i, value in enumerate(values):
        array[i, 0] = value
    return array


def lines(trial, word=None, before=""):
    label = "" if word is None else ',"' + word.replace('"', '""') + '"'
    return "".join(f"{before}{a:.9e},{b:.9e}{label}\n" for a, b in trial)


def by_column(folder):
    (folder / "a.csv").write_text("take,x0,x1,y\n" + "".join(
        lines(trial, word, f"t{i},") for i, (trial, word) in enumerate(zip(UNEQUAL, WORDS))))
    return UNEQUAL, "a.csv", "x*", {"trial": "take"}


def by_blank_lines(folder):
    (folder / "a.csv").write_text("x0,x1,y\n" + "\n\n".join(map(lines, UNEQUAL, WORDS)) + "\n")
    return UNEQUAL, "a.csv", "x*", {"blank_lines": "trial"}


def by_files(folder):
    (folder / "takes").mkdir()
    for i, (trial, word) in enumerate(zip(UNEQUAL, WORDS)):
        (folder / f"takes/{i * 4}.csv").write_text("x0,x1,y\n" + lines(trial, word))
    return UNEQUAL, "takes", "x*", {}


def by_names(folder):
    for i, (trial, word) in enumerate(zip(UNEQUAL, WORDS)):
        np.save(folder / f"{i * 4}_{word}.npy", trial)
    return UNEQUAL, "*_*.npy", "0..1", {"file_name": "*_{y}"}


def by_npz_column(folder):
    rows = [len(trial) for trial in UNEQUAL]
    np.savez_compressed(folder / "a.npz", x=np.concatenate(UNEQUAL), y=np.repeat(WORDS, rows),
                        take=np.repeat(np.arange(6), rows), mask=np.ones(100))
    return UNEQUAL, "a.npz", "x", {"trial": "take"}


def by_npz_axis(folder):
    np.savez(folder / "a.npz", y=WORDS, x=np.asfortranarray(EQUAL), rate=8e3)
    return EQUAL, "a.npz", "x", {"trial": "rows"}


def by_hdf5_axis(folder):
    with h5py.File(folder / "a.h5", "w") as file:
        file["run/x"], file["y"] = EQUAL, WORDS
    return EQUAL, "a.h5", "run/x", {"trial": "rows"}


def by_matlab_axis(folder):
    scipy.io.savemat(folder / "a.mat", {"x": np.transpose(EQUAL), "y": WORDS})
    return EQUAL, "a.mat", "x", {"trial": "rows", "transpose": True}


def by_matlab_cells(folder):
    scipy.io.savemat(folder / "a.mat", {"x": cells([t.T for t in UNEQUAL]), "y": cells(WORDS)},
                     do_compression=True)
    return UNEQUAL, "a.mat", "x", {"transpose": True}


def by_matlab_structs(folder):
    runs = np.array(list(zip(UNEQUAL, WORDS)), [("x", object), ("y", object)])
    scipy.io.savemat(folder / "a.mat", {"runs": runs})
    return UNEQUAL, "a.mat", "runs.x", {"label": "runs.y"}


def frames_of(folder, config, *overrides):
    reservoird(config, f"record.path={folder}/runs", *overrides, status=None)
    return Recording.latest(folder / "runs")


def source(path, **keys):
    return {"source": {"kind": "file", "path": str(path), **keys}, "run": {"washout": 0}}


def task(path, **keys):
    return {"task": {"kind": "file", "path": str(path), **keys},
            "source": {"kind": "esn", "nodes": 5}, "run": {"washout": 0}}


def assert_trials(found, values, trials):
    rows = [len(trial) for trial in trials]
    np.testing.assert_array_equal(values, np.concatenate(trials))
    assert list(np.flatnonzero(found.flags & TRIAL)) == list(np.cumsum([0] + rows[:-1]))
    classes = np.repeat([CLASSES.index(word) for word in WORDS], rows)
    np.testing.assert_array_equal(found.targets, np.eye(5)[classes])
    assert all(found.flags & KNOWN)


@pytest.mark.parametrize("way", [
    by_column, by_blank_lines, by_files, by_names, by_npz_column, by_npz_axis, by_hdf5_axis,
    by_matlab_axis, by_matlab_cells, by_matlab_structs])
def test_each_way_gives_the_same_trials_to_a_source_and_a_task(tmp_path, way):
    trials, path, columns, keys = way(tmp_path)
    keys = {"label": "y", **keys}
    found = frames_of(tmp_path, source(tmp_path / path, states=columns, **keys), "run.block=3")
    assert_trials(found, found.states, trials)
    found = frames_of(tmp_path, task(tmp_path / path, input=columns, **keys))
    assert_trials(found, found.inputs, trials)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("labels, repeats", [("y.npy", 1), ("y.npy", 5), ("y.txt", 1)])
def test_a_second_file_labels_each_trial_or_each_frame(tmp_path, order, labels, repeats):
    np.save(tmp_path / "x.npy", np.array(EQUAL, order=order))
    np.save(tmp_path / "y.npy", np.repeat(WORDS, repeats))
    (tmp_path / "y.txt").write_text("\n".join(WORDS))
    config = {**task(tmp_path / labels, label=0, header="none", delimiter="tab"),
              **source(tmp_path / "x.npy", trial="rows")}
    found = frames_of(tmp_path, config)
    assert_trials(found, found.states, EQUAL)


def test_two_files_that_do_not_belong_together_are_refused(tmp_path):
    np.save(tmp_path / "x.npy", EQUAL)
    config = {**task(tmp_path / "y.npy", label=0), **source(tmp_path / "x.npy", trial="rows")}
    np.save(tmp_path / "y.npy", WORDS[:5])
    assert "5 rows, but the source has 30 frames, in 6 trials" in refusal(config)
    np.save(tmp_path / "y.npy", np.tile(WORDS, 5))
    assert "changes at frame 1" in refusal(config)


def test_a_folder_can_hold_a_file_for_each_time_step(tmp_path):
    steps = np.concatenate(UNEQUAL).T
    for i, step in zip((2, 10), steps):
        np.savetxt(tmp_path / f"scan_{i}_{i / 4}K.csv", np.c_[np.ones(26), step], delimiter=",",
                   header="f,p", comments="")
    keys = {"each_file": "step", "file_name": "scan_*_{heat}K.csv", "target": "heat"}
    found = frames_of(tmp_path, source(tmp_path / "scan*", states="p", **keys))
    played = frames_of(tmp_path, task(tmp_path / "scan*", input="p", **keys))
    np.testing.assert_array_equal([found.states, played.inputs], [steps, steps])
    assert found.targets.tolist() == played.targets.tolist() == [[0.5], [2.5]]
    assert not any(found.flags & TRIAL)
    report = reservoir_json("inspect", tmp_path / "scan*", "--set", "each_file=step")
    assert (report["rows"], report["columns"][-1]["name"]) == (2, "p[25]")
    (tmp_path / "scan_11_3K.csv").write_text("f,p\n1.5,2\n")
    assert "has 1 rows where" in refusal(source(tmp_path / "scan*", states="p", **keys))


def labelled(path, labels, signal=1.0):
    states = signal * np.eye(3)[labels] + RANDOM.normal(0, 0.1, (len(labels), 3))
    np.savetxt(path, np.c_[states, labels], delimiter=",", header="x0,x1,x2,y", comments="")
    return path


@pytest.mark.parametrize("signal, least, most", [(1, 1, 1), (0, 0.25, 0.42)])
def test_a_test_file_is_tested_whole_and_noise_scores_as_noise(tmp_path, signal, least, most):
    training = labelled(tmp_path / "a.csv", RANDOM.integers(0, 3, 300), signal)
    test = labelled(tmp_path / "b.csv", RANDOM.integers(0, 3, 500), signal)
    config = source(training, test_path=str(test), label="y")
    config["readouts"] = {"main": {"rule": "ridge"}}
    score = summary(config)["readouts"]["main"]["test"]
    assert score["frames"] == 500 and least <= score["accuracy"] <= most
    assert "is in path too" in refusal(config, f"source.test_path={tmp_path}/*.csv")


def test_groups_come_from_a_source_a_task_or_a_second_file(tmp_path):
    x = RANDOM.normal(size=(90, 5, 3))
    np.save(tmp_path / "x.npy", x)
    np.savez(path := tmp_path / "a.npz", x=x, y=np.arange(90) % 3,
             who=np.repeat(["bo", "ann", "cy"], [18, 30, 42]))
    keys = {"label": "y", "group": "who"}
    for config in (source(path, states="x", trial="rows", **keys),
                   task(path, input="x", trial="rows", **keys),
                   {**task(path, variables="y", **keys),
                    **source(tmp_path / "x.npy", trial="rows")}):
        report = reservoir("fit", write_config(tmp_path, config), "--set", "fit.folds=groups")
        assert re.findall(r"group (\w+) +(\d+)", report.stdout) == \
            [("ann", "30"), ("bo", "18"), ("cy", "42")]


def test_files_need_not_be_trials(tmp_path):
    for name in "ab":
        labelled(tmp_path / f"{name}.csv", [0, 1, 2])
    config = source(tmp_path / "*.csv", label="y")
    assert "each_file: rows" in refusal(config)
    found = frames_of(tmp_path, config, "source.each_file=rows")
    assert list(found.targets.argmax(axis=1)) == [0, 1, 2] * 2


def test_a_label_may_be_given_once_a_trial_or_not_at_all(tmp_path):
    (tmp_path / "a.csv").write_text("take,x,y\n1,.5,10\n1,.5,\n2,.5,NA\n2,.5,\n3,.5,9.0\n3,.5,9\n")
    found = frames_of(tmp_path, source(tmp_path / "a.csv", trial="take", label="y"))
    assert list(found.flags & KNOWN) == [1, 1, 0, 0, 1, 1]
    assert found.targets[[1, 5]].tolist() == [[0, 1], [1, 0]]


@pytest.mark.parametrize("keys, message", [
    ({"trial": "one"}, 'in row 1 (from 0), it changes from "0" to "1" inside a trial'),
    ({"classes": [0, 1]}, '"2" is not one of the classes'),
    ({"label": "one"}, "fewer than two"),
    ({"label": "many"}, "more than 256 different labels"),
    ({"states": ["x", "y"]}, "given the answer"),
    ({"states": "word"}, "holds words"),
    ({"label": "slips"}, '"Up" and "up" differ only in spelling'),
    ({"group": "slips"}, "differ only in spelling"),
    ({"group": "holes"}, "the group is missing"),
    ({"target": "x"}, "give one of the two"),
    ({"file_name": "{a}_{b}"}, "does not end like file_name"),
])
def test_refusals(tmp_path, keys, message):
    many = np.arange(300.0)
    np.savez(tmp_path / "a.npz", x=np.sin(many), y=many % 3, one=many * 0, many=many,
             word=["a"] * 300, holes=many * np.nan, slips=["up", "Up"] * 150)
    assert message in refusal(source(tmp_path / "a.npz", **{"states": "x", "label": "y", **keys}))


def test_labels_are_the_same_however_their_accents_are_stored(tmp_path):
    np.savez(tmp_path / "a.npz", x=EQUAL[0], y=["\u00e9", "e\u0301", " \u00e9 ", "a", "A"])
    found = frames_of(tmp_path, source(tmp_path / "a.npz", label="y", classes=["\u00e9", "a", "A"]))
    assert list(found.targets.argmax(axis=1)) == [2, 2, 2, 1, 0]


def test_a_stream_needs_its_classes_listed(tmp_path):
    text = labelled(tmp_path / "a.csv", np.arange(300) % 3).read_text()
    config = {"source": {"kind": "stream", "label": "y"}, "run": {"washout": 0, "train": 150},
              "readouts": {"main": {"rule": "rls"}}}
    assert "source.classes" in refusal(config, input=text)
    found = summary(config, "source.classes=[2, 0, 1]", input=text)
    assert found["readouts"]["main"]["test"]["accuracy"] == 1


def test_labels_outlast_a_reload(tmp_path):
    config = source(labelled(tmp_path / "a.csv", np.arange(600) % 3), label="y")
    with Daemon(config, "run.rate=1", "run.train=300", "readouts.main.rule=rls") as daemon:
        daemon.set("source.clip=100", "run.rate=max")
        assert daemon.summary()["readouts"]["main"]["test"]["accuracy"] == 1


def test_a_prediction_does_not_reach_into_the_next_trial(tmp_path):
    np.save(tmp_path / "a.npy", EQUAL)
    found = frames_of(tmp_path, task(tmp_path / "a.npy", kind="prediction", trial="rows"))
    assert list(found.flags & KNOWN) == [1, 1, 1, 1, 0] * 6


def narma(u, order):
    u, y = np.r_[np.zeros(order), u], np.zeros(len(u) + order + 1)
    for n in range(order, len(u)):
        y[n + 1] = (0.3 * y[n] + 0.05 * y[n] * y[n - order + 1:n + 1].sum()
                    + 1.5 * u[n - order + 1] * u[n] + 0.1)
    return y[order + 1:]


@pytest.mark.parametrize("order", [1, 2, 10])
def test_narma_is_made_from_a_measured_input(tmp_path, order):
    volts = RANDOM.uniform(-3, 2, 900)
    u = (volts - volts.min()) / np.ptp(volts) / 2
    holed = np.where(np.arange(900) == np.argsort(volts[:100])[50], np.nan, volts)
    np.savez(tmp_path / "a.npz", u=volts, holed=holed, x=RANDOM.normal(size=900),
             take=np.arange(900) // 450)
    config = {**source(tmp_path / "a.npz", states="x", input="u"),
              "task": {"kind": "narma", "order": order}}
    assert frames_of(tmp_path, config).targets[:, 0] == pytest.approx(narma(u, order), rel=1e-5)
    assert frames_of(tmp_path, config, "source.trial=take").targets[450:, 0] == pytest.approx(
        narma(u[450:], order), rel=1e-5)
    assert frames_of(tmp_path, config, "source.input_range=[-5, 5]").targets[:, 0] == pytest.approx(
        narma((volts + 5) / 20, order), rel=1e-5)
    found = frames_of(tmp_path, config, "source.input=holed")
    known = found.flags & KNOWN > 0
    assert sum(~known) == 16 * order
    assert found.targets[known, 0] == pytest.approx(narma(u, order)[known], rel=1e-3)
    noise = summary(config, "run.train=400", "readouts.main.rule=ridge")["readouts"]["main"]
    assert noise["test"]["nmse"] > 0.95
    assert "diverges" in refusal(config, "task.coefficients=[2, 1, 1, 1]")
