"""The lab's end of `source.kind: bench`; docs/bench.md specifies the exchange."""

from __future__ import annotations

import contextlib
import json
import logging
import math
import signal
import threading
import time
from dataclasses import dataclass
from typing import Any, Callable, Iterator

import numpy as np
import numpy.typing as npt
import zmq

from .connection import TICK_MS, Connection, DaemonGone, NoDaemon, curve_options
from .control import runtime_endpoint
from .protocol import PathLike

MAX_ANSWER_VALUES = 1 << 27
MAX_ERROR_LENGTH = 1000
COPIED_BYTES = 1 << 16  # below this, a copy costs less than sharing the memory does
FLOAT = np.dtype("<f4")
MORE = int(zmq.SNDMORE)

log = logging.getLogger("reservoird")
parse = json.JSONDecoder().raw_decode


class BenchError(RuntimeError):
    """The daemon has dismissed this program, and says why."""


@dataclass
class Request:
    """One call: play `drive`, and return the response."""

    drive: npt.NDArray[np.float32]
    """Samples, or without a drive section the inputs, a row for each frame."""
    first_frame: int
    frames: int
    attributes: dict[str, Any]
    fresh: bool
    """It does not carry on from the call before, so a simulation should start afresh."""
    samples: int | None = None
    """How many to return, with a drive section."""
    rate: float | None = None
    """Of the drive, in samples a second."""
    weights: npt.NDArray[np.float32] | None = None
    """For `rule: analogue`, one in [-1, 1] for each node."""


def as_floats(result: object, wide: bool) -> npt.NDArray[Any]:
    """With `wide`, what float32 would round goes as float64: it may ride on a large level."""
    if isinstance(result, np.ma.MaskedArray):
        result = np.where(result.mask, np.nan, result.data)
    array = np.asarray(result)
    if array.dtype.kind not in "fiub":
        what = array.dtype if array.ndim else type(result).__name__
        raise TypeError(f"a bench must return an array of real numbers, not {what}")
    if array.size > MAX_ANSWER_VALUES:
        raise ValueError(f"a bench may return {MAX_ANSWER_VALUES} numbers, not {array.size}")
    return np.ascontiguousarray(array, "<f8" if wide and not np.can_cast(array.dtype, FLOAT)
                                else FLOAT)


def answer(call: int, result: object) -> tuple[bytes, list[npt.NDArray[Any]]]:
    results = result if isinstance(result, tuple) and len(result) == 2 else (result,)
    arrays = [as_floats(array, wide) for array, wide in zip(results, (True, False))]
    header = f'{{"call":{call},"shape":{list(arrays[0].shape)}'
    if arrays[0].itemsize > FLOAT.itemsize:
        header += ',"dtype":"float64"'
    if isinstance(results[0], np.ndarray) and results[0].dtype.kind == "i":
        rails = np.iinfo(results[0].dtype)
        header += f',"clip":[{float(rails.min)},{float(rails.max)}]'
    return (header + "}").encode(), arrays


def receive_floats(socket: zmq.Socket[bytes], count: int) -> npt.NDArray[np.float32]:
    """The array is the caller's to keep and to change."""
    if count * FLOAT.itemsize < COPIED_BYTES:
        return np.frombuffer(bytearray(socket.recv()), FLOAT)
    return np.require(np.frombuffer(socket.recv(copy=False).buffer, FLOAT), requirements=["A", "W"])


def receive_request(socket: zmq.Socket[bytes], header: dict[str, Any]) -> Request:
    shape = header["shape"]
    drive = receive_floats(socket, math.prod(shape)).reshape(shape)
    weights = receive_floats(socket, header["weights"]) if "weights" in header else None
    return Request(drive, header["first_frame"], header["frames"], header["attributes"],
                   header["fresh"], header.get("samples"), header.get("rate"), weights)


class Server:
    def __init__(self, connection: Connection, function: Callable[[Request], object],
                 park: Callable[[], object]) -> None:
        self.connection, self.function, self.park = connection, function, park
        self.exception: Exception | None = None  # of the latest call

    def call(self, header: dict[str, Any]) -> None:
        socket = self.connection.socket
        request = receive_request(socket, header)
        try:
            self.exception = None
            head, arrays = answer(header["call"], self.function(request))
        except Exception as exception:
            self.exception = exception
            text = f"{type(exception).__name__}: {exception}"[:MAX_ERROR_LENGTH].replace("\0", " ")
            reply = json.dumps({"call": header["call"], "error": text}, ensure_ascii=False)
            head, arrays = reply.encode(errors="replace"), []
        try:
            socket.send(head, MORE if arrays else 0)
        except zmq.Again:  # the daemon has left, which the next look will show
            return
        for left, array in enumerate(arrays, 1 - len(arrays)):
            socket.send(array, MORE if left else 0, array.nbytes < COPIED_BYTES)

    def run(self, stop: Callable[[], bool]) -> None:
        self.connection.socket.send(b'{"hello":1}')
        look_at = 0.0
        while True:
            if (now := time.monotonic()) >= look_at:
                if stop():
                    return
                look_at = now + TICK_MS / 1000
            try:
                header = parse(self.connection.receive(0).decode())[0]
            except TimeoutError:
                continue
            if header["kind"] == "call":
                self.call(header)
            elif header["kind"] == "park":
                log.warning("%s; trying again", header["error"])
                self.park()
            elif "error" in header:
                raise self.exception or BenchError(header["error"])
            else:  # so that serving again cannot reach the socket that is closing
                self.connection.await_departure()
                if "failure" in header:
                    raise DaemonGone(f"the run has failed: {header['failure']}")
                return


@contextlib.contextmanager
def parking(park: Callable[[], object]) -> Iterator[None]:
    """Left alone, `kill` or a closed terminal would end Python with the generator still playing."""
    def leave(number: int, _frame: object) -> None:
        raise SystemExit(128 + number)

    in_main = threading.current_thread() is threading.main_thread()
    taken = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")
             and in_main and signal.getsignal(number) == signal.SIG_DFL]
    for number in taken:
        signal.signal(number, leave)
    try:
        yield
    finally:
        try:
            park()
        finally:
            for number in taken:
                signal.signal(number, signal.SIG_DFL)


def serve(function: Callable[[Request], object], endpoint: str | int | None = None, *,
          park: Callable[[], object] = bool, stop: Callable[[], bool] = bool,
          key: PathLike | None = None, server_key: PathLike | None = None,
          wait: float = math.inf) -> None:
    """Answers the daemon's calls with `function`, until the run ends or `stop()` is true.

    `park()` should make the hardware safe. It is called after a failed call, and however this ends.
    Once `source.retries` are used up, the function's exception is raised, or else `BenchError`; the
    daemon then waits for another program. If the run fails, `DaemonGone` says why. It waits up to
    `wait` seconds for a daemon to start.
    """
    with parking(park):
        try:
            connection = Connection(zmq.DEALER, endpoint or runtime_endpoint("bench"), wait, stop,
                                    **curve_options(key, server_key))
        except NoDaemon:
            if stop():
                return
            raise
        try:
            Server(connection, function, park).run(stop)
        finally:
            connection.close()
