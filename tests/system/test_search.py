import csv
import math
import os
import shutil
import signal
import subprocess

import pytest
import yaml
from lab import (BUILD, RESERVOIR, Daemon, as_options, call, reservoir, reservoir_json, summary,
                 unsanitized, wait_for, write_config)
from rig import ADC
from rig.benches import ring_bench, ring_rig

BENCH = {
    "task": {"noise_amplitude": 0.1, "delay": 2},
    "source": {"kind": "ring", "nodes": 12, "bias": 1.2},
    "readouts": {"main": {"rule": "rls"}},
    "run": {"washout": 20, "train": 300, "frames": 1000, "baseline": False},
}
SWEEP = {**BENCH, "sweep": {"repeats": 2, "grid": {
    "task.snr_db": [10, 30], "source.nodes": {"min": 4, "max": 16, "steps": 3, "log": True}}}}
EVOLVE = {**BENCH, "evolve": {"generations": 8, "final_repeats": 2, "keys": {
    "source.bias": [0, 1.5], "source.*_gain": {"min": 0.01, "max": 1, "log": True}}}}
SEARCHES = [("sweep", SWEEP), ("evolve", EVOLVE)]
NMSE = "readouts.main.test.nmse"


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def line(command, config, *overrides, name="out"):
    return [command, write_config(".", config), "-o", name, *as_options(overrides)]


def rows(name="out"):
    with open(f"{name}.csv", newline="") as file:
        return list(csv.DictReader(file))


def written(name="out"):
    return [open(path).read() for path in (f"{name}.csv", f"{name}.yaml") if os.path.exists(path)]


def journal_lines():
    return len(open("out.journal").readlines()) if os.path.exists("out.journal") else 0


def test_a_sweep_has_a_row_for_each_run_with_the_daemon_s_own_figures():
    assert reservoir_json(*line("sweep", SWEEP))["evaluations"] == 12
    assert [(row["task.snr_db"], row["source.nodes"], row["seed"]) for row in rows()] == [
        (snr, nodes, seed) for snr in ("10", "30") for nodes in ("4", "8", "16") for seed in "12"]
    alone = summary(BENCH, "task.snr_db=30", "source.nodes=16", "seed=2")["readouts"]["main"]
    assert float(rows()[-1][NMSE]) == pytest.approx(alone["test"]["nmse"], rel=1e-12)


def test_set_supplies_a_sweep_and_a_failed_point_is_only_a_row():
    result = reservoir_json(*line("sweep", BENCH, "sweep.grid.source.nodes=[0, 5]",
                                  "sweep.grid.readouts.main=[{rule: nlms, step: 0.1}]"))
    failed, sound = rows()
    assert result["failed"] == 1 and "out of range" in failed["error"] and failed[NMSE] == ""
    assert sound["error"] == "" and yaml.safe_load(sound["readouts.main"])["step"] == 0.1


def test_evolution_writes_a_better_configuration_and_its_history():
    result = reservoir_json(*line("evolve", EVOLVE, "evolve.generations=15"))
    before, after = (summary(config, "seed=99")["readouts"]["main"]["test"]["nmse"]
                     for config in (BENCH, open("out.yaml").read()))
    assert after < before / 2 and result["score"] < result["start_score"] / 2
    history = rows()
    assert len({row["seed"] for row in history}) == 15
    assert len({(row["generation"], row["seed"]) for row in history}) == 15
    assert all(0 <= float(row["source.bias"]) <= 1.5 for row in history)


def test_evolution_reaches_into_lists_and_keeps_paths_working():
    os.mkdir("elsewhere")
    with open("series.txt", "w") as file:
        file.write("\n".join(str(math.sin(n / 3)) for n in range(600)))
    config = {
        "task": {"kind": "prediction", "path": "series.txt"},
        "source": {"kind": "ddn", "nodes": 12, "clusters": 2, "leak": [0.9, 0.8],
                   "weight_scale": [[0.3, 0], [0.3, 0.3]]},
        "fit": {}, "run": {"washout": 20, "train": 400},
        "evolve": {"generations": 2, "final_repeats": 1, "keys": {
            "source.weight_scale": {"min": 0.01, "max": 1, "log": True},
            "source.leak.1": [0.1, 1], "source.nodes": [8, 16]}}}
    result = reservoir_json(*line("evolve", config, name="elsewhere/best.yaml"))
    assert list(result["best"]) == ["source.weight_scale.0.0", "source.weight_scale.1.0",
                                    "source.weight_scale.1.1", "source.leak.1", "source.nodes"]
    source = yaml.safe_load(open("elsewhere/best.yaml"))["source"]
    assert source["leak"] == [0.9, result["best"]["source.leak.1"]]
    assert {"delays.variance", "lag_profile.0.nrmse"} <= set(rows("elsewhere/best")[0])
    assert reservoir_json("fit", "elsewhere/best.yaml")["nrmse_mean"] < 1


