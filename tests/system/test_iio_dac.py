"""The daemon drives the rig's DAC, and keeps what comes back aligned with the task."""

import json
import time

import numpy as np
import pytest

from lab import summary
from rig import ADC, ADC_VOLTS, DAC, NETWORK, S16, URIS, Rig, voltages
from rig.benches import (CHANNEL, DRIVE, RING_NODES, SLIP, Recording,
                         assert_a_framed_generator_runs_free, capture, dac, frozen, generator,
                         locked_again, logged, optical_bench, optical_rig, ring_bench, ring_rig,
                         run, scored, wait_until_parked)

PARK = 250


def score_more(daemon, frames):
    daemon.until(scored(daemon.status()["readouts"]["main"]["test"]["frames"] + frames))


def misaligned(got, column):
    """Usable rows whose copy of the input is not the input that they were paired with."""
    wire, inputs = got.states[got.usable, column], got.inputs[got.usable, 0]
    gain = np.median(np.diff(wire) / np.diff(inputs))  # medians, as some rows are wrong
    rest = wire - gain * inputs
    return np.flatnonzero(got.usable)[abs(rest - np.median(rest)) > 0.02 * wire.std()]


@pytest.mark.parametrize("uri", URIS)
def test_it_drives_an_optical_loop_locks_and_equalises(uri):
    with optical_rig() as rig:
        with rig.daemon(optical_bench(rig.serve(uri), kernel_buffers=200)) as daemon:
            daemon.until(scored(1))  # until the queue has filled, any delay empties it
            before = rig.underruns(), daemon.status()["source"]["underruns"]
            daemon.until(scored(6000))
            result = daemon.stop()
        assert (rig.underruns(), result["source"]["underruns"]) == before
    print("SER", result["readouts"]["main"]["test"]["ser"], "at", result["framer"]["ppm"], "ppm")
    assert result["framer"]["locked"] and result["framer"]["inverted"]
    assert result["framer"]["ppm"] == pytest.approx(80, abs=20)
    assert result["readouts"]["main"]["test"]["ser"] < 1e-3


def test_each_detector_of_a_trace_gives_its_own_nodes(tmp_path):
    with Rig("optical", adc=[S16] * 2, extra=None) as rig:
        rig.write(ADC, {"in_voltage1_scale": 2000 * ADC_VOLTS})
        config = optical_bench("local:")
        run(rig, config, "source.states=[voltage0, voltage1]", "run={train: 300, frames: 1000}",
            f"record.path={tmp_path}")
    got = Recording(tmp_path)
    first, second = np.hsplit(got.states[got.usable], 2)
    assert first.shape[1] == DRIVE["nodes"] and np.allclose(second, 2 * first, atol=1e-5)


def test_the_framer_locks_again_after_a_stall_and_after_a_dead_iiod():
    with optical_rig() as rig:
        with rig.daemon(optical_bench(rig.serve(NETWORK), kernel_buffers=40)) as daemon:
            score_more(daemon, 500)
            with frozen(daemon.process):
                time.sleep(0.7)  # the stall is the fault; a longer one does no harm
            daemon.until(lambda now: now["source"]["underruns"] and now["source"]["lost_samples"])
            score_more(daemon, 1000)
            rig.kill_iiod()
            rig.start_iiod()
            daemon.until(lambda now: now["source"]["reconnects"])
            score_more(daemon, 1000)
            result = daemon.stop()
    # One wrong lock of the two would give 0.25. The rest depends on how often the machine stalls.
    assert result["readouts"]["main"]["test"]["ser"] < 0.05


@pytest.mark.parametrize("uri, kind, zero", [("local:", "le:s12/16>>4", 0),
                                             (NETWORK, "be:u12/16>>2", 2048)])
def test_the_dac_plays_the_task_without_a_gap_and_parks(uri, kind, zero, tmp_path):
    with ring_rig(dac=[kind]) as rig:
        rig.write(DAC, {"out_voltage0_offset": -zero})
        # 2.048 V is one step past the highest code, which libiio would wrap round to the lowest.
        # The first block is long, since it alone covers the time that the second takes to come.
        wide = dac(min=-2.048, max=2.048)
        config = {**ring_bench(rig.serve(uri), dac=wide, block=4000, kernel_buffers=2),
                  "task": {"kind": "pattern", "values": [1, -1, 0.5, 0, 1, 1, -0.25]}}
        result = json.loads(run(rig, config, "run.frames=1000").stdout)
        wait_until_parked(rig, PARK + zero)
        played = rig.played()[:, 0] - zero
        assert rig.underruns() == result["source"]["underruns"] == result["dropped_frames"] == 0
        assert rig.read(DAC, "out_voltage0_raw") == str(PARK + zero)
    drive = played[played != PARK]
    assert len(drive) >= 1000
    assert np.array_equal(drive, np.resize([2047, -2048, 1024, 0, 2047, 2047, -512], len(drive)))


@pytest.mark.parametrize("uri", URIS)
def test_an_underrun_is_counted_and_the_targets_are_found_again(uri, tmp_path):
    with ring_rig() as rig:
        config = ring_bench(rig.serve(uri), states=voltages(RING_NODES + 1), kernel_buffers=30)
        with rig.daemon(config, f"record.path={tmp_path}", "run.train=1500") as daemon:
            daemon.until(scored(200))
            with frozen(daemon.process):
                time.sleep(0.6)  # the stall is the fault; a longer one does no harm
            daemon.until(lambda now: now["source"]["underruns"] > 0)
            locked_again(daemon, 1)
            score_more(daemon, 600)
            daemon.stop()
        assert rig.underruns() >= 1
    assert_slips_are_flagged(Recording(tmp_path), RING_NODES)


