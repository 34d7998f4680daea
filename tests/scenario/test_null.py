"""Null experiments: where there is nothing to learn, no way of running may report that it did.

The readouts have more features than half their frames, so they fit their training well, and any
frame of it that reaches a test shows at once.
"""

import json

import numpy as np
import pytest
from lab import (SANITIZER, as_options, only_recording, reservoir, reservoir_json, reservoird,
                 unsanitized, write_config)
from reservoird import read_results

FRAMES, TRAIN, NODES = 500, 200, 120
RULES = ["lms", "nlms", "rls", "ridge"] if SANITIZER == "none" else ["ridge"]
# Left to itself, cross-validation would see that there is nothing to fit.
EAGER = {"lms": {}, "nlms": {"step": 1}, "rls": {}, "ridge": {"ridge": 1e-6}}
MEASURED = ["text", "array", "pipe", "recording"]
SIMULATED = {"ring": {"input_gain": 2, "feedback_gain": 0.95, "bias": 0.5}, "esn": {}, "ddn": {}}
# At chance, NMSE is 1 or more; over 300 frames, luck can take off about 0.02.
CHANCE = 0.95


def noise(seed=0, frames=FRAMES):
    return np.random.default_rng(seed).normal(size=(frames, NODES + 1)).astype(np.float32)


def save_text(path, table):
    names = ",".join(f"x{i}" for i in range(table.shape[1] - 1)) + ",y"
    np.savetxt(path, table, "%.9g", ",", header=names, comments="")
    return {"kind": "file", "path": str(path), "states": "x*", "target": "y"}


class Bench:
    """States of noise from a measured source, or white noise to predict for a simulated one."""

    def __init__(self, folder, source, rule="rls"):
        self.folder, self.options = folder, {}
        self.config = {"source": save_text(folder / "noise.csv", noise()),
                       "readouts": {"main": {"rule": rule, **EAGER[rule]}}, "run": {"train": TRAIN}}
        if source == "array":
            np.save(folder / "noise.npy", noise())
            self.config["source"] = {"kind": "file", "path": str(folder / "noise.npy"),
                                     "states": f"0..{NODES - 1}", "target": NODES}
        elif source == "pipe":
            self.options = {"input": (folder / "noise.csv").read_text()}
            self.config["source"] = {"kind": "stream", "states": "x*", "target": "y"}
        elif source == "recording":
            reservoird({**self.config, "readouts": {"other": {}}}, f"record.path={folder}/runs")
            self.config["source"] = {"kind": "file", "path": str(only_recording(folder / "runs"))}
        elif source in SIMULATED:
            np.savetxt(folder / "white.txt", noise(frames=FRAMES + 1)[:, 0])
            self.config["task"] = {"kind": "prediction", "path": str(folder / "white.txt")}
            self.config["source"] = {"kind": source, "nodes": NODES, **SIMULATED[source]}
            self.config["run"]["washout"] = 0

    def run(self, *overrides, **options):
        return reservoird(self.config, *overrides, **self.options, **options)

    def main(self, *overrides):
        return json.loads(self.run(*overrides).stdout)["readouts"]["main"]

    def command(self, name, *arguments):
        return reservoir_json(name, write_config(self.folder, self.config), *arguments,
                              **self.options)


def assert_chance(report, frames=FRAMES - TRAIN):
    assert report["test"]["frames"] == frames
    assert report["test"]["nmse"] > CHANCE


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("source", [*MEASURED, *SIMULATED])
def test_fresh_resumed_and_loaded(tmp_path, source, rule):
    bench = Bench(tmp_path, source, rule)
    state = f"control.state_directory={tmp_path}/state"
    fresh, report = bench.main(state), bench.main(state)
    assert_chance(fresh)
    assert_chance(report)
    if source != "recording":  # which keeps no checkpoints
        assert report["train"]["frames"] == 0
        loaded = bench.main(f"readouts.main.weights={tmp_path}/state/checkpoint.main.json",
                            "run.train=0")
        assert_chance(loaded)
        assert loaded["known_frames"] == TRAIN
    assert fresh["at_chance"] and report["at_chance"] and report["verified"]


@pytest.mark.parametrize("source", [*MEASURED, *SIMULATED])
def test_fit_and_its_weights(tmp_path, source):
    bench = Bench(tmp_path, source, "ridge")
    result = bench.command("fit", "-o", tmp_path / "w.json", "--set", "fit.validation=50")
    assert_chance(result["networks"][0], FRAMES - TRAIN - 50)
    for train in 0, 100:
        assert_chance(bench.main(f"readouts.main.weights={tmp_path}/w.json", f"run.train={train}"),
                      FRAMES - TRAIN - 50)
    assert result["at_chance"] and result["lag"] == 0


