"""What subscribers get."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from lab import RESERVOIRD, Daemon, call, only_recording, summary, unsanitized, wait_for

RING = {"source": {"kind": "ring", "nodes": 18}, "task": {"snr_db": 20}, "run": {"rate": 5000}}


def refuse_nan(word):
    raise AssertionError(f"{word} is not JSON")


def test_a_late_joiner_gets_the_current_state_at_once():
    with Daemon(RING, "publish.interval=3600") as daemon:
        daemon.advance(1500)
        for _ in range(2):  # the second repeats the subscription of the first
            socket, bodies = daemon.subscribe().socket, {}
            while len(bodies) < 4:
                topic, body = socket.recv_multipart()  # PlotJuggler takes two parts, no more
                bodies[topic.decode()] = json.loads(body, parse_constant=refuse_nan)
            assert set(bodies) == {"metrics", "weights", "outputs", "events"}
            for body in bodies.values():
                assert body["timestamp"] > 1e9 and body["frame"] >= 1500
                assert (body["generation"], body["protocol"]) == (1, 1) and body["seq"] >= 0
            assert 0 <= bodies["metrics"]["ser"] < 0.2
            assert len(bodies["weights"]["readouts"]["main"]["weights"][0]) == 18
            assert bodies["outputs"]["readouts"]["main"]["target"][0] in (-3, -1, 1, 3)


def test_a_late_joiner_gets_the_reasons_that_still_stand():
    def reasons():
        now = daemon.subscribe("metrics").json()[1]["reasons"]
        return {(event["kind"], event["readout"]) for event in now}

    with Daemon(RING, "readouts={calm: {}, wild: {rule: lms, step: 1e9}}") as daemon:
        daemon.until(lambda now: now["readouts"]["wild"]["divergences"] > 1)
        daemon.set("run.nonsense=1", ok=False)
        wait_for(lambda: reasons() == {("diverged", "wild"), ("reload_failed", None)})
        greeting = daemon.subscribe("events").event("running")
        assert any("run.nonsense" in event["message"] for event in greeting["reasons"])
        daemon.set("readouts.wild={rule: rls}")
        assert reasons() == set()
        assert not {"reasons", "interval", "switching"} & set(daemon.stop())


def test_telemetry_counts_its_messages_and_ends_with_the_summary():
    with Daemon(RING, "publish.interval=0.01") as daemon:
        metrics, events = daemon.subscribe("metrics"), daemon.subscribe("events")
        numbers = [metrics.json()[1]["seq"] for _ in range(5)]
        assert numbers == list(range(numbers[0], numbers[0] + 5))
        events.event("running")
        result = daemon.stop()
        assert events.event("finished")["summary"] == result


def test_the_stream_carries_every_frame(tmp_path):
    names = {"block/states": "states", "block/targets": "targets", "block/inputs": "inputs",
             "block/flags": "flags", "block/readouts/main/outputs": "outputs-main"}
    with Daemon(RING, f"record.path={tmp_path}") as daemon:
        subscriber = daemon.subscribe(*names, stream=True, rcvhwm=0)
        bare = daemon.subscribe("bare/states", stream=True, rcvhwm=0).socket
        blocks = [subscriber.block() for _ in range(500)]
        key, items = bare.recv_multipart()
        daemon.stop()
    folder = only_recording(tmp_path)
    for topic, name in names.items():
        own = [(head, rows) for each, head, rows in blocks if each == topic]
        recorded = np.load(folder / f"{name}.npy")
        # The burst after a stall may be lost, which the messages' numbers then show.
        assert len(own) > 10
        for (head, rows), (later, _) in zip(own, own[1:]):
            assert rows.tobytes() == recorded[head["first"]:][:len(rows)].tobytes()
            follows = later["first"] == head["first"] + len(rows)
            assert follows == (later["seq"] == head["seq"] + 1)
    assert key == b"bare/states" and len(items) % (4 * 18) == 0
    assert items in np.load(folder / "states.npy").tobytes()


def test_only_wanted_topics_are_encoded():
    with Daemon(RING) as daemon:
        daemon.subscribe("block/flags", stream=True).block()
        daemon.advance(1000)
        assert daemon.subscribe("block/states", stream=True).block()[1]["seq"] == 0


def test_previews_skip_frames_but_no_messages():
    with Daemon(RING, "run.rate=max") as daemon:
        subscriber = daemon.subscribe("preview/states", stream=True)
        heads = [subscriber.block()[1] for _ in range(3)]
    assert [head["seq"] for head in heads] == [0, 1, 2]
    assert heads[2]["first"] - heads[0]["first"] > heads[0]["rows"] + heads[1]["rows"]


@unsanitized
def test_a_stalled_subscriber_changes_nothing_and_costs_little_memory():
    config = {"source": {"kind": "ring"}, "readouts": {"main": {"rule": "nlms"}},
              "run": {"rate": 1, "train": 100_000, "baseline": False}}
    with Daemon(config) as daemon:
        for stream in (False, True):
            daemon.subscribe(stream=stream, rcvhwm=1).socket.recv_multipart()
        daemon.set("run.rate=max", "publish.interval=0.001")
        daemon.until(lambda now: now["frame"] > 5e6 and now["dropped_messages"] > 0)
        status = Path(f"/proc/{daemon.process.pid}/status").read_text()
        result = daemon.stop()
    assert int(re.search(r"VmHWM:\s*(\d+)", status)[1]) < 64 * 1024
    assert result["readouts"] == summary(config, f"run.frames={result['frames']}")["readouts"]


@unsanitized
def test_large_weights_do_not_pile_up_for_a_stalled_subscriber():
    config = {"source": {"kind": "ring", "nodes": 1500}, "task": {"kind": "memory"},
              "readouts": {"main": {"rule": "nlms"}}, "run": {"rate": 200, "baseline": False}}
    with Daemon(config) as daemon:
        def resident():
            return int(Path(f"/proc/{daemon.process.pid}/statm").read_text().split()[1]) * 4096

        daemon.advance(60)
        stalled = daemon.subscribe("weights", rcvhwm=1).socket
        size = len(stalled.recv_multipart()[1])
        before = resident()
        for _ in range(60_000_000 // size):
            stalled.subscribe("weights")  # each brings the weights at once
            daemon.ask("train")
        assert resident() - before < 45e6


@pytest.mark.parametrize("key", ["publish.telemetry", "publish.stream", "control.endpoint"])
def test_a_second_daemon_fails_and_leaves_the_first_alone(tmp_path, key):
    with Daemon(RING) as first:
        taken = {"publish.telemetry": first.telemetry, "publish.stream": first.stream,
                 "control.endpoint": first.control}[key]
        with Daemon(RING, f"{key}={taken}", f"record.path={tmp_path}", wait=False) as second:
            assert second.process.wait() == 1
            assert f"{key}: {taken} is already in use" in second.log()
        assert not list(tmp_path.iterdir())
        first.subscribe().json()
        first.subscribe("block/flags", stream=True).block()
        first.advance(10)


def test_a_dead_daemons_socket_is_reused_but_a_file_is_not():
    with Daemon(RING) as first:
        first.process.kill()
        first.process.wait()
        with Daemon(RING, f"publish.telemetry={first.telemetry}"):
            first.subscribe().json()
        with Daemon(RING, f"publish.telemetry=ipc://{first.config}", wait=False) as second:
            assert second.process.wait() == 2 and "is not a socket" in second.log()
        assert "ring" in first.config.read_text()


def test_the_defaults_are_loopback_and_a_private_socket(tmp_path, monkeypatch):
    (tmp_path / "a.yaml").write_text("source: {kind: ring}\nrun: {rate: 100}")
    resolved = json.loads(call(RESERVOIRD, tmp_path / "a.yaml", "--check", "--json").stdout)
    assert resolved["publish"]["telemetry"] == "tcp://127.0.0.1:9872"
    assert resolved["publish"]["stream"] == "tcp://127.0.0.1:9873"
    with Daemon(RING) as other:
        monkeypatch.setenv("XDG_RUNTIME_DIR", str(other.folder))
        with Daemon(RING, "control.endpoint=default", wait=False, umask=0):
            status = [RESERVOIRD.with_name("reservoir"), "status"]
            wait_for(lambda: subprocess.run(status, capture_output=True).returncode == 0)
            assert (other.folder / "reservoird" / "control").stat().st_mode & 0o077 == 0


def test_localhost_can_be_bound():
    assert summary(RING, "publish.telemetry=tcp://localhost:*", "run.frames=10")["frames"] == 10
