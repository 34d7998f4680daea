"""Capturing through the real libiio and iiod."""

import json
import time

import numpy as np
import pytest
import yaml

from lab import CONFIGS, RESERVOIR, RESERVOIRD, call, summary, write_config
from rig import ADC, ADC_VOLTS, NETWORK, S16, TRIGGER, URIS, Rig, voltages
from rig.benches import (CHANNEL, CLIPPED, GAP, STALE, UNLOCKED, Recording, capture, dac, frozen,
                         logged, run)

FORMATS = ["le:u8/8>>0", "be:s24/32>>8", "le:s6/8>>1", "le:s12/16>>4", "be:u12/16>>2",
           "le:s16/16X4>>0", "be:s16/16>>0", "le:u16/16>>0", "le:u32/32>>0", "le:s32/32>>0",
           "be:s40/64>>4", "le:u20/32>>0"]


def code_range(kind):
    bits = int(kind[4:kind.index("/")])
    return (-2 ** (bits - 1), 2 ** (bits - 1) - 1) if kind[3] == "s" else (0, 2 ** bits - 1)


def value_names(formats):
    return [(f"voltage{i}" + (f"/{k}" if "X" in kind else ""), kind)
            for i, kind in enumerate(formats) for k in range(4 if "X" in kind else 1)]


@pytest.mark.parametrize("uri", URIS)
@pytest.mark.parametrize("formats, counter", [
    (FORMATS, "auto"),
    (["be:s24/32>>8", "le:s12/16>>4"], "none"),  # padded at the end, which libiio overlooks
])
def test_every_format_becomes_volts(uri, formats, counter, tmp_path):
    names, kinds = zip(*value_names(formats))
    low, high = np.array([code_range(kind) for kind in kinds]).T
    table = np.random.default_rng(1).integers(low + 1, high, (100, len(names)))
    table[0], table[1] = low, high
    with Rig(adc=formats, table=table) as rig:
        # libiio's own copy of so small a scale is 0 over the network.
        rig.write(ADC, {"in_voltage0_scale": "0.000000298", "in_voltage1_offset": -7})
        run(rig, capture(rig.serve(uri), states=list(names[::-1]), counter=counter),
            "run.frames=100", f"record.path={tmp_path}")
    volts = table * ADC_VOLTS
    volts[:, 0] = table[:, 0] * 0.000000298e-3
    volts[:, 1] -= 7 * ADC_VOLTS
    got = Recording(tmp_path)
    np.testing.assert_allclose(got.states[:, ::-1], volts, rtol=1e-6, atol=1e-15)
    assert list(np.flatnonzero(got.flags & CLIPPED)) == [0, 1]


@pytest.mark.parametrize("uri", [*URIS, NETWORK + ":30431"])
def test_settings_reach_the_device_and_are_read_back(uri):
    with Rig() as rig:
        rig.write(ADC, {"in_voltage0_calibbias": 0})
        rig.path(ADC, "mode").symlink_to("/proc/self/comm")  # keeps only 15 characters
        attributes = {"in_voltage0_calibbias": 2e6, "mode": "sinc3-and-then-some",
                      "dac": {"out_voltage1_raw": 12}}
        log = run(rig, capture(rig.serve(uri), trigger="timer", rate=3000, block=25,
                               kernel_buffers=300, attributes=attributes), "run.frames=50").stderr
        assert rig.read(ADC, "trigger/current_trigger") == "timer"
        assert rig.read(TRIGGER, "sampling_frequency") == "3000"
        assert rig.read(ADC, "buffer/length") == str(25 * 300)
        assert rig.read(ADC, "in_voltage0_calibbias") == "2000000"
        assert rig.read("iio:device1", "out_voltage1_raw") == "12"
    assert "mode was set to sinc3-and-then-some, but the device made it sinc3-and-then-" in log
    assert "calibbias" not in log


def overflow(daemon, seconds):
    daemon.advance(100)
    with frozen(daemon.process):
        time.sleep(seconds)  # the stall is the fault; a longer one does no harm
    daemon.until(lambda now: now["source"]["lost_samples"] > 0)
    daemon.advance(100)
    return daemon.stop()


