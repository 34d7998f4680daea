"""Causality, given timing, bursts, repeats and weights, on the benches of tests/benches.py."""
import json
from dataclasses import replace

import numpy as np
import pytest

from benches import (Case, framed, play, ridge_nmse, score, split, true_states, try_case)
from lab import refusal, reservoir, summary, unsanitized, write_config

GAP, UNUSABLE, SLIP, TRIAL = 0x02, 0x5C, 0x20, 0x80
SMALL = Case(nodes=20, frames=1600, seed=2)


def prepare(folder, case, **drive):
    task = case.task()
    np.save(folder / "task.npy", task)
    config = case.config(folder, **drive)
    return task, config, play(folder, config)


def start_of(times):
    return float(np.interp(0, times, np.arange(len(times))))


def run(folder, config, volts, *overrides):
    np.save(folder / "trace.npy", volts)
    arrays, result = framed(folder, config, *overrides)
    assert arrays is not None, result
    return arrays, result


@unsanitized
@pytest.mark.parametrize("case", [
    Case("modulator", 50, 2), Case("modulator", 20, 5, 0, "binary", seed=2),
    Case("overdriven", 16, 0.2, mask="levels"),
    Case("saturating", 33, 0.1, 1.4, "pedestal", seed=2),
    Case("mackey-glass", 8, 1, 3, seed=2), Case("cavity", 50, 0.2), Case("dark cavity", 20, 0.5),
    Case("modulator", 33, 0.5, poles=3, noise=0.02),
], ids=lambda case: f"{case.response} {case.nodes} {case.low_pass}")
def test_no_bench_sees_the_future_and_each_scores_as_with_the_true_timing(tmp_path, case):
    timings = ("start", "marker", "sync", "blind")
    results = try_case(tmp_path, replace(case, frames=2000), (*timings, "wrong", "wrong sync"))
    for timing in timings:
        white, ratio, used = results[timing]
        assert white > 0.97 and ratio < 1.15 and used > 0.99, timing
    assert "source.start" in results["wrong"] and "drive.sync" in results["wrong"]
    assert "sync pattern" in results["wrong sync"]


def test_a_mask_that_the_bench_hides_needs_the_timing(tmp_path):
    results = try_case(tmp_path, replace(SMALL, response="dark cavity", mask="binary", seed=1,
                                         low_pass=0.01),
                       ("blind", "start"))
    assert "source.start" in results["blind"] and results["start"][1] < 1.15


@pytest.mark.parametrize("low_pass", [0, 0.5, 5])
def test_the_simulator_cannot_predict_noise(tmp_path, low_pass):
    np.save(tmp_path / "task.npy", SMALL.task())
    result = summary({
        "task": {"kind": "file", "path": str(tmp_path / "task.npy"), "input": 0, "target": 1},
        "source": {"kind": "optoelectronic", "nodes": 20, "low_pass": low_pass, "clock_ppm": 90,
                   "noise": 0, "bits": "exact", "latency": 1e-3}, "run": {"train": 1000}})
    assert result["readouts"]["main"]["test"]["nmse"] > 0.97


@pytest.mark.parametrize("nodes, samples_per_node, ppm", [(1, 8, 300), (3, 5, -200), (30, 1, 0)])
@pytest.mark.parametrize("sync", [False, True])
def test_no_mask_and_few_nodes(tmp_path, nodes, samples_per_node, ppm, sync):
    case = replace(SMALL, nodes=nodes, mask="none", samples_per_node=samples_per_node, ppm=ppm,
                   lead=99.4)
    task, config, levels = prepare(tmp_path, case, sync=sync)
    volts, times = case.capture(levels)
    if not sync:
        config["source"]["start"] = start_of(times)
    (white, nmse), used = score(run(tmp_path, config, volts)[0], config)
    states = true_states(volts, times - (len(levels) - case.frames * nodes), nodes, case.frames)
    assert white > 0.97 and used == case.frames
    assert nmse < 1.15 * ridge_nmse(states, task[:, 1:], *split(case.frames, config))[1]


