"""Fit arrays and run experiments; watch, steer and feed reservoird, and read what it records.

`reservoird.plot` needs matplotlib, so import it by name.
"""

from .bench import BenchError, Request, serve
from .characterisation import Characterisation, characterise
from .connection import DaemonGone, NoDaemon
from .control import Control, Refused
from .experiment import Result, Simulation, run, simulate, task
from .feed import Feed
from .model import Classifier, Regressor, fit
from .programs import BadInput, RunFailed, RunWarning
from .protocol import Flag
from .recording import Readout, Recording
from .results import read_results
from .search import Search, evolve, sweep
from .subscribe import Block, DataLost, Message, Stream, Telemetry

__all__ = [
    "BadInput", "BenchError", "Block", "Characterisation", "Classifier", "Control", "DaemonGone",
    "DataLost", "Feed", "Flag", "Message", "NoDaemon", "Readout", "Recording", "Refused",
    "Regressor", "Request", "Result", "RunFailed", "RunWarning", "Search", "Simulation", "Stream",
    "Telemetry", "characterise", "evolve", "fit", "read_results", "run", "serve", "simulate",
    "sweep", "task",
]
