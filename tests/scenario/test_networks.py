"""The sources esn and ddn, and the networks that ship with them."""

import csv

import numpy as np
import pytest

from lab import (CONFIGS, Daemon, as_options, refusal, reservoir, reservoir_json, summary,
                 unsanitized, write_config)

RUN = {"washout": 200, "train": 3000, "frames": 6000}
SQUARE = np.array([[0, 0], [3, 0], [0, 4], [3, 4]])


def narma(**source):
    return {"task": {"kind": "narma"}, "source": {"kind": "ddn", **source}, "run": RUN}


def score(config, *overrides):
    return summary(config, *overrides)["readouts"]["main"]["test"]


def fit(config, *overrides):
    return reservoir_json("fit", config, *as_options(overrides))


@pytest.mark.parametrize("kind", ["esn", "ddn"])
@pytest.mark.parametrize("task, bound", [
    ({"kind": "narma"}, 0.35),
    ({"kind": "channel", "delay": 2}, 0.15),
    ({"kind": "lorenz"}, 0.01),
])
def test_nodes_alone_give_a_good_reservoir(kind, task, bound):
    config = {"task": task, "source": {"kind": kind, "nodes": 100}, "run": RUN}
    assert score(config)["nrmse"] < bound


def echo_task(path, inputs):
    np.save(path, np.column_stack([inputs, np.roll(inputs, 2)]))
    return {"task": {"kind": "file", "path": str(path), "input": "0", "target": "1"},
            "source": {"kind": "esn", "nodes": 50}, "run": {"washout": 50, "train": 1000}}


@pytest.mark.parametrize("units", [1e-7, 1, 255, 1e6])
def test_weights_carry_over_to_another_file_in_any_units(tmp_path, units):
    first, second = units * np.random.default_rng(1).uniform(0, [[1], [0.9]], (2, 2000))
    weights = tmp_path / "weights.json"
    own = reservoir_json("fit", write_config(tmp_path, echo_task(tmp_path / "a.npy", first)),
                         "--set", "fit.max_lag=0", "-o", weights)["nrmse_mean"]
    other = echo_task(tmp_path / "b.npy", second)
    carried = score(other, f"readouts.main.weights={weights}", "run.train=0")["nrmse"]
    assert carried < 1.5 * own < 0.3


def test_a_ddn_without_distances_is_an_esn():
    assert score(narma(nodes=40, spread_x=0, spread_y=0)) == score(narma(kind="esn", nodes=40))


def test_the_network_comes_from_the_source_seed(tmp_path):
    config = write_config(tmp_path, narma(nodes=40))
    delays = fit(config, "seed=5")["delays"]
    assert fit(config, "seed=6", "source.seed=5")["delays"] == delays
    assert fit(config, "seed=5", "source.seed=6")["delays"] != delays


@pytest.mark.parametrize("leak", [1, 0.1, 0.02, 0.002])
def test_fit_scores_as_the_daemon_does_however_slow_the_network(tmp_path, leak):
    config = write_config(tmp_path, {
        **narma(nodes=60, leak=leak),
        "readouts": {"main": {"rule": "ridge", "ridge": 1e-6, "lag": 1}},
        "run": {"washout": 400, "train": 8000, "frames": 12400},
    })
    assert fit(config)["nrmse_mean"] == pytest.approx(score(config)["nrmse"], rel=0.01)


def test_a_running_network_takes_new_settings():
    config = {**narma(nodes=40, clusters=2, leak=[1, 1]), "run": {"rate": 20000}}
    with Daemon(config) as daemon:
        before = daemon.advance(100)["generation"]
        daemon.set("source.leak.1=0.5", "source.speed=0.02")
        assert daemon.advance(100)["generation"] == before + 1
        daemon.set("source.nodes=41", ok=False)
        assert daemon.stop()["dropped_frames"] == 0


@pytest.mark.parametrize("name, text", [
    ("bare.txt", "0 0\n3 0\n0 4\n3 4\n"),
    ("named.csv", "id,Y (um),X (um)\n1,0,0\n2,0,3\n3,4,0\n4,4,3\n"),
    ("excel.csv", "\ufeffx;y\r\n0,0;0,0\r\n3,0;0,0\r\n0,0;4,0\r\n3,0;4,0\r\n"),
    ("array.npy", None),
])
def test_positions_set_the_nodes_and_their_delays(tmp_path, name, text):
    if text:
        (tmp_path / name).write_bytes(text.encode())
    else:
        np.save(tmp_path / name, SQUARE)
    delays = fit(write_config(tmp_path, narma(positions=name, speed=1)))["delays"]
    assert (delays["links"], delays["max"], delays["mean"]) == (16, 5, (1 + 3 + 4 + 5) / 4)


