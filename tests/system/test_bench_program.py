"""The daemon and a lab's program, when one of them fails or is changed."""
import contextlib
import json
import os
import random
import re
import signal
import socket
import stat
import subprocess
import sys
import threading

import numpy as np
import pytest
import yaml
import zmq

from calls import Loop, daemon_at, endpoint, recorded, recording, run, serving
from lab import BUILD, PATIENCE, ROOT, Daemon, only_recording, reservoir, summary, write_config
from reservoird import DaemonGone, Feed, Flag, NoDaemon
from reservoird.bench import BenchError, serve

# Each state is the input, so a target that shifts cannot hide.
ECHO = {"task": {"kind": "channel"}, "source": {"kind": "bench", "nodes": 2, "frames": 50},
        "readouts": {"main": {"rule": "rls"}}, "run": {"train": 200, "frames": 500}}
SAMPLES = {**ECHO, "source": {"kind": "bench"}, "drive": {"nodes": 20},
           "run": {"washout": 10, "train": 1000, "frames": 4000}}
ENVIRONMENT = {**os.environ, "PYTHONPATH": f"{ROOT}/tools/python:{ROOT}/tests"}


def echo(request):
    return request.drive.repeat(2, axis=1)


def assert_echoed(folder, frames=500):
    record = recorded(folder)
    assert list(record.frames) == list(range(frames))
    assert np.array_equal(record.states, record.inputs.repeat(2, axis=1))
    return record


@contextlib.contextmanager
def dealer(folder):
    with zmq.Context.instance().socket(zmq.DEALER) as bare:
        bare.linger, bare.rcvtimeo = 0, PATIENCE * 1000
        bare.connect(endpoint(folder))
        yield bare


def test_the_example_of_the_page_runs_on_a_socket_that_only_its_owner_can_use(tmp_path):
    page = (ROOT / "docs/bench.md").read_text()
    program, config = re.findall(r"```\w+\n(.*?)```", page, re.S)[-2:]
    environment = {**ENVIRONMENT, "XDG_RUNTIME_DIR": str(tmp_path)}
    with Daemon(yaml.safe_load(config), env=environment) as daemon:
        assert stat.S_IMODE((tmp_path / "reservoird/bench").stat().st_mode) == 0o600
        subprocess.run([sys.executable, "-c", program], env=environment, check=True)
        assert daemon.summary()["readouts"]["main"]["test"]["ser"] < 0.1
    assert not (tmp_path / "reservoird/bench").exists()


def test_a_client_written_from_the_page_alone(tmp_path):
    kinds = []
    with daemon_at(tmp_path, ECHO, recording(tmp_path), "source.attributes={laser: {on: true}}") \
            as daemon, dealer(tmp_path) as bare:
        bare.send_json({"hello": 1})
        while "end" not in kinds:
            header, *arrays = bare.recv_multipart()
            header = json.loads(header)
            kinds.append(header["kind"])
            if len(kinds) == 3:
                bare.send_json({"call": header["call"], "error": "no trigger"})
            elif header["kind"] == "call":
                assert header["attributes"] == {"laser": {"on": True}}
                states = np.frombuffer(arrays[0], "<f4").reshape(header["shape"]).repeat(2, axis=1)
                reply = {"call": float(header["call"]), "shape": states.shape}
                bare.send_multipart([json.dumps(reply).encode(), states.tobytes()])
        assert "no trigger" in daemon.summary()["source"]["error"]
    assert kinds == ["call"] * 3 + ["park"] + ["call"] * 8 + ["end"]
    assert_echoed(tmp_path)


