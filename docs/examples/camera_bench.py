"""A speckle reservoir: a supply sets the modulator, and a Basler camera takes a frame for each
input, through pypylon. Never run on hardware.

    python3 camera_bench.py TCPIP::supply::INSTR
"""
import sys
import time
from typing import Any

import numpy as np
import pyvisa
from numpy.typing import NDArray
from pypylon import pylon

import reservoird

SIDE, BIN = 16, 8  # the states are SIDE x SIDE means of BIN x BIN pixels
VOLTS = 6.0  # for an input of 1; NARMA's goes from 0 to 0.5
SETTLE_SECONDS = 0.02
CONFIG = {
    "task": {"kind": "narma", "order": 2},
    "source": {"kind": "bench", "nodes": SIDE * SIDE},
    "readouts": {"main": {"rule": "ridge", "history": 3}},  # speckle has no memory of its own
    "run": {"train": 3000, "frames": 4000},
}

supply: Any = pyvisa.ResourceManager("@py").open_resource(sys.argv[1])
camera = pylon.InstantCamera(pylon.TlFactory.GetInstance().CreateFirstDevice())
camera.Open()


def bench(request: reservoird.Request) -> NDArray[np.float64]:
    states = np.empty((len(request.drive), SIDE * SIDE))
    for row, (level,) in zip(states, request.drive):
        supply.query(f":VOLT {VOLTS * level:.4f};:OUTP ON;*OPC?")
        time.sleep(SETTLE_SECONDS)
        image = camera.GrabOne(5000).Array[:SIDE * BIN, :SIDE * BIN]
        row[:] = image.reshape(SIDE, BIN, SIDE, BIN).mean(axis=(1, 3)).ravel()
    return states


def park() -> None:
    supply.write(":VOLT 0;:OUTP OFF")


print(reservoird.run(CONFIG, bench=bench, park=park))
