"""States that ride on a large level score as they do without it, whatever brings them."""
import json

import numpy as np
import pytest

from calls import Loop, recorded, recording, run
from lab import refusal, reservoir_json, reservoird, summary, write_config
from reservoird import Recording

SIGNAL = np.random.default_rng(1).normal(size=(1500, 3))
# The target is in a small difference, which float32 would bury at any of these levels.
VARIATIONS = np.c_[SIGNAL[:, 0], SIGNAL[:, 0] + 1e-4 * SIGNAL[:, 1], SIGNAL[:, 2]]
TARGET = SIGNAL[:, 1]
LEVELS = np.array([3000, -2e4, 0])


def config_of(folder, states, target=TARGET, name="a.npy", **readout):
    np.save(folder / name, np.c_[states, target])
    return {"source": {"kind": "file", "path": str(folder / name), "target": -1},
            "readouts": {"main": {"rule": "ridge", **readout}}, "run": {"train": 1000}}


def nmse(result):
    return result["readouts"]["main"]["test"]["nmse"]


def fit(folder, config, *words):
    return reservoir_json("fit", write_config(folder, config), *words)


@pytest.mark.parametrize("scale", [1, 1e4])
def test_a_file_a_pipe_and_a_fit_keep_the_digits(tmp_path, scale):
    config = config_of(tmp_path, VARIATIONS + scale * LEVELS)
    assert nmse(result := summary(config)) < 1e-4
    assert nmse(summary(config, "source.offset=0")) > 0.5
    piped = summary(config, "source.path='-'", input=(tmp_path / "a.npy").read_bytes())
    assert nmse(piped) == nmse(result)
    del config["run"]
    assert fit(tmp_path, config)["nrmse_mean"] < 0.01
    assert fit(tmp_path, config, "--set=fit.folds=3")["nrmse_mean"] < 0.01


@pytest.mark.parametrize("readout", [{}, {"history": 2, "squares": True}, {"rule": "rls"},
                                     {"rule": "nlms"}])
def test_weights_and_recordings_are_of_the_states_as_measured(tmp_path, readout):
    states, target = SIGNAL + LEVELS, SIGNAL @ [1, -2, 3]
    config = config_of(tmp_path, states, target, **readout)
    reservoird(config, f"record.path={tmp_path}/runs")
    record = Recording.latest(tmp_path / "runs")
    assert np.array_equal(record.states, states.astype("f4"))
    main, features = record.readouts["main"], states[1000:]
    if readout.get("squares"):
        features = np.c_[states[999:-1], features, states[999:-1] ** 2, features ** 2]
    outputs = features @ main.weights[-1, 0] + main.intercepts[-1]
    assert np.allclose(outputs, main.outputs[1000:, 0], rtol=0, atol=2e-5)
    assert summary({"source": {"kind": "file", "path": str(record.path)}})["replay"]["exact"]


def test_saved_weights_suit_other_data_and_know_their_own(tmp_path):
    states = VARIATIONS + LEVELS
    fit(tmp_path, config_of(tmp_path, states), "-o", weights := tmp_path / "w.json")
    saved = json.loads(weights.read_text())
    assert np.allclose(states @ saved["weights"][0] + saved["intercept"], TARGET, atol=0.02)
    later = config_of(tmp_path, states[500:], TARGET[500:], "b.npy", weights=str(weights))
    test = summary(later, "run.train=0")["readouts"]["main"]["test"]
    assert test["nmse"] < 1e-4 and 400 < test["frames"] <= 500


@pytest.mark.parametrize("start", ["zeros", "glitch", "settling"])
def test_the_level_is_found_past_a_bad_start(tmp_path, start):
    states = np.r_[VARIATIONS[:700], VARIATIONS] + LEVELS
    if start == "zeros":
        states[:700] = 0
    elif start == "glitch":
        states[[0, 5]] = [[1e9], [np.nan]]
    else:
        states[:100] *= np.linspace(0, 1, 100)[:, None]
    config = config_of(tmp_path, states, np.r_[TARGET[:700], TARGET])
    assert nmse(summary(config, "run.washout=700", "source.time=none")) < 1e-4


def test_a_task_from_the_input_keeps_the_digits(tmp_path):
    config = config_of(tmp_path, VARIATIONS[:-1] + LEVELS, TARGET[1:])
    config["source"]["input"] = config["source"].pop("target")
    assert nmse(summary({**config, "task": {"kind": "memory", "delays": 1}})) < 1e-4


def test_what_cannot_be_spared_the_level_is_refused(tmp_path):
    states = 1e6 + 1e-3 * SIGNAL
    for readout in {"intercept": False}, {"squares": True}:
        assert "subtract that level" in refusal(config_of(tmp_path, states, **readout))
    states[:300] = states[-20:] = np.arange(3)
    states[1] = 5  # neither idle nor at the level, wherever that is looked for
    config = config_of(tmp_path, states)
    assert 'column "0" varies so little' in refusal(config)
    assert nmse(summary(config, "source.offset=1e6", "run.washout=300", "run.frames=1400")) < 1e-6


@pytest.mark.parametrize("kind", ["states", "samples"])
def test_a_bench_scores_the_same_on_a_level(tmp_path, kind):
    config = {"task": {"kind": "narma", "order": 2}, "readouts": {"main": {"rule": "ridge"}},
              "run": {"washout": 20, "train": 1200, "frames": 1600},
              **({"source": {"kind": "bench", "nodes": 20}} if kind == "states"
                 else {"source": {"kind": "bench"}, "drive": {"nodes": 20}})}
    results = []
    for level in 0, 1e6:
        (folder := tmp_path / str(len(results))).mkdir()
        respond = getattr(Loop(20), kind)
        result = run(folder, config, lambda request: respond(request) + level, recording(folder))
        results.append((nmse(result), recorded(folder).states.mean(dtype=float) - level))
    assert results[0][0] < 0.05 and results[1][0] == pytest.approx(results[0][0], rel=0.05)
    assert results[1][1] == pytest.approx(results[0][1], abs=0.05)


def test_a_trace_that_settles_in_a_silence_is_not_blurred(tmp_path):
    inputs = np.random.default_rng(2).uniform(-1, 1, 2000)
    inputs[1300:1400] = 0
    np.save(tmp_path / "task.npy", inputs)
    config = {"task": {"kind": "file", "path": str(tmp_path / "task.npy"), "input": 0, "target": 0},
              "source": {"kind": "bench"}, "drive": {"nodes": 100},
              "readouts": {"main": {"rule": "ridge"}}, "run": {"train": 1000}}
    assert nmse(run(tmp_path, config, Loop(100, 0.7).samples)) < 0.1
