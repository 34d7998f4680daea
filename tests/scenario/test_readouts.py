"""Readouts as users configure them, and the reference values of the measured data sets."""

import json

import numpy as np
import pytest

from lab import CONFIGS, DATA, needs_data, refusal, reservoird, summary

RING = {"task": {"kind": "channel"}, "source": {"kind": "ring"},
        "run": {"washout": 100, "train": 3000, "frames": 6000, "baseline": False}}
BOTH_RULES = pytest.mark.parametrize("rule", ["rls", "ridge"])


def held_out(source, readout, washout, train, frames, **sections):
    return summary({
        "source": {"kind": "file", **source, "path": str(DATA / source["path"])},
        "readouts": {"main": {"standardise": False, **readout}},
        "run": {"washout": washout, "train": train, "frames": frames}, **sections,
    })["readouts"]["main"]["test"]


@needs_data
@BOTH_RULES
def test_diode(rule):
    test = held_out({"path": "diode/states.csv", "states": "x*", "target": "target_u_plus10"},
                    {"rule": rule, "ridge": 0.1}, 0, 700, 990)
    assert test["frames"] == 290 and test["nmse"] == pytest.approx(0.105087, rel=1e-3)
    assert test["ser"] is test["errors"] is test["ser_ci95"] is None


@needs_data
@BOTH_RULES
def test_nanowire(rule):
    test = held_out({"path": "nanowire/electrodes.txt", "input": "8_V[V]", "states": "*_V[V]",
                     "exclude": "17_V[V]"}, {"rule": rule, "ridge": 0.1}, 30, 2376, 3000,
                    task={"kind": "memory", "delays": 30})
    shares = [target["squared_correlation"] for target in test["targets"]]
    assert sum(shares) == pytest.approx(2.8946, rel=1e-3)
    assert 2.7 < test["memory_capacity"] < sum(shares)
    assert [target["squared_correlation"] for target in test["targets"][:4]] == pytest.approx(
        [0.9888, 0.8655, 0.2168, 0.2164], rel=1e-3)


@needs_data
@BOTH_RULES
def test_optical(rule):
    test = held_out({"path": "optical/states.csv", "states": "x0..x9", "target": "lorenz_*"},
                    {"rule": rule, "ridge": 0.01, "lag": -1}, 0, 600, 800)
    assert test["frames"] == 199
    assert [target["nmse"] for target in test["targets"]] == pytest.approx(
        [0.003056, 0.009818, 0.016344], rel=1e-3)


@needs_data
@BOTH_RULES
def test_santa_fe(rule):
    test = held_out({"path": "santa-fe/laser.txt", "states": 0, "target": 0},
                    {"rule": rule, "ridge": 1e-6 * 255**2, "history": 25, "lag": -1},
                    100, 3900, 5001)
    assert test["frames"] == 1000 and test["nmse"] == pytest.approx(0.166985, rel=1e-3)


def test_an_automatic_lag_finds_a_late_response(tmp_path):
    signal = np.random.default_rng(1).normal(size=1500)
    np.save(tmp_path / "late.npy", np.c_[np.roll(signal, 7), np.roll(signal, 8), signal])
    source = {"kind": "file", "path": str(tmp_path / "late.npy"), "states": 0, "target": 2}
    result = summary({"source": source, "run": {"train": 1000}}, "readouts.main.lag=auto")
    assert result["readouts"]["main"]["lag"] == 7
    assert result["readouts"]["main"]["test"]["nmse"] < 1e-4


def test_a_blow_up_is_announced_and_counted():
    done = reservoird(CONFIGS / "ring-lms.yaml", "source.nodes=50", "source.input_gain=0.3",
                      "run.train=20000", "run.frames=30000")
    assert json.loads(done.stdout)["readouts"]["main"]["divergences"] > 10
    assert 0 < done.stderr.count("last good weights") < 20


def test_loaded_weights_bring_their_lag_unless_another_is_given(tmp_path):
    (tmp_path / "w.json").write_text(json.dumps({
        "format": "reservoird-weights", "version": 1, "from": "states", "width": 50, "history": 1,
        "squares": False, "lag": 2, "targets": [0], "weights": [[0] * 50], "intercept": [1]}))
    loading = [f"readouts.main.weights={tmp_path}/w.json", "run.train=0"]
    result = summary(RING, *loading)["readouts"]["main"]
    assert result["lag"] == 2 and result["test"]["ser"] == pytest.approx(0.75, abs=0.03)
    assert "lag 2" in refusal(RING, *loading, "readouts.main.lag=0")
    assert "history 1" in refusal(RING, *loading, "readouts.main.history=2")


@pytest.mark.parametrize("setting", ["lag=1.5", "lag=soon", "lag=5000", "history=1001",
                                     "targets=[1]", "pilots.length=20"])
def test_a_bad_setting_is_refused_by_name(setting):
    assert f"readouts.main.{setting.split('=')[0]}" in refusal(RING, f"readouts.main.{setting}")
