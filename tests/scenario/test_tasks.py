import numpy as np
import pytest
from lab import DATA, needs_data, refusal, summary

RING = {"kind": "ring"}
RUN = {"washout": 200, "train": 3000, "frames": 6000, "baseline": False}


def held_out(task, source=RING, run=RUN, readout=None, overrides=()):
    config = {"task": task, "source": source, "run": run,
              "readouts": {"main": readout or {"rule": "ridge"}}}
    return summary(config, *overrides)["readouts"]["main"]["test"]


def reference_ridge(ridge, **more):
    return {"rule": "ridge", "ridge": ridge, "standardise": False, **more}


@pytest.mark.parametrize("task, bound", [
    ({"kind": "mackey_glass"}, 1e-4),
    ({"kind": "lorenz", "dimensions": 1}, 1e-4),
    ({"kind": "lorenz", "horizon": 2}, 1e-3),
    ({"kind": "sine", "cycle": 17.3, "horizon": 4}, 1e-6),
    ({"kind": "pattern", "values": [1, 0, 0.5, -1, 0]}, 1e-6),
    ({"kind": "narma", "order": 4}, 0.3),
])
def test_a_ring_learns_each_task(task, bound):
    assert held_out(task)["nmse"] < bound


def test_a_longer_lived_ring_has_more_memory():
    short, long = (held_out({"kind": "memory"}, {**RING, "feedback_gain": gain})["memory_capacity"]
                   for gain in (0.1, 0.9))
    assert 4 < 2 * short < long <= 30


def test_one_kind_of_noise_replaces_the_other_but_a_file_cannot_have_both():
    assert (held_out({"noise_amplitude": 1}, overrides=["task.snr_db=20"])
            == held_out({"snr_db": 20}))
    assert "snr_db" in refusal({"task": {"noise_amplitude": 1, "snr_db": 20}, "source": RING})


def test_narma_says_when_it_drew_again():
    result = summary({"task": {"kind": "narma"}, "source": {**RING, "nodes": 2},
                      "run": {"frames": 1500000, "baseline": False},
                      "readouts": {"main": {"rule": "nlms"}}})
    assert result["redraws"] > 0 and result["readouts"]["main"]["train"]["nmse"] < 1.1


def test_a_missing_row_of_a_series_costs_only_its_own_frames(tmp_path):
    series = np.sin(0.1 * np.arange(6000))
    series[5000] = np.nan
    np.savetxt(tmp_path / "series.csv", series, header="volts", comments="")
    test = held_out({"kind": "prediction", "path": str(tmp_path / "series.csv")},
                    readout={"rule": "ridge", "ridge": 1})
    assert test["frames"] == 2800 - 3 and test["nmse"] < 1e-3


def test_a_file_of_inputs_and_symbols_has_an_error_rate(tmp_path):
    symbols = np.random.default_rng(1).choice([-3, -1, 1, 3], 6000)
    np.savetxt(tmp_path / "pairs.csv", np.c_[symbols + 0.3 * np.roll(symbols, 1), symbols],
               header="u,d", comments="", delimiter=",")
    task = {"kind": "file", "path": str(tmp_path / "pairs.csv"), "target": "d"}
    assert held_out(task)["ser"] == 0
    assert "task.target" in refusal({"task": {**task, "target": "y"}, "source": RING})


@pytest.mark.parametrize("task, words", [
    ({"linear_gain": [1, 0.7]}, "switch_every"),
    ({"kind": "prediction"}, "task.path"),
    ({"kind": "sine", "period": 30}, "task.cycle"),
    ({"kind": "narma", "period": 100}, "640"),
])
def test_an_impossible_task_is_refused(task, words):
    assert words in refusal({"task": task, "source": RING, "run": RUN})


@pytest.mark.parametrize("measured", [False, True])
def test_an_over_range_value_counts_as_missing(tmp_path, measured):
    path = tmp_path / "series.csv"
    wave = np.sin(np.arange(2000) / 3)
    task, source = {"kind": "prediction", "path": str(path), "input": "u"}, RING
    if measured:
        task = {"kind": "prediction"}
        source = {"kind": "file", "path": str(path), "input": "u", "states": "x*"}
    scores = []
    for bad in (np.nan, 9.9e37):
        table = np.column_stack([wave, wave, np.roll(wave, 1)])
        table[[500, 1500], 0] = bad
        np.savetxt(path, table, delimiter=",", header="u,x0,x1", comments="")
        scores.append(held_out(task, source, {"washout": 100, "train": 900}))
    assert scores[0]["nmse"] < 0.01
    assert scores[1] == scores[0]


@needs_data
def test_memory_capacity_of_a_measured_nanowire_network():
    path = DATA / "nanowire/electrodes.txt"
    with open(path) as file:
        states = [name for name in file.readline().split()
                  if name.endswith("_V[V]") and name not in ("8_V[V]", "17_V[V]")]
    test = held_out({"kind": "memory", "delays": 30},
                    {"kind": "file", "path": str(path), "input": "8_V[V]", "states": states},
                    {"washout": 30, "train": 2376}, reference_ridge(0.1))
    shares = [target["squared_correlation"] for target in test["targets"]]
    assert sum(shares) == pytest.approx(2.8946, rel=1e-3)
    assert 2.7 < test["memory_capacity"] < sum(shares)


@needs_data
def test_lorenz_prediction_by_measured_light_scattering():
    path = DATA / "optical/states.csv"
    test = held_out({"kind": "prediction"},
                    {"kind": "file", "path": str(path), "input": "lorenz_*", "states": "x*"},
                    {"train": 600}, reference_ridge(0.01))
    assert [target["nmse"] for target in test["targets"]] == pytest.approx(
        [0.003056, 0.009818, 0.016344], rel=1e-3)


@needs_data
def test_a_reservoir_beats_the_linear_prediction_of_the_santa_fe_laser():
    task = {"kind": "prediction", "path": str(DATA / "santa-fe/laser.txt"), "scale": 1 / 255}
    run = {"washout": 100, "train": 3900, "frames": 5000}
    taps = reference_ridge(1e-6, history=25, **{"from": "inputs"})
    assert held_out(task, run=run, readout=taps)["nmse"] == pytest.approx(0.166985, rel=1e-3)
    assert held_out(task, {**RING, "input_gain": 2}, run)["nmse"] < 0.08
