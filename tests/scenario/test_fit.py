"""`reservoir fit` and `rule: ridge`, against NumPy and against each other."""

import json

import numpy as np
import pytest
from lab import (CONFIGS, DATA, as_options, needs_data, reservoir, reservoir_json, reservoird,
                 summary, unsanitized, write_config)

NETWORK = {"task": {"kind": "narma"}, "source": {"kind": "ddn", "nodes": 40},
           "run": {"washout": 100, "train": 1500, "frames": 3000}, "fit": {"validation": 500}}
PLAIN = {"rule": "ridge", "ridge": 0.1, "standardise": False}


@pytest.fixture
def fit(tmp_path):
    def run(config, *overrides, options=(), **more):
        return reservoir_json("fit", write_config(tmp_path, config), *as_options(overrides),
                              *options, **more)
    return run


@pytest.fixture
def refusal(tmp_path):
    def run(config, *arguments):
        return reservoir("fit", write_config(tmp_path, config), *arguments, status=2).stderr
    return run


def late_answers(frames=600, lag=4):
    """Six states on large offsets, which know the target of `lag` frames ago, and that target."""
    random = np.random.default_rng(frames)
    target = random.normal(size=frames)
    states = np.outer(np.roll(target, lag), random.normal(size=6))
    states += 50 + 0.2 * random.normal(size=states.shape)
    return np.column_stack([states, target]).astype(np.float32).astype(float)


def on_file(folder, table, **sections):
    np.savetxt(folder / "a.csv", table, delimiter=",", header="x0,x1,x2,x3,x4,x5,y", comments="")
    source = {"kind": "file", "path": str(folder / "a.csv"), "states": "x*", "target": "y"}
    return {"source": source, "readouts": {"main": {**PLAIN, "lag": "auto", "max_lag": 15}},
            **sections}


def numpy_nrmse(table, lag, train, test):
    """Rows count only if their target is known, and no state back to that target is missing."""
    def pairs(rows):
        rows = np.array([n for n in rows if n >= lag and np.isfinite(table[n - lag, -1])
                         and np.isfinite(table[n - lag:n + 1, :-1]).all()])
        return table[rows, :-1], table[rows - lag, -1]
    (x, y), (test_x, test_y) = pairs(train), pairs(test)
    centred = x - x.mean(axis=0)
    weights = np.linalg.solve(centred.T @ centred + 0.1 * np.eye(6), centred.T @ y)
    errors = (test_x - x.mean(axis=0)) @ weights + y.mean() - test_y
    return np.sqrt(np.mean(errors ** 2) / test_y.var())


@pytest.mark.parametrize("damage", ["none", "one state", "many states", "sparse targets"])
def test_the_lag_is_found_and_every_usable_frame_counts(fit, tmp_path, damage):
    table = late_answers()
    rows, column = {"none": ([], 0), "one state": ([200], 2), "sparse targets": (np.s_[::3], -1),
                    "many states": (np.s_[5::13], 0)}[damage]
    table[rows, column] = np.nan
    result = fit(on_file(tmp_path, table, run={"train": 400}))
    assert result["lag"] == 4
    assert result["nrmse_mean"] == pytest.approx(
        numpy_nrmse(table, 4, range(400), range(400, 600)), rel=1e-5)


def test_the_profile_comes_from_validation_frames_alone(fit, tmp_path):
    table = late_answers()
    table[450:] = late_answers(150, lag=7)
    result = fit(on_file(tmp_path, table, run={"washout": 20, "train": 300},
                         fit={"validation": 130}))
    assert result["lag"] == 4 and result["nrmse_mean"] > 0.9
    assert [point["nrmse"] for point in result["lag_profile"]] == pytest.approx(
        [numpy_nrmse(table, lag, range(20, 320), range(320, 450)) for lag in range(16)], rel=1e-5)


def test_the_lag_can_be_capped_or_given(fit, tmp_path):
    config = on_file(tmp_path, late_answers())
    assert [point["lag"] for point in fit(config, "fit.max_lag=2")["lag_profile"]] == [0, 1, 2]
    assert fit(config, "readouts.main.lag=3")["lag"] == 3
    assert fit(config, "readouts.main.lag=3", "fit.max_lag=9")["lag"] == 4
    early = on_file(tmp_path, late_answers(lag=-2))
    assert fit(early, "readouts.main.lag=-2")["nrmse_mean"] < 0.3