@pytest.mark.parametrize("evaluate", ["run", "fit"])
@pytest.mark.parametrize("source", ["text", "recording", "esn"])
def test_sweep(tmp_path, source, evaluate):
    bench = Bench(tmp_path, source, "ridge")
    bench.config["sweep"] = {"grid": {"readouts.main.history": [1, 2]}, "evaluate": evaluate}
    bench.command("sweep", "-o", tmp_path / "swept")
    rows = read_results(tmp_path / "swept.csv")
    scores = rows["nrmse_mean" if evaluate == "fit" else "readouts.main.test.nrmse"]
    assert len(scores) == 2 and min(scores) ** 2 > CHANCE


@pytest.mark.parametrize("change, frames", [
    (lambda table: table, FRAMES - TRAIN),
    (lambda table: np.vstack([table, noise(1)]), 2 * FRAMES - TRAIN),
    (lambda table: table[70:], FRAMES - TRAIN),
    (lambda table: np.vstack([table[:TRAIN], noise(1)]), FRAMES),
    (lambda table: noise(1), FRAMES),
    (lambda table: np.vstack([noise(1, 333), table]), 333 + FRAMES - TRAIN),
    (lambda table: np.vstack([table[:250], table[:250], table]), 2 * 50 + FRAMES - TRAIN),
], ids=["copied", "grown", "cut", "same start", "other", "after other", "thrice"])
def test_training_frames_are_known_under_any_name(tmp_path, change, frames):
    bench = Bench(tmp_path, "array", "ridge")
    bench.command("fit", "-o", tmp_path / "w.json")
    bench.config["source"] = save_text(tmp_path / "other.csv", change(noise()))
    assert_chance(bench.main(f"readouts.main.weights={tmp_path}/w.json", "run.train=0"), frames)


@pytest.mark.parametrize("train", [5, 63, 64, 65, 20000])
def test_a_training_of_any_length_is_known(tmp_path, train):
    np.save(tmp_path / "a.npy", noise(frames=train + 300)[:, :3])
    bench = Bench(tmp_path, "text")
    bench.config["source"] = {"kind": "file", "path": str(tmp_path / "a.npy"), "states": "0..1",
                              "target": 2}
    bench.main(f"run.train={train}", f"control.state_directory={tmp_path}")
    reports = [bench.main(f"readouts.main.weights={tmp_path}/checkpoint.main.json", "run.train=0",
                          f"run.block={block}") for block in (1, 1000)]
    assert_chance(reports[0], 300)
    assert reports[0] == reports[1]


def test_weights_remember_each_file_that_they_went_through(tmp_path):
    bench = Bench(tmp_path, "text")
    first, second = bench.config["source"], save_text(tmp_path / "second.csv", noise(1))
    bench.main(f"control.state_directory={tmp_path}/1")
    bench.config["source"] = second
    bench.main(f"control.state_directory={tmp_path}/2",
               f"readouts.main.weights={tmp_path}/1/checkpoint.main.json")
    for bench.config["source"] in first, second:
        assert_chance(bench.main(f"readouts.main.weights={tmp_path}/2/checkpoint.main.json",
                                 "run.train=0"))


def test_training_on_the_tail_of_known_data_keeps_its_head_known(tmp_path):
    bench = Bench(tmp_path, "text")
    bench.command("fit", "-o", tmp_path / "w.json")
    head = bench.config["source"]
    bench.config["source"] = save_text(tmp_path / "b.csv", noise()[100:])
    bench.main(f"readouts.main.weights={tmp_path}/w.json", f"control.state_directory={tmp_path}",
               "run.train=100")
    bench.config["source"] = head
    assert_chance(bench.main(f"readouts.main.weights={tmp_path}/checkpoint.main.json",
                             "run.train=0"))


def test_learning_from_the_same_file_again_earns_no_better_figure(tmp_path):
    bench = Bench(tmp_path, "text")
    runs = [bench.main("run.train=always", f"control.state_directory={tmp_path}") for _ in range(2)]
    assert [(run["train"]["frames"], run["known_frames"]) for run in runs] == [(FRAMES, 0),
                                                                               (0, FRAMES)]


@pytest.mark.parametrize("measured_anew", [False, True])
def test_data_that_loops_unannounced_is_refused(tmp_path, measured_anew):
    table = np.tile(noise(frames=150), (10, 1))
    table[:, 1:-1] += measured_anew * 0.01 * noise(1, 1500)[:, 2:]
    source = {**save_text(tmp_path / "a.csv", table), **({"input": "x0"} if measured_anew else {})}
    config = {"source": source, "run": {"train": 1000}}
    done = reservoird(config, status=1)
    assert "give task.period" in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["frames"] == 0
    assert "give task.period" in reservoir("fit", write_config(tmp_path, config), status=1).stderr
    reservoird(config, "task.period=never")


