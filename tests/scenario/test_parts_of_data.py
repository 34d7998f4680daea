"""Data that comes in parts, which must belong together: training and test, states and targets."""
import h5py
import numpy as np
import openpyxl
import pytest
import scipy.io.wavfile

from lab import Daemon, refusal, reservoir, reservoird, summary, write_config
from reservoird import Recording

RANDOM = np.random.default_rng(1)


def source(path, **keys):
    return {"source": {"kind": "file", "path": str(path), **keys}}


def task(path, **keys):
    return {"task": {"kind": "file", "path": str(path), **keys}}


def labelled(count, signal):
    labels = RANDOM.integers(0, 2, count)
    return RANDOM.normal(size=(count, 4, 2)) + signal * labels[:, None, None], labels


@pytest.mark.parametrize("signal, least, most", [(9, 1, 1), (0, 0.35, 0.65)])
def test_training_and_test_may_be_arrays_of_one_file(tmp_path, signal, least, most):
    (x, y), (x_test, y_test) = labelled(100, signal), labelled(300, signal)
    np.savez(tmp_path / "a.npz", x=x, y=y, x_test=x_test, y_test=y_test)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.update({"train/x": x, "train/y": y, "test/x": x_test, "test/y": y_test})
    np.savez(tmp_path / "train.npz", x=x, y=y)
    np.savez(tmp_path / "test.npz", x=x_test, y=y_test)
    arrays = {"variables": ["x", "y"], "test_variables": ["x_test", "y_test"], "label": "y"}
    scores = [summary(config, "source.trial=rows")["readouts"]["main"]["test"] for config in [
        source(tmp_path / "train.npz", test_path=str(tmp_path / "test.npz"), label="y"),
        source(tmp_path / "a.npz", **arrays),
        source(tmp_path / "a.h5", variables="train", test_variables="/test", states="train/x",
               label="train/y")]]
    assert scores[0] == scores[1] == scores[2]
    driven = summary({**task(tmp_path / "a.npz", trial="rows", **arrays),
                      "source": {"kind": "esn", "nodes": 10}})["readouts"]["main"]["test"]
    for test in scores[0], driven:
        assert test["trials"] == 300 and least <= test["accuracy"] <= most


def test_training_and_test_may_be_sheets(tmp_path):
    book = openpyxl.Workbook()
    for name, rows, slope in [("a", 50, 1), ("b", 30, -1)]:
        sheet = book.create_sheet(name)
        for row in [["x", "y"], *([x, slope * x] for x in np.resize([1, -1, 2, -2, 0], rows))]:
            sheet.append(row)
    book.save(tmp_path / "a.xlsx")
    test = summary(source(tmp_path / "a.xlsx", variables="a", test_variables="b", target="y")
                   )["readouts"]["main"]["test"]
    assert test["frames"] == 30 and test["nmse"] == pytest.approx(4, rel=0.05)


@pytest.mark.parametrize("name, training, test, message", [
    ("a.npz", ["x", "y"], "x2", "one for each"), ("a.npz", ["x", "y"], ["x", "y2"], "after it"),
    ("a.npz", "x", "x2", "after it"), ("a.npz", "*", "*2", "after it"),
    ("a.csv", ["x", "y"], ["x2", "y2"], "after it")])
def test_no_array_is_both_learned_and_tested(tmp_path, name, training, test, message):
    values = RANDOM.normal(size=(50, 4))
    np.savez(tmp_path / "a.npz", **dict(zip(["x", "y", "x2", "y2"], values.T)))
    np.savetxt(tmp_path / "a.csv", values, header="x y x2 y2")
    assert message in refusal(source(tmp_path / name, variables=training, test_variables=test,
                                     states="x", target="y"))


def test_a_spare_column_does_not_excuse_a_file_of_another_length(tmp_path):
    np.save(tmp_path / "x.npy", RANDOM.normal(size=(60, 2)))
    config = {**source(tmp_path / "x.npy"), "run": {"train": 30}}
    for rows, words in [(59, "has more"), (60, None), (61, "has fewer")]:
        np.save(path := tmp_path / "y.npy", RANDOM.integers(0, 2, (rows, 2)))
        log = reservoird({**config, **task(path, target=0)}).stderr
        assert words in log if words else "belong together" not in log
        if words:
            assert f"it has {rows} rows" in refusal({**config, **task(path, label=0)})
    assert summary({**config, **task(path, label=0, input=1)})["frames"] == 60