def test_a_prediction_is_not_made_easy_by_answering_late(fit):
    result = fit({"task": {"kind": "mackey_glass", "horizon": 10}, "source": {"kind": "ring"},
                  "run": {"frames": 2000}})
    assert [point["lag"] for point in result["lag_profile"]] == [0]


def test_a_users_targets_get_lag_0_unless_she_asks_for_a_search(fit, tmp_path):
    measured = {**on_file(tmp_path, late_answers()), "readouts": {"main": {}}}
    simulated = {"task": {"kind": "file", "path": str(tmp_path / "a.csv"), "input": "x0",
                          "target": "y"}, "source": {"kind": "esn", "nodes": 20}}
    for config in measured, simulated:
        result = fit(config)
        assert result["lag"] == 0 and result["nrmse_mean"] > 0.9
        assert fit(config, "fit.max_lag=4")["lag"] == 4


@pytest.mark.parametrize("task", [{"kind": "mackey_glass", "horizon": 20}, {"kind": "memory"}])
def test_a_task_that_predicts_or_recalls_refuses_a_search(refusal, tmp_path, task):
    config = {"task": task, "source": {"kind": "ring"}, "run": {"frames": 2000}}
    assert "no lag can be sought" in refusal(config, "--set", "fit.max_lag=30")
    assert "no lag can be sought" in reservoird(config, "readouts.main.lag=auto", status=2).stderr


@pytest.mark.parametrize("seed", range(24))
def test_fit_and_the_daemon_agree_on_damaged_files(fit, tmp_path, seed):
    random = np.random.default_rng(seed)
    frames, late = int(random.choice([300, 1500, 5000])), int(random.integers(0, 8))
    table = late_answers(frames, late)
    table[:, :-1] += random.normal(0, random.choice([0, 1, 10]), (frames, 6))
    for column in (int(random.integers(6)), -1):
        table[random.random(frames) < random.choice([0, 0.002, 0.1]), column] = np.nan
    numbered = np.column_stack([np.arange(frames), table])
    kept = random.random(frames) >= random.choice([0, 0.01])
    np.savetxt(tmp_path / "a.csv", numbered[kept], delimiter=",", comments="",
               header="t,x0,x1,x2,x3,x4,x5,y")
    readout = {"rule": "ridge", "history": int(random.integers(1, 4)),
               "ridge": ["auto", 0.1][seed % 2],
               **[{}, {"lag": "auto"}, {"lag": "auto"}, {"lag": late}, {"lag": -2}][seed % 5]}
    config = {"source": {"kind": "file", "path": str(tmp_path / "a.csv"), "states": "x*",
                         "target": "y"}, "readouts": {"main": readout},
              "run": {"washout": int(random.integers(0, 40)), "train": int(0.6 * frames)}}
    batch, whole = fit(config)["networks"][0], summary(config)
    online = whole["readouts"]["main"]
    assert whole["dropped_frames"] == np.sum(~np.trim_zeros(kept))
    assert (batch["lag"], batch["train_frames"], batch["test"]["frames"], batch["unusable_frames"]
            ) == (online["lag"], online["train"]["frames"], online["test"]["frames"],
                  online["skipped_frames"])
    assert batch["test"]["nmse"] == pytest.approx(online["test"]["nmse"], rel=1e-6)


@pytest.mark.parametrize("seed", range(10))
def test_a_lag_with_hardly_any_frames_does_not_win_by_luck(tmp_path, seed):
    table = late_answers(300)
    table[:, :-1] += np.random.default_rng(seed).normal(0, 1, (300, 6))
    table[30::30, 0] = np.nan
    config = on_file(tmp_path, table, run={"train": 210})
    assert summary(config, "readouts.main.max_lag=30")["readouts"]["main"]["lag"] == 4


def test_a_search_loses_no_training_frame_to_missing_targets(tmp_path):
    table = late_answers(6000)
    table[np.random.default_rng(1).random(6000) < 0.1, -1] = np.nan
    config = on_file(tmp_path, table, run={"train": 4000})
    found, given = (summary(config, f"readouts.main.lag={lag}")["readouts"]["main"]
                    for lag in ("auto", 4))
    assert found["train"]["frames"] == given["train"]["frames"] > 3500
    assert found["test"] == given["test"]


