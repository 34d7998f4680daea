"""What is learned through a bench that another program works."""
import numpy as np
import pytest

from calls import Loop, daemon_at, endpoint, recorded, recording, run, serving
from lab import refusal, reservoir, reservoir_json, summary, unsanitized, write_config
from numpy_bench import Bench
from reservoird import DaemonGone, Flag
from reservoird.bench import serve

CHANNEL = {"task": {"kind": "channel", "noise_amplitude": 0.1, "delay": 2},
           "readouts": {"main": {"rule": "ridge"}},
           "run": {"washout": 10, "train": 2000, "frames": 4000}}
SAMPLES = {**CHANNEL, "drive": {"nodes": 20}, "source": {"kind": "bench"}}
STATES = {**CHANNEL, "source": {"kind": "bench", "nodes": 20}}


def scores(result):
    return result["readouts"]["main"]["test"]


@unsanitized
def test_bursts_of_200_frames_equalise_as_a_continuous_capture_does(tmp_path):
    config = {**SAMPLES, "drive": {"nodes": 50, "samples_per_node": 1, "rate": 1e6},
              "task": {"kind": "channel", "snr_db": 20, "delay": 2},
              "run": {"washout": 10, "train": 6000, "frames": 30000}}
    loop, timing = Bench(start=-3), {"rate": 7.3e6, "start": 3 * 7.3}

    def capture(drive):
        return loop.capture(np.r_[drive, np.zeros(4)])[0]

    reservoir("drive", write_config(tmp_path, config), "-o", tmp_path / "drive.npy")
    np.save(tmp_path / "capture.npy", capture(np.load(tmp_path / "drive.npy")))
    whole = summary({**config, "source": {"kind": "file", "path": f"{tmp_path}/capture.npy",
                                          **timing}})
    called = run(tmp_path, {**config, "source": {"kind": "bench", **timing}},
                 lambda request: capture(request.drive), "drive.burst=200")
    print("SER in bursts", scores(called)["ser"], "and continuous", scores(whole)["ser"])
    assert called["source"]["calls"] == 150 and scores(called)["frames"] > 0.94 * 24000
    assert scores(whole)["errors"] > 20
    assert scores(called)["ser"] < min(2 * scores(whole)["ser"], 0.01)


@unsanitized
def test_evolve_finds_the_bias_through_attributes(tmp_path):
    """The loop is best near a knob of 1.1, and useless at either end of its range."""
    config = {**SAMPLES, "drive": {"nodes": 20, "burst": 200},
              "run": {"washout": 10, "rate": 60000},
              "readouts": {"main": {"rule": "rls"}},
              "source": {"kind": "bench", "attributes": {"knob": 1.9}},
              "evolve": {"keys": {"source.attributes.knob": [0, 2]}, "generations": 4,
                         "trial": {"settle": 0, "train": 1000, "test": 1000}}}
    loop, noise = Loop(20), np.random.default_rng(1)

    def bench(request):
        light = loop.run(request.drive[::4], True, request.attributes["knob"] - 1).repeat(4)
        return light + noise.normal(0, 0.005, len(light))

    with daemon_at(tmp_path, config) as daemon, serving(tmp_path, bench):
        found = reservoir_json("evolve", daemon.config, "--control", daemon.control, "-o",
                               tmp_path / "best", "--set", "evolve.score=readouts.main.test.nmse")
    print(found["best"], found["score"], "from", found["start_score"])
    assert 0.6 < found["best"]["source.attributes.knob"] < 1.6
    assert found["score"] < found["start_score"] / 4


@unsanitized
@pytest.mark.parametrize("config, way", [(STATES, "states"), (SAMPLES, "samples")])
def test_a_mackey_glass_generator_runs_free(tmp_path, config, way):
    loop, played = Loop(100, feedback=0.9, swing=0.5 if way == "states" else 0.75), []

    def bench(request):
        played.append(request.drive[0])
        return getattr(loop, way)(request)

    run(tmp_path, config, bench, "task={kind: mackey_glass}", "feedback={delay: 2, noise: 0.01}",
        "run={washout: 100, train: 3000, frames: 5100}", recording(tmp_path),
        "source.nodes=100" if way == "states" else "drive.nodes=100")
    record = recorded(tmp_path)
    outputs, targets = record.readouts["main"].outputs[3100:, 0], record.targets[3100:, 0]
    misses = np.array([np.std((outputs - targets)[:84]), outputs.mean() - targets.mean(),
                       outputs.std() - targets.std()]) / targets.std()
    print("error over 84 frames, and of the mean and the spread over 2000:", misses)
    assert abs(misses).max() < 0.3
    # What was played is the readout's own output, and not the teacher.
    played = np.ravel(played)[-1900:]
    assert max(abs(np.corrcoef(played, outputs[-1900 - back:-back])[0, 1])
               for back in (1, 2)) > 0.99999


