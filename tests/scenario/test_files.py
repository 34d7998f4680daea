"""Learning from files of states and of raw samples."""
import os

import numpy as np
import pytest
import scipy.io

from lab import (DATA, PATIENCE, Daemon, needs_data, refusal, reservoir, reservoird, summary,
                 write_config)
from reservoird import Recording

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


@pytest.mark.parametrize("dtype", ["u1", "i2", ">i2", "u4", "i8", "f2", "f4", "f8"])
def test_a_large_file_gives_its_very_numbers_mapped_or_piped(tmp_path, dtype):
    count = (1100 << 10) // (37 * np.dtype(dtype).itemsize)
    array = np.random.default_rng(2).integers(250, size=(count, 37)).astype(dtype)
    (tmp_path / "raw").write_bytes(b"odd" + array.tobytes())
    config = bench(tmp_path / "raw", dtype=dtype, channels=37, skip_bytes=3, target=5)
    found = frames_of(tmp_path, config)
    assert np.array_equal(found.states, np.delete(array, 5, axis=1))
    assert np.array_equal(found.targets, array[:, [5]])
    piped = summary(config, "source.path='-'", input=(tmp_path / "raw").read_bytes())
    assert piped["readouts"]["main"]["test"] == scores(config, "run.block=50")


@pytest.mark.parametrize("name, keys, words", [
    ("a.npy", {}, "truncated"), ("a.npy", {}, "it was written anew"), ("a.csv", {}, "truncated"),
    ("a.raw", {"dtype": "float64", "channels": 5}, "truncated")])
