"""What scenario and system tests share: running the programs as a user would."""

import json
import os
import shutil
import signal
import struct
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
import pytest
import yaml
import zmq

ROOT = Path(__file__).resolve().parent.parent
BUILD = Path(os.environ.get("RESERVOIRD_BUILD", ROOT / "build"))
CONFIGS = ROOT / "config"
DATA = ROOT.parent / "shared" / "data"
RESERVOIRD = BUILD / "reservoird"
RESERVOIR = BUILD / "reservoir"
SANITIZER = os.environ.get("RESERVOIRD_SANITIZER", "none")
NO_SOCKETS = ["publish.telemetry=off", "publish.stream=off", "control.endpoint=off"]
PATIENCE = 120

needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="no measured data beside the checkout")
unsanitized = pytest.mark.skipif(SANITIZER != "none", reason="meaningless under a sanitizer")


def wait_for(condition, what="the condition"):
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return result


def write_config(folder, config):
    """A path stays as it is; a dict or YAML text goes into a file in the folder."""
    if isinstance(config, Path):
        return config
    path, draft = Path(folder) / "bench.yaml", Path(folder) / "bench.draft"
    draft.write_text(config if isinstance(config, str) else yaml.safe_dump(config, sort_keys=False))
    return draft.replace(path)


def as_options(overrides):
    return [word for override in overrides for word in ("--set", override)]


def call(program, *arguments, status=0, **options):
    options = {"text": "input" not in options or isinstance(options["input"], str), **options}
    done = subprocess.run([program, *map(str, arguments)], capture_output=True, **options)
    assert status is None or done.returncode == status, done.stderr
    return done


def reservoir(*arguments, **options):
    return call(RESERVOIR, *arguments, **options)


def reservoir_json(*arguments, **options):
    return json.loads(reservoir(*arguments, "--json", **options).stdout)


def reservoird(config, *overrides, **options):
    """Runs an experiment to its end, unpaced and without sockets."""
    with tempfile.TemporaryDirectory() as folder:
        overrides = as_options([*NO_SOCKETS, "run.rate=max", *overrides])
        return call(RESERVOIRD, write_config(folder, config), "--json", *overrides, **options)


def summary(config, *overrides, **options):
    return json.loads(reservoird(config, *overrides, **options).stdout)


def refusal(config, *overrides, **options):
    """The message with which bad input is turned down."""
    return reservoird(config, *overrides, status=2, **options).stderr


def only_recording(parent):
    (folder,) = Path(parent).iterdir()
    return folder


class Subscriber:
    def __init__(self, endpoint, *topics, **options):
        self.socket = zmq.Context.instance().socket(zmq.SUB)
        for name, value in {"linger": 0, "rcvtimeo": PATIENCE * 1000, "reconnect_ivl": 10,
                            **options}.items():
            setattr(self.socket, name, value)
        for topic in topics or [""]:
            self.socket.subscribe(topic)
        self.socket.connect(endpoint)

    def json(self):
        topic, body = self.socket.recv_multipart()
        return topic.decode(), json.loads(body)

    def until(self, condition):
        """The first JSON body that meets the condition."""
        while not condition(body := self.json()[1]):
            pass
        return body

    def event(self, kind):
        return self.until(lambda body: body.get("kind") == kind)

    def block(self):
        topic, header, rows = self.socket.recv_multipart()
        names = ("version", "dtype", "generation", "seq", "first", "rows", "columns")
        head = dict(zip(names, struct.unpack("<H2sIQQII", header)))
        array = np.frombuffer(rows, "<" + head["dtype"].decode())
        return topic.decode(), head, array.reshape(head["rows"], head["columns"])


class Daemon:
    """A running reservoird with ipc sockets of its own. Use it in a `with`."""

    def __init__(self, config, *overrides, prefix=(), wait=True, **options):
        self.folder = Path(tempfile.mkdtemp(prefix="lab"))  # short, as socket paths must be
        self.telemetry, self.stream, self.control = (
            f"ipc://{self.folder}/{name}" for name in ("telemetry", "stream", "control"))
        self.config = write_config(self.folder, config)
        self.subscribers = []
        sockets = [f"publish.telemetry={self.telemetry}", f"publish.stream={self.stream}",
                   f"control.endpoint={self.control}"]
        with open(self.folder / "log", "w") as log, open(self.folder / "out", "w") as out:
            self.process = subprocess.Popen(
                [*prefix, RESERVOIRD, self.config, "--json", *as_options([*sockets, *overrides])],
                **{"stdin": subprocess.DEVNULL, "stdout": out, "stderr": log, **options})
        self.wait = wait

    def __enter__(self):
        try:
            if self.wait:
                self.status()
        except BaseException:
            self.__exit__(True)
            raise
        return self

    def __exit__(self, *exception):
        self.process.kill()
        self.process.wait()
        if exception and exception[0]:
            print(self.log()[-4000:])
        for subscriber in self.subscribers:
            subscriber.socket.close()
        shutil.rmtree(self.folder)

    def log(self):
        return (self.folder / "log").read_text(errors="replace")

    def send(self, *parts):
        with zmq.Context.instance().socket(zmq.REQ) as socket:
            socket.linger, socket.reconnect_ivl = 0, 10
            socket.connect(self.control)
            socket.send_multipart(parts)
            wait_for(lambda: socket.poll(50) or self.process.poll() is not None, "a reply")
            assert socket.poll(100), f"the daemon has ended:\n{self.log()}"
            return socket.recv_json()

    def ask(self, command, ok=True, **fields):
        reply = self.send(json.dumps({"command": command, **fields}).encode())
        assert reply["ok"] == ok, reply
        return reply

    def status(self):
        return self.ask("status")

    def until(self, condition):
        """The first status that meets the condition."""
        return wait_for(lambda: (now := self.status()) and condition(now) and now)

    def advance(self, frames):
        goal = self.status()["frame"] + frames
        return self.until(lambda now: now["frame"] >= goal)

    def set(self, *values, ok=True):
        return self.ask("set", ok=ok, values=values)

    def reload(self, config, ok=True):
        write_config(self.folder, config)
        return self.ask("reload", ok=ok)

    def subscribe(self, *topics, stream=False, **options):
        endpoint = self.stream if stream else self.telemetry
        options = options if stream else {"rcvhwm": 0, **options}  # a test may be slow to read
        self.subscribers.append(Subscriber(endpoint, *topics, **options))
        return self.subscribers[-1]

    def summary(self, status=0):
        """Waits for the end of the run."""
        assert self.process.wait(PATIENCE) == status, self.log()
        return json.loads((self.folder / "out").read_text())

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.summary()
