"""`reservoir fit` with more features than frames, as from a camera."""

import os
import sys

import numpy as np
import pytest
from lab import (RESERVOIR, as_options, call, reservoir, reservoir_json, summary, unsanitized,
                 write_config)


def camera(folder, frames=300, pixels=5100, role="target", signal=1):
    """Whole numbers, with dead pixels. The last column is the target, or one of three labels."""
    random = np.random.default_rng(frames)
    causes = random.normal(size=(frames, 3)).astype(np.float32)
    table = random.integers(100, 140, (frames, pixels + 1), dtype=np.uint8)
    table[:, :5000] += (signal * causes @ random.normal(size=(3, 5000))).clip(-9, 9).astype(int) \
        .astype(np.uint8)
    table[:, ::9] = 7
    table[:, -1] = causes.argmax(axis=1) if role == "label" else 128 + 20 * causes[:, 0]
    np.save(folder / "a.npy", table)
    return {"source": {"kind": "file", "path": str(folder / "a.npy"), "states": f"0..{pixels - 1}",
                       role: pixels}}, table


def fit(folder, config, *overrides, options=(), **more):
    return reservoir_json("fit", write_config(folder, config), *as_options(overrides), *options,
                          **more)


def test_its_weights_are_those_of_numpy_and_predict_as_any_others(tmp_path):
    config, table = camera(tmp_path)
    weights, outputs = tmp_path / "w.json", tmp_path / "p.npy"
    result = fit(tmp_path, config, options=["-o", weights, "--predictions", outputs])
    assert result["nrmse_mean"] < 0.7
    x, y = table[:, :-1].astype(float), table[:, -1].astype(float)
    z = (x - x[:210].mean(axis=0)) / np.where(x[:210].std(axis=0) > 0, x[:210].std(axis=0), 1)
    kernel = z @ z[:210].T
    ridge = result["networks"][0]["ridge"][0] * np.eye(210)
    expected = kernel @ np.linalg.solve(kernel[:210] + ridge, y[:210] - y[:210].mean())
    assert np.isnan(np.load(outputs)[:210]).all()
    assert np.load(outputs)[210:, 0] == pytest.approx(expected[210:] + y[:210].mean(), abs=1e-3)

    applying = [f"readouts.main={{rule: nlms, weights: {weights}}}", "run.train=0"]
    applied = fit(tmp_path, config, *applying)["networks"][0]["test"]
    for test in applied, summary(config, *applying)["readouts"]["main"]["test"]:
        assert test["frames"] == 90
        assert test["nrmse"] == pytest.approx(result["nrmse_mean"], rel=1e-3)


def test_it_scores_as_the_daemon_does_with_an_unknown_for_each_feature(tmp_path):
    config, _ = camera(tmp_path)
    config["source"]["states"] = "0..199"
    config.update(run={"train": 150, "frames": 300}, readouts={"main": {"rule": "ridge"}})
    assert fit(tmp_path, config)["nrmse_mean"] == pytest.approx(
        summary(config)["readouts"]["main"]["test"]["nrmse"], rel=1e-5)


@pytest.mark.parametrize("role, more", [("target", []), ("target", ["fit.folds=3"]),
                                        ("target", ["fit.validation=60", "fit.max_lag=2"]),
                                        ("label", [])])
def test_a_signal_is_found_and_noise_scores_as_noise(tmp_path, role, more):
    found = fit(tmp_path, camera(tmp_path, role=role)[0], *more)
    assert not found["at_chance"] and found["lag"] == 0
    noise = fit(tmp_path, camera(tmp_path, role=role, signal=0)[0], *more)
    assert noise["at_chance"]
    assert noise["nrmse_mean"] > 0.97 and noise["validation_nrmse_mean"] > 0.95


@pytest.mark.threaded
@pytest.mark.parametrize("states, train", [("0..19", 1100), ("0..299", 1100), ("0..599", 500),
                                           ("0..1099", 200)])
def test_the_number_of_cores_changes_no_bit(tmp_path, states, train):
    config, _ = camera(tmp_path, frames=1200)
    settings = f"source.states={states}", f"run.train={train}"
    one = {min(os.sched_getaffinity(0))}
    assert fit(tmp_path, config, *settings)["networks"] == fit(
        tmp_path, config, *settings, preexec_fn=lambda: os.sched_setaffinity(0, one))["networks"]


def test_too_many_frames_as_well_are_refused(tmp_path):
    config = {"source": {"kind": "ring", "nodes": 5001}, "run": {"train": 10001}}
    message = reservoir("fit", write_config(tmp_path, config), status=2).stderr
    assert "run.train: with 5001 features" in message and "at most 10000 frames" in message


@unsanitized
def test_too_many_trials_as_well_are_refused(tmp_path):
    states, trials = np.random.default_rng(1).integers(0, 99, (10002, 6)), np.arange(10002)
    np.save(tmp_path / "a.npy", np.column_stack([states, trials, trials % 2]))
    config = {"source": {"kind": "file", "path": "a.npy", "states": "0..5", "trial": 6, "label": 7},
              "readouts": {"main": {"parts": 900}}, "run": {"train_trials": 10001}}
    message = reservoir("fit", write_config(tmp_path, config), status=2).stderr
    assert "at most 10000 frames or pooled trials" in message


@unsanitized
def test_a_camera_takes_less_than_twice_its_data(tmp_path):
    config, table = camera(tmp_path, frames=600, pixels=100_000)
    # From a small process, since a child starts with its parent's peak.
    peak = ("import resource, subprocess, sys; subprocess.check_output(sys.argv[1:]);"
            "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)")
    done = call(sys.executable, "-c", peak, RESERVOIR, "fit", write_config(tmp_path, config))
    assert 1024 * int(done.stdout) < 2 * table.nbytes
