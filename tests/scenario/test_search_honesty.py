"""A search reports only on what it did not tune to, and neither reuses nor harms its data."""

import json
import os
import shutil
import subprocess

import numpy as np
import pytest
from lab import (RESERVOIR, ROOT, Daemon, as_options, call, only_recording, reservoir,
                 reservoir_json, summary, unsanitized, wait_for, write_config)

from reservoird import read_results

NMSE = "readouts.main.test.nmse"
TRAIN = 200
RING = {"task": {"snr_db": 20}, "source": {"kind": "ring", "nodes": 8},
        "run": {"washout": 20, "train": TRAIN, "frames": 600, "baseline": False}}
RIDGE = {"generations": 3, "keys": {"readouts.main.ridge": {"min": 1e-4, "max": 1e4, "log": True}}}
MEASURED = {"source": {"kind": "file", "path": "a.npy", "target": "0"},
            "readouts": {"main": {"rule": "ridge", "ridge": 1}}, "run": {"train": TRAIN},
            "evolve": RIDGE, "sweep": {"grid": {"readouts.main.ridge": [0.1, 10]}}}
SERIES = {"task": {"kind": "prediction", "path": "a.npy", "input": "0"},
          "source": {"kind": "ring", "nodes": 8}, "run": {"train": TRAIN, "baseline": False},
          "evolve": {"generations": 3, "final_repeats": 2, "keys": {"source.bias": [0, 1]}},
          "sweep": {"grid": {"source.bias": [0.1, 1]}}}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", noise(0))


def noise(seed, rows=300):
    return np.random.default_rng(seed).normal(size=(rows, 9))


def line(command, config, *overrides, name="out"):
    return [command, write_config(".", config).resolve(), "-o", name, *as_options(overrides)]


def refusal(*arguments, **options):
    return reservoir(*line(*arguments, **options), status=2).stderr


def contents():
    return {name: open(name, "rb").read() for name in os.listdir() if os.path.isfile(name)}


@pytest.mark.parametrize("config", [MEASURED, SERIES], ids=["states", "task"])
@pytest.mark.parametrize("evaluate", ["run", "fit"])
def test_the_test_frames_have_no_part_in_an_evolution(config, evaluate):
    results = []
    for seed in (1, 2):
        np.save("a.npy", np.vstack([noise(0, TRAIN + 1), noise(seed, 100)]))
        result = reservoir_json(*line("evolve", config, f"evolve.evaluate={evaluate}"),
                                "--overwrite")
        results.append((open("out.csv").read(), result["best"], result["score"]))
    one, other = results
    assert one[:2] == other[:2] and one[2] != other[2]


@pytest.mark.parametrize("evaluate, train",
                         [("run", 100), ("run", 160), ("run", 500), ("fit", 500)])
def test_the_test_places_of_a_loop_have_no_part_in_an_evolution(evaluate, train):
    loop = {**MEASURED, "task": {"kind": "memory", "delays": 1, "period": 200},
            "source": {"kind": "file", "path": "a.npy"}, "run": {"train": train}}
    results = []
    for seed in (1, 2):
        tested = np.arange(800) % 200 >= min(train, 140)
        np.save("a.npy", np.where(tested[:, None], noise(seed, 800), noise(0, 800)))
        result = reservoir_json(*line("evolve", loop, f"evolve.evaluate={evaluate}"), "--overwrite")
        results.append((list(read_results("out.csv")["score"]), result["best"], result["score"]))
    one, other = results
    assert one[:2] == other[:2] and one[2] != other[2]


@unsanitized
@pytest.mark.parametrize("evaluate", ["run", "fit"])
def test_the_winner_on_noise_is_at_chance(evaluate):
    """Short tests of a reservoir on white noise leave much luck for a search to find."""
    config = {**SERIES, "run": {"train": 40, "baseline": False},
              "source": {"kind": "ring", "nodes": 4, "seed": 1}, "evolve": {
                  "evaluate": evaluate, "generations": 6, "final_repeats": 1, "keys": {
                      "source.bias": [0, 3], "source.*_gain": [0.1, 3]}}}
    results = []
    for seed in range(12):
        np.save("a.npy", noise(seed, 71))
        results.append(reservoir_json(*line("evolve", config), "--overwrite"))
    tuned, reported = ([result[key] for result in results] for key in ("tuning_score", "score"))
    assert np.median(tuned) < 1 < np.median(reported)
    assert np.mean([result["at_chance"] for result in results]) > 0.8


