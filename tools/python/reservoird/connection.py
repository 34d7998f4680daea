"""A ZeroMQ socket that knows whether a daemon is at the other end."""

from __future__ import annotations

import re
import sys
import time
import weakref
from pathlib import Path
from typing import Any, Callable, TypeVar

import zmq

from .protocol import PathLike

# How long a blocked call goes without looking at the connection.
TICK_MS = 100
MONITOR = "inproc://monitor"
KEY = re.compile(rb"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")

Self = TypeVar("Self", bound="Closing")


class NoDaemon(ConnectionError):
    """No daemon that we may use is at the endpoint."""


class DaemonGone(NoDaemon):
    """The daemon has ended, or has stopped answering."""


class Closing:
    def close(self) -> None:
        raise NotImplementedError

    def __enter__(self: Self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def read_key(path: PathLike) -> bytes:
    for line in Path(path).read_bytes().splitlines():
        if KEY.fullmatch(line.strip()):
            return line.strip()
    raise ValueError(f"{path} holds no key of 40 characters, as `reservoir keygen` writes")


def curve_options(key: PathLike | None, server_key: PathLike | None) -> dict[str, bytes]:
    if key is None and server_key is None:
        return {}
    if key is None or server_key is None:
        raise ValueError("CURVE needs both key and server_key")
    secret = read_key(key)
    return {"curve_secretkey": secret, "curve_publickey": zmq.curve_public(secret),
            "curve_serverkey": read_key(server_key)}


def release(context: zmq.Context[Any], socket: zmq.Socket[bytes],
            monitor: zmq.Socket[bytes]) -> None:
    socket.disable_monitor()
    monitor.close()
    socket.close()
    context.term()


class Connection:
    """Waits up to `wait` seconds for the daemon, or until `stop()`. `options` are the socket's."""

    def __init__(self, kind: int, endpoint: str | int, wait: float,
                 stop: Callable[[], bool] = bool, /, **options: int | bytes) -> None:
        self.endpoint = f"tcp://127.0.0.1:{endpoint}" if str(endpoint).isdigit() else str(endpoint)
        context: zmq.Context[zmq.Socket[bytes]] = zmq.Context()
        self.socket = context.socket(kind)
        self.socket.monitor(MONITOR, zmq.EVENT_HANDSHAKE_SUCCEEDED | zmq.EVENT_DISCONNECTED)
        self._monitor = context.socket(zmq.PAIR)
        self._monitor.rcvhwm = 0  # a full monitor would block libzmq's thread
        self._monitor.connect(MONITOR)
        self._finalizer = weakref.finalize(self, release, context, self.socket, self._monitor)
        self._gone = False
        # Keep-alives find a computer that was switched off, which never closes its connections.
        defaults = {"linger": 0, "rcvtimeo": TICK_MS, "sndtimeo": TICK_MS, "reconnect_ivl": 20,
                    "tcp_keepalive": 1, "tcp_keepalive_idle": 10, "tcp_keepalive_intvl": 2}
        try:
            for name, value in (*defaults.items(), *options.items()):
                setattr(self.socket, name, value)
            self._connect(wait, stop)
        except BaseException:
            self.close()
            raise

    def _connect(self, wait: float, stop: Callable[[], bool]) -> None:
        try:
            self.socket.connect(self.endpoint)
        except zmq.ZMQError:
            raise ValueError(f'"{self.endpoint}" is not an endpoint; write ipc:///PATH, '
                             "tcp://HOST:PORT or a port") from None
        deadline = time.monotonic() + wait
        while not self._monitor.poll(TICK_MS):
            if time.monotonic() >= deadline or stop():
                raise NoDaemon(f"no daemon answered at {self.endpoint} within {wait:g} s; start "
                               "reservoird, or give its endpoint")
        event = int.from_bytes(self._monitor.recv_multipart()[0][:2], sys.byteorder)
        if event != zmq.EVENT_HANDSHAKE_SUCCEEDED:
            raise NoDaemon(f"{self.endpoint} refused the connection; check that it is the right "
                           "socket, and key, server_key and the daemon's control.allowed_keys")

    def gone(self) -> bool:
        """Whether the daemon has left. After the handshake, any event means that."""
        self._gone = self._gone or bool(self._monitor.poll(0))
        return self._gone

    def await_departure(self) -> None:
        self._monitor.poll()

    def receive(self, timeout: float | None) -> bytes:
        """The next part. Whatever the daemon sent before it left comes first."""
        waited = 0.0
        while True:
            was_gone = self._gone
            try:
                return self.socket.recv()
            except zmq.Again:
                waited += TICK_MS / 1000
            if was_gone:
                raise DaemonGone(f"the daemon at {self.endpoint} has ended or stopped answering")
            if not self.gone() and timeout is not None and waited >= timeout:
                raise TimeoutError(f"nothing came from {self.endpoint} in {timeout:g} s")

    def close(self) -> None:
        self._finalizer()
