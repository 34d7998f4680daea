"""Frames that are cut on trust must belong to the inputs that they are paired with."""
import re
from dataclasses import replace

import numpy as np
import pytest

from benches import Case, framed, play, ridge_nmse
from lab import unsanitized

CASE = Case(nodes=20, frames=800, ppm=0, lead=20.3)


def capture(folder, case, burst, way, extra=None, missed=None, task=None, rests=None, **drive):
    """Bursts among irregular rests. Before number `extra` comes a marker with no burst, or a second
    file of the burst before; number `missed` has no marker, or no file."""
    np.save(folder / "task.npy", case.task())
    config = case.config(folder, burst=burst, **drive)
    config["task"] = task or config["task"]
    config["run"]["washout"] = 0
    levels = play(folder, config)
    length = burst * case.nodes + (-(-2048 // case.nodes) * case.nodes if "sync" in drive else 0)
    shots = [(shot, i != missed) for i, shot in enumerate(levels.reshape(-1, length))]
    if extra is not None:
        shots.insert(extra, (shots[extra - 1][0] * (way == "files"), True))
    rests = np.array(rests or np.random.default_rng(case.seed).integers(100, 800, len(shots)))
    starts = np.r_[0, np.cumsum(rests + length)]
    volts, times = case.capture(np.concatenate(
        [np.r_[shot, np.zeros(rest)] for (shot, _), rest in zip(shots, rests)]))
    firsts = np.searchsorted(times, starts[:-1])[[seen for _, seen in shots]]
    if way == "marker":
        marker = np.zeros(len(volts), "f4")
        marker[firsts[:, None] + np.arange(30)] = 1
        np.save(folder / "trace.npy", np.c_[volts, marker])
        config["source"].update(states=0, marker=1)
        return config
    for i, first in enumerate(firsts):
        np.save(folder / f"shot{i}.npy",
                volts[first - 40:first + int((length + 3 * case.nodes) * case.samples_per_node)])
    config["source"].update(path="shot*.npy", start=39)
    return config


def refused(folder, config, *overrides):
    arrays, result = framed(folder, config, *overrides)
    assert arrays is None and "drive.verify" in result
    return result


@pytest.mark.parametrize("way", ["marker", "files"])
@pytest.mark.parametrize("extra", [None, 0, 25, 39])
def test_a_burst_too_many_fails_the_run(tmp_path, way, extra):
    config = capture(tmp_path, CASE, 20, way, extra)
    if extra is None:
        arrays, _ = framed(tmp_path, config)
        np.testing.assert_allclose(arrays["targets"], CASE.task()[:, 1:], rtol=1e-6)
    else:
        assert (f"burst {extra + 1} on" if extra else "do not prove") in refused(tmp_path, config)


@pytest.mark.parametrize("drive, task", [
    ({"sync": True}, None), ({"repeats": 3}, None), ({}, {"kind": "mackey_glass"}),
    ({}, {"kind": "xor"})], ids=str)
def test_so_does_an_extra_file_of_any_drive(tmp_path, drive, task):
    for extra in (None, 30):
        (folder := tmp_path / str(extra)).mkdir()
        config = capture(folder, CASE, 20, "files", extra, task=task, **drive)
        if extra:
            assert re.search(r"burst \d+ on", refused(folder, config))
        else:
            assert len(framed(folder, config)[0]["states"]) == CASE.frames


@pytest.mark.parametrize("keys, drive", [(["run.frames=unlimited"], {}), (["run.frames=700"], {}),
                                         (["run.frames=700"], {"repeats": 3})], ids=str)
def test_and_a_missed_marker_where_the_bursts_cannot_be_counted(tmp_path, keys, drive):
    config = capture(tmp_path, CASE, 20, "marker", missed=22, task={"kind": "narma"}, **drive)
    assert re.search(r"burst \d+ on", refused(tmp_path, config, *keys))


@unsanitized
@pytest.mark.parametrize("way", ["marker", "files"])
def test_long_bursts_find_their_own_place(tmp_path, way):
    case = replace(CASE, frames=1600)
    config = capture(tmp_path, case, 200, way, extra=3)
    arrays, _ = framed(tmp_path, config)
    used = (arrays["flags"].ravel() & 0x5D == 1) & (np.arange(1600) % 200 > 20)
    early = np.arange(1600) < 600
    inputs = dict(zip(*case.task().astype("f4").T[1::-1]))  # by their first target
    played = np.array([[inputs[target]] for target in arrays["targets"][:, 0]])
    assert used.sum() > 1200
    assert ridge_nmse(arrays["states"].astype(float), played, used & early, used & ~early) < 0.01


def test_rests_as_long_as_a_burst_are_not_taken_for_missed_bursts(tmp_path):
    arrays, result = framed(tmp_path, capture(tmp_path, CASE, 20, "marker", rests=[400] * 40))
    assert len(arrays["states"]) == CASE.frames and result["dropped_frames"] == 0


def test_one_burst_that_a_false_marker_spoils_fails_the_run(tmp_path):
    config = capture(tmp_path, CASE, 20, "marker")
    trace = np.load(tmp_path / "trace.npy")
    trace[np.flatnonzero(np.diff(trace[:, 1]) > 0)[25] - 200:, 1][:30] = 1
    np.save(tmp_path / "trace.npy", trace)
    assert "burst 26 on" in refused(tmp_path, config)


@pytest.mark.parametrize("ppm", [-30_000, 30_000, 2000])
@pytest.mark.parametrize("task", [None, {"kind": "mackey_glass"}], ids=str)
def test_a_clock_too_far_off_to_follow_fails_the_run(tmp_path, ppm, task):
    case = replace(CASE, ppm=ppm, frames=2000)
    np.save(tmp_path / "task.npy", case.task())
    config = case.config(tmp_path)
    config["task"] = task or config["task"]
    np.save(tmp_path / "trace.npy", case.capture(play(tmp_path, config))[0])
    assert "the rates" in refused(tmp_path, config, f"source.start={5 * case.lead - 1}")


@pytest.mark.parametrize("ppm", [-30_000, 30_000])
@pytest.mark.parametrize("response, task", [("saturating", {"kind": "channel"}),
                                            ("dark cavity", {"kind": "xor"})], ids=str)
def test_and_so_it_does_in_short_bursts(tmp_path, ppm, response, task):
    case = replace(CASE, response=response, nodes=12, ppm=ppm)
    arrays, result = framed(tmp_path, capture(tmp_path, case, 20, "marker", task=task))
    assert arrays is None and "a rate is wrong" in result


@pytest.mark.parametrize("case, burst, task", [
    (Case("cavity", 8, 0.5, samples_per_node=2.5, noise=10, seed=926), 20, "channel"),
    (Case("overdriven", 4, 0.5, 1, "binary", 2.5, noise=1, seed=622), 5, "mackey_glass"),
    (Case("modulator", 100, 2, 1, "pedestal", 2.5), 20, "mackey_glass")])
@pytest.mark.parametrize("extra", [None, 9])
def test_a_bench_that_is_hard_to_read_is_judged_rightly(tmp_path, case, burst, task, extra):
    case = replace(case, ppm=0, lead=20.3, frames=600 if burst == 20 else 1200)
    config = capture(tmp_path, case, burst, "marker", extra, task={"kind": task})
    assert refused(tmp_path, config) if extra else framed(tmp_path, config)[0]
