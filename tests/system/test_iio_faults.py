"""The instrument goes away, and the daemon neither dies nor hangs."""

import pytest

from rig import DAC, NETWORK, URIS, Rig
from rig.benches import Recording, capture, frozen, logged, ring_bench, ring_rig

PARK = 250


def waiting(now):
    return now["source"]["waiting"]


def learned(now):
    return now["readouts"]["main"]["test"]["frames"] > 200


@pytest.mark.parametrize("fault", ["killed", "frozen"])
def test_weights_and_alignment_outlast_iiod(fault):
    with ring_rig() as rig:
        config = ring_bench(rig.serve(NETWORK), timeout=0.5, kernel_buffers=50)
        with rig.daemon(config, "run={washout: 600, train: 1500}") as daemon:
            daemon.until(learned)
            if fault == "killed":
                rig.kill_iiod()
                daemon.until(waiting)
                logged(daemon, "cannot reach")
                rig.start_iiod()
            else:
                with frozen(rig.iiod):
                    daemon.until(waiting)
            before = daemon.status()["readouts"]["main"]["test"]["frames"]
            daemon.until(lambda now: now["readouts"]["main"]["test"]["frames"] > before + 1500)
            # Parked as soon as the link was back, before the drive went on.
            assert (rig.played()[:, 0] == PARK).sum() >= 40
            result = daemon.stop()
    assert result["source"]["reconnects"] >= 1
    assert result["readouts"]["main"]["train"]["frames"] <= 1500
    assert result["readouts"]["main"]["test"]["ser"] < 0.05


@pytest.mark.parametrize("uri", URIS)
def test_a_silent_adc_parks_the_dac_until_it_is_back(uri):
    with ring_rig() as rig:
        with rig.daemon(ring_bench(rig.serve(uri), timeout=0.3, kernel_buffers=20)) as daemon:
            daemon.advance(100)
            rig.write(DAC, {"out_voltage0_raw": 1})
            rig.silence()
            logged(daemon, "no samples from the ADC")
            daemon.until(lambda now: rig.read(DAC, "out_voltage0_raw") == str(PARK))
            rig.resume()
            daemon.until(lambda now: not waiting(now) and now["framer"]["locked"])
            assert daemon.stop()["source"]["reconnects"] >= 1


def test_counting_does_not_pretend_to_outlast_a_break(tmp_path):
    with Rig() as rig, rig.daemon(capture(timeout=0.3), f"record.path={tmp_path}") as daemon:
        daemon.advance(100)
        rig.silence()
        daemon.until(waiting)
        rig.resume()
        daemon.advance(100)
        assert daemon.stop()["dropped_frames"] > 100
    got = Recording(tmp_path)
    assert not got.usable[-1] and not got.ramp_offsets()[got.usable].any()


def test_counting_waits_for_the_generator_to_start():
    with Rig() as rig:
        rig.silence()
        with rig.daemon(capture(timeout=0.1)) as daemon:
            logged(daemon, "waiting for its clock or trigger")
            assert "reconnecting" not in daemon.log()
            rig.resume()
            daemon.until(lambda now: now["readouts"]["main"]["train"]["frames"] > 0)


def test_it_waits_for_an_instrument_that_is_not_up_yet():
    with Rig() as rig, rig.daemon(capture(NETWORK)) as daemon:
        logged(daemon, "cannot reach ip:127.0.0.1")
        daemon.until(waiting)
        rig.start_iiod()
        daemon.advance(100)


@pytest.mark.parametrize("uri", URIS)
def test_it_stops_on_a_silent_device_without_waiting_for_the_timeout(uri):
    with Rig() as rig, rig.daemon(capture(rig.serve(uri))) as daemon:
        daemon.advance(50)
        rig.silence()
        daemon.stop()
        assert "no samples" not in daemon.log()


def test_it_stops_while_connecting_to_a_frozen_iiod():
    with Rig() as rig:
        rig.start_iiod()
        with frozen(rig.iiod), rig.daemon(capture(NETWORK)) as daemon:
            daemon.until(waiting)
            assert daemon.stop()["frames"] == 0


def test_it_says_so_if_it_cannot_park():
    with ring_rig() as rig, rig.daemon(ring_bench(rig.serve(NETWORK), kernel_buffers=20)) as daemon:
        daemon.advance(100)
        with frozen(rig.iiod):
            daemon.stop()
        assert "the DAC may not be parked" in daemon.log()
