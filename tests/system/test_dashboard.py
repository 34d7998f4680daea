"""`reservoir dashboard`: the server, and /metrics. test_page.py has the page."""

import json
import struct
import urllib.parse

import numpy as np
import zmq

from browser import ODD_NAME, RING, Dashboard, unpack
from lab import PATIENCE, Daemon, only_recording, reservoir, summary


def windows(view):
    return unpack(view["readouts"][0]["windows"] if view["readouts"] else "", "<f8", 7)


def test_the_view_holds_what_the_daemon_recorded(tmp_path):
    with Daemon(RING, f"record.path={tmp_path}") as daemon, \
            Dashboard("--control", daemon.control) as dashboard:
        dashboard.until(lambda view: len(windows(view)) >= 3)
        reloaded = daemon.set("readouts.2.step=0.002")["frame"]
        view = dashboard.until(lambda view: view["marks"]["reload"], "readout=2")
        daemon.stop()
    assert unpack(view["marks"]["reload"], "<f8", 2).tolist() == [[reloaded, reloaded]]

    def recorded(name):
        return np.load(only_recording(tmp_path) / f"{name}.npy")

    shown = unpack(view["readouts"][1]["windows"], "<f8", 7)
    shown = shown[shown[:, 1] > 0]
    all_windows = recorded("windows-2")
    np.testing.assert_array_equal(shown, all_windows[np.isin(all_windows[:, 0], shown[:, 0])])
    pairs = view["chosen"]["pairs"]
    end, length, frame = (pairs["stretch"][key] for key in ["end", "length", "frame"])
    expected = np.hstack([recorded("outputs-2"), recorded("targets")])
    assert length > 1
    np.testing.assert_array_equal(unpack(pairs["values"], "<f4", 2)[end - length:end],
                                  expected[frame + 1 - length:frame + 1])


def test_without_the_stream_the_curve_comes_from_the_metrics():
    with Daemon(RING, "publish.stream=off") as daemon, \
            Dashboard("--control", daemon.control) as dashboard:
        view = dashboard.until(lambda view: np.isfinite(windows(view)[:, 4]).sum() >= 2)
        assert not view["link"]["has_stream"]


def test_losses_are_shown_and_malformed_messages_are_passed_over(tmp_path):
    def metrics(seq, frame, dropped):
        body = {"seq": seq, "frame": frame, "dropped_frames": dropped, "readouts": {"main": {}}}
        telemetry.send_multipart([b"metrics", json.dumps(body).encode()])

    def states(rows, columns, body):
        header = struct.pack("<H2sIQQII", 1, b"f4", 1, 0, 0, rows, columns)
        stream.send_multipart([b"preview/states", header, body])

    context = zmq.Context.instance()
    with context.socket(zmq.XPUB) as telemetry, context.socket(zmq.XPUB) as stream:
        for name, socket in {"t": telemetry, "s": stream}.items():
            socket.linger, socket.rcvtimeo = 0, PATIENCE * 1000
            socket.bind(f"ipc://{tmp_path}/{name}")
        with Dashboard(f"--telemetry=ipc://{tmp_path}/t",
                       f"--stream=ipc://{tmp_path}/s") as dashboard:
            assert b"\1metrics" in [telemetry.recv() for _ in range(3)]
            for parts in [[b"metrics"], [b"metrics", b"{"], [b"events", b"{}"], [b"weights"] * 5]:
                telemetry.send_multipart(parts)
            for seq, (frame, dropped) in enumerate([(100, 0), (200, 7), (300, 9), (400, 9)]):
                metrics(seq, frame, dropped)
            wanted = {b"\1preview/states", b"\1block/readouts/main/windows"}
            while wanted:
                wanted.discard(stream.recv())
            for seq in [0, 1, 3]:
                header = struct.pack("<H2sIQQII", 1, b"f8", 1, seq, 0, 1, 7)
                window = struct.pack("<7d", 100 * (seq + 1), 100, 1, 0.01, 0.5, 0, 1)
                stream.send_multipart([b"block/readouts/main/windows", header, window])
            states(1000, 1000, b"short")
            states(1, 0, b"")
            states(2, 1000, np.arange(2000, dtype="<f4").tobytes())
            view = dashboard.until(lambda view: view["states"] and len(windows(view)) == 4 and
                                   view["metrics"]["frame"] == 400, "span=latest")
            telemetry.send_multipart([b"events", b'{"kind": "finished", "level": "error"}'])
            dashboard.until(lambda view: view["link"]["state"] == "failed")
    np.testing.assert_array_equal(windows(view)[:, 4], [0.5, 0.5, np.nan, 0.5])
    assert unpack(view["marks"]["gap"], "<f8", 2).tolist() == [[100, 300]]
    np.testing.assert_array_equal(unpack(view["states"]["values"], "<f4", 200).ravel(),
                                  np.arange(0, 2000, 5))