def test_failed_candidates_do_not_end_an_evolution():
    reservoir(*line("evolve", EVOLVE, "readouts.main={rule: lms, step: 0.01, step_min: 0.009}",
                    "evolve.keys={readouts.main.step: [0.001, 0.02]}"))
    assert {bool(row["error"]) for row in rows()} == {True, False}
    assert yaml.safe_load(open("out.yaml"))["readouts"]["main"]["step"] >= 0.009


@pytest.mark.parametrize("command, config", SEARCHES)
def test_neither_workers_nor_a_crash_change_the_result(command, config):
    reservoir(*line(command, config, name="one"), "--workers", 1)
    reservoir(*line(command, config), "--workers", 5)
    assert written() == written("one")
    os.truncate("out.journal", os.path.getsize("out.journal") // 2)
    reservoir(*line(command, config))
    assert written() == written("one")


def test_an_interrupted_evolution_is_carried_on_to_any_length():
    endless = subprocess.Popen([RESERVOIR, *line("evolve", EVOLVE, "evolve.generations=100000")],
                               stderr=subprocess.PIPE, text=True)
    try:
        wait_for(lambda: journal_lines() > 20)
        assert "another search" in reservoir(*line("evolve", EVOLVE), status=2).stderr
    finally:
        endless.send_signal(signal.SIGINT)
    assert "resumes" in endless.communicate()[1] and endless.returncode == 1
    assert rows() and "Unfinished" in open("out.yaml").readline()
    reservoir(*line("evolve", EVOLVE))
    reservoir(*line("evolve", EVOLVE, name="whole"))
    assert written() == written("whole")


def test_files_that_are_not_this_search_s_are_left_alone():
    reservoir(*line("sweep", SWEEP))
    before = written()
    assert '"source"' in reservoir(*line("sweep", SWEEP, "source.bias=0"), status=2).stderr
    os.remove("out.journal")
    assert "exists" in reservoir(*line("sweep", SWEEP), status=2).stderr
    assert "input" in reservoir(*line("evolve", EVOLVE, name="bench"), "--overwrite",
                                status=2).stderr
    assert written() == before
    reservoir(*line("sweep", SWEEP, "source.bias=0"), "--overwrite")
    assert written() != before


@pytest.mark.parametrize("command, override, words", [
    ("sweep", "sweep.grid={source.nodez: [1, 2]}", 'did you mean "nodes"'),
    ("sweep", "sweep.grid={readouts.mian.ridge: [1]}", "mian"),
    ("sweep", "sweep.grid={source.bias: {min: 0, max: 1}}", "steps"),
    ("sweep", "sweep.repeats=1e6", "more than"),
    ("sweep", "run.frames=unlimited", "never end"),
    ("sweep", "task={kind: prediction, path: absent.csv}", "absent.csv"),
    ("evolve", "evolve.keys={source.bais: [0, 1]}", 'did you mean "bias"'),
    ("evolve", "evolve.keys={task.linear_gain.2: [0, 1]}", "as a list"),
    ("evolve", "evolve.keys={source.kind: [0, 1]}", "no number"),
    ("evolve", "evolve.keys={source.bias: [0, 1000]}", "within"),
    ("evolve", "evolve.keys={source.bias: {min: 0, max: 1, log: true}}", "above 0"),
    ("evolve", "evolve.score=nmse", NMSE),
    ("evolve", "run.frames=unlimited", "never end"),
])
def test_a_hopeless_search_is_refused_and_leaves_nothing(command, override, words):
    config = {**EVOLVE, "sweep": {"grid": {"source.nodes": [4, 8]}}}
    assert words in reservoir(*line(command, config, override), status=2).stderr
    assert os.listdir() == ["bench.yaml"]


@unsanitized
@pytest.mark.skipif(not shutil.which("mpirun") or not list(BUILD.glob("tools/*/*ranks_mpi*")),
                    reason="built without MPI")
@pytest.mark.parametrize("command, config", SEARCHES)
def test_mpi_ranks_give_the_same_result(command, config):
    # Open MPI 5 cannot be kept to the loopback, except by having no other interface.
    private = ["unshare", *(["--map-root-user"] if os.getuid() else []), "--net",
               "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    if call(*private, "true", status=None).returncode:
        pytest.skip("no network namespaces here")
    this_machine = ("--allow-run-as-root --oversubscribe --bind-to none --host localhost:3 "
                    "--mca plm_rsh_agent false --mca pml ob1 --mca btl self,vader -n 3").split()
    done = call(*private, "mpirun", *this_machine, RESERVOIR, *line(command, config),
                stdin=subprocess.DEVNULL)
    reservoir(*line(command, config, name="alone"))
    assert written() == written("alone") and done.stdout.count("Wrote") == 1


LIVE = ["run.frames=unlimited", "run.rate=50000"]
TRIAL = {"settle": 0, "train": 500, "test": 500}


def test_a_sweep_tunes_a_daemon_and_restores_its_settings_and_weights(tmp_path):
    config = {**BENCH, "sweep": {"trial": TRIAL, "grid": {
        "task.snr_db": [5, 30], "source.bias": [0.1, 1000], "readouts.main.rule": ["nlms"]}}}
    with Daemon(config, *LIVE, f"control.state_directory={tmp_path}") as daemon:
        daemon.until(lambda now: now["readouts"]["main"]["test"]["frames"])
        settings = daemon.ask("config")["config"]
        reservoir(*line("sweep", config), "--control", daemon.control)
        noisy, refused, clean, _ = rows()
        assert float(clean[NMSE]) < float(noisy[NMSE]) and "out of range" in refused["error"]
        assert daemon.ask("config")["config"] == settings
        daemon.ask("save", name="after")
        before, after = (yaml.safe_load(open(f"{name}.main.json"))["weights"]
                         for name in ("before-search", "after"))
        assert after == before
        fixed = line("sweep", config, "sweep.grid={source.nodes: [5]}")
        assert "cannot change" in reservoir(*fixed, "--control", daemon.control, status=2).stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_a_daemon_is_restored_after_an_interruption_or_on_resuming(how):
    config = {**BENCH, "evolve": {"trial": TRIAL, "population": 4, "final_repeats": 1,
                                  "keys": {"source.bias": [0, 1.5]}}}
    with Daemon(config, *LIVE) as daemon:
        settings = daemon.ask("config")["config"]
        arguments = [*line("evolve", config), "--control", daemon.control]
        search = subprocess.Popen([RESERVOIR, *arguments])
        try:
            daemon.until(lambda now: now["generation"] > 2)
        finally:
            search.send_signal(how)
            search.wait()
        if how == signal.SIGKILL:
            assert daemon.ask("config")["config"] != settings
            assert reservoir_json(*arguments, "--set", "evolve.generations=1")["score"] < 1
        assert daemon.ask("config")["config"] == settings


def test_stale_samples_after_a_change_to_an_instrument_do_not_use_up_training():
    config = {**ring_bench(), "sweep": {"trial": {**TRIAL, "train": 1500},
                                        "grid": {"source.attributes.in_voltage1_scale": [2]}}}
    with ring_rig() as rig, rig.daemon(config) as daemon:
        reservoir(*line("sweep", config), "--control", daemon.control)
        assert rig.read(ADC, "in_voltage1_scale") == "0.1"
    assert float(rows()[0][NMSE]) < 0.1


def test_an_attribute_can_evolve_and_a_missing_daemon_leaves_no_files(tmp_path):
    config = {**ring_bench(attributes={"adc": {"gain": 2}}),
              "evolve": {"keys": {"source.attributes.*": {"min": 1, "max": 9, "whole": True}}}}
    done = reservoir(*line("evolve", config), "--control", f"ipc://{tmp_path}/none", status=1)
    assert "no daemon" in done.stderr and os.listdir() == ["bench.yaml"]