def test_a_measurement_keeps_its_seed_and_the_best_file_gives_the_reported_score(tmp_path):
    summary(RING, f"record.path={tmp_path}/runs")
    np.save("a.npy", np.load(only_recording("runs") / "states.npy"))
    for path in (tmp_path / "a.npy", only_recording(tmp_path / "runs")):
        config = {**MEASURED, **RING, "source": {"kind": "file", "path": str(path)}}
        result = reservoir_json(*line("evolve", config), "--overwrite")
        again = summary(tmp_path / "out.yaml")["readouts"]["main"]["test"]["nmse"]
        assert result["score"] == pytest.approx(again, rel=1e-12) and again < 0.3
        assert result["test_repeats"] == 1 and not result["at_chance"]
        assert "fresh" not in open("out.yaml").read()


@pytest.mark.parametrize("evaluate", ["run", "fit"])
def test_an_evolution_says_how_many_frames_its_score_leaves_out(evaluate):
    data = noise(0)
    data[-60:, 1] = np.nan
    np.save("a.npy", data)
    arguments = line("evolve", MEASURED, f"evolve.evaluate={evaluate}")
    result = reservoir_json(*arguments)
    assert 0 < result["test_frames"] <= 40 and result["skipped_frames"] == 60 and result["verified"]
    assert "the run skipped 60" in reservoir(*arguments).stdout


def test_an_evolution_says_that_loaded_weights_are_unverified():
    released = ROOT / "tests/released/1"
    done = reservoir("evolve", released / "bench.yaml", "-o", "out", *as_options([
        f"readouts.main.weights={released}/weights.json", "run.train=0", "evolve.generations=1",
        "evolve.keys={task.snr_db: [20, 30]}", "evolve.final_repeats=1", "readouts.late=null"]))
    assert "unverified" in done.stdout and "unverified" in open("out.yaml").read()


def test_the_winner_of_a_simulation_is_tested_on_seeds_that_did_not_choose_it():
    config = {**RING, "evolve": SERIES["evolve"]}
    result = reservoir_json(*line("evolve", config))
    entries = dict(map(json.loads, open("out.journal").readlines()[1:]))
    tested = [entries.pop(f"test 3 x2/{repeat}")[NMSE] for repeat in range(2)]
    assert result["score"] == pytest.approx(np.mean(tested)) and result["test_repeats"] == 2
    assert not set(tested) & {entry[NMSE] for name, entry in entries.items() if "test" not in name}


def test_the_winner_on_a_daemon_is_measured_again_at_the_loop_s_other_places():
    config = {**RING, "task": {"snr_db": 20, "period": 400},
              "evolve": {**SERIES["evolve"], "generations": 1, "final_repeats": 1, "population": 4,
                         "trial": {"settle": 0, "train": 400, "test": 200}}}
    with Daemon(config, "run.frames=unlimited", "run.rate=20000") as daemon:
        settings = daemon.ask("config")["config"]
        result = reservoir_json(*line("evolve", config), "--control", daemon.control)
        assert daemon.ask("config")["config"] == settings
    entries = [entry for entry in map(json.loads, open("out.journal").readlines()[1:])
               if entry[0] != "daemon"]
    assert [entry["readouts.main.test.frames"] for _, entry in entries] == [70] * 9 + [120] * 2
    assert result["score"] == dict(entries)["test 1 x1/0"][NMSE] < 0.3


@pytest.mark.parametrize("override, words", [
    ("run.train=always", "run.train"),
    ("run.train=0", "run.train"),
    ("run.validate=true", "run.validate"),
    (f"run.frames={TRAIN}", "run.train"),
    ("evolve.score=readouts.main.train.nmse", "figure of the test"),
    ("evolve.score=readouts.test.train.nmse", "figure of the test"),
    ("evolve.keys={run.train: [50, 250]}", "move frames"),
])
def test_an_evolution_that_could_hold_nothing_out_is_refused(override, words):
    assert words in refusal("evolve", MEASURED, override)
    assert sorted(os.listdir()) == ["a.npy", "bench.yaml"]


@pytest.mark.parametrize("command", ["sweep", "evolve"])
@pytest.mark.parametrize("evaluate", ["run", "fit"])
def test_repeats_are_real_or_refused(command, evaluate):
    repeated = [f"{command}.repeats=2", f"{command}.evaluate={evaluate}"]
    assert "no seed can repeat" in refusal(command, MEASURED, *repeated)
    assert "source.seed" in refusal(command, SERIES, *repeated, "source.seed=1", name="fixed")
    reservoir(*line(command, SERIES, *repeated))
    table = read_results("out.csv")
    scores = table[NMSE if evaluate == "run" else "nrmse_mean"]
    assert len(set(scores)) == len(scores)


