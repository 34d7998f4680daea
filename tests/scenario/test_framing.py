"""The framer on traces from an independent bench, which plays the file from `reservoir drive`."""
import json
import os
import re
import signal
import subprocess

import numpy as np
import pytest

from lab import (CONFIGS, RESERVOIR, Daemon, only_recording, refusal, reservoir, reservoir_json,
                 reservoird, summary, unsanitized, wait_for, write_config)
from numpy_bench import Bench, frame_with_true_timing, least_squares, symbol_error_rate

CHANNEL = {"kind": "channel", "noise_amplitude": 0.1, "delay": 2}
WASHOUT = 100


def configure(bench, frames, task=CHANNEL, **drive):
    return {
        "task": task,
        "drive": {"nodes": bench.nodes, "rate": 3e6, "samples_per_node": 3, **drive},
        "source": {"kind": "file", "path": "trace.npy", "rate": 1e6 * bench.samples_per_node},
        "readouts": {"main": {"rule": "rls"}},
        "run": {"washout": WASHOUT, "train": frames // 3, "frames": frames},
    }


def capture(folder, bench, config, *options):
    """Writes the drive, and plays it for run.frames frames."""
    reservoir("drive", write_config(folder, config), "-o", folder / "drive.npy", *options)
    levels = np.load(folder / "drive.npy")[::config["drive"]["samples_per_node"]]
    return bench.capture(np.resize(levels, config["run"]["frames"] * bench.nodes))


def run_trace(folder, config, volts, *overrides):
    np.save(folder / "trace.npy", volts)
    done = reservoird(write_config(folder, config), *overrides)
    return json.loads(done.stdout), done.stderr


def frames_of(log, words):
    return [int(frame) for frame in re.findall(rf"frame (\d+): {words}", log)]


def true_timing_scores(folder, config, bench, volts, times, window):
    frames, train = config["run"]["frames"], config["run"]["train"]
    summary({"task": config["task"], "source": {"kind": "ring", "nodes": 1},
             "run": {"frames": frames}, "record": {"path": str(folder / "task")}})
    first = max(0, int(np.ceil(bench.start / bench.nodes)))
    targets = np.load(only_recording(folder / "task") / "targets.npy")[first:-1, 0].astype(float)
    states = frame_with_true_timing(volts, times, bench.nodes, window)[first:frames - 1]
    number = np.arange(len(states))
    outputs = least_squares(states, targets, (number >= WASHOUT) & (number < WASHOUT + train))
    outputs, targets = outputs[WASHOUT + train:], targets[WASHOUT + train:]
    return symbol_error_rate(outputs, targets), np.nanstd(outputs - targets) / targets.std()


def cut_and_compare(folder, bench, config, *options, window=(0.3, 1.0)):
    """Cuts 3001 samples out of the training, and scores beside framing with the true timing."""
    volts, times = capture(folder, bench, config, *options)
    cut = slice(len(volts) // 4, len(volts) // 4 + 3001)
    volts, times = np.delete(volts, cut), np.delete(times, cut)
    result, log = run_trace(folder, config, volts)
    (lost,), (regained,) = frames_of(log, "lost the lock"), frames_of(log, "locked again")
    assert regained - lost < 20 + 3001 / (bench.nodes * bench.samples_per_node)
    assert result["source"]["lost_samples"] == 3001
    assert result["framer"]["inverted"] == (bench.gain < 0)
    assert result["frames"] > config["run"]["frames"] - max(0, bench.start / bench.nodes) - 30
    ser, nrmse = true_timing_scores(folder, config, bench, volts, times, window)
    test = result["readouts"]["main"]["test"]
    print(f"\nSER {test['ser']} ({ser:.2e} with true timing), NRMSE {test['nrmse']:.4f} "
          f"({nrmse:.4f}), {regained - lost} frames to lock again")
    assert test["nrmse"] < 1.1 * nrmse
    return result, ser


@pytest.mark.parametrize("samples_per_node, frames, noise, loop", [
    (7.3, 24000, 0.008, None), (2, 24000, 0.004, None), (50, 6000, 0.04, None),
    (7.3, 12000, 0.015, 5000)])
def test_it_does_as_well_as_the_true_timing(tmp_path, samples_per_node, frames, noise, loop):
    bench = Bench(samples_per_node=samples_per_node, noise=noise, start=12345.6)
    config = configure(bench, frames, {**CHANNEL, "period": loop or "never"})
    result, ser = cut_and_compare(tmp_path, bench, config, *["--loop"] * bool(loop))
    assert 0 < result["readouts"]["main"]["test"]["ser"] < 1.5 * ser
    assert result["framer"]["ppm"] == pytest.approx(80, abs=1)


@pytest.mark.parametrize("bench, task, drive", [
    (Bench(ppm=-200, gain=1e-3, offset=5, ac_coupling=20, start=-7777.7), CHANNEL, {}),
    (Bench(ppm=120, ppm_at_end=150, time_constant=0.3, order=4, nodes=17), CHANNEL, {}),
    (Bench(samples_per_node=2, ppm=-7), CHANNEL, {}),
    (Bench(delay=50, inertia=5, feedback=0.9, time_constant=0.5), {"kind": "narma"},
     {"mask": "binary"}),
    (Bench(nodes=120, samples_per_node=3.3, swing=3, feedback=0.9, noise=0.03), CHANNEL, {}),
    (Bench(noise=0.06), CHANNEL, {}),
], ids=["ac coupled", "drifting", "creeping", "slow loop", "nonlinear", "noisy"])
def test_other_benches(tmp_path, bench, task, drive):
    cut_and_compare(tmp_path, bench, configure(bench, 6000, task, **drive))


def test_a_slip_leaves_no_trace_in_the_readout(tmp_path):
    bench = Bench(noise=1e-4)
    config = configure(bench, 6000)
    volts, _ = capture(tmp_path, bench, config)
    clean, _ = run_trace(tmp_path, config, volts)
    slipped, log = run_trace(tmp_path, config, np.delete(volts, [500_000, 1_500_000]))
    assert len(frames_of(log, "locked again")) == 2
    scores = [result["readouts"]["main"]["test"]["nrmse"] for result in (clean, slipped)]
    assert scores[1] < 1.03 * scores[0]


def test_a_break_in_the_drive_does_not_pass_for_noise_while_it_locks(tmp_path):
    bench = Bench(noise=1e-3)
    config = configure(bench, 6000)
    clean, _ = capture(tmp_path, bench, config)
    levels = np.load(tmp_path / "drive.npy")[::3].reshape(-1, bench.nodes)
    levels[3200:3205] = 0.125
    broken, _ = bench.capture(levels.ravel())
    lost = slice(3050 * 365, 3050 * 365 + 3001)  # so that the break is in the next lock's window
    scores = [run_trace(tmp_path, config, np.delete(volts, lost))[0]["readouts"]["main"]["test"]
              for volts in (clean, broken)]
    assert scores[1]["nrmse"] < 1.03 * scores[0]["nrmse"]
    assert scores[1]["frames"] > scores[0]["frames"] - 30


@pytest.mark.parametrize("kind", ["mackey_glass", "lorenz"])
def test_a_smooth_input_needs_the_start_of_the_drive(tmp_path, kind):
    """From there it knows the very frame, even after just one is lost."""
    frame = 30 * 3
    bench = Bench(nodes=30, samples_per_node=3, ppm=0, feedback=0.8, start=-1000.1)
    config = configure(bench, 5000, {"kind": kind})
    volts, _ = capture(tmp_path, bench, config)
    result, log = run_trace(tmp_path, config, np.delete(volts, np.r_[3200 * frame:3201 * frame]))
    assert result["framer"]["latency"] == pytest.approx(1000e-6, abs=1e-6)
    locks = re.findall(r"frame (\d+): locked (?:again )?at frame (\d+)", log)
    assert len(locks) == 2 and all(number == position for number, position in locks)
    assert result["source"]["lost_samples"] == frame

    np.save(tmp_path / "trace.npy", volts[1000 * frame:])
    message = refusal(write_config(tmp_path, config)).splitlines()[-1]
    assert "too smooth" in message and "source.start" in message and "drive.sync" in message


@pytest.fixture(scope="module")
def short_trace(tmp_path_factory):
    bench = Bench()
    config = configure(bench, 1200)
    return config, capture(tmp_path_factory.mktemp("trace"), bench, config)[0]


@pytest.mark.parametrize("spoil, overrides, reason", [
    (lambda volts: volts * 0 + 0.3, [], "flat"),
    (lambda volts: volts[:9000], [], "capture more"),
    pytest.param(np.random.default_rng(0).permutation, [], "the drive is playing",
                 marks=unsanitized),
    pytest.param(None, ["source.rate=7.4e6"], "source.rate", marks=unsanitized),
    pytest.param(None, ["drive.nodes=49"], "drive.nodes", marks=unsanitized),
    (None, ["source.seed=2"], "not through this mask"),
    pytest.param(None, ["seed=2", "source.seed=1"], "the same seed", marks=unsanitized),
    (None, ["source.rate=9e5"], "only 0.9 samples a node"),
])
def test_it_says_why_it_cannot_lock(tmp_path, short_trace, spoil, overrides, reason):
    config, volts = short_trace
    np.save(tmp_path / "trace.npy", spoil(volts) if spoil else volts)
    assert reason in refusal(write_config(tmp_path, config), *overrides).splitlines()[-1]


def test_a_loop_that_the_configuration_lacks_is_reported(tmp_path):
    bench = Bench()
    config = configure(bench, 3000)
    volts, _ = capture(tmp_path, bench, config, "--set", "run.frames=2000")
    result, log = run_trace(tmp_path, config, volts)
    assert "started again" in log and "task.period" in log and "drive.repeats" in log
    test = result["readouts"]["main"]["test"]
    assert test["ser"] < 0.01 and test["frames"] == pytest.approx(2000 - WASHOUT - 1000, abs=10)


def test_the_drive_in_each_format(tmp_path):
    (tmp_path / "mask.csv").write_text("mask\n1\n-0.5\n0.25\n0\n")
    config = write_config(tmp_path, {
        "source": {"kind": "file", "path": "not yet captured.npy", "rate": 1e7},
        "drive": {"nodes": 4, "samples_per_node": 2, "mask_file": "mask.csv"},
        "run": {"frames": 500}})
    for name in ("a.npy", "a.csv", "a.bin"):
        assert reservoir_json("drive", config, "-o", tmp_path / name)["samples"] == 4000
    drive = np.load(tmp_path / "a.npy")
    assert (drive == np.loadtxt(tmp_path / "a.csv", np.float32)).all()
    assert (drive == np.fromfile(tmp_path / "a.bin", np.float32)).all()
    assert np.allclose(drive.reshape(-1, 8), np.outer(drive[::8], np.repeat([1, -0.5, 0.25, 0], 2)))
    assert 0.5 < np.abs(drive).max() <= 1

    reservoir("drive", config, "-o", tmp_path / "a.npy", "--set", "drive.scale=9",
              "--set", "drive.clamp=0.5")
    assert np.abs(np.load(tmp_path / "a.npy")).max() == 0.5
    assert "must be 5 by 1" in reservoir("drive", config, "-o", tmp_path / "a.npy",
                                         "--set", "drive.nodes=5", status=2).stderr


def test_a_loop_fits_the_memory_and_the_configuration(tmp_path):
    command = ["drive", CONFIGS / "optoelectronic.yaml", "-o", tmp_path / "loop.npy"]
    for period in ("never", 328):
        refused = reservoir(*command, "--memory", 65536, "--set", f"task.period={period}", status=2)
        assert '"period: 327"' in refused.stderr and not list(tmp_path.iterdir())
    done = reservoir(*command, "--memory", 65536, "--set", "task.period=327")
    assert "--set task.period=327" in done.stderr
    loop = np.load(tmp_path / "loop.npy")
    reservoir(*command, "--set", "task.period=327", "--set", "run.frames=654")
    assert len(loop) == 65400 and (np.load(tmp_path / "loop.npy") == np.tile(loop, 2)).all()


def test_the_ready_made_bench():
    result = summary(CONFIGS / "optoelectronic.yaml", "run.frames=30000", "run.train=10000",
                     "source.lose_every=6000000", "source.clock_drift=10")
    assert result["readouts"]["main"]["test"]["ser"] < 1e-3
    assert result["source"]["lost_samples"] == 1000
    assert result["framer"]["latency"] == pytest.approx(0.0123, abs=2e-6)
    assert result["framer"]["ppm"] == pytest.approx(140, abs=2)


def test_an_ideal_bench_needs_no_drive_section_and_scores_as_the_ring():
    config = {"source": {"kind": "ring", "nodes": 20}, "run": {"train": 1000, "frames": 2000}}
    ideal = ["source.kind=optoelectronic", "source.low_pass=0", "source.noise=0",
             "source.bits=exact", "source.nodes=20"]
    ring, bench = (summary(config, *overrides)["readouts"]["main"]["test"]
                   for overrides in ([], ideal))
    assert bench["frames"] == ring["frames"]
    assert bench["nrmse"] == pytest.approx(ring["nrmse"], rel=1e-3)


def test_a_dark_simulator_gives_up():
    assert "the light is on" in refusal({"source": {"kind": "optoelectronic", "gain": 0}})


def test_a_closed_loop_runs_free_through_the_framer():
    done = reservoird(CONFIGS / "sine-generator.yaml", "source.kind=optoelectronic",
                      "source.latency=0.0102", "source.clock_ppm=50", "feedback.delay=60",
                      f"run.washout={WASHOUT}", "run.train=3000", "run.frames=6000")
    (free,) = frames_of(done.stderr, "the readout's output now drives the loop")
    assert free == WASHOUT + 2999 + 60 and "teacher" not in done.stderr
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["nrmse"] < 0.1


def test_gains_change_under_the_lock_and_darkness_breaks_it():
    config = {"source": {"kind": "optoelectronic", "nodes": 20}, "run": {"rate": 5000}}
    with Daemon(config) as daemon:
        daemon.advance(100)
        daemon.set("source.input_gain=0.2", "source.feedback_gain=0.7")
        assert daemon.advance(600)["framer"]["locked"] and "lost the lock" not in daemon.log()
        daemon.set("source.gain=0")
        daemon.until(lambda now: not now["framer"]["locked"])
        daemon.set("source.gain=1")
        daemon.until(lambda now: now["framer"]["locked"])


def test_a_drive_destroys_nothing(tmp_path):
    config = write_config(tmp_path, configure(Bench(), 100))
    (tmp_path / "trace.npy").write_text("measured")
    (tmp_path / "link.npy").symlink_to("trace.npy")
    for words in (["-o", "trace.npy"], ["-o", "link.npy"], ["-o", "d.npy", "--mask", "trace.npy"],
                  ["-o", "d.mat"], ["-o", "d.npy", "--marker", "./d.npy"], ["-o", config]):
        reservoir("drive", config, *words, cwd=tmp_path, status=2)
    assert (tmp_path / "trace.npy").read_text() == "measured" and len(list(tmp_path.iterdir())) == 3


def test_an_interrupted_drive_leaves_no_file(tmp_path):
    """Nobody reads the marker's pipe, so the command waits there with its waveform written."""
    config = write_config(tmp_path, configure(Bench(), 100))
    os.mkfifo(tmp_path / "pipe")
    with subprocess.Popen([RESERVOIR, "drive", config, "-o", "d.npy", "--marker", "pipe"],
                          preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
                          cwd=tmp_path) as process:
        wait_for(lambda: list(tmp_path.glob("*.partial")))
        process.send_signal(signal.SIGINT)
    assert process.returncode == -signal.SIGINT and not list(tmp_path.glob("d.npy*"))


def test_a_mask_on_a_pedestal_gives_no_false_slip(tmp_path):
    np.savetxt(tmp_path / "mask.csv", np.random.default_rng(4).uniform(1, 2, 50))
    done = reservoird({"task": {"kind": "narma"}, "source": {"kind": "optoelectronic"},
                       "drive": {"mask_file": str(tmp_path / "mask.csv")},
                       "run": {"train": 3000, "frames": 5000}})
    assert done.stderr.count("lock") - done.stderr.count("clock") == 1
