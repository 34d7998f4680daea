"""Subscribers to the telemetry and the stream, which say what they have missed."""

from __future__ import annotations

import json
import re
import time
import warnings
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import zmq

from . import protocol
from .connection import Closing, Connection, DaemonGone, curve_options
from .protocol import HEADER, Array, Json, PathLike

ARRAY = re.compile(r"states|inputs|targets|flags|samples|timing|measured"
                   r"|readouts/[^/]+/(outputs|targets|windows|decisions)")
TOPICS = {topic.encode(): topic for topic in protocol.TOPICS}
DTYPES = {code.encode(): np.dtype("<" + code) for code in ("f4", "f8", "u1")}
# Below this, copying a message costs less than pyzmq's wrapper for libzmq's own buffer.
ZERO_COPY_ITEMS = 16384
# Blocks that wait for the other arrays. Very wide states take over 1000 messages a block.
MAX_QUEUED = 2048

Item = TypeVar("Item")


class DataLost(UserWarning):
    """A subscriber has missed something."""


class Message(NamedTuple):
    topic: str
    body: Json
    lost_messages: int  # of this topic, just before this one


@dataclass
class Block:
    name: str
    first: int  # the number of the first row's frame, or sample
    rows: Array
    generation: int
    lost_messages: int  # of this array, just before this one
    lost_rows: int  # just before this block, whether by the source or on the way


class Subscriber(Closing, Generic[Item]):
    """Iterating ends with the daemon. `lost_messages` is the total so far."""

    def __init__(self, topics: Iterable[str], endpoint: str | int, wait: float,
                 curve: dict[str, bytes]) -> None:
        self.lost_messages = 0
        self._warned = False
        self._connection = Connection(zmq.SUB, endpoint, wait, **curve)
        self._socket = self._connection.socket
        for topic in topics:
            self._socket.subscribe(topic)

    def receive(self, timeout: float | None = None) -> Item:
        """Raises TimeoutError after that many seconds, and DaemonGone after the last message."""
        raise NotImplementedError

    def __iter__(self) -> Iterator[Item]:
        try:
            while True:
                yield self.receive()
        except DaemonGone:
            return

    def close(self) -> None:
        self._connection.close()

    def _report(self, messages: int, what: str) -> None:
        self.lost_messages += messages
        if not self._warned:
            self._warned = True
            warnings.warn(f"missed {what}; further losses are only counted. Read faster, lower "
                          "run.rate, or record the run", DataLost, stacklevel=3)

    def _check_version(self, version: int) -> None:
        if version != protocol.VERSION:
            raise ValueError(f"{self._connection.endpoint} speaks protocol {version}, but this "
                             f"package knows {protocol.VERSION}; upgrade it")


class Telemetry(Subscriber[Message]):
    """JSON messages on the topics named, or on all four."""

    def __init__(self, *topics: str, endpoint: str | int = protocol.TELEMETRY,
                 key: PathLike | None = None, server_key: PathLike | None = None,
                 wait: float = 10) -> None:
        for topic in topics:
            if topic not in protocol.TOPICS:
                raise ValueError(f'"{topic}" is not a topic; choose from {protocol.TOPICS}')
        super().__init__(topics or protocol.TOPICS, endpoint, wait, curve_options(key, server_key))
        self._next_seq: dict[str, int] = {}

    def receive(self, timeout: float | None = None) -> Message:
        while (topic := TOPICS.get(self._connection.receive(timeout))) is None:
            pass  # the rest of a message that Ctrl-C cut in two
        body = json.loads(self._socket.recv())
        self._check_version(body["protocol"])
        seq = body["seq"]
        lost = max(seq - self._next_seq.get(topic, seq), 0)
        self._next_seq[topic] = seq + 1
        if lost:
            self._report(lost, f"{lost} messages of {topic}")
        return Message(topic, body, lost)


def has_row_a_frame(name: str) -> bool:
    return not name.endswith(("samples", "timing", "windows", "decisions"))


@dataclass
class Track:
    """Where one array's messages have got to."""

    name: str
    gapless: bool  # whether each block should begin where the last one ended
    next_seq: int = 1 << 64  # nothing counts as lost before the first message
    next_row: int = 1 << 64