def test_a_generator_that_runs_away_stays_within_the_limits_and_rests(tmp_path):
    loop, played = Loop(20, swing=0.5), []

    def bench(request):
        played.append(request.drive[0, 0])
        return loop.states(request) * (1 if request.first_frame < 320 else 1000)

    run(tmp_path, STATES, bench, "task={kind: sine}", "feedback.delay=1", "source.limits=0.9",
        "run={washout: 10, train: 300, frames: 400}")
    assert np.abs(played).max() == np.float32(0.9) and not any(played[-50:])


def test_a_loop_that_is_shorter_than_the_latency_does_not_pass_for_running_free(tmp_path):
    loop, cable = Loop(20, swing=0.5), [np.zeros(80)] * 3

    def bench(request):
        cable.append(loop.samples(request))
        return cable.pop(0)

    with daemon_at(tmp_path, SAMPLES, "task={kind: sine}", "feedback.delay=2",
                   "run={washout: 10, train: 300, frames: 400}") as daemon:
        with pytest.raises(DaemonGone, match="feedback.delay|source.start"):
            serve(bench, endpoint(tmp_path))
        assert daemon.process.wait() == 2


def test_a_closed_loop_spends_few_calls_on_its_lock(tmp_path):
    result = run(tmp_path, SAMPLES, Loop(20, swing=0.5).samples, "task={kind: sine}",
                 "feedback.delay=2", "run={washout: 10, train: 300, frames: 400}")
    assert result["source"]["calls"] < 400 + 270 and scores(result)["nmse"] < 0.01


def forecast_of(folder, series):
    np.savetxt(folder / "series.csv", np.c_[series[:-1], series[1:]], delimiter=",", header="u,y",
               comments="")
    return {**SAMPLES, "task": {"kind": "file", "path": f"{folder}/series.csv", "input": "u",
                                "target": "y"}}


def cut_late(samples, from_frame=0):
    """A capture that begins so many samples after the drive."""
    loop = Loop(20)
    return lambda request: np.roll(loop.samples(request),
                                   -samples * (request.first_frame >= from_frame))


@pytest.mark.parametrize("burst, samples, from_frame", [
    (20, 2, 0), (20, 120, 0), (20, 30, 2000), (60, 30, 2000), (200, 30, 0)])
def test_a_capture_that_begins_late_does_not_predict_noise(tmp_path, burst, samples, from_frame):
    config = forecast_of(tmp_path, np.random.default_rng(3).uniform(-1, 1, 4001))
    with pytest.raises(DaemonGone, match="capture (that )?begins|none of .* could be scored"):
        run(tmp_path, config, cut_late(samples, from_frame), f"drive.burst={burst}")
    if from_frame == 0:
        told = run(tmp_path, config, cut_late(samples), f"drive.burst={burst}",
                   f"source.start={-samples}")
        assert scores(told)["frames"] > 500 and scores(told)["nmse"] > 0.97


@unsanitized
@pytest.mark.parametrize("error", [0.002, 0.005, 0.01])
def test_nor_does_one_whose_clock_is_too_far_off_to_follow(tmp_path, error):
    loop = Loop(20)

    def slow_clock(request):
        trace = loop.samples(request)
        return np.interp(np.arange(len(trace)) * (1 + error), np.arange(len(trace)), trace)

    config = forecast_of(tmp_path, np.random.default_rng(3).uniform(-1, 1, 8001))
    with pytest.raises(DaemonGone, match="the rates"):
        run(tmp_path, config, slow_clock, "drive.burst=200", "run.frames=8000")


@unsanitized
@pytest.mark.parametrize("series", [
    np.random.default_rng(3).integers(2, size=1001).repeat(4), np.sin(np.arange(4001) / 3.71) > 0,
    np.random.default_rng(3).random(4001) < 0.03], ids=["telegraph", "square", "spikes"])
def test_an_input_of_two_levels_is_not_taken_for_a_late_capture(tmp_path, series):
    result = run(tmp_path, forecast_of(tmp_path, series), Loop(20).samples, "drive.burst=30")
    assert scores(result)["frames"] > 1000