def test_a_test_ends_where_the_data_comes_round(tmp_path):
    config = {"source": save_text(tmp_path / "a.csv", np.tile(noise(), (3, 1))),
              "run": {"train": TRAIN}}
    assert_chance(json.loads(reservoird(config).stdout)["readouts"]["main"])


def test_labels_in_the_same_order_are_not_the_same_data(tmp_path):
    tables = [np.column_stack([noise(seed)[:, :5], np.arange(FRAMES) % 10]) for seed in (1, 2)]
    config = {"source": save_text(tmp_path / "a.csv", tables[0]), "run": {"train": FRAMES}}
    reservoird(config, f"control.state_directory={tmp_path}")
    save_text(tmp_path / "a.csv", tables[1])
    done = reservoird(config, f"readouts.main.weights={tmp_path}/checkpoint.main.json",
                      "run.train=0")
    assert_chance(json.loads(done.stdout)["readouts"]["main"], FRAMES)


def test_the_same_task_measured_again_is_no_test(tmp_path):
    config = {"task": {"snr_db": 12}, "source": {"kind": "ring"},
              "run": {"train": 1000, "frames": 1500}}
    reservoird(config, f"control.state_directory={tmp_path}")
    again = [f"readouts.main.weights={tmp_path}/checkpoint.main.json", "run.train=0"]
    for change, frames in ("source.bias=0.11", 500), ("task.snr_db=13", 500), ("seed=2", 1500):
        result = json.loads(reservoird(config, *again, change).stdout)
        assert result["readouts"]["main"]["test"]["frames"] == frames


def test_a_replaced_file_does_not_resume(tmp_path):
    bench = Bench(tmp_path, "text")
    bench.main(f"control.state_directory={tmp_path}/state")
    save_text(tmp_path / "noise.csv", noise(1))
    done = bench.run(f"control.state_directory={tmp_path}/state")
    assert "source.path has changed" in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["train"]["frames"] == TRAIN


def test_weights_that_learned_from_everything_have_no_test(tmp_path):
    bench = Bench(tmp_path, "text")
    bench.main("run.train=always", f"control.state_directory={tmp_path}")
    done = bench.run(f"readouts.main.weights={tmp_path}/checkpoint.main.json", "run.train=0",
                     status=1)
    assert "learned from these very frames" in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["nmse"] is None


def test_weights_without_a_record_are_not_vouched_for(tmp_path):
    bench = Bench(tmp_path, "text")
    bench.command("fit", "-o", tmp_path / "w.json")
    weights = json.loads((tmp_path / "w.json").read_text())
    del weights["learned_from"]
    (tmp_path / "w.json").write_text(json.dumps(weights))
    assert not bench.main(f"readouts.main.weights={tmp_path}/w.json", "run.train=0")["verified"]


def looped(folder, rule):
    """Targets that have nothing to do with the input, and a reservoir that can memorise them."""
    np.savetxt(folder / "loop.csv", np.column_stack([
        noise(frames=200)[:, 0], np.random.default_rng(1).choice([-3, -1, 1, 3], 200)]),
        delimiter=",", header="u,y", comments="")
    return {"task": {"kind": "file", "path": str(folder / "loop.csv"), "target": "y",
                     "period": 200},
            "source": {"kind": "esn", "nodes": 250}, "readouts": {"main": {"rule": rule}},
            "run": {"washout": 230, "train": 2000, "frames": 6000, "window": 500}}


def assert_loop_at_chance(test, frames=60):
    low, high = test["ser_ci95"]
    assert test["frames"] == frames and test["repeats"] > 5
    assert test["nmse"] > 0.85 and test["ser"] > 0.55 and high - low > 0.15


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("overrides", [
    [], ["run.train=always"], pytest.param(["readouts.main.lag=auto"], marks=unsanitized),
    ["run.washout=0", "readouts.main.history=2"],
    ["readouts.main.pilots={every: 7, length: 3, decisions: false}"],
], ids=["plain", "always", "search", "no washout", "pilots"])
def test_a_looped_task_is_tested_on_places_that_were_held_out(tmp_path, rule, overrides):
    config = looped(tmp_path, rule)
    state = f"control.state_directory={tmp_path}/state"
    result = json.loads(reservoird(config, state, f"record.path={tmp_path}/runs",
                                   *overrides).stdout)
    report = result["readouts"]["main"]
    assert report["train"]["frames"] <= 140
    assert_loop_at_chance(report["test"])
    windows = np.load(only_recording(tmp_path / "runs") / "windows-main.npy")
    assert np.nanmin(windows[:, 3]) > 0.5 and np.nanmax(windows[:, 1]) <= 140
    resumed = json.loads(reservoird(config, state, *overrides).stdout)["readouts"]["main"]
    assert_loop_at_chance(resumed["test"])


