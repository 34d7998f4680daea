"""Learning from files of states and of raw samples."""
import numpy as np
import pytest

from lab import DATA, Daemon, needs_data, refusal, reservoir, reservoird, summary, write_config

RANDOM = np.random.default_rng(1)
STATES = RANDOM.normal(size=(600, 4)).astype("f4").astype(float)
TARGET = STATES @ [1, -2, 0.5, 3] + RANDOM.normal(size=600) * 0.1


def save(folder, **columns):
    path = folder / "data.csv"
    columns = {**columns, **{f"x{i}": column for i, column in enumerate(STATES.T)}}
    np.savetxt(path, np.column_stack(list(columns.values())), delimiter=",", comments="",
               header=",".join(columns))
    return path


def bench(path, **source):
    return {"source": {"kind": "file", "path": str(path), **source},
            "readouts": {"main": {"rule": "rls"}}, "run": {"washout": 0, "train": 400}}


def scores(config, *overrides):
    return summary(config, *overrides)["readouts"]["main"]["test"]


def test_every_format_and_block_size_gives_the_same_bits(tmp_path):
    expected = scores(bench(save(tmp_path, y=TARGET), states="x*", target="y"))
    assert expected["frames"] == 200 and expected["nmse"] < 1e-3 and expected["ser"] is None
    array = np.column_stack([STATES, TARGET])
    np.save(tmp_path / "c.npy", array)
    np.save(tmp_path / "f.npy", np.asfortranarray(array))
    array.tofile(tmp_path / "raw")
    assert scores(bench(tmp_path / "c.npy", target=-1), "run.block=7") == expected
    assert scores(bench(tmp_path / "f.npy", states="0..3", target=4)) == expected
    assert scores(bench(tmp_path / "raw", dtype="float64", channels=5, target=4)) == expected


def test_time_and_targets_stay_out_of_the_states(tmp_path):
    expected = scores(bench(save(tmp_path, y=TARGET), states=["x0", "x1", "x2", "x3"], target="y"))
    path = save(tmp_path, Zeit=np.arange(600) * 1e-3, x_goal=TARGET)
    assert scores(bench(path, states="x*", target="x_goal")) == expected
    assert scores(bench(path, target="x_goal")) == expected
    assert "left out as time or text: Zeit" in reservoird(bench(path, target="x_goal")).stderr


@pytest.mark.parametrize("column, warning", [
    (1e4 + TARGET, None),
    (np.full(600, 0.1), None),
    (1e8 + TARGET, 'column "x9" varies so little'),
    (1e17 * TARGET, 'column "x9" is beyond 1e15'),
    (np.nan * TARGET, "source.exclude"),
])
def test_a_column_that_float32_cannot_hold_is_named(tmp_path, column, warning):
    log = reservoird(bench(save(tmp_path, y=TARGET, x9=column), states="x*", target="y")).stderr
    assert warning in log if warning else "warning" not in log


@pytest.mark.parametrize("source, message", [
    ({"target": "y"}, "source.states: say which"),
    ({"states": "x*"}, "source.target: name the column"),
    ({"states": "z*", "target": "y"}, "the columns are y, other, x0"),
    ({"states": "x*", "target": "y", "clip": [2, 1]}, "source.clip"),
    ({"path": "absent.csv", "target": "y"}, "No such file"),
])
def test_refusals(tmp_path, source, message):
    config = bench(save(tmp_path, y=TARGET, other=TARGET))
    config["source"].update(source)
    assert message in refusal(config)


def test_a_bad_cell_in_mid_run_is_located(tmp_path):
    path = tmp_path / "data.csv"
    path.write_text("x0,y\n" + "0.25,1.5\n" * 50000 + "0.25,oops\n")
    assert "data.csv:50002:2:" in refusal(bench(path, target="y"))


def test_missing_and_clipped_frames_are_not_scored(tmp_path):
    array = np.column_stack([STATES, TARGET])
    array[[10, 450], 1], array[[20, 460], 4], array[[30, 470], 2] = np.nan, np.nan, -50
    np.save(tmp_path / "a.npy", array)
    result = scores(bench(tmp_path / "a.npy", target=4, clip=50))
    assert result["frames"] == 197 and result["nmse"] < 1e-3


def test_symbols_give_an_error_rate(tmp_path):
    symbols = np.clip(np.floor(STATES[:, 0]) * 2 + 1, -3, 3)
    config = bench(save(tmp_path, y=symbols), target="y")
    assert 0 < scores(config)["ser"] < 0.3
    assert scores(config, "source.symbols=false")["ser"] is None


def test_a_reload_carries_on_from_the_same_row(tmp_path):
    path = save(tmp_path, y=TARGET)
    config = bench(path, target="y")
    expected = scores(config)
    with Daemon(config, "run.rate=1") as daemon:
        path.unlink()
        daemon.set("source.clip=100", "run.rate=max")
        assert daemon.summary()["readouts"]["main"]["test"] == expected


@pytest.mark.parametrize("name", ["trace.bin", "trace.txt", "marked.npy"])
def test_a_raw_trace_is_framed(tmp_path, name):
    config = {"task": {"kind": "channel"}, "drive": {"nodes": 10}, "run": {"frames": 4000},
              "source": {"kind": "file", "path": str(tmp_path / name), "rate": 1e6}}
    reservoir("drive", write_config(tmp_path, config), "-o", tmp_path / "drive.npy")
    trace = (np.sin(np.load(tmp_path / "drive.npy")) * 20000).astype("i2")
    if name == "trace.bin":
        trace.tofile(tmp_path / name)
        config["source"]["dtype"] = "int16"
    elif name == "trace.txt":
        (tmp_path / name).write_text("\n".join(map(str, trace)))
    else:
        marker = (np.arange(len(trace) + 50) >= 50).astype("i2")
        np.save(tmp_path / name, np.column_stack([marker, np.pad(trace, (50, 0))]))
        config["source"].update(states=1, marker=0)
    result = scores(config, "run.train=1000")
    assert result["frames"] > 1500 and result["nmse"] < 0.2


def plain_ridge(source, ridge, washout, train, **sections):
    readout = {"rule": "rls", "ridge": ridge, "standardise": False}
    return {"source": {"kind": "file", **source}, "readouts": {"main": readout},
            "run": {"washout": washout, "train": train}, **sections}


@needs_data
def test_diode():
    source = {"path": str(DATA / "diode/states.csv"), "states": "x*", "target": "target_u_plus10"}
    result = scores(plain_ridge(source, 0.1, 0, 700), "run.frames=990")
    assert result["nmse"] == pytest.approx(0.105087, rel=1e-3)


@needs_data
def test_nanowire_memory():
    source = {"path": str(DATA / "nanowire/electrodes.txt"), "input": "8_V[V]", "states": "*_V[V]",
              "exclude": "17_V[V]"}
    config = plain_ridge(source, 0.1, 30, 2376, task={"kind": "memory", "delays": 30})
    assert scores(config)["memory_capacity"] == pytest.approx(2.8946, rel=1e-3)