@unsanitized
def test_an_echo_in_the_input_is_not_taken_for_a_late_capture(tmp_path):
    series = np.random.default_rng(3).normal(size=4001)
    for i in range(10, len(series)):
        series[i] += 0.9 * series[i - 10]
    result = run(tmp_path, forecast_of(tmp_path, series), Loop(20, 0.95, 0.05).samples,
                 "drive.burst=60")
    assert scores(result)["nmse"] < 0.7  # so the states do foresee much of it


@pytest.mark.parametrize("config, section", [(STATES, "source"), (SAMPLES, "drive")])
def test_repeats_are_averaged(tmp_path, config, section):
    def states(name, spoil, *overrides):
        loop, folder = Loop(20), tmp_path / name
        function = loop.states if config is STATES else loop.samples
        run(tmp_path, config, lambda request: function(request) + spoil(), recording(folder),
            f"{section}.burst=100", "run={washout: 10, train: 500, frames: 950}", *overrides)
        return recorded(folder).states

    offsets = iter([0.02, -0.03, 0.01] * 10)
    averaged = states("three", lambda: next(offsets), f"{section}.repeats=3")
    assert len(averaged) == 950
    assert np.allclose(averaged, states("one", lambda: 0), atol=1e-5)


@pytest.mark.parametrize("config, overrides", [
    (STATES, []), (SAMPLES, []), (SAMPLES, ["drive.burst=200"]), (SAMPLES, ["drive.burst=30"])])
def test_noise_scores_as_noise(tmp_path, config, overrides):
    noise = np.random.default_rng(2)

    def bench(request):
        return noise.normal(size=request.samples or (request.frames, 20))

    if config is SAMPLES:
        with pytest.raises(DaemonGone, match="drive.verify"):
            run(tmp_path, config, bench, *overrides)
        overrides = [*overrides, "drive.verify=false"]
    result = run(tmp_path, config, bench, "task.delay=0", *overrides)
    assert scores(result)["frames"] > 1000 and scores(result)["nmse"] > 0.97


def test_a_burst_that_comes_back_late_is_not_given_the_next_one_s_targets(tmp_path):
    loop, captures = Loop(20), []

    def bench(request):
        captures.append(loop.samples(request))
        return captures[-2 if request.first_frame == 3000 else -1]

    run(tmp_path, SAMPLES, bench, "drive.burst=200", recording(tmp_path))
    record = recorded(tmp_path)
    assert list(record.frames) == list(range(4000))
    assert list(np.flatnonzero(record.flags & Flag.UNLOCKED)) == list(range(3000, 3200))


def test_a_scope_that_always_returns_the_capture_before_gives_no_score(tmp_path):
    loop, captures = Loop(50, feedback=0.7), []

    def bench(request):
        captures.append(loop.samples(request))
        return captures[-2:][0]

    with pytest.raises(DaemonGone, match="none of the .* frames could be scored"):
        run(tmp_path, SAMPLES, bench, "drive={nodes: 50, burst: 200}", "task={kind: channel}")


def test_photodiodes_are_columns_and_whole_numbers_clip_at_their_rails(tmp_path):
    loop = Loop(20)

    def bench(request):
        codes = np.round(loop.samples(request)[:, None] * [100, -50]).astype(np.int8)
        codes[5 * 80 + 10] = 127
        return codes

    run(tmp_path, SAMPLES, bench, "source.channels=2", recording(tmp_path))
    record = recorded(tmp_path)
    clipped = record.flags & Flag.CLIPPED != 0
    assert list(np.flatnonzero(clipped)) == [5, 1005, 2005, 3005]
    assert np.allclose(record.states[~clipped, :20], -2 * record.states[~clipped, 20:], atol=1.6)


@pytest.mark.parametrize("config, override, message", [
    (STATES, "source={kind: bench}", "source.nodes: say how many states"),
    (STATES, "source.rate=1e6", "source.rate: only samples have it"),
    (STATES, "source.repeats=2", "with source.burst"),
    (STATES, "source.limits=[1, 0]", "source.limits: give one positive level"),
    (STATES, "source.attributes=[1]", "source.attributes: expected a mapping"),
    (STATES, "source.endpoint=tcp://127.0.0.1:*", "needs CURVE"),
    (SAMPLES, "source.burst=10", "this is drive.burst"),
    (SAMPLES, "drive.burst=1e9", "drive.burst: a call would hold"),
])
def test_a_bench_that_cannot_work_is_refused(config, override, message):
    assert message in refusal(config, override)
