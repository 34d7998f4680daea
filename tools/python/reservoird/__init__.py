"""Watch, steer and feed reservoird, and read what it records.

`reservoird.plot` needs matplotlib, so import it by name.
"""

from .connection import DaemonGone, NoDaemon
from .control import Control, Refused
from .feed import Feed
from .protocol import Flag
from .recording import Readout, Recording
from .results import read_results
from .subscribe import Block, DataLost, Message, Stream, Telemetry

__all__ = [
    "Block", "Control", "DaemonGone", "DataLost", "Feed", "Flag", "Message", "NoDaemon", "Readout",
    "Recording", "Refused", "Stream", "Telemetry", "read_results",
]