def test_switches_are_marked_where_the_gain_changes(tmp_path):
    gains, every, period, offset = [1, 0.7, 0.7], 30, 110, 17
    with zmq.Context.instance().socket(zmq.XPUB) as telemetry:
        telemetry.linger, telemetry.rcvtimeo = 0, PATIENCE * 1000
        telemetry.bind(f"ipc://{tmp_path}/t")
        with Dashboard(f"--telemetry=ipc://{tmp_path}/t") as dashboard:
            assert b"\1metrics" in [telemetry.recv() for _ in range(3)]
            rule = {"gains": gains, "every": every, "period": period, "offset": offset}
            marks = {}
            for frame in [0, 13, 400, 1000, 10**12]:
                body = {"frame": frame, "switching": rule}
                telemetry.send_multipart([b"metrics", json.dumps(body).encode()])
                dashboard.until(lambda view: (view["metrics"] or {}).get("frame") == frame)
                marks[frame] = dashboard.marks("switch")
    gain = np.array(gains)[(np.arange(1001) + offset) % period // every % len(gains)]
    assert marks[1000].tolist() == [[at, at] for at in np.flatnonzero(np.diff(gain)) + 1]
    assert marks[10**12][-1, 1] == 10**12  # too many to place, so they make a band


def test_metrics_for_prometheus():
    with Daemon(RING, "run.train=200") as daemon, \
            Dashboard("--control", daemon.control) as dashboard:
        dashboard.until(lambda view: any(r["report"]["test"]["frames"] > 99
                                         for r in view["readouts"]))
        samples = dashboard.metrics()
        assert 200 < samples["frames_total"] <= daemon.status()["frames"]
    label = f"{{readout={json.dumps(ODD_NAME, ensure_ascii=False)}}}"
    assert 0 <= samples["readout_test_ber" + label] <= samples["readout_test_ser" + label] < 0.5
    assert samples["up"] == samples["readout_test_repeats" + label] == 1
    assert samples["readout_at_chance" + label] == 0


def test_it_only_watches_and_only_under_its_own_names(tmp_path):
    nobody = f"--control=ipc://{tmp_path}/c"
    with Dashboard(nobody, "--allow-host=bench.example") as dashboard:
        address = urllib.parse.urlsplit(dashboard.url)
        assert address.hostname == "127.0.0.1"
        for host in ["localhost", "LOCALHOST:8000", "[::1]:1", "127.0.0.1", "bench.example:80"]:
            assert dashboard.get("", headers={"Host": host})[0] == 200
        for host in ["other.example", "localhost.example", "127.0.0.1.example", "192.0.2.1", ""]:
            for path in ["", "view", "metrics"]:
                assert dashboard.get(path, headers={"Host": host})[0] == 403
        assert dashboard.get("view", method="POST")[0] == 405
        assert dashboard.get("../meson.build")[0] == 404
        assert "--port" in reservoir("dashboard", nobody, "--port", address.port, status=1).stderr
    assert "--port" in reservoir("dashboard", nobody, "--port=65536", status=2).stderr
    assert "--bind" in reservoir("dashboard", nobody, "--bind=bench", status=2).stderr


def test_watching_does_not_change_the_result():
    run = ["run.train=5000", "run.frames=200000", "run.window=1000"]
    with Daemon(RING, *run, "run.rate=500") as daemon, \
            Dashboard("--control", daemon.control) as dashboard:
        daemon.subscribe("block/", stream=True, rcvhwm=1)  # and never reads
        dashboard.until(lambda view: view["states"])
        daemon.set("run.rate=max")
        watched = daemon.summary()
    assert watched["readouts"] == summary(RING, *run)["readouts"]
