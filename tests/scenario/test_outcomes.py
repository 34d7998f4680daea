"""What a run says of itself: that it failed, why it scores at chance, and where it came from."""

import json
import os

import numpy as np
import pytest
from lab import (RESERVOIRD, call, only_recording, reservoir, reservoir_json, reservoird, summary,
                 write_config)


def linear(frames=1000):
    states = np.random.default_rng(0).normal(size=(frames, 4))
    return np.column_stack([states, states @ [1, -2, 3, 0.5]])


def on_file(folder, table, **run):
    np.savetxt(folder / "a.csv", table, "%.9g", ",", header="x0,x1,x2,x3,y", comments="")
    return {"source": {"kind": "file", "path": str(folder / "a.csv"), "states": "x*",
                       "target": "y"},
            "run": {"train": 600, **run}}


@pytest.mark.parametrize("rows, column, value, run, reason", [
    (np.s_[:600], 0, np.nan, {}, "600 training frames"),
    (np.s_[:600], -1, np.nan, {}, "600 training frames"),
    (np.s_[600:], 0, np.nan, {}, "400 test frames"),
    (np.s_[600:], -1, np.nan, {}, "400 test frames"),
    (np.s_[600:], -1, 1, {}, "does not vary"),
    (np.s_[:0], 0, 0, {"train": 1001}, "too few"),
    (np.s_[:0], 0, 0, {"washout": 1000}, "too few"),
])
def test_a_run_that_could_not_train_or_test_fails(tmp_path, rows, column, value, run, reason):
    table = linear()
    table[rows, column] = value
    config = on_file(tmp_path, table, **run)
    done = reservoird(config, status=1)
    assert reason in done.stderr.splitlines()[-1]
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["nmse"] is None
    done = reservoir("fit", write_config(tmp_path, config), status=None)
    assert done.returncode and reason in done.stderr and not done.stdout


@pytest.mark.parametrize("run", [{"train": 1000}, {"train": "always"}, {"frames": 300}])
def test_a_run_that_was_only_to_train_succeeds(tmp_path, run):
    assert not summary(on_file(tmp_path, linear(), **run))["readouts"]["main"]["at_chance"]


@pytest.mark.parametrize("shift", [-40, -1, 7])
def test_a_file_that_is_off_its_targets_says_how_far(tmp_path, shift):
    table = linear()
    table[:, :-1] = np.roll(table[:, :-1], shift, axis=0)
    config = on_file(tmp_path, table)
    report = summary(config)["readouts"]["main"]
    assert report["at_chance"] and report["likely_cause"].endswith(f"lag: {shift}")
    assert f"lag: {shift}\n" in reservoir("fit", write_config(tmp_path, config)).stdout
    cured = summary(config, f"readouts.main.lag={shift}")["readouts"]["main"]
    assert not cured["at_chance"] and cured["likely_cause"] is None


def test_a_file_that_is_off_its_task_or_far_longer(tmp_path):
    run = {"washout": 50, "train": 2000}
    summary({"source": {"kind": "ring"}, "run": {**run, "frames": 3000}},
            f"record.path={tmp_path}/r")
    states = np.load(only_recording(tmp_path / "r") / "states.npy")
    np.save(tmp_path / "a.npy", states[30:])
    config = {"task": {"kind": "channel"},
              "source": {"kind": "file", "path": str(tmp_path / "a.npy")},
              "run": run}
    cause = summary(config)["readouts"]["main"]["likely_cause"]
    assert int(cause.split()[-1]) == pytest.approx(-30, abs=3)

    np.savetxt(tmp_path / "task.csv", linear(3000)[:, 3:], delimiter=",")
    np.save(tmp_path / "a.npy", np.repeat(states[:, 0], 4))
    config["task"] = {"kind": "file", "path": str(tmp_path / "task.csv"), "target": 1}
    assert "twice the 3000 rows" in summary(config)["readouts"]["main"]["likely_cause"]


@pytest.mark.parametrize("rule", ["lms", "nlms", "rls", "ridge"])
@pytest.mark.parametrize("scale", [1e-25, 1e-15, 1e12])
def test_the_unit_of_the_states_does_not_matter(tmp_path, rule, scale):
    config = on_file(tmp_path, linear() * [scale, scale, scale, scale, 1])
    assert summary(config, f"readouts.main.rule={rule}")["readouts"]["main"]["test"]["nmse"] < 1e-3


def test_each_trial_has_its_own_washout_and_history(tmp_path):
    takes = np.random.default_rng(0).normal(size=(200, 5))
    before = np.column_stack([np.full(200, 9), takes[:, :-1]])
    np.savetxt(tmp_path / "a.csv",
               np.column_stack([np.repeat(range(200), 5), takes.ravel(), before.ravel()]),
               delimiter=",", header="take,x,y", comments="")
    source = {"kind": "file", "path": str(tmp_path / "a.csv"), "states": "x", "target": "y",
              "trial": "take"}
    config = {"source": source, "readouts": {"main": {"history": 2}}, "run": {"train": 500}}
    test = summary(config)["readouts"]["main"]["test"]
    assert test["frames"] == 400 and test["nmse"] < 1e-6
    assert summary(config, "run.washout=2",
                   "run.train=498")["readouts"]["main"]["test"]["frames"] == 300


def test_results_carry_version_configuration_and_a_hash_of_the_data(tmp_path):
    config = on_file(tmp_path, linear())
    path = write_config(tmp_path, config)
    piped = {**config, "source": {"kind": "stream", "states": "x*", "target": "y"}}

    def hashes():
        daemon, fit = summary(config)["provenance"], reservoir_json("fit", path)["provenance"]
        assert daemon["version"] in call(RESERVOIRD, "--version").stdout
        assert fit["config"] == json.loads(call(RESERVOIRD, path, "--check", "--json").stdout)
        assert daemon["data_hash"] == fit["data_hash"]
        streamed = {summary(piped, f"run.block={block}", input=(tmp_path / "a.csv").read_text())
                    ["provenance"]["data_hash"] for block in (7, 500)}
        assert len(streamed) == 1
        return {daemon["data_hash"], *streamed}

    before, table = hashes(), linear()
    assert hashes() == before
    table[-1, 0] += 1
    on_file(tmp_path, table)
    assert not hashes() & before
    ring = {"source": {"kind": "ring"}, "run": {"frames": 100}}
    a, b, c = (summary(ring, change)["provenance"]["data_hash"]
               for change in ("run.train=50", "run.train=60", "seed=2"))
    assert a == b != c


@pytest.mark.parametrize("name", ["a.csv", "bench.yaml", "soft", "hard"])
def test_fit_writes_over_no_input(tmp_path, name):
    path = write_config(tmp_path, on_file(tmp_path, linear()))
    os.symlink(tmp_path / "a.csv", tmp_path / "soft")
    os.link(tmp_path / "a.csv", tmp_path / "hard")
    before = (tmp_path / name).read_bytes()
    assert "is an input" in reservoir("fit", path, "-o", tmp_path / name, status=2).stderr
    assert (tmp_path / name).read_bytes() == before
