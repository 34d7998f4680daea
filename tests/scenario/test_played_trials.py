"""A task's trials of unequal length, played as bursts: from a file, simulated, and in calls."""
import itertools

import numpy as np
import pytest

from calls import Loop, recorded, recording, run
from lab import refusal, reservoir_json, summary, write_config
from numpy_bench import Bench
from reservoird import Flag

NODES, TRIALS = 30, 60
LENGTHS = np.r_[150, np.random.default_rng(1).integers(5, 90, TRIALS - 1)]
STARTS = np.r_[0, np.cumsum(LENGTHS)]
INPUTS = np.random.default_rng(2).uniform(-1, 1, (STARTS[-1], 3))
# With no feedback, a state shows its own frame's inputs and no other's.
MEMORYLESS = {"feedback": 0, "swing": 0.3}


@pytest.fixture
def config(tmp_path):
    trial = np.repeat(np.arange(TRIALS), LENGTHS)
    np.savetxt(tmp_path / "trials.csv", np.c_[INPUTS, INPUTS @ [1, -2, 3], trial], delimiter=",",
               header="a,b,c,y,take", comments="")
    return {"task": {"kind": "file", "path": f"{tmp_path}/trials.csv", "input": ["a", "b", "c"],
                     "target": "y", "trial": "take"},
            "drive": {"nodes": NODES}, "source": {"kind": "bench"},
            "readouts": {"main": {"rule": "ridge"}}, "run": {"train": 1500}}


def assert_in_step(folder, result, missing=()):
    assert not result["framer"] or result["framer"]["ppm"] is None
    record = recorded(folder)
    kept = [i for i in range(TRIALS) if i not in missing]
    assert list(record.frames) == [n for i in kept for n in range(STARTS[i], STARTS[i + 1])]
    assert list(record.frames[record.flags & Flag.TRIAL != 0]) == list(STARTS[kept])
    assert result["readouts"]["main"]["skipped_frames"] == 0
    assert result["readouts"]["main"]["test"]["nmse"] < 1e-3


@pytest.mark.parametrize("overrides", [[], ["drive.sync=true"], ["drive.repeats=2"],
                                       ["drive=null", f"source.nodes={NODES}"]])
def test_each_trial_is_a_call(tmp_path, config, overrides):
    loop, calls = Loop(NODES, **MEMORYLESS), {}

    def bench(request):
        calls[request.first_frame] = request.frames
        return (loop.samples if request.rate else loop.states)(request)

    assert_in_step(tmp_path, run(tmp_path, config, bench, recording(tmp_path), *overrides))
    assert calls == dict(zip(STARTS, LENGTHS))


@pytest.mark.parametrize("overrides", [
    [], ["source.clock_ppm=-150", "source.latency=0.00123"], ["drive.sync=true"],
    ["drive.repeats=2", "drive.rest=3"]])
def test_the_simulated_bench_plays_them(tmp_path, config, overrides):
    config["source"] = {"kind": "optoelectronic", "feedback_gain": 0}
    assert_in_step(tmp_path, summary(config, recording(tmp_path), *overrides))


@pytest.mark.parametrize("timing, missing", [
    ("sync", []), ("marker", []), ("segments", []), ("sync", [24, 25]), ("marker", [24, 25])])
def test_a_written_drive_is_cut_into_the_same_trials(tmp_path, config, timing, missing):
    config["drive"]["sync"] = timing == "sync"
    written = reservoir_json("drive", write_config(tmp_path, config), "-o", tmp_path / "drive.npy",
                             "--marker", tmp_path / "marker.npy")
    drive, marker = (np.load(tmp_path / f"{name}.npy") for name in ("drive", "marker"))
    edges = np.r_[0, np.cumsum(written["burst_samples"])]
    assert list(np.flatnonzero(np.diff(marker, prepend=0) > 0)) == list(edges[:-1])
    assert len(set(np.diff(edges) - 4 * NODES * LENGTHS)) == 1 and edges[-1] == len(drive)
    capture = np.c_[Loop(NODES, **MEMORYLESS).run(drive[::4], True).repeat(4), marker]
    for i in missing:  # the light and the marker fail for a while
        capture[edges[i]:edges[i + 1]] = capture[edges[i] - 1]
    config["source"] = {"kind": "file", "path": f"{tmp_path}/shot*.npy", "rate": 1e6, "states": 0,
                        **{"marker": {"marker": 1}, "segments": {"start": 50}}.get(timing, {})}
    for i, shot in enumerate(np.split(capture, edges[1:-1] if timing == "segments" else [])):
        np.save(tmp_path / f"shot{i}.npy", np.r_[np.tile(capture[-1], (50, 1)), shot])
    assert_in_step(tmp_path, summary(config, recording(tmp_path)), missing)


