"""The fixed facts of docs/protocol.md, and the types that the package shares."""

import enum
import os
import struct
from typing import Any, Union

import numpy.typing as npt

Array = npt.NDArray[Any]
Json = dict[str, Any]
PathLike = Union[str, "os.PathLike[str]"]

VERSION = 1
TELEMETRY = "tcp://127.0.0.1:9872"
STREAM = "tcp://127.0.0.1:9873"
TOPICS = ("metrics", "weights", "outputs", "events")
HEADER = struct.Struct("<H2sIQQII")
WINDOW_COLUMNS = ("frame", "scored", "errors", "ser", "nmse", "step", "learning")
DECISION_COLUMNS = ("first_frame", "frames", "label", "decision", "tested")
MAX_REQUEST_BYTES = 256 << 10
MAX_FEED_BYTES = 4 << 20


class Flag(enum.IntFlag):
    """The bits of a frame's flags."""

    TARGET_KNOWN = 1
    GAP = 2
    CLIPPED = 4
    UNLOCKED = 8
    INVALID = 16
    SLIP = 32
    STALE = 64
    TRIAL = 128
    UNUSABLE = CLIPPED | UNLOCKED | INVALID | STALE