@pytest.mark.parametrize("parts", [
    [b""], [b"[1"], [b'{"call": "x"}', b""], [b'{"call": CALL}'], [b"a"] * 9,
    [b'{"call": CALL, "shape": [50, 2]}', bytes(399)],
    [b'{"call": CALL, "shape": [-50, -2]}', bytes(400)],
    [b'{"call": CALL, "shape": [1e300, 0]}', b""],
])
def test_a_malformed_answer_fails_its_call(tmp_path, parts):
    with daemon_at(tmp_path, ECHO) as daemon, dealer(tmp_path) as bare:
        bare.send_json({"hello": 1})
        call = json.loads(bare.recv_multipart()[0])["call"]
        bare.send_multipart([part.replace(b"CALL", b"%d" % call) for part in parts])
        assert bare.recv_json()["kind"] == "park"
        assert json.loads(bare.recv_multipart()[0])["first_frame"] == 0
        assert daemon.stop()["frames"] == 0


FAULTS = {
    "ZeroDivisionError": lambda request: 1 / 0,
    r"shape \(2, 50\), and should have \(50, 2\)": lambda request: echo(request).T,
    r"shape \(49, 2\)": lambda request: echo(request)[1:],
    "row 0 of the answer holds -?nan": lambda request: echo(request) * np.nan,
    "holds -?9.9e\\+37": lambda request: np.full((50, 2), 9.9e37),
    "two arrays": lambda request: (echo(request), echo(request)),
    "not NoneType": lambda request: None,
    "not complex": lambda request: echo(request) * 1j,
}


@pytest.mark.parametrize("message", FAULTS)
def test_a_fault_reaches_both_ends_and_another_program_carries_on(tmp_path, caplog, message):
    parked = []

    def faulty(request):
        return (FAULTS[message] if request.first_frame == 300 else echo)(request)

    with daemon_at(tmp_path, ECHO, recording(tmp_path)) as daemon:
        with pytest.raises((BenchError, ZeroDivisionError, TypeError)) as raised:
            serve(faulty, endpoint(tmp_path), park=lambda: parked.append(1))
        assert len(parked) == 3 and re.search(message, repr(raised.value))
        assert re.search(message, caplog.text)
        status = daemon.until(lambda now: now["source"]["failed_calls"] == 3)
        assert status["source"]["waiting"] and re.search(message, status["source"]["error"])
        serve(echo, endpoint(tmp_path))
        result = daemon.summary()
        assert re.search(message, daemon.log())
    assert list(np.flatnonzero(assert_echoed(tmp_path).flags & Flag.TRIAL)) == [0, 300]
    assert result["readouts"]["main"]["test"] == run(
        tmp_path, ECHO, echo)["readouts"]["main"]["test"]


@pytest.mark.parametrize("command", [["reservoird"], ["reservoir", "fit"]])
def test_a_run_says_that_it_waits_and_tells_the_program_why_it_failed(tmp_path, command):
    config = write_config(tmp_path, {**SAMPLES, "readouts": {"main": {"rule": "ridge"}}})
    keys = [f"source.endpoint={endpoint(tmp_path)}", "publish={telemetry: off, stream: off}",
            "control.endpoint=off"]
    with subprocess.Popen([BUILD / command[0], *command[1:], config, *(f"--set={k}" for k in keys)],
                          stderr=subprocess.PIPE, text=True) as process:
        try:
            assert any("waiting for the bench's program" in line for line in process.stderr)
            with pytest.raises(DaemonGone, match="no lock .* the trace is flat"):
                serve(lambda request: 0 * request.drive, endpoint(tmp_path), wait=PATIENCE)
            assert process.wait() == 2
        finally:
            process.kill()


@pytest.mark.parametrize("overrides", [[], ["drive.sync=true"], ["drive.burst=200"]])
def test_a_trace_carries_on_after_a_failed_call(tmp_path, overrides):
    loop, failures = Loop(20), [2000]

    def bench(request):
        trace = loop.samples(request)
        return trace[:-9] if request.first_frame in failures and failures.pop() else trace

    result = run(tmp_path, SAMPLES, bench, *overrides)
    assert "should have" in result["source"]["error"] and result["dropped_frames"] < 10
    assert result["readouts"]["main"]["test"]["frames"] > 2800
    assert result["readouts"]["main"]["test"]["nmse"] < 0.1