def test_fit_on_a_looped_task(tmp_path):
    path = write_config(tmp_path, looped(tmp_path, "ridge"))
    for overrides in [], ["fit.validation=400", "fit.max_lag=3"]:
        result = reservoir_json("fit", path, *as_options(overrides), "-o", tmp_path / "w.json")
        assert_loop_at_chance(result["networks"][0]["test"])
        assert result["validation_nrmse_mean"] > 0.85
        loaded = reservoird(path, f"readouts.main.weights={tmp_path}/w.json", "run.train=0",
                            "run.washout=17")
        assert_loop_at_chance(json.loads(loaded.stdout)["readouts"]["main"]["test"])


def test_a_measured_file_can_say_that_it_loops(tmp_path):
    table = np.tile(noise(frames=200), (10, 1))
    config = {"task": {"period": 200}, "source": save_text(tmp_path / "a.csv", table),
              "run": {"train": 1000}}
    assert_chance(json.loads(reservoird(config).stdout)["readouts"]["main"], 60)


def test_tuning_on_a_loop_leaves_the_tests_places_alone(tmp_path):
    result = json.loads(reservoird(looped(tmp_path, "rls"), "run.validate=true").stdout)
    assert result["readouts"]["main"]["train"]["frames"] == 105
    assert_chance(result["readouts"]["main"], 35)


@pytest.mark.parametrize("levels", [[0, 1], [-1, 1], [0.1, 0.2, 0.4], list(range(8))])
@pytest.mark.parametrize("owner", ["source", "task"])
def test_any_alphabet(tmp_path, levels, owner):
    random = np.random.default_rng(2)
    sent = random.integers(len(levels), size=4000)
    sent[0] = 1
    table = np.column_stack([random.normal(size=(4000, 2)), np.float32(levels)[sent]])
    source = save_text(tmp_path / "a.csv", table)
    config = {"source": {**source, "symbols": True}, "run": {"train": 2000}}
    if owner == "task":
        config["source"] = {"kind": "file", "path": source["path"], "states": "x*"}
        config["task"] = {"kind": "file", "path": source["path"], "target": "y", "symbols": True}
    report = json.loads(reservoird(config).stdout)["readouts"]["main"]
    assert report["symbols"] == pytest.approx(levels) and report["at_chance"]
    assert report["test"]["ser"] == pytest.approx(1 - 1 / len(levels), abs=0.05)

    table[:, 0] = table[:, 2] + 0.4 * (levels[1] - levels[0]) * table[:, 0]
    save_text(tmp_path / "a.csv", table)
    done = reservoird(config, f"record.path={tmp_path}/runs")
    test = json.loads(done.stdout)["readouts"]["main"]["test"]
    outputs = np.load(only_recording(tmp_path / "runs") / "outputs-main.npy")[2000:]
    decided, sent = np.abs(outputs - levels).argmin(axis=1), sent[2000:]
    flips = sum(bin(a ^ a >> 1 ^ b ^ b >> 1).count("1") for a, b in zip(decided, sent))
    assert test["errors"] == np.sum(decided != sent) > 0
    assert test["ber"] == (None if len(levels) == 3
                           else pytest.approx(flips / 2000 / np.log2(len(levels))))
    assert "not one of" in reservoird(config, f"{owner}.symbols=[5, 6]", status=2).stderr


def test_noise_has_no_memory(tmp_path):
    source = {**save_text(tmp_path / "a.csv", noise(frames=2000)[:, :11]), "input": "y"}
    del source["target"]
    config = {"task": {"kind": "memory", "delays": 500}, "source": source, "run": {"train": 1500}}
    assert json.loads(reservoird(config).stdout)["readouts"]["main"]["test"]["memory_capacity"] == 0


@pytest.mark.parametrize("seed", range(12))
def test_unrelated_smooth_signals_have_no_memory(tmp_path, seed):
    table = noise(seed, 3000)[:, :11].astype(float)
    for row in range(1, len(table)):
        table[row] += 0.95 * table[row - 1]
    source = {**save_text(tmp_path / "a.csv", table), "input": "y"}
    del source["target"]
    config = {"task": {"kind": "memory", "delays": 30}, "source": source, "run": {"train": 2400}}
    report = json.loads(reservoird(config).stdout)["readouts"]["main"]
    assert report["test"]["memory_capacity"] == 0 and report["at_chance"]


def test_only_the_memory_task_has_a_capacity():
    config = {"task": {"kind": "lorenz", "dimensions": 3}, "source": {"kind": "ring"},
              "run": {"train": 500, "frames": 1000}}
    report = json.loads(reservoird(config).stdout)["readouts"]["main"]
    assert "memory_capacity" not in report["test"]