def test_a_file_that_changes_during_the_run_ends_it_with_an_error(tmp_path, name, keys, words):
    rows, path = np.tile(np.c_[STATES, TARGET], (200, 1)), tmp_path / name
    {"a.npy": lambda: np.save(path, rows), "a.raw": lambda: rows.tofile(path),
     "a.csv": lambda: np.savetxt(path, rows, "%+.3e")}[name]()
    with Daemon(bench(path, target=4, **keys), "run.rate=3000") as daemon:
        daemon.advance(1)
        if words == "truncated":
            os.truncate(path, path.stat().st_size // 2)  # where a row ends, but for the header
        else:
            with path.open("r+b") as file:
                np.save(file, rows[::-1])
        assert daemon.process.wait(PATIENCE) == 2
        assert f"{name}: {words}" in daemon.log()


def test_time_and_targets_stay_out_of_the_states(tmp_path):
    expected = scores(bench(save(tmp_path, y=TARGET), states=["x0", "x1", "x2", "x3"], target="y"))
    path = save(tmp_path, Zeit=np.arange(600) * 1e-3, x_goal=TARGET)
    assert scores(bench(path, states="x*", target="x_goal")) == expected
    assert scores(bench(path, target="x_goal")) == expected
    assert "left out as time or text: Zeit" in reservoird(bench(path, target="x_goal")).stderr


@pytest.mark.parametrize("column, warning", [
    (1e4 + TARGET, None),
    (np.full(600, 0.1), None),
    (1e17 * TARGET, 'column "x9" is beyond 1e15'),
    (np.nan * TARGET, "source.exclude"),
])
def test_a_column_that_float32_cannot_hold_is_named(tmp_path, column, warning):
    config = bench(save(tmp_path, y=TARGET, x9=column), states="x*", target="y")
    log = reservoird(config, status=1 if warning else 0).stderr
    assert warning in log if warning else "warning" not in log


@pytest.mark.parametrize("source, message", [
    ({"target": "y"}, "source.states: say which"),
    ({"states": "x*"}, "source.target: name the column"),
    ({"states": "z*", "target": "y"}, "the columns are y, other, x0"),
    ({"states": "x*", "target": "y", "clip": [2, 1]}, "source.clip"),
    ({"states": ["x0", "y"], "target": "y"}, "given the answer"),
    ({"states": "x*", "target": "y", "symbols": True}, "more than 64 levels"),
    ({"states": "x*", "target": "y", "symbols": [1, 1]}, "different levels"),
    ({"states": "x*", "target": "y", "offset": [1, 2]}, "each of the 4 states"),
    ({"path": "absent.csv", "target": "y"}, "No such file"),
])
def test_refusals(tmp_path, source, message):
    config = bench(save(tmp_path, y=TARGET, other=TARGET))
    config["source"].update(source)
    assert message in refusal(config)


def test_an_array_that_may_be_on_its_side_needs_a_word(tmp_path):
    np.save(tmp_path / "a.npy", np.column_stack([STATES, TARGET]).T)
    config = bench(tmp_path / "a.npy", target=-1)
    assert "source.transpose" in refusal(config)
    assert scores(config, "source.transpose=true")["nmse"] < 1e-3
    assert frames_of(tmp_path, config, "source.transpose=false").states.shape == (5, 599)
    assert "transpose" not in reservoird(config, "source.transpose=false", status=None).stderr
    assert "transpose" in reservoird(config, "source.states=0..9", status=None).stderr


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


def table(path, **columns):
    np.savetxt(path, np.column_stack(list(columns.values())), "%.15g", ",", comments="",
               header=",".join(columns))
    return path


def frames_of(folder, config, *overrides):
    """What the source delivers."""
    reservoird(config, f"record.path={folder}/runs", *overrides, status=None)
    return Recording.latest(folder / "runs")


def test_levels_come_from_the_whole_file_or_from_a_list(tmp_path):
    levels = np.tile([0.1, 0.7], 20000)
    levels[:3], levels[-1] = 0, 5
    config = bench(table(tmp_path / "a.csv", x=levels, y=levels), states="x", target="y")
    found = frames_of(tmp_path, config, "source.symbols=true")
    assert found.symbols == pytest.approx([0.1, 0.7, 5])
    assert list(found.flags[:5] & 1) == [0, 0, 0, 1, 1]
    assert frames_of(tmp_path, config, "source.symbols=[5, 0.7, 0.1, 0]").flags[0] & 1
    assert "a.csv: row 39999 (from 0): 5 in" in refusal(config, "source.symbols=[0.1, 0.7]")


def test_a_stray_target_among_the_channels_symbols_is_located(tmp_path):
    symbols = np.tile([-3.0, -1, 1, 3], 5000)
    symbols[19000] = 0
    config = bench(table(tmp_path / "a.csv", x=symbols, y=symbols), states="x", target="y")
    assert "row 19000" in refusal(config)


def test_a_node_that_often_saturates_is_no_offset(tmp_path):
    config = bench(save(tmp_path, y=TARGET, x9=np.tanh(8 + 4 * STATES[:, 0])), target="y")
    assert scores(config)["nmse"] < 1e-3


KEPT = np.flatnonzero(np.random.default_rng(3).random(3000) > np.r_[-1, np.full(2999, 0.2)])


@pytest.mark.parametrize("times", [KEPT * 1e-3, 1.7e9 + KEPT / 100, np.round(KEPT / 60, 3), KEPT])
@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_holes_in_an_even_time_column_are_lost_frames(tmp_path, times, name):
    noise = np.random.default_rng(4).normal(size=len(KEPT))
    table(tmp_path / "a.csv", t=times, x=noise, y=noise)
    np.save(tmp_path / "a.npy", np.column_stack([times, noise, noise]))
    found = frames_of(tmp_path, bench(tmp_path / name, target=2))
    assert list(found.frames) == list(KEPT) and found.states.shape[1] == 1
    assert list(found.flags[1:] & 2 > 0) == list(np.diff(KEPT) > 1)


def test_a_task_and_a_memory_stay_aligned_over_holes(tmp_path):
    phase, u = KEPT * 2 * np.pi / 37, np.random.default_rng(5).normal(size=3000)
    path = table(tmp_path / "a.csv", t=KEPT / 8, x0=np.sin(phase), x1=np.cos(phase), u=u[KEPT],
                 echo=u[KEPT - 2])
    sine = {**bench(path, states="x*"), "task": {"kind": "sine", "cycle": 37}}
    assert scores(sine)["nmse"] < 1e-4
    memory = {**bench(path, states="echo", input="u"), "task": {"kind": "memory", "delays": 3}}
    assert scores(memory)["memory_capacity"] == pytest.approx(1, abs=0.02)
    assert summary(memory, "source.time=none")["dropped_frames"] == 0


@pytest.mark.parametrize("times", [
    np.cumsum(np.random.default_rng(6).uniform(0.5, 2.5, 600)),
    [float(f"{t:.4g}") for t in 9.6 + np.arange(600) * 1e-3],
    [float(f"{t:.4g}") for t in 9.2001 + np.arange(600) * 2e-3],
    np.where(np.arange(600) % 50 == 7, np.nan, np.arange(600)),
], ids=["irregular", "out of digits", "out of digits with a jump", "some missing"])
def test_a_poor_clock_loses_no_frames(tmp_path, times):
    assert summary(bench(save(tmp_path, t=times, y=TARGET), target="y"))["dropped_frames"] == 0


@pytest.mark.parametrize("jump", [-300, 7.4])
def test_a_break_in_time_is_a_gap_over_which_no_task_is_carried(tmp_path, jump):
    path = save(tmp_path, t=np.arange(600) + jump * (np.arange(600) >= 300), y=TARGET)
    assert list(np.flatnonzero(frames_of(tmp_path, bench(path, target="y")).flags & 2)) == [300]
    tasked = {**bench(path, states="x*"), "task": {"kind": "narma"}}
    assert "before row 300" in refusal(tasked)


@pytest.mark.parametrize("head, row", [("x0,x1\n,\n", "0.5,1.5\n"), ("x0\n\n", "0.5\n")])
def test_an_empty_first_row_must_not_shift_a_task(tmp_path, head, row):
    (tmp_path / "a.csv").write_text(head + row * 600)
    config = {**bench(tmp_path / "a.csv", blank_lines="missing"), "task": {"kind": "narma"}}
    assert "data_line: 2 to count it, or 3" in refusal(config)
    assert [len(frames_of(tmp_path, config, f"source.data_line={n}")) for n in (2, 3)] == [601, 600]


def test_a_column_marks_the_trials_by_number_or_word(tmp_path):
    path = tmp_path / "a.csv"
    for takes in (["1", "2", "1"], ["left", "right 2", "left"]):
        path.write_text("t,take,x,y\n" + "".join(
            f"{i % 200},{takes[i // 200]},{x},{y}\n" for i, (x, y) in enumerate(STATES[:, :2])))
        found = frames_of(tmp_path, bench(path, target="y", trial="take"))
        assert list(np.flatnonzero(found.flags != 1)) == [0, 200, 400]
        assert found.flags[200] == 129 and found.states.shape == (600, 1)


def test_each_of_several_files_is_a_trial(tmp_path):
    (tmp_path / "takes").mkdir()
    for number, part in zip((1, 2, 10), np.split(np.arange(600), 3)):
        columns = {"x": STATES[part, 0], "y": TARGET[part]}
        order = sorted(columns.items(), reverse=number == 2)
        table(tmp_path / f"takes/{number}.csv", **dict(order))
    listed = [f"{tmp_path}/takes/{number}.csv" for number in (1, 2, 10)]
    for path in (listed, f"{tmp_path}/takes", f"{tmp_path}/takes/*.csv"):
        config = bench("", target="y")
        config["source"]["path"] = path
        found = frames_of(tmp_path, config)
        np.testing.assert_array_equal(found.states[:, 0], STATES[:, 0])
        assert list(np.flatnonzero(found.flags & 128)) == [0, 200, 400]
    table(tmp_path / "takes/11.csv", w=TARGET, y=TARGET)
    assert "11.csv has the columns w" in refusal(config)


def test_history_does_not_reach_into_the_trial_before(tmp_path):
    x = STATES[:, 0].reshape(-1, 5)
    path = table(tmp_path / "a.csv", take=np.arange(600) // 5, x=x.ravel(),
                 y=np.c_[np.full(120, 9), x[:, :-1]].ravel())
    config = bench(path, target="y", trial="take")
    assert scores(config, "readouts.main.history=2")["nmse"] < 1e-4


def test_a_memory_does_not_reach_into_the_trial_before(tmp_path):
    path = save(tmp_path, take=np.arange(600) // 10, u=TARGET)
    config = {**bench(path, input="u", trial="take"), "task": {"kind": "memory", "delays": 3}}
    assert list(frames_of(tmp_path, config).flags & 1) == [i % 10 >= 3 for i in range(600)]


@pytest.mark.parametrize("name", ["a.npy", "a.mat"])
def test_the_rows_of_an_array_can_be_the_trials(tmp_path, name):
    array = STATES[:, 0].reshape(3, 200)
    np.save(tmp_path / "a.npy", array)
    scipy.io.savemat(tmp_path / "a.mat", {"trace": array})
    found = frames_of(tmp_path, {**bench(tmp_path / name, trial="rows"), "task": {"kind": "narma"}})
    np.testing.assert_array_equal(found.states[:, 0], STATES[:, 0])
    assert list(np.flatnonzero(found.flags & 128)) == [0, 200, 400]


@pytest.mark.parametrize("task, columns", [({}, {"target": "u"}),
                                           ({"kind": "memory", "delays": 2}, {"input": "u"})])
def test_a_declared_loop_is_recorded_and_replayed(tmp_path, task, columns):
    config = {**bench(save(tmp_path, u=np.tile(TARGET[:200], 3)), **columns),
              "task": {**task, "period": 200}}
    assert "not used" not in reservoird(config, f"record.path={tmp_path}/runs").stderr
    found = Recording.latest(tmp_path / "runs")
    assert found.manifest["period"] == 200
    assert summary({"source": {"kind": "file", "path": str(found.path)}})["replay"]["exact"]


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
    total = sum(target["squared_correlation"] for target in scores(config)["targets"])
    assert total == pytest.approx(2.8946, rel=1e-3)