@pytest.mark.parametrize("task, lag", [({"kind": "mackey_glass", "horizon": 5}, 0), ({}, 2)])
def test_a_recording_is_fitted_like_the_run_that_made_it(fit, tmp_path, task, lag):
    run = {"washout": 100, "train": 2000, "frames": 3000}
    config = {"task": task, "source": {"kind": "ring"}, "run": run}
    folder = summary(config, f"record.path={tmp_path / 'runs'}")["recording"]["path"]
    result = fit({"source": {"kind": "file", "path": folder}, "run": run})
    assert (result["lag"], result["nrmse_mean"]) == (lag, fit(config)["nrmse_mean"])


def test_splits_that_are_left_out(fit, tmp_path):
    endless = fit({"task": {"kind": "narma"}, "source": {"kind": "ring", "nodes": 10}})
    assert endless["frames"] == {"washout": 400, "train": 8000, "validation": 4000, "test": 10000}
    config = on_file(tmp_path, late_answers())
    from_file = fit(config, "run.frames=1e6")
    assert from_file["frames"] == {"washout": 0, "train": 420, "validation": 0, "test": 180}
    config["source"] = {"kind": "stream", "states": "x*", "target": "y"}
    piped = fit(config, input=(tmp_path / "a.csv").read_text())
    assert {**piped, "provenance": None} == {**from_file, "provenance": None}


@pytest.mark.parametrize("features", [{}, {"history": 2, "squares": True}])
def test_the_daemon_loads_the_weights_and_scores_the_same(fit, tmp_path, features):
    config = {**NETWORK, "readouts": {"main": features}}
    result = fit(config, options=["--networks", 2, "-o", tmp_path / "weights.json"])
    first = result["networks"][0]
    loaded = summary(config, f"readouts.main.weights={tmp_path}/weights.json", "run.washout=2100",
                     "run.train=0")["readouts"]["main"]
    assert loaded["lag"] == first["lag"] and loaded["test"]["frames"] == 900
    assert loaded["test"]["nrmse"] == pytest.approx(first["nrmse"], rel=0.01)


def test_networks_differ_by_their_seed_alone(fit):
    result = fit(NETWORK, "source.seed=7", options=["--networks", 4])
    scores = [network["nrmse"] for network in result["networks"]]
    assert len(set(scores)) == 4 and max(scores) < 0.7
    assert result["nrmse_mean"] == pytest.approx(np.mean(scores))
    assert result["nrmse_std"] == pytest.approx(np.std(scores))
    assert result["delays"]["max"] > result["delays"]["mean"] > 1
    assert fit(NETWORK, "source.seed=9")["networks"] == result["networks"][2:3]


def test_frames_around_a_slip_are_left_out(fit):
    config, run = CONFIGS / "optoelectronic.yaml", ["run.frames=6000", "run.train=3000"]
    clean = fit(config, *run)["networks"][0]
    loss = ["source.lose_every=3e5", "source.lose_samples=1"]
    slipping = fit(config, *run, *loss)["networks"][0]
    online = summary(config, *run, *loss, "readouts={main: {rule: ridge}}")["readouts"]["main"]
    same = fit(config, *run, *loss, "readouts={main: {lag: 0}}")["networks"][0]
    assert same["test"]["frames"] == online["test"]["frames"]
    assert same["nrmse"] == pytest.approx(online["test"]["nrmse"], rel=1e-6)
    assert clean["unusable_frames"] == 0 and slipping["unusable_frames"] > 6 * 256
    assert slipping["nrmse"] < 1.2 * clean["nrmse"]


@unsanitized
def test_runs_too_long_to_keep_in_memory(fit, tmp_path):
    frames = 4_000_000
    states = np.random.default_rng(1).random(frames, np.float32)
    np.save(tmp_path / "long.npy", np.column_stack([states, np.roll(states, -1)]))
    source = {"kind": "file", "path": str(tmp_path / "long.npy"), "states": 0, "target": 1}
    result = fit({"source": source, "fit": {"max_lag": 1}})
    assert result["frames"]["train"] == 0.7 * frames and result["frames"]["test"] == 0.3 * frames
    assert result["lag"] == 1 and result["nrmse_mean"] < 1e-4

    short, long = (fit(NETWORK, "source.nodes=4", f"run.frames={n}") for n in (3000, frames))
    assert long["validation_nrmse_mean"] == pytest.approx(short["validation_nrmse_mean"], rel=0.01)


