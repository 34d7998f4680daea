"""Steers a running daemon, as `reservoir status`, `set` and the rest do."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from pathlib import Path

import numpy as np
import zmq

from .connection import Closing, Connection, curve_options
from .protocol import MAX_REQUEST_BYTES, Json, PathLike

# libzmq answers heartbeats by itself, so they tell a busy daemon from a frozen one.
HEARTBEATS = {"heartbeat_ivl": 500, "heartbeat_timeout": 3000}


class Refused(Exception):
    """The daemon turned a request down. `status` is 2 if the request was at fault, else 1."""

    def __init__(self, message: str, status: int = 2) -> None:
        super().__init__(message)
        self.status = status


def runtime_endpoint(name: str) -> str:
    """As the daemon finds it, with GLib's fallbacks for the runtime directory."""
    get = os.environ.get
    runtime = get("XDG_RUNTIME_DIR") or get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return f"ipc://{runtime}/reservoird/{name}"


def default_endpoint() -> str:
    return os.environ.get("RESERVOIRD_CONTROL") or runtime_endpoint("control")


def plain(value: object) -> object:
    if isinstance(value, (np.generic, np.ndarray)):
        return value.tolist()
    raise TypeError(f"a request cannot hold a {type(value).__name__}")


ENCODER = json.JSONEncoder(default=plain, ensure_ascii=False, allow_nan=False)


class Control(Closing):
    """Each method returns the daemon's reply, or raises Refused, NoDaemon or TimeoutError.

    A request waits up to `wait` seconds for a daemon to be there, and `timeout` for the reply of
    one that is alive. None is ever sent twice. With `readout=None`, it acts on all readouts.
    """

    def __init__(self, endpoint: str | None = None, *, key: PathLike | None = None,
                 server_key: PathLike | None = None, wait: float = 2, timeout: float = 60) -> None:
        self.endpoint = endpoint or default_endpoint()
        self.wait, self.timeout = wait, timeout
        # A local socket is plain, though the same keys may be needed for the publishers.
        self._curve = {} if self.endpoint.startswith("ipc://") else curve_options(key, server_key)
        self._connection: Connection | None = None

    def request(self, command: str, **fields: object) -> Json:
        given = {name: value for name, value in fields.items() if value is not None}
        text = ENCODER.encode({"command": command, **given}).encode()
        if len(text) > MAX_REQUEST_BYTES:
            raise ValueError(f"the request is larger than {MAX_REQUEST_BYTES} bytes")
        reply: Json = json.loads(self._exchange(text))
        if not reply.pop("ok"):
            raise Refused(reply["error"], reply["status"])
        return reply

    def _exchange(self, text: bytes) -> bytes:
        if self._connection is None or self._connection.gone():
            self.close()
            self._connection = Connection(zmq.REQ, self.endpoint, self.wait, **HEARTBEATS,
                                          **self._curve)
        try:
            self._connection.socket.send(text)
            return self._connection.receive(self.timeout)
        except BaseException:
            self.close()  # or the request could still reach the next daemon
            raise

    def close(self) -> None:
        if self._connection is not None:
            self._connection.close()
        self._connection = None

    def status(self) -> Json:
        return self.request("status")

    def config(self) -> Json:
        """The configuration in force, with every default filled in."""
        config: Json = self.request("config")["config"]
        return config

    def reload(self) -> Json:
        return self.request("reload")

    def set(self, values: Mapping[str, object]) -> Json:
        """Changes dotted keys, all or none, until the next reload."""
        return self.request(
            "set", values=[f"{key}={ENCODER.encode(value)}" for key, value in values.items()])

    def train(self, frames: int | None = None, *, readout: str | None = None) -> Json:
        return self.request("train", frames=frames, readout=readout)

    def freeze(self, *, readout: str | None = None) -> Json:
        return self.request("freeze", readout=readout)

    def reset(self, *, readout: str | None = None) -> Json:
        return self.request("reset", readout=readout)

    def save(self, name: str | None = None, *, readout: str | None = None) -> Json:
        return self.request("save", name=name, readout=readout)

    def load(self, name: str | None = None, *, readout: str | None = None,
             force: bool = False) -> Json:
        return self.request("load", name=name, readout=readout, force=force)

    def record(self, *, stop: bool = False) -> Json:
        return self.request("record", stop=stop)