def test_a_reload_cannot_change_the_number_of_positions(tmp_path):
    np.save(tmp_path / "chip.npy", SQUARE)
    config = {**narma(positions=str(tmp_path / "chip.npy")), "run": {"rate": 20000}}
    with Daemon(config) as daemon:
        np.save(tmp_path / "chip.npy", SQUARE[:3])
        daemon.set("source.speed=1", ok=False)
        daemon.advance(100)


def test_positions_may_name_each_cluster(tmp_path):
    (tmp_path / "chip.csv").write_text("x,y,cluster\n0,0,0\n3,0,1\n0,4,1\n3,4,0\n")
    config = narma(positions="chip.csv", speed=1, clusters=2, connectivity=[[1, 0], [0, 0]])
    delays = fit(write_config(tmp_path, config))["delays"]
    assert (delays["links"], delays["mean"]) == (4, (1 + 5) / 2)


@pytest.mark.parametrize("text, source, message", [
    ("x,y\n0,0\n1,1\n", {"nodes": 3}, "has 2 positions"),
    ("x,y\n0,0\n1,\n", {}, "data row 2: x or y is missing"),
    ("x,y,z\n0,0,0\n", {}, "networks are flat"),
    ("0,0,0\n1,1,1\n", {}, "name them x, y"),
    ("x,y,cluster\n0,0,0\n1,1,1\n", {}, "set source.clusters"),
    ("x,y\n0,0\n5000,0\n", {}, "source.speed"),
])
def test_bad_positions_are_refused(tmp_path, text, source, message):
    (tmp_path / "chip.csv").write_text(text)
    assert message in refusal(write_config(tmp_path, narma(positions="chip.csv", **source)))


@pytest.mark.parametrize("source, message", [
    ({"leak": [0.1, 0.2]}, "source.leak: has 2 values, but clusters is 1"),
    ({"leak": []}, "source.leak"),
    ({"input_mean": []}, "source.input_mean"),
    ({"weight_mean": []}, "source.weight_mean"),
    ({"input_x": []}, "source.input_x"),
    ({"clusters": 2, "weight_scale": [1, 2]}, "source.weight_scale: is 1 by 2"),
    ({"share": 0}, "source.share: all are 0"),
    ({"input_x": [0, 1]}, "source.input_x: has 2 values"),
    ({"nodes": 10000, "connectivity": 1}, "source.connectivity: that makes"),
    ({"positions": "absent.csv"}, "source.positions"),
])
def test_bad_settings_are_refused(source, message):
    assert message in refusal(narma(**source))


@unsanitized
@pytest.mark.parametrize("name, bound, max_lag", [
    ("esn-1", 1.1 * 0.1588, 0), ("esn-1-bias", 0.12, 0), ("ddn-1", 1.1 * 0.0639, 15),
    ("esn-4", 1.1 * 0.0848, 0), ("esn-4-bias", 0.08, 0), ("ddn-4", 1.1 * 0.0391, 15),
    ("ddn-7", 0.0195, 0), ("ddn-on-time", 0.04, 0), ("ddn-narma10", 0.0195, 15),
])
def test_shipped_networks_reach_their_figures(name, bound, max_lag):
    result = fit(CONFIGS / f"{name}.yaml", "fit.networks=2")
    assert result["nrmse_mean"] < bound and result["lag"] <= max_lag
    assert score(CONFIGS / f"{name}.yaml")["nrmse"] < bound


@unsanitized
def test_seven_random_clusters_beat_four_on_a_typical_series(tmp_path):
    def errors(name):
        reservoir("sweep", CONFIGS / f"{name}.yaml", "-o", tmp_path / name,
                  *as_options(["seed=30001", "sweep.repeats=30"]))
        with open(tmp_path / f"{name}.csv") as table:
            return np.array([float(row["nrmse_mean"]) for row in csv.DictReader(table)])

    seven, four = errors("ddn-7"), errors("ddn-4")
    # Ten other sets of 30 series gave medians of 0.0145 to 0.0223, and ratios of 0.81 to 0.89.
    assert np.median(seven) < 0.026
    assert np.median(seven / four) < 0.95


@unsanitized
@pytest.mark.parametrize("search", sorted(CONFIGS.glob("searches/*.yaml")), ids=lambda p: p.stem)
def test_shipped_searches_run(tmp_path, search):
    brief = ["evolve.generations=1", "evolve.population=4", "evolve.repeats=1",
             "evolve.final_repeats=1", "run={washout: 100, train: 400, frames: 700}",
             "fit.validation=100"]
    result = reservoir_json("evolve", search, "-o", tmp_path / "best", *as_options(brief))
    assert result["evaluations"] == 4 + 5 + 2 and result["score"] > 0