def test_a_start_is_used_on_any_trace_that_the_user_vouches_for(tmp_path):
    _, config, levels = prepare(tmp_path, replace(SMALL, samples_per_node=1))
    noise = np.random.default_rng(0).normal(size=len(levels) + 7).astype("f4")
    arrays, result = run(tmp_path, config, noise, "source.start=7", "drive.verify=false")
    np.testing.assert_allclose(arrays["states"], noise[7:].reshape(-1, 20), atol=1e-6)
    assert "must share a clock" in result["log"] and result["framer"]["ppm"] is None
    assert "drive.verify" in refusal(write_config(tmp_path, config), "source.start=7")


def test_a_late_start_is_mended_or_refused(tmp_path):
    case = replace(SMALL, low_pass=2, seed=1)
    _, config, levels = prepare(tmp_path, case)
    volts, times = case.capture(levels)
    arrays, _ = run(tmp_path, config, volts, f"source.start={start_of(times) + 2}")
    assert score(arrays, config)[0][0] > 0.97
    for late in (10, 100, 1000):
        assert "samples after the trace responds" in refusal(
            write_config(tmp_path, config), f"source.start={start_of(times) + late}")


def test_an_early_start_lacks_only_the_cables(tmp_path):
    _, config, levels = prepare(tmp_path, SMALL)
    volts, times = SMALL.capture(levels)
    scores = [score(run(tmp_path, config, volts, f"source.start={start_of(times) - early}")[0],
                    config)[0][1] for early in (0, 100, 1234)]
    assert max(scores) < 1.1 * scores[0]


def test_a_smooth_input_is_not_flattered_by_a_late_start(tmp_path):
    config = {**SMALL.config(tmp_path), "task": {"kind": "mackey_glass"}}
    volts, times = SMALL.capture(play(tmp_path, config))
    np.save(tmp_path / "trace.npy", volts)
    assert "samples after the trace responds" in refusal(
        write_config(tmp_path, config), f"source.start={start_of(times) + 100}")


@pytest.mark.parametrize("ahead", [3, 30])
def test_faint_pick_up_ahead_of_the_light(tmp_path, ahead):
    case = replace(SMALL, response="saturating", codes=1000, noise=3, seed=1)
    _, config, levels = prepare(tmp_path, case)
    volts, times = case.capture(levels)
    node = np.floor(times + ahead).astype(int)
    picked = np.where((node >= 0) & (node < len(levels)), levels[node.clip(0, len(levels) - 1)], 0)
    np.save(tmp_path / "trace.npy", volts + 20 * picked / levels.std())
    arrays, result = framed(tmp_path, config)
    assert "pick-up" in result if ahead > 20 else score(arrays, config)[0][0] > 0.97


def test_a_sync_pattern_places_a_smooth_input(tmp_path):
    case = replace(SMALL, response="dark cavity", detuning=0, ppm=-130, lead=5000.3)
    config = {**case.config(tmp_path, sync=True), "task": {"kind": "mackey_glass"}}
    volts, times = case.capture(play(tmp_path, config))
    arrays, result = run(tmp_path, config, -volts)
    assert len(arrays["states"]) == case.frames
    assert result["framer"]["latency"] == pytest.approx(5000.3e-9, abs=0.5e-9)
    assert result["framer"]["ppm"] == pytest.approx(-130, abs=3)


def test_a_capture_of_300_frames_locks(tmp_path):
    _, config, levels = prepare(tmp_path, SMALL)
    volts, _ = SMALL.capture(levels)
    arrays, _ = run(tmp_path, config, volts[70_000:100_000], "run={washout: 0, train: 200}")
    assert len(arrays["states"]) >= 298


def rested(pieces, nodes):
    """The bursts, with rests of any length between them, and where each begins."""
    rests = np.random.default_rng(0).integers(3 * nodes, 300 * nodes, len(pieces))
    rests[0] = 0
    starts = np.cumsum(rests) + np.arange(len(pieces)) * len(pieces[0])
    played = [np.r_[np.zeros(rest), piece] for rest, piece in zip(rests, pieces)]
    return np.concatenate(played), starts