@pytest.mark.parametrize("overrides, message", [
    (["drive.burst=10"], "each of the task's trials is a burst"),
    (["source={kind: optoelectronic, lose_every: 1000}"], "triggers a capture of its own"),
])
def test_trials_that_cannot_be_played_are_refused(config, overrides, message):
    assert message in refusal(config, *overrides)


def test_long_trials_are_tracked_and_one_that_is_dark_is_left_out(tmp_path, config):
    lengths = np.array([300, 90, 500, 130, 700, 200, 400])
    inputs = np.random.default_rng(3).uniform(-1, 1, lengths.sum())
    np.savetxt(tmp_path / "trials.csv", np.c_[inputs, inputs, np.repeat(range(7), lengths)],
               delimiter=",", header="a,y,take", comments="")
    loop = Bench(nodes=NODES, feedback=0, start=0, ppm=120)

    def bench(request):
        light = loop.capture(np.r_[request.drive[::4] * (request.frames != 130), np.zeros(9)])
        return light[0]

    result = run(tmp_path, config, bench, "task.input=a", f"source.rate={7.3e6 / 4}")
    assert result["framer"]["ppm"] == pytest.approx(120, abs=5)
    assert result["readouts"]["main"]["skipped_frames"] == 130 and result["dropped_frames"] == 0
    assert result["readouts"]["main"]["test"]["nmse"] < 1e-3


@pytest.mark.parametrize("overrides", [[], ["drive=null", f"source.nodes={NODES}"]])
def test_classes_are_told_apart_although_calls_fail(tmp_path, config, overrides):
    trial = np.repeat(np.arange(TRIALS), LENGTHS)
    label = np.random.default_rng(4).integers(3, size=TRIALS)[trial]
    np.savetxt(tmp_path / "trials.csv", np.c_[0.2 * INPUTS + np.eye(3)[label], label, trial],
               delimiter=",", header="a,b,c,y,take", comments="")
    config["task"]["label"] = config["task"].pop("target")
    loop, calls = Loop(NODES), itertools.count()

    def bench(request):
        assert next(calls) % 4 < 3, "no trigger"
        return (loop.samples if request.rate else loop.states)(request)

    result = run(tmp_path, config, bench, "run={train_trials: 40}", *overrides)
    test = result["readouts"]["main"]["test"]
    assert (test["errors"], np.sum(test["confusion"])) == (0, 20)
    assert result["source"]["failed_calls"] == 19


def irregular_capture(folder, config, timing, missed):
    """Each burst has a rest of its own length, and some lack their marker or their file."""
    written = reservoir_json("drive", write_config(folder, config), "-o", folder / "drive.npy",
                             "--marker", folder / "marker.npy")
    played = np.c_[np.load(folder / "drive.npy"), np.load(folder / "marker.npy")]
    rests = np.random.default_rng(5).integers(50, 3000, TRIALS)
    shots = [np.r_[np.zeros((50, 2)), shot, np.zeros((rest, 2))]
             for shot, rest in zip(np.split(played, np.cumsum(written["burst_samples"])), rests)]
    for i in missed:
        shots[i][:, 1] = 0
    files = [np.concatenate(shots)] if timing == "marker" else [s for s in shots if s[:, 1].any()]
    for i, shot in enumerate(files):
        np.save(folder / f"shot{i}.npy", np.c_[np.sin(0.3 * shot[:, 0] + 0.1), shot[:, 1]])
    return {**config, "source": {"kind": "file", "path": f"{folder}/shot*.npy", "rate": 1e6,
                                 "states": 0, **({"marker": 1} if timing == "marker"
                                                 else {"start": 50})}}


@pytest.mark.parametrize("timing", ["marker", "segments"])
@pytest.mark.parametrize("missed", [0, 24])
def test_a_missed_burst_whose_time_tells_nothing_fails_the_run(tmp_path, config, timing, missed):
    config = irregular_capture(tmp_path, config, timing, [missed])
    assert "false or missed marker" in refusal(config)
    assert "of 60 bursts were found" in refusal(config, "drive.verify=false")


@pytest.mark.parametrize("timing", ["marker", "segments"])
def test_a_capture_that_lacks_its_end_is_taken_on_the_user_s_word(tmp_path, config, timing):
    config = irregular_capture(tmp_path, config, timing, [58, 59])
    assert f"set run.frames to {STARTS[58]} " in refusal(config)
    result = summary(config, recording(tmp_path), f"run.frames={STARTS[58]}")
    assert_in_step(tmp_path, result, [58, 59])


def test_the_drive_of_a_ring_has_the_ring_s_nodes(tmp_path):
    config = {"task": {"kind": "channel"}, "source": {"kind": "ring", "nodes": 7},
              "drive": {"nodes": 7}, "run": {"frames": 10}}
    written = reservoir_json("drive", write_config(tmp_path, config), "-o", tmp_path / "drive.npy")
    assert written["samples"] == 10 * 7 * 4
