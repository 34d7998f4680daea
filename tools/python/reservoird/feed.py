"""The producer's end of `source.kind: stream`."""

from __future__ import annotations

import contextlib
import operator
import time

import numpy as np
import numpy.typing as npt
import zmq

from .connection import TICK_MS, Closing, Connection, DaemonGone, curve_options
from .protocol import MAX_FEED_BYTES, Array, PathLike

QUEUED_MESSAGES = 32
FLUSH_MS = 2000
MORE = int(zmq.SNDMORE)


class Feed(Closing):
    """Sends rows to the daemon. Give `endpoint`, `channels` and `dtype` as its source has them.

    Leaving the `with` ends the run, unless an exception is the cause. The two key files are for
    `source.encrypt`.
    """

    def __init__(self, endpoint: str | int, channels: int = 1, dtype: npt.DTypeLike = "float32", *,
                 wait: float = 10, key: PathLike | None = None,
                 server_key: PathLike | None = None) -> None:
        self.channels, self.dtype = channels, np.dtype(dtype)
        if self.dtype.kind not in "iuf":
            raise ValueError(f"dtype must be real; send {self.dtype} as channels of real numbers")
        if not 0 < channels * self.dtype.itemsize <= MAX_FEED_BYTES:
            raise ValueError(f"a row cannot have {channels} channels")
        self.next_row = 0
        self._message_rows = MAX_FEED_BYTES // (channels * self.dtype.itemsize)
        self._connection = Connection(zmq.PUSH, endpoint, wait, sndhwm=QUEUED_MESSAGES,
                                      linger=FLUSH_MS, **curve_options(key, server_key))
        self._socket = self._connection.socket
        self._look_at = 0.0

    def send(self, rows: npt.ArrayLike, *, lost: int = 0) -> None:
        """Waits while the daemon is behind. The caller may reuse its buffer at once.

        `lost` is the number of rows that the instrument dropped just before these.
        """
        table = self._as_table(np.asarray(rows))
        if lost < 0:
            raise ValueError(f"lost is a number of rows, and cannot be {lost}")
        self.next_row += operator.index(lost)
        for start in range(0, len(table), self._message_rows):
            self._send_message(table[start:start + self._message_rows])

    def _as_table(self, rows: Array) -> Array:
        if rows.ndim < 2 and self.channels in (1, rows.size):
            rows = rows.reshape(-1, self.channels)
        if rows.shape[1:] != (self.channels,):
            raise ValueError(f"expected the shape (rows, {self.channels}), but got {rows.shape}")
        if rows.dtype == self.dtype:
            return np.ascontiguousarray(rows)
        if self.dtype.kind == "f":
            return rows.astype(self.dtype, order="C", casting="same_kind")
        whole = rows.astype(self.dtype, order="C")
        if not np.array_equal(whole, rows):
            raise ValueError(f"these {rows.dtype} values do not fit {self.dtype}; scale and round "
                             "them, or use another dtype here and in the source")
        return whole

    def _send_message(self, rows: Array) -> None:
        while True:
            self._check_daemon()
            try:
                self._socket.send(self.next_row.to_bytes(8, "little"), MORE)
                break
            except zmq.Again:
                continue
        self._socket.send(rows.data)  # only a first part can be refused
        self.next_row += len(rows)

    def _check_daemon(self) -> None:
        now = time.monotonic()
        if now < self._look_at:
            return
        if self._connection.gone():
            raise DaemonGone(f"the daemon at {self._connection.endpoint} has ended")
        self._look_at = now + TICK_MS / 2000

    def end(self) -> None:
        """Ends the run, and returns when the daemon has taken every row and left."""
        with contextlib.suppress(DaemonGone):
            self._send_message(np.empty(0))
            self._connection.await_departure()
        self.close()

    def close(self) -> None:
        """Leaves the daemon running, after giving queued rows two seconds to get there."""
        if not self._socket.closed and self._connection.gone():
            self._socket.linger = 0
        self._connection.close()

    def __exit__(self, *exception: object) -> None:
        try:
            if exception[0] is None and not self._socket.closed:
                self.end()
        finally:
            self.close()
