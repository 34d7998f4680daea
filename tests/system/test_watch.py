"""`reservoir watch`, and how it and the dashboard find a daemon."""

import contextlib
import json
import os
import pty
import re
import signal
import subprocess
import sys
import termios

import pytest

from browser import on_screen
from lab import PATIENCE, RESERVOIR, RESERVOIRD, Daemon, call, reservoir, write_config

RING = {"task": {"kind": "channel"}, "source": {"kind": "ring", "nodes": 8},
        "run": {"rate": 5000, "window": 100}, "publish": {"interval": 0.02}}


@contextlib.contextmanager
def watching(*arguments, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True, **options}
    with subprocess.Popen([RESERVOIR, "watch", *arguments], **options) as process:
        try:
            yield process
        finally:
            process.kill()


def lines_of(*arguments):
    return [json.loads(line) for line in reservoir("watch", *arguments).stdout.splitlines()]


def test_a_pipe_gets_json_lines():
    with Daemon(RING) as daemon:
        lines = lines_of("--control", daemon.control, "--count=8")
        assert len(lines) == 8
        assert {line["topic"] for line in lines} == {"metrics", "weights", "outputs", "events"}
        assert all({"timestamp", "seq", "frame", "generation"} <= set(line) for line in lines)
        (line,) = lines_of("weights", "--telemetry", daemon.telemetry, "-n", 1)
        assert len(line["readouts"]["main"]["weights"][0]) == 8


def test_it_starts_first_and_follows_a_daemon_to_other_sockets(tmp_path):
    control = f"ipc://{tmp_path}/c"
    with watching("events", "--control", control) as watch:
        assert "waiting" in watch.stderr.readline()
        for _ in range(2):
            with Daemon(RING, f"control.endpoint={control}", wait=False) as daemon:
                assert json.loads(watch.stdout.readline())["kind"] == "running"
                daemon.stop()
                while json.loads(watch.stdout.readline())["kind"] != "finished":
                    pass
        watch.send_signal(signal.SIGINT)
        assert watch.wait(PATIENCE) == 0


def test_a_closed_pipe_ends_it_even_when_there_is_nothing_to_say(tmp_path):
    with watching("--control", f"ipc://{tmp_path}/c") as watch:
        watch.stdout.close()
        assert watch.wait(PATIENCE) == 0


def test_a_terminal_gets_a_view_that_fits():
    name = "<\"光\\ %s\u009b>"
    ours, theirs = pty.openpty()
    termios.tcsetwinsize(theirs, (6, 80))
    with Daemon({**RING, "readouts": {name: {}, "other": {}}}) as daemon, \
            watching("--control", daemon.control, stdout=theirs), open(ours, "rb", 0) as screen:
        os.close(theirs)
        text = b""
        while not re.search(rb"other +training.*STALE.*\033\[J", text, re.S):
            text += screen.read(4096)
            if re.search(rb"other +training", text):
                daemon.process.kill()
    views = [re.sub(r"\033\[\d*(;\d+)?[A-Za-z]|\r", "", view).splitlines()
             for view in text.decode(errors="ignore").split("\033[J")]
    assert all(len(view) < 6 and all(len(row) <= 80 for row in view) for view in views)
    assert any(row.startswith("<\"光\\ %s > ") for view in views for row in view)


def test_a_late_terminal_gets_the_reasons_and_whole_names():
    names = [f"the_equaliser_with_a_step_of_{step}" for step in ["one", "two"]]
    wild = {name: {"rule": "lms", "step": 1e9} for name in names}
    with Daemon({**RING, "readouts": wild}) as daemon:
        daemon.until(lambda now: now["readouts"][names[1]]["divergences"])
        daemon.ask("freeze")
        text = on_screen(daemon, b"two: the output blew up")
    assert all(f"\033[K{name}\r\n".encode() in text for name in names)


def test_a_terminal_is_told_of_chance_and_of_repeats():
    with Daemon(RING, "source.input_gain=0", "task.period=200", "run.train=200") as daemon:
        text = on_screen(daemon, b"times over")
    assert b"no better than chance" in text
    assert re.search(rb"so far +BER.*main +testing( +\S+){3}( +\d\.\d\de-01){2}", text, re.S)


def test_curve(tmp_path):
    for name in ["daemon", "friend", "stranger"]:
        reservoir("keygen", tmp_path / name)
    secure = [f"control.key={tmp_path}/daemon", f"control.allowed_keys={tmp_path}/friend.pub"]
    server = ["--server-key", tmp_path / "daemon.pub"]
    with Daemon(RING, *secure, "publish.encrypt=true") as daemon:
        assert lines_of("--control", daemon.control, "--key", tmp_path / "friend", *server, "-n", 1)
        with watching("--control", daemon.control) as watch:
            assert "give --key" in watch.stderr.readline()
        with watching("--control", daemon.control, "--key", tmp_path / "stranger",
                      *server) as watch:
            assert any("refused" in line for line in watch.stderr)


@pytest.mark.parametrize("sockets", [["control.endpoint=off"], ["publish.telemetry=tcp://*:7000"]])
def test_it_needs_no_options(tmp_path, sockets):
    """In a network of its own, so that the default ports are certainly free."""
    isolated = ["unshare", "--map-root-user", "--net"]
    if call(*isolated, "true", status=None).returncode:
        pytest.skip("no network namespaces here")
    script = """if True:
        import fcntl, socket, struct, subprocess, sys
        SIOCSIFFLAGS, IFF_UP = 0x8914, 1
        fcntl.ioctl(socket.socket(), SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
        daemon = subprocess.Popen(sys.argv[2:], stdout=subprocess.DEVNULL)
        try:
            subprocess.run([sys.argv[1], "watch", "metrics", "--count=1"], timeout=100)
        finally:
            daemon.kill()"""
    environment = {**os.environ, "XDG_RUNTIME_DIR": str(tmp_path), "RESERVOIRD_CONTROL": ""}
    done = call(*isolated, sys.executable, "-c", script, RESERVOIR, RESERVOIRD,
                write_config(tmp_path, RING), "--set", *sockets, env=environment)
    assert "ser" in json.loads(done.stdout)


@pytest.mark.parametrize("arguments, words", [
    (["metric"], "not a topic"),
    (["--count=0"], "--count"),
    (["--telemetry=9872"], "not an endpoint"),
    (["--control=bench"], "not an endpoint"),
    (["--key=mine"], "--server-key"),
])
def test_bad_usage(tmp_path, arguments, words):
    control = f"--control=ipc://{tmp_path}/c"
    assert words in reservoir("watch", control, *arguments, status=2).stderr
