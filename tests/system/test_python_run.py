"""reservoird.run(), simulate(), task(), sweep() and evolve()."""

import os
import pickle
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import reservoird
from lab import PATIENCE, summary, wait_for, write_config
from python_user import processes_using, scratch  # noqa: F401
from reservoird import BadInput, RunFailed, RunWarning

SCHEDULE = {"washout": 20, "train": 600, "frames": 1200}
RING = {"task": {"snr_db": 28, "delay": 2}, "source": {"kind": "ring", "nodes": 20},
        "run": SCHEDULE}
BENCH = {"task": {"kind": "narma", "order": 2}, "source": {"nodes": 12}, "run": SCHEDULE,
         "readouts": {"main": {"history": 3}}}


def nmse(result):
    return result.summary["readouts"][result.name]["test"]["nmse"]


def speckle(request):
    """Best at a bias of 0.6, away from which noise drowns it."""
    time.sleep(request.frames * 1e-5)  # its pace
    clean = np.sin(request.drive * np.arange(1, 13) + np.arange(12))
    noise = np.random.default_rng(request.first_frame).normal(size=clean.shape)
    return clean + (0.01 + abs(request.attributes.get("bias", 0.6) - 0.6)) * noise


@pytest.mark.parametrize("lag", [0, 2, -1])
def test_a_result_has_the_daemons_figures_and_the_arrays_that_give_them(lag):
    config = {**RING, "readouts": {"first": {"rule": "nlms"}, "main": {"lag": lag}}}
    result = pickle.loads(pickle.dumps(reservoird.run(config)))["main"]
    assert result.summary["readouts"] == summary(config)["readouts"]
    rows = np.arange(620, 1200 + min(lag, 0))
    wanted, predicted = result.targets[rows - lag], result.predictions[rows - lag]
    assert np.mean((predicted - wanted)**2) / wanted.var() == pytest.approx(nmse(result), 1e-4)
    assert np.allclose(result.states[rows] @ result.weights.T + result.intercept, predicted,
                       atol=0.01)


def test_a_result_prints_and_plots():
    result = reservoird.run(RING)
    assert f"main: test NMSE {nmse(result):.3g}" in repr(result)
    assert f"NMSE {nmse(result):.3g}" in "".join(axes.get_title() for axes in result.plot().axes)


def test_arrays_stand_where_files_would(tmp_path, monkeypatch):
    states, inputs, targets = reservoird.simulate(RING, 1200)
    assert np.array_equal(reservoird.task(RING["task"], 1200), (inputs, targets))
    monkeypatch.chdir(tmp_path)
    np.save("states.npy", states)
    expected = nmse(reservoird.run(RING))
    for change in ({"source": {"kind": "file", "path": "states.npy"}},
                   {"source": {"kind": "file", "path": np.asfortranarray(states)}},
                   {"task": None, "source": {"states": states.tolist(), "target": targets[:, 0]}},
                   {"task": {"input": inputs, "target": targets}}):
        assert nmse(reservoird.run({**RING, **change})) == expected


def test_a_file_keeps_its_own_recording(tmp_path):
    config = write_config(tmp_path, {**RING, "record": {"path": "runs"}})
    result = reservoird.run(config, overrides={"source.nodes": np.int64(9)})
    assert result.states.shape == (1200, 9) and result.recording.path.parent == tmp_path / "runs"


def test_runs_go_side_by_side():
    def run(seed):
        return nmse(reservoird.run({**BENCH, "seed": seed % 2}, bench=speckle))

    with ThreadPoolExecutor(4) as pool:
        a, b, c, d = pool.map(run, range(4))
    assert a == c != b == d and max(a, b) < 0.2


def test_noise_on_a_bench_scores_as_noise():
    random = np.random.default_rng(0)
    result = reservoird.run(BENCH, bench=lambda request: random.normal(size=(request.frames, 12)))
    assert nmse(result) > 0.95 and "NO BETTER THAN CHANCE" in repr(result)


def test_errors_have_the_daemons_words():
    with pytest.raises(BadInput, match='^source.nodez: unknown key; did you mean "nodes"'):
        reservoird.run({**BENCH, "source": {"nodez": 3}}, bench=speckle)
    with pytest.raises(RunFailed, match="the data ended after 100 frames"):
        reservoird.run({"source": {"states": np.eye(100, 3), "target": np.arange(100) % 7},
                        "run": {"train": 200}})
    with pytest.raises(ValueError, match="would never call your function"):
        reservoird.run(RING, bench=speckle)
    with pytest.raises(ValueError, match="as bench="):
        reservoird.run({"source": {"kind": "bench", "nodes": 3}})
    with pytest.raises(ValueError, match="^source.bias: is nan"):
        reservoird.run(RING, overrides={"source.bias": np.nan})
    with pytest.raises(reservoird.BenchError, match="12"):
        reservoird.run(BENCH, bench=lambda request: np.zeros((request.frames, 5)))


def test_a_benchs_own_exception_comes_back_with_what_was_measured():
    def fragile(request):
        assert threading.current_thread() is caller
        if request.first_frame >= 800:
            raise ZeroDivisionError("laser off")
        return speckle(request)

    caller, parked = threading.current_thread(), []
    with pytest.raises(ZeroDivisionError, match="laser off") as caught:
        reservoird.run(BENCH, fragile, park=lambda: parked.append(1),
                       overrides={"source.frames": 100})
    assert parked and caught.value.partial_result.states.shape == (800, 12)