@pytest.mark.parametrize("uri, extra, counter", [
    ("local:", "timestamp", "auto"), (NETWORK, "timestamp", "auto"), ("local:", "count0", "count0"),
])
def test_an_overflow_is_counted_and_shifts_nothing(uri, extra, counter, tmp_path):
    with Rig(extra=extra, ppm=150) as rig:
        config = capture(rig.serve(uri), counter=counter, kernel_buffers=10)
        with rig.daemon(config, f"record.path={tmp_path}") as daemon:
            result = overflow(daemon, 0.3)
    got = Recording(tmp_path)
    holes = np.diff(got.frames) - 1
    assert result["dropped_frames"] == result["source"]["lost_samples"] == holes.sum() >= 300
    assert np.array_equal(holes > 0, got.flags[1:] & GAP > 0)
    assert got.usable.all() and not got.ramp_offsets().any()


def test_a_loss_that_only_the_clock_shows_ends_the_scoring(tmp_path):
    with Rig(extra=None) as rig:
        with rig.daemon(capture(kernel_buffers=10), f"record.path={tmp_path}") as daemon:
            result = overflow(daemon, 0.3)
            assert "with source.input they would be found again" in daemon.log()
    got = Recording(tmp_path)
    assert result["dropped_frames"] > 0
    assert got.flags[-1] & UNLOCKED and not got.ramp_offsets()[got.usable].any()


def test_channels_can_hold_the_targets():
    table = np.random.default_rng(2).integers(-9000, 9000, (1000, 3))
    table[:, 2] = table[:, 0] - 2 * table[:, 1]
    with Rig(adc=[S16] * 3, table=table, rate=5000) as rig:
        done = run(rig, capture(target="voltage2"), "run={train: 300, frames: 600}")
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["nmse"] < 1e-6


@pytest.mark.parametrize("alignment", ["target", "input", "count"])
def test_states_of_noise_score_at_chance_fresh_and_resumed(alignment, tmp_path):
    """With more features than half its frames the training fits well, so any leak would show."""
    nodes, train, frames = 60, 100, 1500
    task = {"kind": "narma"}
    summary({"task": task, "source": {"kind": "ring"}, "run": {"frames": 20000}},
            f"record.path={tmp_path / 'generator'}")
    inputs = Recording(tmp_path / "generator").inputs / ADC_VOLTS
    wired = {} if alignment == "count" else {alignment: f"voltage{nodes}"}
    config = {**capture(states=voltages(nodes), **wired), "readouts": {"main": {"rule": "rls"}},
              "run": {"washout": 200, "train": train, "frames": frames},
              "control": {"state_directory": str(tmp_path / "state")},
              **({} if alignment == "target" else {"task": task})}
    for seed, trained in [(1, train), (2, 0)]:
        noise = np.random.default_rng(seed).normal(0, 3000, (len(inputs), nodes))
        with Rig(adc=[S16] * (nodes + 1), table=np.rint(np.hstack([noise, inputs])),
                 rate=8000) as rig:
            report = json.loads(run(rig, config).stdout)["readouts"]["main"]
        print(alignment, "NMSE", report["test"]["nmse"], "over", report["test"]["frames"])
        assert report["train"]["frames"] <= trained and report["test"]["frames"] > 1000
        assert report["test"]["nmse"] > 0.98 and report["at_chance"]


@pytest.mark.parametrize("uri", URIS)
def test_a_reload_changes_attributes_without_losing_a_sample(uri, tmp_path):
    with Rig(rate=4000) as rig:
        config = {"task": CHANNEL, **capture(rig.serve(uri), kernel_buffers=100)}
        with rig.daemon(config, f"record.path={tmp_path}") as daemon:
            daemon.advance(100)
            daemon.set("task.noise_amplitude=0.2")
            reply = daemon.set("source.attributes.adc.in_voltage1_scale=0.3",
                               "source.attributes.adc.gian=2", ok=False)
            assert 'no attribute "gian"' in reply["error"]
            assert rig.read(ADC, "in_voltage1_scale") == "0.1"
            changed = daemon.set("source.attributes.in_voltage1_scale=0.2")["frame"]
            daemon.advance(4400)
            restored = daemon.reload(config)["frame"]
            assert rig.read(ADC, "in_voltage1_scale") == "0.1"
            daemon.advance(10)
            result = daemon.stop()
    got = Recording(tmp_path)
    assert result["dropped_frames"] == result["source"]["reconnects"] == 0
    assert not got.ramp_offsets().any()
    assert (got.flags[changed:changed + 4000] & STALE).all() and got.flags[restored] & STALE
    before, after = got.states[:changed], got.states[changed:restored]
    after = after[got.usable[changed:restored]]
    assert np.array_equal(before[:, 1], before[:, 0])
    assert len(after) and np.allclose(after[:, 1], 2 * after[:, 0])