def test_the_trials_of_two_folders_cannot_overlap(tmp_path):
    for name, cuts in [("x", [20, 40]), ("same", [20, 40]), ("finer", [10, 20, 40]),
                       ("coarser", [40]), ("other", [19, 40])]:
        (tmp_path / name).mkdir()
        for i, part in enumerate(np.split(RANDOM.normal(size=60), cuts)):
            np.save(tmp_path / name / f"{i}.npy", part)
    for name in "same", "finer", "coarser":
        config = {**source(tmp_path / "x"), **task(tmp_path / name, target=0)}
        assert summary(config)["frames"] == 60
    assert "differ in length" in refusal(config, f"task.path={tmp_path}/other")


def test_a_task_says_which_arrays_it_left_out(tmp_path):
    np.savez(tmp_path / "a.npz", u=RANDOM.normal(size=50), v=np.ones(49), y=RANDOM.normal(size=50))
    log = reservoird({**task(tmp_path / "a.npz", target="y"),
                      "source": {"kind": "esn", "nodes": 5}}).stderr
    assert log.count("v (49)") == 1


def test_a_missing_label_in_an_array_is_no_class(tmp_path):
    np.savez(tmp_path / "a.npz", x=RANDOM.normal(size=6), y=["up", "NA", "none", "n/a", "", "up"])
    reservoird(source(tmp_path / "a.npz", label="y"), f"record.path={tmp_path}/runs", status=None)
    assert np.nan_to_num(Recording.latest(tmp_path / "runs").targets).tolist() == \
        [[0, 1], [0, 0], [1, 0], [0, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize("first, total", [("{}", True), ("2020-01-01 00:{:02}", True),
                                          ("left", False)])
def test_a_row_of_totals_is_no_time_step(tmp_path, first, total):
    values = RANDOM.uniform(size=(40, 2))
    (path := tmp_path / "a.csv").write_text("when,x,y\n" + "".join(
        f"{first.format(i)},{x},{y}\n" for i, (x, y) in enumerate(values)) + "Total,20,20\n")
    config = source(path, states="x", target="y")
    assert "42:1: this row sums up" in refusal(config) if total else summary(config)["frames"] == 41


def test_the_names_that_give_labels_are_part_of_the_data(tmp_path):
    def hashed(folder, names):
        for i, name in enumerate(names):
            (tmp_path / folder / name).mkdir(parents=True, exist_ok=True)
            (tmp_path / folder / name / f"{i}.csv").write_text(f"{i}\n{i + 0.5}\n")
        return summary(source(tmp_path / folder / "*/*", file_name="{y}/*", label="y")
                       )["provenance"]["data_hash"]
    assert hashed("one", "aabb") == hashed("moved", "aabb") != hashed("relabelled", "abbb")


def test_recordings_bring_their_rate(tmp_path):
    drive = {"task": {"kind": "narma"}, "run": {"train": 300, "frames": 600},
             "drive": {"nodes": 10, "rate": 8000, "samples_per_node": 4}}
    played = tmp_path / "drive.npy"
    config = {**drive, **source(tmp_path / "1.wav")}
    reservoir("drive", write_config(tmp_path, config), "-o", played)
    trace = np.repeat(np.load(played).reshape(-1), 2).astype("f4")
    scipy.io.wavfile.write(tmp_path / "1.wav", 16000, trace)
    found = summary(config)
    assert found["frames"] > 500
    assert found["readouts"] == summary(config, "source.rate=16000")["readouts"]
    with Daemon(config, "run.rate=1") as daemon:
        daemon.set("source.clip=100", "run.rate=max")
        assert daemon.summary()["frames"] == found["frames"]
    scipy.io.wavfile.write(tmp_path / "2.wav", 8000, trace)
    assert "2.wav has 8000 samples a second" in refusal(source(tmp_path / "*.wav", target=0),
                                                        "source.states=0", "readouts.main.lag=-1")
