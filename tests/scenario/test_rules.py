"""The learning rules, as a configuration reaches them."""

import numpy as np
import pytest
from lab import CONFIGS, DATA, needs_data, refusal, summary

RING = {"task": {"kind": "channel"}, "source": {"kind": "ring"}, "run": {"frames": 10}}


def figures(path, readouts, train, frames, target="y"):
    config = {
        "source": {"kind": "file", "path": str(path), "states": "x*", "target": target},
        "readouts": readouts,
        "run": {"washout": 0, "train": train, "frames": frames},
    }
    return summary(config)["readouts"]


def diode(readouts):
    return figures(DATA / "diode" / "states.csv", readouts, 700, 990, "target_u_plus10")


@needs_data
def test_rls_gives_the_reference_on_the_diode():
    main = diode({"main": {"rule": "rls", "ridge": 0.1, "standardise": False}})["main"]
    assert main["test"]["nmse"] == pytest.approx(0.105086, abs=2e-6)


@needs_data
def test_defaults_are_sound_on_the_diode():
    results = diode({rule: {"rule": rule} for rule in ("lms", "nlms", "rls")})
    assert [result["divergences"] for result in results.values()] == [0, 0, 0]
    assert results["rls"]["test"]["nmse"] < 0.15
    assert max(results[rule]["test"]["nmse"] for rule in ("lms", "nlms")) < 0.4


@needs_data
def test_only_a_step_that_is_too_large_on_average_blows_up():
    steps = {"fair": 0.01, "rash": 0.4}
    results = diode({name: {"rule": "lms", "step": step} for name, step in steps.items()})
    assert results["fair"]["divergences"] == 0 and results["fair"]["test"]["nmse"] < 1
    assert results["rash"]["divergences"] > 0


def test_a_given_step_is_constant_and_exact(tmp_path):
    random = np.random.default_rng(1)
    states = random.uniform(-1, 1, (400, 5)).astype(np.float32)
    targets = states @ random.normal(size=5) + random.normal(0, 0.1, 400)
    path = tmp_path / "states.csv"
    np.savetxt(path, np.c_[states, targets], delimiter=",", header="x0,x1,x2,x3,x4,y", comments="")
    rows, weights = np.c_[states, np.ones(400)], np.zeros(6)
    for row, target in zip(rows[:300], targets):
        weights += 0.01 * (target - weights @ row) * row
    expected = np.mean((rows @ weights - targets)[300:] ** 2) / targets[300:].var()

    readouts = {"main": {"rule": "lms", "step": 0.01, "standardise": False}}
    main = figures(path, readouts, 300, 400)["main"]
    assert main["test"]["nmse"] == pytest.approx(expected, rel=1e-4)


def test_fixed_point_equalises_as_the_fpga_did():
    settings = ["readouts.main.fixed_point=true", "source.input_gain=0.15", "run.train=100000"]
    rates = [
        summary(CONFIGS / "ring-lms.yaml", *settings, "run.frames=200100", f"seed={seed}")[
            "readouts"
        ]["main"]["test"]["ser"]
        for seed in range(1, 6)
    ]
    assert np.median(rates) < 7.5e-3


@pytest.mark.parametrize(
    "readout, words",
    [
        ("{rule: lms, step: 0.4, fixed_point: true}", "add standardise: false"),
        ("{rule: lms, step: 0.1, step_min: 0.2}", "readouts.main.step_min"),
        ("{rule: rls, step: 0.1}", "readouts.main.step"),
        ("{rule: rls, forgetting: 1.5}", "readouts.main.forgetting"),
    ],
)
def test_senseless_settings_are_refused(readout, words):
    assert words in refusal(RING, f"readouts.main={readout}")