def test_a_reload_of_the_rate_starts_a_new_capture():
    with Rig() as rig, rig.daemon(capture()) as daemon:
        daemon.advance(50)
        daemon.set("source.rate=3000")
        logged(daemon, "3000 samples a second")
        assert rig.read(ADC, "sampling_frequency") == "3000"


def test_a_second_client_of_iiod_is_noticed(tmp_path):
    table = np.stack([np.full(100, 111), np.full(100, 222)], axis=1)
    with Rig(table=table) as rig:
        config = capture(rig.serve(NETWORK), states=["voltage1"])
        with rig.daemon(config, f"record.path={tmp_path}") as daemon:
            daemon.advance(50)
            # Its channel fills our padding, so the scans keep their size.
            with rig.daemon(capture(NETWORK, states=["voltage0"])):
                logged(daemon, "another program has changed the ADC's channels")
            daemon.advance(50)
            daemon.stop()
    np.testing.assert_allclose(Recording(tmp_path).states, 222 * ADC_VOLTS, rtol=1e-6)


def test_what_devices_prints_is_a_configuration():
    with Rig(adc=[S16, "le:s16/16X4>>0"], table=np.ones((1, 5))) as rig:
        printed = rig.call(RESERVOIR, "devices", rig.serve(NETWORK)).stdout
        found = json.loads(rig.call(RESERVOIR, "devices", "local:", "--json").stdout)
        assert json.loads(run(rig, printed, "run.frames=20").stdout)["frames"] == 20
    assert "in_voltage0_scale = 0.1" in printed
    assert [device["name"] for device in found["devices"]] == ["adc", "dac", "timer"]
    assert yaml.safe_load(found["configuration"])["source"]["states"] == [
        "voltage0", "voltage1/0", "voltage1/1", "voltage1/2", "voltage1/3"]


def test_mistakes_about_the_instrument_are_named():
    mistakes = [
        ({"device": "adx"}, 'source.device: there is no device "adx"; the instrument has: adc'),
        ({"states": ["voltage7"]}, 'no buffered input "voltage7"; it has: voltage0'),
        ({"states": ["voltage1"]}, "from voltage1/0 to voltage1/3"),
        ({"trigger": "tick"}, 'source.trigger: there is no device "tick"'),
        ({"attributes": {"gain": 2}}, 'adc has no attribute "gain"'),
        ({"dac": dac(max=5), "input": "voltage0"}, "spans -2.048 to 2.047 V"),
    ]
    with Rig(adc=[S16, "le:s16/16X4>>0"], table=np.ones((1, 5))) as rig:
        for source, message in mistakes:
            assert message in run(rig, capture(**{"states": "voltage0", **source}), status=2).stderr


def test_no_uri_leads_to_a_search_of_the_network():
    with Rig() as rig:
        for uri in ["ip:", "ip::30431", "ip: ", "usb:", "", "localhost", "ip:host:99999"]:
            assert "does not name one instrument" in run(rig, capture(uri), status=2).stderr
        done = rig.call(RESERVOIR, "devices", "ip:absent.invalid", status=None)
    assert done.returncode in (1, 2) and 'cannot find the host "absent.invalid"' in done.stderr


@pytest.mark.parametrize("config, message", [
    (capture(states="voltage*"), "by name, not by pattern"),
    (capture(dac=dac()), "name an ADC channel that is wired to the DAC"),
    (capture(dac=dac(park=3)), "source.dac.park: 3 V is outside"),
    ({**capture(target="voltage1"), "task": CHANNEL}, "the task has targets too"),
    ({**capture(states=voltages(17)), "drive": {"nodes": 5}}, "the one channel"),
    ({**capture(), "feedback": {"delay": 5}}, "feedback: needs a DAC"),
])
def test_mistakes_that_need_no_instrument(config, message, tmp_path):
    assert message in call(RESERVOIRD, write_config(tmp_path, config), "--check", status=2).stderr


@pytest.mark.parametrize("name", ["adalm2000", "iio-adc"])
def test_the_examples_are_valid(name):
    call(RESERVOIRD, CONFIGS / f"{name}.yaml", "--check")