class Stream(Subscriber[Block]):
    """Blocks of the arrays named, such as "states" or "readouts/main/outputs".

    With `preview`, the daemon sends only enough frames for a display.
    """

    def __init__(self, *names: str, endpoint: str | int = protocol.STREAM, preview: bool = False,
                 key: PathLike | None = None, server_key: PathLike | None = None,
                 wait: float = 10) -> None:
        for name in names or [""]:
            if not ARRAY.fullmatch(name):
                raise ValueError(f'"{name}" is not an array; name states, inputs, targets, flags, '
                                 "samples, timing, measured, or readouts/NAME/outputs, targets, "
                                 "windows or decisions")
        family = "preview" if preview else "block"
        self._tracks = {
            f"{family}/{name}".encode():
                Track(name, not preview and (has_row_a_frame(name) or name == "samples"))
            for name in names}
        self._queues: dict[str, deque[Block]] = {name: deque(maxlen=MAX_QUEUED) for name in names}
        super().__init__(map(bytes.decode, self._tracks), endpoint, wait,
                         curve_options(key, server_key))

    def receive(self, timeout: float | None = None) -> Block:
        for queue in self._queues.values():
            if queue:  # what collect() left over
                return queue.popleft()
        return self._read(timeout)

    def _read(self, timeout: float | None) -> Block:
        while (track := self._tracks.get(self._connection.receive(timeout))) is None:
            pass  # the rest of a message that Ctrl-C cut in two
        recv = self._socket.recv
        version, dtype, generation, seq, first, rows, columns = HEADER.unpack(recv())
        data = recv() if rows * columns < ZERO_COPY_ITEMS else recv(copy=False).buffer
        self._check_version(version)
        lost = seq - track.next_seq if seq > track.next_seq else 0
        hole = first - track.next_row if first > track.next_row and track.gapless else 0
        track.next_seq, track.next_row = seq + 1, first + rows
        if lost or hole:
            self._report(lost, f"{lost} messages and {hole} rows of {track.name} before {first}")
        return Block(track.name, first, np.ndarray((rows, columns), DTYPES[dtype], data),
                     generation, lost, hole)

    def collect(self, frames: int, timeout: float = 10) -> dict[str, Array]:
        """The next so many frames of each array, row for row, and their numbers under "frames".

        A frame that any array lacks is left out of all. There are fewer if the daemon ends.
        """
        if not all(has_row_a_frame(track.name) for track in self._tracks.values()):
            raise ValueError("samples, timing, windows and decisions have no row for each frame; "
                             "iterate over their blocks instead")
        if frames < 1:
            raise ValueError("collect at least one frame")
        runs: list[dict[str, Array]] = []
        try:
            while frames:
                runs.append(self._next_run(frames, timeout))
                frames -= len(runs[-1]["frames"])
        except DaemonGone:
            if not runs:
                raise
        return {name: np.concatenate([run[name] for run in runs]) for name in runs[0]}

    def _next_run(self, most: int, timeout: float) -> dict[str, Array]:
        """Consecutive frames that every array has."""
        while True:
            self._fill_queues(timeout)
            heads = [queue[0] for queue in self._queues.values()]
            first = max(block.first for block in heads)
            end = min(first + most, *(block.first + len(block.rows) for block in heads))
            run = {block.name: block.rows[first - block.first:end - block.first] for block in heads}
            for block in heads:
                used = max(end - block.first, 0)
                if used == len(block.rows):
                    self._queues[block.name].popleft()
                elif used:
                    block.first, block.rows = block.first + used, block.rows[used:]
                    block.lost_messages = block.lost_rows = 0
            if end > first:
                return {"frames": np.arange(first, end), **run}

    def _fill_queues(self, timeout: float) -> None:
        deadline = time.monotonic() + timeout
        for name, queue in self._queues.items():
            while not queue:
                if time.monotonic() > deadline:
                    raise TimeoutError(f"no {name} came in {timeout:g} s; does the run have them?")
                block = self._read(timeout)
                self._queues[block.name].append(block)