def test_a_long_run_shows_progress_and_keeps_its_end(monkeypatch, capsys, scratch):  # noqa: F811
    def slow(request):
        if request.first_frame == 1000:
            wait_for(lambda: len([*scratch.glob("*/recordings/*")]) > 1)
            capsys.readouterr()  # the next line comes once the second recording has begun
            wait_for(lambda: "frame 1000, main testing, NMSE" in capsys.readouterr().err)
        return speckle(request)

    monkeypatch.setattr(reservoird.programs, "QUIET_SECONDS", 0)
    monkeypatch.setattr(reservoird.experiment, "MAX_RECORDING_BYTES", 60_000)
    with pytest.warns(RunWarning, match=r"too large to hold, .* frames \d+ to 1199"):
        result = reservoird.run(BENCH, slow, overrides={"source.frames": 1000})
    assert result.summary["frames"] == 1200 > len(result.predictions) >= 200


ENDLESS = {
    "run": "run({'source': {'kind': 'ring'}, 'run': {'rate': 100}})",
    "bench": "run({'source': {'nodes': 1}}, lambda request: time.sleep(0.01) or request.drive)",
    "sweep": "sweep({'source': {'kind': 'ring'}, 'run': {'frames': 1e12}}, {'seed': [1]})",
}


@pytest.mark.parametrize("call, how", [
    ("run", signal.SIGINT), ("run", signal.SIGKILL), ("bench", signal.SIGINT),
    ("bench", signal.SIGKILL), ("sweep", signal.SIGINT), ("sweep", signal.SIGKILL)])
def test_nothing_outlasts_the_interpreter(call, how, scratch):  # noqa: F811
    script = ("import reservoird, signal, time; signal.signal(2, signal.default_int_handler); "
              f"reservoird.{ENDLESS[call]}")
    with subprocess.Popen([sys.executable, "-c", script], start_new_session=True,
                          stderr=subprocess.PIPE, text=True) as user:
        try:
            wait_for(lambda: [*scratch.glob("*/recordings/*"), *scratch.glob("*/*.journal")])
        finally:
            os.killpg(user.pid, how)
        said = user.communicate(timeout=PATIENCE)[1]
    if how == signal.SIGINT:
        assert said.endswith("KeyboardInterrupt\n")
    else:
        wait_for(lambda: not [*scratch.iterdir(), *processes_using(scratch)])


def test_a_sweep_gives_its_table_and_resumes_from_kept_files(tmp_path):
    states, _, targets = reservoird.simulate(RING, 1200)
    config = {"source": {"states": states, "target": targets}, "run": SCHEDULE}
    grid = {"readouts.main.history": np.arange(1, 3)}
    first, again = (reservoird.sweep(config, grid, output=tmp_path / "scan") for _ in range(2))
    assert first.table["readouts.main.test.nmse"][0] == pytest.approx(nmse(reservoird.run(RING)))
    assert again.summary["resumed"] == 2 and first.plot().get_xlabel() == "readouts.main.history"


def test_searches_turn_a_benchs_knobs():
    config = {**BENCH, "source": {"nodes": 12, "attributes": {"bias": 0.1}}}
    trial = {"settle": 0, "train": 300, "test": 300}
    swept = reservoird.sweep(config, {"source.attributes.bias": [0.1, 0.6, 1.1]}, bench=speckle,
                             trial=trial)
    assert np.argmin(swept.table["readouts.main.test.nmse"]) == 1
    found = reservoird.evolve(config, {"source.attributes.bias": (0, 1)}, bench=speckle,
                              trial=trial, generations=4, final_repeats=1)
    assert found.best["source.attributes.bias"] == pytest.approx(0.6, abs=0.3)
    assert found.summary["score"] < found.summary["start_score"]
    with pytest.raises(ZeroDivisionError):
        reservoird.sweep(config, {"seed": [1, 2]}, bench=lambda request: 1 / 0)
    with pytest.raises(BadInput, match="nodez"):
        reservoird.sweep(config, {"source.nodez": [1, 2]}, bench=speckle)


def test_simulate_takes_inputs_alone_and_says_when_they_are_too_few():
    expected = reservoird.simulate(RING, 50)
    config = {"task": {"input": expected.inputs}, "source": RING["source"]}
    states, _, targets = reservoird.simulate(config, 50)
    assert np.array_equal(states, expected.states) and targets.shape == (50, 0)
    with pytest.raises(ValueError, match="frames: is 60, but the data ended after 50 frames"):
        reservoird.simulate(config, 60)


@pytest.mark.filterwarnings("error::reservoird.RunWarning")
def test_a_late_start_of_the_function_is_no_warning(monkeypatch):
    def serve_late(*arguments, **options):
        time.sleep(0.5)
        reservoird.serve(*arguments, **options)

    monkeypatch.setattr("reservoird.daemon.serve", serve_late)
    assert reservoird.run(BENCH, speckle).summary["frames"] == 1200


def test_a_kept_search_is_replaced_only_on_request(tmp_path):
    def sweep(seed, histories, **options):
        data = np.random.default_rng(seed).normal(size=(200, 3))
        config = {"source": {"states": data[:, 1:], "target": data[:, 0]}, "run": {"train": 100}}
        table = reservoird.sweep(config, {"readouts.main.history": histories},
                                 output=tmp_path / "kept", **options).table
        return list(table["readouts.main.test.nmse"])

    first = sweep(0, [1, 2])
    with pytest.raises(BadInput, match="other data.*overwrite=True"):
        sweep(1, [1, 2])
    with pytest.raises(BadInput, match="overwrite=True"):
        sweep(0, [1, 2], overrides={"run.train": 90})
    assert sweep(0, [1, 2]) == first != sweep(1, [1, 2], overwrite=True)