def test_repeats_of_a_fit_share_no_network_when_their_number_is_swept():
    reservoir(*line("sweep", RING, "sweep={evaluate: fit, repeats: 2, grid: {fit.networks: [3]}}"))
    assert list(read_results("out.csv")["seed"]) == [1, 4]


def test_a_point_that_no_seed_changes_gives_its_figures_once():
    config = {**SERIES, "sweep": {"repeats": 2, "grid": {"source.seed": [1, None]}}}
    assert reservoir_json(*line("sweep", config))["failed"] == 1
    assert list(np.isfinite(read_results("out.csv")[NMSE])) == [True, False, True, True]


def test_a_candidate_that_cannot_be_tested_is_a_failed_row():
    reservoir(*line("sweep", MEASURED, "sweep.grid={run.train: [200, 900]}"))
    assert [bool(error) for error in read_results("out.csv")["error"]] == [False, True]


@pytest.mark.parametrize("grid", ["{source.path: [a.npy, b.npy]}",
                                  "{source: [{kind: file, path: b.npy, target: '0'}]}"])
def test_rows_of_a_file_that_has_changed_are_not_reused(grid):
    arguments = "sweep", MEASURED, f"sweep.grid={grid}"
    np.save("b.npy", noise(1))
    reservoir(*line(*arguments))
    assert reservoir_json(*line(*arguments))["resumed"] > 0
    np.save("b.npy", noise(2))
    before = contents()
    assert "data in source.path" in refusal(*arguments) and contents() == before


def test_a_journal_checks_a_recording_and_moves_with_it(tmp_path):
    shutil.copytree(ROOT / "tests/released/1/recording", "here/run")
    config = {**MEASURED, "source": {"kind": "file", "path": "run"}}
    reservoir("sweep", write_config("here", config).name, cwd="here")
    os.rename("here", "there")
    assert reservoir_json("sweep", "bench.yaml", cwd="there")["resumed"] == 2
    np.save("there/run/states.npy", np.load("there/run/states.npy")[::-1])
    assert "data in source.path" in reservoir("sweep", "bench.yaml", cwd="there", status=2).stderr


def test_a_file_that_changes_during_a_search_stops_it():
    endless = line("sweep", SERIES, "sweep.repeats=400000")
    with subprocess.Popen([RESERVOIR, *endless], stderr=subprocess.PIPE, text=True) as search:
        try:
            wait_for(lambda: os.path.exists("out.journal") and os.path.getsize("out.journal"))
            np.save("b.npy", noise(1))
            os.replace("b.npy", "a.npy")
            assert "a.npy changed" in search.communicate()[1] and search.returncode == 1
        finally:
            search.kill()


def test_a_journal_of_the_first_release_is_refused_and_kept():
    shutil.copy(ROOT / "tests/released/1/sweep.journal", "out.journal")
    before = open("out.journal").read()
    assert "another release" in refusal("sweep", MEASURED) and open("out.journal").read() == before


@pytest.mark.parametrize("command, output", [
    ("sweep", "out.csv"), ("sweep", "out.journal"), ("evolve", "out.yaml"), ("evolve", "out.csv")])
@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_no_file_of_a_search_replaces_an_input(command, output, link):
    np.save("b.npy", noise(1))
    arguments = [*line(command, MEASURED, "sweep.grid={source.path: [b.npy]}"), "--overwrite"]
    for victim in ["a.npy", "bench.yaml"] + ["b.npy"] * (command == "sweep"):
        link(victim, output)
        before = contents()
        assert "is an input" in reservoir(*arguments, status=2).stderr and contents() == before
        os.remove(output)


def test_keygen_replaces_nothing():
    os.symlink("a.npy", "key.pub")
    before = contents()
    for name in ("a.npy", "key"):
        assert "exists" in reservoir("keygen", name, status=2).stderr
    assert contents() == before


@pytest.mark.parametrize("command", ["sweep", "evolve"])
def test_a_result_says_what_it_came_from(command, tmp_path):
    result = reservoir_json(*line(command, MEASURED))
    digest = call("xxhsum", "-H2", "a.npy").stdout.split()[0]
    provenance = result["provenance"]
    assert provenance["version"] == reservoir("--version").stdout.split()[-1]
    assert provenance["data"]["source.path"]["xxh128"] == digest
    assert provenance["config"]["run"]["washout"] == 0
    assert result["inputs"] == {"source.path": {str(tmp_path / "a.npy"): digest}}
    assert not any("provenance" in name for name in read_results("out.csv"))
