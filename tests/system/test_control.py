"""Reloads, commands, saved weights, and who may ask for them."""

import copy
import fcntl
import json
import os
import signal
import socket
from pathlib import Path

import pytest
import zmq

from lab import SANITIZER, Daemon, reservoir, reservoir_json, summary, wait_for, write_config

RING = {
    "source": {"kind": "ring", "nodes": 20},
    "task": {"snr_db": 24, "delay": 2},
    "readouts": {"main": {"rule": "rls"}, "other": {"rule": "nlms"}},
    "run": {"washout": 50, "train": 2000, "rate": 20000},
}


def edited(section, **keys):
    config = copy.deepcopy(RING)
    config.setdefault(section, {}).update(keys)
    return config


def trained(daemon):
    return daemon.until(lambda now: now["readouts"]["main"]["test"]["frames"] > 500)


def weights_of(daemon, name="main"):
    return daemon.subscribe("weights").json()[1]["readouts"][name]["weights"]


def footprint(daemon):
    process = Path(f"/proc/{daemon.process.pid}")
    pages = int((process / "statm").read_text().split()[1])
    return pages * 4096, len(list((process / "fd").iterdir()))


def test_a_thousand_reloads_leave_no_trace():
    turns = 500 if SANITIZER == "none" else 110
    with Daemon(RING, "run.train=always") as daemon:
        for turn in range(turns):
            if turn == 100:
                memory, descriptors = footprint(daemon)
            # Each good one builds a source and a readout anew, and changes nothing for the others.
            good = edited("source", seed=1 if turn % 2 else None)
            good["readouts"]["passing"] = {"rule": "lms" if turn % 2 else "ridge"}
            assert "source" in daemon.reload(good)["rebuilt"] or turn == 0
            assert "nodez" in daemon.reload(edited("source", nodez=1), ok=False)["error"]
        assert daemon.status()["generation"] == turns + 1
        assert footprint(daemon)[1] <= descriptors + 2
        assert SANITIZER != "none" or footprint(daemon)[0] < memory + 2e6
        result = daemon.stop()
    del result["readouts"]["passing"]
    undisturbed = summary(RING, "run.train=always", f"run.frames={result['frames']}")
    assert result["dropped_frames"] == 0 and result["readouts"] == undisturbed["readouts"]


def test_a_reload_says_what_changed_and_keeps_the_rest():
    with Daemon(RING, "task.snr_db=30") as daemon:
        before, events = trained(daemon), daemon.subscribe("events")
        weights = weights_of(daemon)
        events.event("running")
        reply = daemon.reload(edited("readouts", other={"rule": "rls"}))
        assert "readouts.other.rule" in reply["changed"] and reply["rebuilt"] == ["readouts.other"]
        assert reply["generation"] == 2 and reply["frame"] >= before["frame"]
        assert events.event("reloaded")["frame"] == reply["frame"]
        assert weights_of(daemon) == weights
        assert daemon.ask("config")["config"]["task"]["snr_db"] == 30


def test_a_section_that_was_left_out_can_be_set():
    with Daemon({"source": {"kind": "ring"}, "run": {"rate": 1000}}) as daemon:
        assert daemon.set("task.snr_db=10")["changed"] == ["task.snr_db"]


def test_a_change_that_needs_a_restart_changes_nothing():
    with Daemon(RING) as daemon:
        write_config(daemon.folder, edited("source", nodes=30, bias=0.3))
        done = reservoir("reload", "--control", daemon.control, status=2)
        assert "bench.yaml:3: source.nodes: changing this needs a restart" in done.stderr
        reply = daemon.ask("config")
        assert reply["generation"] == 1 and reply["config"]["source"]["bias"] == 0.1


def test_sighup_reloads_and_undoes_set():
    with Daemon(RING) as daemon:
        reply = reservoir_json("--control", daemon.control, "set", "source.bias=0.3")
        assert reply["changed"] == ["source.bias"]
        daemon.process.send_signal(signal.SIGHUP)
        daemon.until(lambda now: now["generation"] == 3)
        assert daemon.ask("config")["config"]["source"]["bias"] == 0.1
        write_config(daemon.folder, "source: [")
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: "reload refused" in daemon.log())
        assert daemon.advance(10)["generation"] == 3


def test_train_freeze_and_reset():
    with Daemon(RING) as daemon:
        def command(*words):
            frame = reservoir_json(*words, "--control", daemon.control)["frame"]
            return frame, daemon.advance(1500)

        trained(daemon)
        frame, now = command("train", "700", "--readout", "other")
        assert now["readouts"]["other"]["train"]["frames"] == 700
        assert now["readouts"]["other"]["test"]["frames"] == now["frame"] - frame - 700
        assert now["readouts"]["main"]["train"]["frames"] == 2000
        began, now = command("train")
        assert now["readouts"]["main"]["state"] == "training"
        ended, now = command("freeze")
        assert now["readouts"]["main"]["train"]["frames"] == ended - began
        frame, now = command("reset")
        assert now["readouts"]["main"]["train"]["frames"] == min(2000, now["frame"] - frame - 50)
        assert "main" in reservoir("status", "--control", daemon.control).stdout


def test_weights_are_saved_and_loaded(tmp_path):
    with Daemon(RING, f"control.state_directory={tmp_path}") as daemon:
        trained(daemon)
        weights = weights_of(daemon)
        reservoir("save", "good", "--control", daemon.control)
        assert json.loads((tmp_path / "good.main.json").read_text())["weights"] == weights
        daemon.set("run.washout=1e12")
        daemon.ask("reset")
        assert weights_of(daemon) != weights
        reservoir("load", "good", "--control", daemon.control)
        assert weights_of(daemon)[0] == pytest.approx(weights[0], rel=1e-12)
        daemon.set("seed=2")
        assert "another set-up (seed" in daemon.ask("load", name="good", ok=False)["error"]
        daemon.ask("load", name="good", force=True)


