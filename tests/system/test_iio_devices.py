"""What real converters and their kernels do, and what `reservoir devices` makes of them."""

import json
import time

import numpy as np
import pytest
import yaml

from lab import (CONFIGS, RESERVOIR, RESERVOIRD, call, needs_data, summary, wait_for,
                 write_config)
from rig import ADC, ADC_VOLTS, DAC, NETWORK, S16, TRIGGER, Rig, voltages
from rig.benches import (Recording, assert_the_true_rate_is_found, capture, dac, frozen, generator,
                         ring_bench, ring_rig, run, scored)
from rig.descriptions import dump

KERNELS = ["adi", "mainline"]
PARK = 250


@pytest.mark.parametrize("kernel", KERNELS)
def test_dma_drops_no_sample_of_an_odd_block_and_parks(kernel):
    pattern = [1, -1, 0.5, 0, 1, 1, -0.25]
    with ring_rig(kernel=kernel, extra=None) as rig:
        config = {**ring_bench(rig.serve(NETWORK), block=37, kernel_buffers=99),
                  "task": {"kind": "pattern", "values": pattern}}
        result = json.loads(run(rig, config, "run.frames=4000").stdout)
        played = rig.played()[:, 0]
        assert rig.underruns() == result["source"]["underruns"] == result["dropped_frames"] == 0
    drive = played[played != PARK]
    assert len(drive) >= 4000 and played[-1] == PARK
    assert np.array_equal(drive, 2000 * np.resize(pattern, len(drive)))


@pytest.mark.parametrize("kernel, stall", [("adi", 1.0), ("mainline", 1.3)])
def test_an_overflow_of_dma_is_seen_however_many_buffers_were_asked_for(kernel, stall, tmp_path):
    with Rig(kernel=kernel, extra=None) as rig:
        config = capture(rig.serve(NETWORK), block=9, kernel_buffers=200)  # 64 would last 0.3 s
        with rig.daemon(config, f"record.path={tmp_path}") as daemon:
            daemon.advance(1000)
            with frozen(daemon.process), frozen(rig.iiod):
                time.sleep(stall)  # the stall is the fault; a longer one does no harm
            daemon.until(lambda now: now["source"]["lost_samples"] > 0)
            daemon.advance(100)
            daemon.stop()
    got = Recording(tmp_path)
    assert got.usable[:900].all() and not got.usable[-1]
    assert not got.ramp_offsets()[got.usable].any()


@pytest.mark.parametrize("kernel", KERNELS)
def test_a_closed_loop_keeps_its_delay_through_dma(kernel, tmp_path):
    delay, frames = 4001, 13000
    with ring_rig(kernel=kernel, extra=None, rate=1300) as rig:  # which bears a second's stall
        rig.start_iiod()
        assert "give at least" in run(rig, generator(NETWORK, 20, False), status=2).stderr
        assert "lockstep: DMA" in run(rig, generator(NETWORK, 30, True), status=2).stderr
        done = run(rig, generator(NETWORK, delay, False), f"record.path={tmp_path}",
                   f"run={{washout: 1000, train: 4500, frames: {frames}}}")
        played = rig.played()
        assert rig.underruns() == json.loads(done.stdout)["source"]["underruns"] == 0
    got = Recording(tmp_path)
    assert np.array_equal(got.frames, np.arange(frames)) and (played[-1] == PARK).all()
    free = np.arange(5500 + delay, frames)
    assert np.allclose(played[free, 1], 1000 + 500 * got.outputs[free - delay, 0], atol=0.6)


def test_a_multiplexer_loses_nothing(tmp_path):
    with Rig(adc=[S16] * 4, rate=8000, multiplexed=True) as rig:
        config = capture(states=voltages(3), kernel_buffers=100)
        assert_the_true_rate_is_found(rig, config, 8000 / 3, tmp_path)


@needs_data
@pytest.mark.parametrize("name, adc, advice", [
    ("ad4000", "ad4000", ""), ("ad4080", "ad4080", "too small to be in millivolts"),
    ("ad4692", "ad4692", "put its true rate here"), ("ad4858", "ad4858", "too small"),
    ("ad7134", "ad4134", "cannot be read"), ("ad7768", "ad7768", ""), ("cn0540", "ad7768-1", ""),
    ("cn0554", "ad7124-8", "trigger: ad7124-8-dev1"), ("m2k-0.26", "m2k-adc", "adalm2000.yaml"),
    ("m2k-0.32", "m2k-adc", "rate: 100000"),
])
def test_what_devices_prints_for_a_real_instrument_runs(name, adc, advice):
    description = dump(name, "m2k-0.26" if name == "m2k-0.32" else None)
    with Rig(description=description, adc=adc, pace="flood", kernel="adi") as rig:
        printed = rig.call(RESERVOIR, "devices", rig.serve(NETWORK)).stdout
        assert yaml.safe_load(printed)["source"]["device"] == adc and advice in printed
        assert json.loads(run(rig, printed, "run.frames=200").stdout)["frames"] == 200