@pytest.mark.parametrize("way", ["paused", "announced", "marker", "sync", "back to back", "counted",
                                 "files", "files with a start", "unannounced files"])
def test_bursts(tmp_path, way):
    drive = {"paused": {}, "unannounced files": {}, "sync": {"burst": 200, "sync": True},
             "counted": {"burst": 200, "rest": 7}}.get(way, {"burst": 200})
    task, config, levels = prepare(tmp_path, SMALL, **drive)
    config["run"].update(washout=10, train=1000)
    pieces = np.split(levels, 8)
    played, starts = (levels, 0) if way in ("back to back", "counted") else rested(pieces, 20)
    volts, times = SMALL.capture(played)
    if way == "marker":
        since = times - starts[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]
        volts = np.c_[volts, (since >= 0) & (since < 10)].astype("f4")
        config["source"].update(states=0, marker=1)
    elif "files" in way:
        for number, first in enumerate(np.searchsorted(times, starts)):
            np.save(tmp_path / f"burst{number}.npy", volts[first - 100:first + 20_200])
        config["source"].update(path="burst*.npy", **{"start": 99.5} if "start" in way else {})
    arrays, result = run(tmp_path, config, volts)
    report, flags = result["readouts"]["main"], arrays["flags"].ravel()
    used = (report["train"]["frames"] + report["test"]["frames"]) / SMALL.frames
    print(f"\n{way}: {used:.3f} of the frames are learned or scored")
    assert used > (0.85 if "burst" not in drive else 0.949)
    assert (flags & TRIAL > 0).sum() == 8 - ("burst" not in drive) and not (flags & SLIP).any()

    number = np.arange(len(flags))
    settled = number - np.maximum.accumulate(np.where(flags & TRIAL, number, 0)) >= 10
    settled &= flags & UNUSABLE == 0
    ours = ridge_nmse(arrays["states"].astype(float), arrays["targets"].astype(float),
                      settled & (number < 0.6 * len(flags)), settled & (number >= 0.6 * len(flags)))
    unbroken = true_states(*SMALL.capture(prepare(tmp_path, SMALL)[2]), 20, SMALL.frames)
    number = np.arange(SMALL.frames)
    truth = ridge_nmse(unbroken, task[:, 1:], (number >= 10) & (number < 960), number >= 960)
    assert ours[0] > 0.97 and ours[1] < 1.15 * truth[1]