def test_no_request_reaches_outside_the_configured_directories(tmp_path):
    with Daemon(RING, f"control.state_directory={tmp_path}/state") as daemon:
        daemon.ask("save")
        (tmp_path / "state" / "saved.main.json").rename(tmp_path / "outside.json")
        for name in ["../outside.json", str(tmp_path / "outside.json"), "..", ""]:
            for command in ["save", "load"]:
                assert "plain name" in daemon.ask(command, name=name, ok=False)["error"]
        for value in [f"readouts.main.weights={tmp_path}/outside.json", f"record.path={tmp_path}",
                      f"readouts.new={{weights: {tmp_path}/outside.json}}",
                      f"control={{state_directory: {tmp_path}}}",
                      f"task={{kind: prediction, path: {tmp_path}/outside.json}}"]:
            assert "cannot be set by a request" in daemon.set(value, ok=False)["error"]
        daemon.set("readouts={'../up': {}}", ok=False)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["outside.json", "state"]


def test_bad_and_flooding_requests_do_not_disturb_learning():
    with Daemon(RING) as daemon:
        for parts in [[b""], [b"\xff\x00"], [b"[]"], [b"[" * 100_000], [b'{"command": 1}'],
                      [b'{"command": "explode"}'], [b'{"command": "status"}', b"more"],
                      [b'{"command": "train", "frames": -1}'], [b'{"command": "set"}'],
                      [b'{"command": "freeze", "readuot": "main"}'],
                      [b'{"command": "reset", "readout": "nobody"}']]:
            assert daemon.send(*parts)["ok"] is False
        for messages in [[[b"", b"x" * 1_000_000]], [[b"no envelope"]],
                         [[b"", b'{"command": "status"}']] * 900]:
            with zmq.Context.instance().socket(zmq.DEALER) as flooder:
                flooder.linger = 0
                flooder.connect(daemon.control)
                for message in messages:
                    flooder.send_multipart(message)
                daemon.advance(500)
        result = daemon.stop()
    assert result["readouts"] == summary(RING, f"run.frames={result['frames']}")["readouts"]


def test_a_client_gives_up_on_a_frozen_or_dead_daemon():
    with Daemon(RING) as daemon:
        daemon.process.send_signal(signal.SIGSTOP)
        assert "not answer" in reservoir("status", "--control", daemon.control, status=1).stderr
        daemon.process.kill()
        daemon.process.wait()
        assert "no daemon" in reservoir("status", "--control", daemon.control, status=1).stderr


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def test_curve_admits_only_the_allowed_keys(tmp_path):
    public = {name: reservoir_json("keygen", tmp_path / name)["public_key"].encode()
              for name in ["daemon", "friend", "stranger"]}
    assert (tmp_path / "friend").stat().st_mode & 0o077 == 0
    reservoir("keygen", tmp_path / "friend", status=2)
    endpoint = f"tcp://127.0.0.1:{free_port()}"

    def ask(*words, key=None, status=None):
        keys = ["--key", tmp_path / key, "--server-key", tmp_path / "daemon.pub"] if key else []
        return reservoir(*words, "--control", endpoint, *keys, status=status)

    def listen(name):
        secret = (tmp_path / name).read_bytes().splitlines()[-1]
        return daemon.subscribe("metrics", curve_secretkey=secret, curve_publickey=public[name],
                                curve_serverkey=public["daemon"])

    with Daemon(RING, f"control={{endpoint: '{endpoint}', key: {tmp_path}/daemon, "
                      f"allowed_keys: {tmp_path}/friend.pub}}", "publish.encrypt=true",
                wait=False) as daemon:
        wait_for(lambda: ask("status", key="friend").returncode == 0)
        for key in ["stranger", None]:
            assert "refused" in ask("set", "seed=2", key=key, status=1).stderr
        outsiders, friend = [listen("stranger"), daemon.subscribe()], listen("friend")
        assert [friend.json()[1]["generation"] for _ in range(5)] == [1] * 5
        assert not any(outsider.socket.poll(0) for outsider in outsiders)


def test_a_saved_set_up_includes_the_keys_that_were_left_out(tmp_path):
    config = {"source": {"kind": "ring"}, "run": {"rate": 5000}}
    with Daemon(config, f"control.state_directory={tmp_path}") as daemon:
        daemon.ask("save")
        daemon.set("source.seed=7")
        assert "source.seed differs" in daemon.ask("load", ok=False)["error"]


def test_a_client_with_keys_can_use_a_local_socket(tmp_path):
    reservoir("keygen", tmp_path / "a")
    with Daemon(RING) as daemon:
        reservoir("status", "--control", daemon.control, "--key", tmp_path / "a",
                  "--server-key", tmp_path / "a.pub")


def test_a_log_that_nobody_reads_holds_nothing_up():
    ours, theirs = os.pipe()
    os.write(theirs, bytes(fcntl.fcntl(theirs, fcntl.F_GETPIPE_SZ)))
    with Daemon(RING, stderr=theirs) as daemon, open(ours, "rb") as log:
        os.close(theirs)
        daemon.ask("freeze")
        log.read(fcntl.fcntl(ours, fcntl.F_GETPIPE_SZ))
        daemon.stop()
        assert b"lines are missing" in log.read()