def test_devices_says_what_must_be_added():
    with Rig() as rig:
        for path in sorted(rig.path(TRIGGER, "").iterdir()):
            path.unlink()
        rig.path(TRIGGER, "").rmdir()
        rig.path(DAC, "out_voltage0_scale").unlink()
        rig.spoil(ADC, "sampling_frequency")
        printed = rig.call(RESERVOIR, "devices", "local:").stdout
    for advice in ["You must add a trigger", "put its true rate here", "scale: VOLTS}"]:
        assert advice in printed


@needs_data
def test_the_example_for_an_adc_runs(tmp_path):
    example = CONFIGS / "iio-adc.yaml"
    summary(example, "source={kind: ring, nodes: 7}", "run.frames=40000", f"record.path={tmp_path}")
    played = Recording(tmp_path)
    table = np.rint(np.hstack([played.states, played.inputs])[777:] / 0.488281e-6)
    with Rig(description=dump("ad7768"), adc="ad7768", kernel="adi", table=table) as rig:
        with rig.daemon(example, f"source.uri={rig.serve(NETWORK)}") as daemon:
            daemon.until(scored(2000))
            result = daemon.stop()
    expected = summary(example, "source={kind: ring, nodes: 7}", "run.frames=14000")
    print("NMSE", [it["readouts"]["main"]["test"]["nmse"] for it in (result, expected)])
    assert result["readouts"]["main"]["test"]["nmse"] == pytest.approx(
        expected["readouts"]["main"]["test"]["nmse"], rel=0.3)


def test_a_trigger_that_the_driver_refuses_is_named():
    with Rig() as rig:
        # This file takes only a number, so the trigger that it names is the device's own.
        rig.path(ADC, "trigger/current_trigger").unlink()
        rig.path(ADC, "trigger/current_trigger").symlink_to("/proc/self/oom_score_adj")
        rig.write("trigger1", {"name": rig.read(ADC, "trigger/current_trigger")})
        refusal = run(rig, capture(trigger="timer"), status=2).stderr
    assert "refuses timer, and already has the trigger" in refusal


@pytest.mark.parametrize("scale, doubt", [(None, "cannot be read"), (1e-4, "too small"),
                                          (0, "does not say")])
def test_a_doubtful_scale_is_reported_and_can_be_given(scale, doubt, tmp_path):
    with Rig(table=[[100, 100]]) as rig:
        rig.write(ADC, {"in_voltage0_scale": scale, "in_voltage0_offset": 10})
        if scale is None:
            rig.spoil(ADC, "in_voltage0_scale")
        assert doubt in run(rig, capture(), "run.frames=9", f"record.path={tmp_path}/a").stderr
        run(rig, capture(scale=0.5), "run.frames=9", f"record.path={tmp_path}/b")
    step = 1e-3 * scale if scale else 1
    assert np.allclose(Recording(tmp_path / "a").states, [110 * step, 100 * ADC_VOLTS])
    assert np.allclose(Recording(tmp_path / "b").states, [55, 50])


@pytest.mark.parametrize("attributes", [
    {"out_voltage0_scale": 0}, {"out_voltage0_scale": 0.001}, {"out_voltage0_scale": "?"},
    {"out_voltage0_calibscale": 1.5}, {"calibbias": 90},
])
def test_a_dac_whose_volts_are_in_doubt_is_not_driven(attributes):
    with ring_rig() as rig:
        rig.write(DAC, attributes)
        config = ring_bench(dac=dac(min=-0.002, max=0.002, park=0), kernel_buffers=10)
        assert "give them as source.dac.scale" in run(rig, config, status=2).stderr
        assert len(rig.played()) == 0 and rig.read(DAC, "out_voltage0_raw") == "1"
        with rig.daemon(config, "source.dac.scale=1e-4", "task={kind: pattern, values: [1, 0]}"):
            wait_for(lambda: len(rig.played()) > 10)
        assert abs(rig.played()).max() == 20


def test_the_dac_is_parked_before_its_range_changes():
    with ring_rig() as rig, rig.daemon(ring_bench(kernel_buffers=30)) as daemon:
        daemon.advance(100)
        daemon.set("source.attributes.dac.out_voltage1_raw=7")
        assert "no attribute" in daemon.set("source.attributes.dac.gian=2", ok=False)["error"]
        assert "reconnecting" not in daemon.log()
        daemon.set("source.attributes.dac.out_voltage0_scale=4")
        wait_for(lambda: rig.read(DAC, "out_voltage0_scale") == "4")
        changed = len(rig.played())
        daemon.advance(2000)
        assert 0.9 * 500 < abs(rig.played()[changed:, 0]).max() <= 500  # 2 V at 4 mV a step


def test_a_serial_uri_is_refused_or_works(tmp_path):
    """Only some builds of libiio have it."""
    config = write_config(tmp_path, capture("serial:/dev/null"))
    done = call(RESERVOIRD, config, "--check", status=None)
    linked = "libserialport" in call("ldd", RESERVOIRD).stdout
    assert done.returncode == 0 if linked else "built without serial ports" in done.stderr