def assert_slips_are_flagged(got, column):
    slips = np.flatnonzero(got.flags & SLIP)
    rows = misaligned(got, column)
    rows = rows[rows < len(got.flags) - 256]  # a later one need not have shown before the stop
    assert all(np.any((slips >= row) & (slips <= row + 256)) for row in rows)
    assert got.usable[slips[0]:].sum() >= 500


def test_another_generator_is_joined_midway_and_followed_through_a_hidden_loss(tmp_path):
    summary({"task": CHANNEL, "source": {"kind": "ring", "nodes": 8}, "run": {"frames": 300000}},
            f"record.path={tmp_path / 'generator'}")
    played = Recording(tmp_path / "generator")
    table = np.hstack([played.states, -0.2 * played.inputs + 0.3])[20000:] / ADC_VOLTS
    with Rig(adc=[S16] * 9, table=np.rint(table), extra=None, rate=4000) as rig:
        config = {"task": CHANNEL, **capture(states=voltages(9), input="voltage8")}
        with rig.daemon(config, f"record.path={tmp_path / 'run'}") as daemon:
            logged(daemon, "follows the task, at its frame")
            daemon.advance(600)
            rig.drop()
            locked_again(daemon, 600)
            assert daemon.stop()["dropped_frames"] == 37
    got = Recording(tmp_path / "run")
    assert (got.flags & SLIP).any()
    assert_slips_are_flagged(got, 8)


def test_the_wrong_input_is_never_scored():
    with Rig(rate=20000) as rig, rig.daemon(capture(input="voltage1")) as daemon:
        logged(daemon, "source.input does not follow the task")
        assert daemon.stop()["readouts"]["main"]["train"]["frames"] == 0


def test_a_reload_changes_what_the_dac_plays_without_a_break(tmp_path):
    with ring_rig() as rig:
        config = ring_bench(states=voltages(RING_NODES + 1), block=2000, kernel_buffers=4)
        with rig.daemon(config, f"record.path={tmp_path}") as daemon:
            daemon.until(lambda now: now["readouts"]["main"]["train"]["frames"] > 300)
            assert "spans -2.048" in daemon.set("source.dac.max=9", ok=False)["error"]
            daemon.set("task.linear_gain=0.99")
            daemon.advance(24000)  # past both queues
            result = daemon.stop()
    got = Recording(tmp_path)
    assert result["source"]["reconnects"] == result["dropped_frames"] == 0
    assert not (got.flags & SLIP).any() and got.usable[-100:].all()


@pytest.mark.parametrize("uri, pace, delay", [
    ("local:", "lockstep", 1), (NETWORK, "lockstep", 8), ("local:", "clock", 2000),
])
def test_a_sine_generator_runs_free_through_the_converters(uri, pace, delay, tmp_path):
    train, frames = 1500, 3000 + 2 * delay
    with ring_rig(pace, rate=1000) as rig:
        run(rig, generator(rig.serve(uri), delay, pace == "lockstep"), f"record.path={tmp_path}",
            f"run={{washout: 600, train: {train}, frames: {frames}}}")
        wait_until_parked(rig, PARK)
        played = rig.played()
    got = Recording(tmp_path)
    assert np.array_equal(got.frames, np.arange(frames))
    free = np.arange(600 + train + delay, frames)
    outputs = got.outputs[free - delay, 0]
    assert np.array_equal(got.inputs[free, 0], outputs)
    assert np.allclose(played[free, 0], 2000 * np.clip(outputs, -1, 1), atol=0.6)
    assert np.allclose(played[free, 1], 1000 + 500 * outputs, atol=0.6)
    assert np.corrcoef(outputs[:500], got.targets[free[:500] - delay, 0])[0, 1] > 0.95


def test_a_generator_runs_free_through_the_framer():
    assert_a_framed_generator_runs_free("lockstep", 4)


def test_a_loop_that_runs_away_parks_until_it_trains_again():
    with ring_rig("lockstep") as rig:
        with rig.daemon(generator("local:", 4, True), "run.train=500") as daemon:
            logged(daemon, "now drives the loop")
            daemon.set("source.attributes.in_voltage3_scale=100")
            logged(daemon, "the DAC is parked")
            daemon.advance(200)
            assert (rig.played()[-100:] == PARK).all()
            daemon.ask("reset")
            daemon.ask("train")
            logged(daemon, "the DAC plays again")


def test_a_delay_that_the_bench_cannot_meet_is_refused():
    with ring_rig() as rig:
        assert "give at least" in run(rig, generator("local:", 1, False), status=2).stderr


def test_a_loop_that_keeps_running_dry_is_given_up():
    config = generator("local:", 8, False)
    with ring_rig(rate=1000) as rig, rig.daemon(config, wait=False) as daemon:
        while daemon.process.poll() is None:
            with frozen(daemon.process):
                time.sleep(0.02)
            time.sleep(0.02)
        assert daemon.process.returncode == 1 and "the DAC keeps running dry" in daemon.log()
        wait_until_parked(rig, PARK)