def test_a_late_answer_is_not_taken_for_another_call_s(tmp_path):
    slow = [100]

    def bench(request):
        if request.first_frame in slow and slow.pop():
            daemon.set("source.timeout=0.05")
            daemon.until(lambda now: "source.timeout" in (now["source"]["error"] or ""))
            daemon.set("source.timeout=never")
            return echo(request) + 1
        return echo(request)

    with daemon_at(tmp_path, ECHO, recording(tmp_path)) as daemon:
        serve(bench, endpoint(tmp_path))
        assert daemon.summary()["source"]["failed_calls"] == 1
    assert not (assert_echoed(tmp_path).flags & Flag.STALE).any()


def test_a_second_program_takes_over_from_one_that_hangs(tmp_path):
    with daemon_at(tmp_path, ECHO, recording(tmp_path)) as daemon, dealer(tmp_path) as hung:
        hung.send_json({"hello": 1})
        call = json.loads(hung.recv_multipart()[0])["call"]

        def bench(request):
            if request.first_frame == 0:
                assert "taken over" in hung.recv_json()["error"]
                hung.send_multipart([b'{"call": %d, "shape": [50, 2]}' % (call + 1), bytes(400)])
                assert hung.recv_json()["kind"] == "end"
            return echo(request)

        serve(bench, endpoint(tmp_path))
        assert daemon.summary()["source"]["failed_calls"] == 1
    assert_echoed(tmp_path)


def program(folder, function, park=bool):
    """The lab's program as a process. It is forked, as starting Python would take far longer."""
    pid = os.fork()
    if pid == 0:
        try:
            serve(function, endpoint(folder), park=park)
        finally:
            os._exit(0)
    return pid


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("way", ["states", "samples"])
def test_killing_the_program_at_random_moments_loses_no_frame(tmp_path, way):
    config = {**ECHO, "source": {"kind": "bench", "nodes": 20, "burst": 200}} \
        if way == "states" else {**SAMPLES, "drive": {"nodes": 20, "burst": 200}}
    bench, moments, kills = getattr(Loop(20), way), random.Random(1), 15
    # Paced, so that a stall of this test does not pile up frames.
    with daemon_at(tmp_path, config, "run={washout: 10, train: 2000, rate: 50000}",
                   recording(tmp_path / "killed")) as daemon:
        for killed in range(kills):
            pid = program(tmp_path, bench)
            daemon.until(lambda now: now["source"]["reconnects"] == killed)
            daemon.advance(400)
            threading.Event().wait(moments.uniform(0, 0.004))
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        daemon.until(lambda now: now["source"]["waiting"])
        result = daemon.stop()
    print(kills, "kills voided", result["source"]["failed_calls"], "calls")
    assert result["dropped_frames"] == 0 and result["source"]["failed_calls"] <= kills
    frames = result["frames"]
    run(tmp_path, config, bench, f"run={{washout: 10, train: 2000, frames: {frames + 200}}}",
        recording(tmp_path / "calm"))
    troubled, calm = (recorded(tmp_path / name) for name in ("killed", "calm"))
    for name in "frames", "states", "targets", "flags":
        assert np.array_equal(getattr(troubled, name), getattr(calm, name)[:frames])


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGHUP, signal.SIGINT])
def test_a_program_that_is_ended_parks(tmp_path, how):
    with daemon_at(tmp_path, ECHO, "run={rate: 1000}") as daemon:
        before = signal.signal(how, signal.default_int_handler if how == signal.SIGINT
                               else signal.SIG_DFL)
        pid = program(tmp_path, echo, (tmp_path / "parked").touch)
        signal.signal(how, before)
        daemon.advance(1)
        os.kill(pid, how)
        os.waitpid(pid, 0)
    assert (tmp_path / "parked").exists()