def test_the_text_gives_the_score_and_the_lag(fit, tmp_path):
    result = fit(NETWORK)
    text = reservoir("fit", write_config(tmp_path, NETWORK)).stdout
    assert f"test NRMSE {result['nrmse_mean']:.4g} at lag {result['lag']}\n" in text


def test_training_on_everything_gives_weights_but_no_test_score(fit, tmp_path):
    result = fit(on_file(tmp_path, late_answers(), run={"train": 600}),
                 options=["-o", tmp_path / "weights.json"])
    assert result["nrmse_mean"] is None and result["validation_nrmse_mean"] < 0.3
    assert json.loads((tmp_path / "weights.json").read_text())["lag"] == 4


def test_refusals_name_the_cure(refusal, tmp_path):
    table = late_answers()
    config = on_file(tmp_path, table)
    assert "has 600 frames, too few" in refusal(config, "--set", "run.train=601")
    assert "needs frames to train on" in refusal(config, "--set", "run.train=0")
    assert "one reservoir" in refusal(config, "--networks", 2)
    assert "--networks" in refusal(config, "--networks", 0)
    table[:, -1] = 1
    assert "does not vary" in refusal(on_file(tmp_path, table))
    table[:500, 0] = np.nan
    assert "none of the 420 training frames" in refusal(on_file(tmp_path, table))


def test_the_rule_picks_its_ridge_and_ignores_the_block_size():
    config = {"task": {"delay": 2, "snr_db": 32}, "source": {"kind": "ring"},
              "readouts": {"main": {"rule": "ridge"}}, "run": {"train": 5000, "frames": 25000}}
    small, large = (summary(config, f"run.block={size}")["readouts"] for size in (7, 1000))
    assert small == large and small["main"]["test"]["ser"] < 1e-3


def test_a_start_up_transient_does_not_dictate_the_ridge(fit):
    config = {"task": {"kind": "narma"}, "source": {"kind": "esn", "nodes": 200},
              "readouts": {"main": {"rule": "ridge", "lag": 0}, "fixed": {**PLAIN, "ridge": 1e-8}},
              "run": {"washout": 0, "train": 4000, "frames": 6000}}
    chosen, fixed = (readout["test"]["nrmse"] for readout in summary(config)["readouts"].values())
    assert chosen < 1.1 * fixed and fit(config)["nrmse_mean"] < 1.1 * fixed


def measured(name, **source):
    return {"kind": "file", "path": str(DATA / name), **source}


@needs_data
@pytest.mark.parametrize("config, figure, expected", [
    ({"source": measured("diode/states.csv", states="x*", target="target_u_plus10"),
      "readouts": {"main": {**PLAIN, "lag": 0}}, "run": {"train": 700, "frames": 990}},
     lambda test: test["nmse"], 0.105087),
    ({"task": {"kind": "memory", "delays": 30},
      "source": measured("nanowire/electrodes.txt", states="*_V[V]", exclude="17_V[V]",
                         input="8_V[V]"),
      "readouts": {"main": PLAIN}, "run": {"washout": 30, "train": 2376}},
     lambda test: sum(target["squared_correlation"] for target in test["targets"]), 2.8946),
    ({"task": {"kind": "prediction", "horizon": 1},
      "source": measured("optical/states.csv", states="x*", input="lorenz_*"),
      "readouts": {"main": {**PLAIN, "ridge": 0.01}}, "run": {"train": 600}},
     lambda test: [target["nmse"] for target in test["targets"]], [0.003056, 0.009818, 0.016344]),
    ({"task": {"kind": "prediction", "path": str(DATA / "santa-fe/laser.txt"), "scale": 1 / 255},
      "source": {"kind": "ring"},
      "readouts": {"main": {**PLAIN, "ridge": 1e-6, "from": "inputs", "history": 25}},
      "run": {"washout": 100, "train": 3900, "frames": 5000}},
     lambda test: test["nmse"], 0.166985),
], ids=["diode", "nanowire", "optical", "santa-fe"])
def test_measured_data_gives_numpys_figures(fit, config, figure, expected):
    assert figure(fit(config)["networks"][0]["test"]) == pytest.approx(expected, rel=2e-4)
    assert figure(summary(config)["readouts"]["main"]["test"]) == pytest.approx(expected, rel=2e-4)
