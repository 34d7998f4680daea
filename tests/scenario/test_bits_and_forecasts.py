"""The tasks on random bits, and a generator's valid prediction time."""

import numpy as np
import pytest

from lab import (CONFIGS, NO_SOCKETS, RESERVOIRD, as_options, call, only_recording, refusal,
                 summary, write_config)

RUN = {"washout": 50, "train": 2000, "frames": 5000}
TASKS = [
    ({"kind": "xor", "delay": 2}, lambda bit: bit(0) ^ bit(2)),
    ({"kind": "parity", "bits": 3, "delay": 1}, lambda bit: bit(1) ^ bit(2) ^ bit(3)),
    ({"kind": "header", "header": "0011", "levels": [-1, 1]},
     lambda bit: ~bit(3) & ~bit(2) & bit(1) & bit(0)),
]


def recorded(folder, config, *overrides, names=("inputs", "targets")):
    result = summary(config, f"record.path={folder}", *overrides)
    return result, *(np.load(only_recording(folder) / f"{name}.npy") for name in names)


def text_of(config, folder):
    return call(RESERVOIRD, write_config(folder, config), *as_options(NO_SOCKETS)).stdout


@pytest.mark.parametrize("task, rule", TASKS)
def test_a_ring_tells_the_bits_and_a_linear_filter_does_not(task, rule, tmp_path):
    result, inputs, targets = recorded(tmp_path, {
        "task": task, "run": RUN, "readouts": {"main": {"rule": "ridge"}},
        "source": {"kind": "ring", "input_gain": 1, "bias": 0.5}})
    assert set(inputs[:, 0]) == set(task.get("levels", [0, 1]))
    assert (inputs > 0).mean() == pytest.approx(0.5, abs=0.03)
    assert np.array_equal(targets[3:, 0], rule(lambda age: np.roll(inputs[:, 0] > 0, age))[3:])
    assert result["readouts"]["main"]["test"]["ber"] == 0
    assert result["baseline"]["test"]["ber"] > 0.03


@pytest.mark.parametrize("task", [task for task, _ in TASKS])
def test_noise_tells_no_bits(task, tmp_path):
    np.save(tmp_path / "noise.npy", np.random.default_rng(1).normal(size=(RUN["frames"], 20)))
    main = summary({"task": task, "run": RUN, "source": {
        "kind": "file", "path": str(tmp_path / "noise.npy")}})["readouts"]["main"]
    assert main["at_chance"] and main["test"]["ber"] > (0.05 if "header" in task else 0.45)


def test_a_small_ber_that_finds_no_header_is_said_to_say_little(tmp_path):
    config = {"task": {"kind": "header", "header": "110100"}, "run": RUN,
              "source": {"kind": "ring", "nodes": 10}, "readouts": {"main": {"rule": "ridge"}}}
    result, _, targets = recorded(tmp_path, config)
    test = result["readouts"]["main"]["test"]
    assert test["constant_ber"] == pytest.approx(targets[-test["frames"]:].mean())
    assert test["ber"] < 0.03 and "SAYS LITTLE" in text_of(config, tmp_path)


@pytest.mark.parametrize("task, message", [
    ({"kind": "header", "header": "102"}, "task.header: give from 1 to 64 bits"),
    ({"kind": "xor", "levels": [1, 1]}, "task.levels: give two that differ"),
    ({"kind": "probe", "period": 100}, "task.period: a probe repeats after task.cycle"),
])
def test_bad_settings_are_refused(task, message):
    assert message in refusal({"task": task, "source": {"kind": "ring"}})


def generator(kind, **feedback):
    return {"task": {"kind": kind}, "source": {"kind": "esn", "nodes": 60},
            "feedback": {"noise": 1e-4, **feedback}, "readouts": {"main": {"rule": "rls"}},
            "run": {"washout": 100, "train": 3000, "frames": 10000, "baseline": False}}


@pytest.mark.parametrize("kind, delay, exponent", [
    ("lorenz", 1, 0.9056 * 0.02), ("lorenz", 3, 0.9056 * 0.02), ("mackey_glass", 1, 0.0052)])
def test_the_valid_time_is_what_the_recording_shows(kind, delay, exponent, tmp_path):
    result, targets, outputs = recorded(
        tmp_path, generator(kind, starts=4, teach=200, delay=delay),
        names=("targets", "outputs-main"))
    wrong = np.square(outputs - targets).sum(axis=1) > 0.4 ** 2 * targets.var(axis=0).sum()
    times, start = [], 3099
    for _ in range(4):
        times.append(wrong[start:].argmax())
        start += times[-1] + 200 + delay
    valid = result["valid_time"]
    assert (valid["starts"], valid["unfinished"]) == (4, 0) and min(times) > 5
    assert [valid[key] for key in ("frames", "std", "min", "max")] == pytest.approx(
        [np.mean(times), np.std(times, ddof=1), min(times), max(times)])
    assert valid["lyapunov_times"] == pytest.approx(valid["frames"] * exponent, rel=0.05)
    assert result["readouts"]["main"]["test"]["frames"] == 6900 - 3 * (200 + delay)


def test_a_sound_chaotic_generator_is_not_called_a_failure(tmp_path):
    text = text_of(generator("lorenz"), tmp_path)
    assert "Lyapunov times" in text and "NO BETTER" not in text


def test_a_generator_that_never_fails_gives_a_lower_bound_and_a_deaf_one_has_no_time():
    valid = summary(CONFIGS / "sine-generator.yaml", "run.frames=7000")["valid_time"]
    assert valid["unfinished"] == 1 and valid["frames"] > 1890 and valid["lyapunov_times"] is None
    deaf = summary(generator("lorenz", starts=10), "source.input_scale=0")["valid_time"]
    assert deaf["starts"] == 10 and deaf["lyapunov_times"] < 0.1
    assert summary(generator("mackey_glass"), "task.tau=10")["valid_time"]["lyapunov_times"] is None