@pytest.mark.parametrize("how", [signal.SIGKILL, signal.SIGTERM])
def test_the_program_parks_when_the_daemon_ends_during_a_call(tmp_path, how):
    def bench(request):
        daemon.process.send_signal(how)
        daemon.process.wait()
        return echo(request)

    parked = []
    with daemon_at(tmp_path, ECHO) as daemon:
        with pytest.raises(DaemonGone) if how == signal.SIGKILL else contextlib.nullcontext():
            serve(bench, endpoint(tmp_path), park=lambda: parked.append(1))
    assert parked == [1]


@pytest.mark.threaded
@pytest.mark.parametrize("overrides", [
    ["drive=null", "source.nodes=20"], [], ["drive.burst=200"],
    ["drive.burst=200", "drive.repeats=2"]])
def test_no_frame_from_before_a_reload_is_used_after_it_and_the_run_replays(tmp_path, overrides):
    loop = Loop(20, swing=0.1 if "drive=null" in overrides else 0.35)

    def bench(request):
        return (loop.samples if request.rate else loop.states)(request) + request.attributes["lift"]

    with daemon_at(tmp_path, SAMPLES, "run={washout: 10, rate: 30000}", recording(tmp_path),
                   "source.attributes.lift=0", *overrides) as daemon, serving(tmp_path, bench):
        changes = []
        for lift in 4, 8, 12:
            daemon.advance(3100)
            changes.append(daemon.set(f"source.attributes.lift={lift}")["frame"])
        daemon.advance(3100)
        original = daemon.stop()
    record = recorded(tmp_path)
    used = record.flags & (Flag.STALE | Flag.UNLOCKED) == 0
    lifts = 4 * np.searchsorted(changes, record.frames.astype(int), "right")
    assert abs(record.states[used] - lifts[used, None]).max() < 1
    assert used.sum() > original["frames"] - 3 * 2100 and used[-1]
    path = only_recording(tmp_path / "runs")
    replayed = summary({"source": {"kind": "file", "path": str(path)}})
    assert replayed["replay"]["exact"] and replayed["readouts"] == original["readouts"]


@pytest.mark.parametrize("config", [ECHO, {**SAMPLES, "drive": {"nodes": 20, "burst": 200}}])
def test_a_run_can_be_made_longer(tmp_path, config):
    def bench(request):
        if request.first_frame == 0:
            daemon.set("run.frames=5000")
        return Loop(20).samples(request) if request.rate else echo(request)

    with daemon_at(tmp_path, config) as daemon:
        serve(bench, endpoint(tmp_path))
        result = daemon.summary()
    assert (result["frames"], result["dropped_frames"]) == (5000, 0)


@pytest.mark.parametrize("kind", ["bench", "stream"])
def test_over_tcp_only_listed_keys_are_let_in(tmp_path, kind):
    for name in "daemon", "lab", "stranger":
        reservoir("keygen", tmp_path / name)
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"tcp://127.0.0.1:{free.getsockname()[1]}"
    source = ECHO["source"] if kind == "bench" else {"kind": kind, "channels": 2, "encrypt": True}

    def work(**keys):
        if kind == "bench":
            return serve(echo, address, wait=PATIENCE, **keys)
        with Feed(address, 2, wait=PATIENCE, **keys) as feed:
            feed.send(np.random.default_rng(1).normal(size=(500, 2)))

    with Daemon({**ECHO, "source": {**source, "endpoint": address}},
                f"control.key={tmp_path}/daemon",
                f"control.allowed_keys={tmp_path}/lab.pub") as daemon:
        for keys in {}, {"key": tmp_path / "stranger", "server_key": tmp_path / "daemon.pub"}:
            with pytest.raises(NoDaemon, match="refused"):
                work(**keys)
        work(key=tmp_path / "lab", server_key=tmp_path / "daemon.pub")
        assert daemon.summary()["frames"] == 500