@pytest.mark.parametrize("way", ["marker", "sync"])
@pytest.mark.parametrize("burst", [20, 64])
def test_short_bursts(tmp_path, way, burst):
    case = replace(SMALL, frames=640, ppm=-80, low_pass=1, seed=1)
    _, config, levels = prepare(tmp_path, case, burst=burst, sync=way == "sync")
    config["run"].update(washout=3, train=400)
    played, starts = rested(np.split(levels, 640 // burst), 2)
    volts, times = case.capture(played)
    if way == "marker":
        since = times - starts[np.maximum(np.searchsorted(starts, times, "right") - 1, 0)]
        volts = np.c_[volts, (since >= 0) & (since < 10)].astype("f4")
        config["source"].update(states=0, marker=1)
    arrays, _ = run(tmp_path, config, volts)
    assert list(np.flatnonzero(arrays["flags"] & TRIAL)) == list(range(0, 640, burst))
    inputs = np.load(tmp_path / "task.npy")[:, :1]
    settled, early = np.arange(640) % burst >= 3, np.arange(640) < 400
    white, _, own = ridge_nmse(arrays["states"].astype(float), np.c_[arrays["targets"], inputs],
                               settled & early, settled & ~early)
    assert white > 0.95 and own < 0.01


def test_a_marker_may_come_long_before_the_response(tmp_path):
    case = replace(SMALL, response="cavity", low_pass=1, seed=1)
    _, config, levels = prepare(tmp_path, case)
    volts, times = case.capture(levels)
    config["source"].update(states=0, marker=1)
    arrays, result = run(tmp_path, config, np.c_[volts, times > -207.5].astype("f4"))
    assert result["framer"]["latency"] == pytest.approx(207.5e-9, abs=0.5e-9)
    assert score(arrays, config)[1] == case.frames


def test_a_capture_may_miss_the_first_bursts(tmp_path):
    _, config, levels = prepare(tmp_path, SMALL, burst=200, sync=True)
    volts, _ = SMALL.capture(levels[len(levels) // 5:])
    _, result = run(tmp_path, config, volts, "run={washout: 10, train: 600}")
    assert "locked at frame 400 of the drive" in result["log"] and result["frames"] == 1200


@pytest.mark.parametrize("drive", [
    {"burst": 100, "rest": 5}, {"burst": 100, "sync": True}, {"burst": 75, "repeats": 3, "rest": 0},
    {"sync": True}, {"states_per_node": 3}], ids=str)
def test_the_simulator_plays_any_drive(drive):
    result = summary({"task": {"kind": "memory", "delays": 2}, "drive": {"nodes": 10, **drive},
                      "source": {"kind": "optoelectronic", "clock_ppm": 30},
                      "run": {"washout": 5, "train": 500, "frames": 900}})
    assert (result["frames"], result["dropped_frames"]) == (900, 0)
    assert result["readouts"]["main"]["test"]["nmse"] < 0.05


@pytest.mark.parametrize("way", ["whole", "bursts", "files", "loop"])
def test_eight_noisy_repeats_score_as_the_average_of_the_true_states(tmp_path, way):
    case = replace(SMALL, noise=12, frames=800)
    task, config, levels = prepare(tmp_path, case, repeats=8,
                                   burst=200 if way == "bursts" else "none")
    config["run"]["washout"] = 20
    if way == "loop":
        config["task"]["period"] = 800
    if way == "files":
        captures = [case.capture(levels[:800 * 20], seed) for seed in range(8)]
        for number, (volts, _) in enumerate(captures):
            np.save(tmp_path / f"repeat{number}.npy", volts)
        config["source"]["path"] = "repeat*.npy"
        states = np.array([true_states(*capture, 20, 800) for capture in captures])
    else:
        volts, times = case.capture(levels)
        states = true_states(volts, times, 20, 6400)
        states = (states.reshape(4, 8, 200, 20).swapaxes(0, 1) if way == "bursts" else states)
        states = states.reshape(8, 800, 20)
    arrays, result = run(tmp_path, config, volts)
    settled = np.arange(800) % (200 if way == "bursts" else 800) >= 20
    frames = [part & settled for part in split(800, config)]
    ours, truth, single = (ridge_nmse(some, task[:, 1:], *frames)[1] for some in (
        arrays["states"].astype(float), states.mean(axis=0), states[0]))
    centred = states[:, settled] - states[:, settled].mean(axis=(0, 1))
    consistency = np.corrcoef(centred.reshape(8, -1))[np.triu_indices(8, 1)].mean()
    print(f"\n{way}: NMSE {ours:.4f}, {truth:.4f} in NumPy, {single:.4f} for one; consistency "
          f"{result['framer']['consistency']:.3f}, {consistency:.3f} in NumPy")
    assert ours < 1.1 * truth < 0.9 * single
    assert result["framer"]["repeats"] > 7.95
    assert result["framer"]["consistency"] == pytest.approx(consistency, abs=0.03)


def test_two_photodiodes_with_two_states_a_node(tmp_path):
    """The second sees the light sooner, and must not see the next input either."""
    _, config, levels = prepare(tmp_path, SMALL, states_per_node=2)
    late, _ = SMALL.capture(levels)
    soon, _ = replace(SMALL, response="cavity", lead=SMALL.lead - 1.6).capture(levels)
    one, _ = run(tmp_path, config, late)
    both, _ = run(tmp_path, config, np.c_[late[:len(soon)], soon], "source.states=[0, 1]")
    assert one["states"].shape[1] == 40 and both["states"].shape[1] == 80
    (white, nmse), _ = score(both, config)
    assert white > 0.97 and nmse < score(one, config)[0][1]
    sooner, _ = replace(SMALL, lead=SMALL.lead - 25).capture(levels)
    np.save(tmp_path / "trace.npy", np.c_[late[:len(sooner)], sooner])
    assert "quickest one first" in refusal(write_config(tmp_path, config), "source.states=[0, 1]")


@pytest.mark.parametrize("trained, tested",
                         [("blind", "blind"), ("blind", "start"), ("start", "blind")])
def test_weights_carry_over_to_another_capture(tmp_path, trained, tested):
    case = replace(SMALL, low_pass=2)
    _, config, levels = prepare(tmp_path, case)
    config["readouts"]["main"]["rule"] = "ridge"
    config["task"]["target"] = 2
    scores = []
    for timing, bench, keys in (
            (trained, case, [f"control.state_directory={tmp_path}/state"]),
            (tested, replace(case, lead=77.77, ppm=-60),
             [f"readouts.main.weights={tmp_path}/state/checkpoint.main.json", "run.train=0",
              "run.washout=1060"])):
        volts, times = bench.capture(levels, seed=len(scores))
        keys += [f"source.start={start_of(times)}"] * (timing == "start")
        _, result = run(tmp_path, config, volts, *keys)
        scores.append(result["readouts"]["main"]["test"]["nmse"])
    print(f"\n{trained} to {tested}: {scores}")
    assert scores[1] < 1.1 * scores[0] and "warning" not in result["log"]
    assert "mask" in refusal(write_config(tmp_path, config), *keys, "source.seed=9")


def test_the_tables_that_go_with_a_drive(tmp_path):
    task, config, _ = prepare(tmp_path, SMALL, offset=0.25, burst=800, rest=2)
    names = {name: tmp_path / f"{name}.npy" for name in ("inputs", "targets", "mask", "marker")}
    options = [word for name, path in names.items() for word in (f"--{name}", path)]
    levels = play(tmp_path, config, *options, "--multiple", 1024)
    inputs, targets, mask, marker = map(np.load, names.values())
    np.testing.assert_allclose(np.c_[inputs, targets], task, rtol=1e-6)
    assert len(levels) == len(marker) == 32768 and levels.max() <= 1
    bursts = levels[:2 * 802 * 20].reshape(2, 802, 20) - 0.25
    product = inputs * mask.T
    np.testing.assert_allclose(bursts[:, :800].reshape(1600, 20),
                               0.75 * product / np.abs(product).max(), atol=1e-6)
    assert not bursts[:, 800:].any() and (levels[2 * 802 * 20:] == 0.25).all()
    assert list(np.flatnonzero(np.diff(marker, prepend=0) > 0)) == [0, 802 * 20]

    config["drive"]["mask_file"] = "mask.npy"
    codes = play(tmp_path, config, "--codes=0,65535", "--multiple", 1024)
    assert codes.dtype == np.uint16 and (codes == np.rint((levels + 1.0) / 2 * 65535)).mean() > 0.99
    done = reservoir("drive", tmp_path / "bench.yaml", "-o", tmp_path / "d.csv", "--json",
                     "--codes=-127,127")
    assert json.loads(done.stdout)["burst_samples"] == 802 * 20
    assert np.loadtxt(tmp_path / "d.csv", int).max() <= 127


def test_only_a_raw_trace_has_a_start():
    assert "add a drive section" in refusal({"source": {"kind": "ring", "start": 3}})


@pytest.mark.parametrize("keys", [["source.start=99.5"], []], ids=str)
def test_with_a_shared_clock_the_rise_of_a_node_is_used(tmp_path, keys):
    """Each state is then about as noisy as the mean of four of its five samples."""
    case = Case(nodes=20, low_pass=0.1, ppm=0, codes=1000, noise=0, lead=19.9, frames=1500)
    np.save(tmp_path / "task.npy", case.task())
    config = case.config(tmp_path)
    volts, _ = case.capture(play(tmp_path, config))
    states = []
    for noise in 0, 20:
        np.save(tmp_path / "trace.npy", np.random.default_rng(1).normal(volts, noise))
        states.append(framed(tmp_path, config, *keys)[0]["states"][-1000:, :-1])
    assert np.std(states[1] - states[0]) == pytest.approx(20 / np.sqrt(4), rel=0.03)
