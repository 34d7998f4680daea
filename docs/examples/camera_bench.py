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

SIDE = 128  # pixels
VOLTS = 6.0  # for an input of 1; NARMA's goes from 0 to 0.5
SETTLE_SECONDS = 0.02
CONFIG = {
    "task": {"kind": "narma", "order": 2},
    "source": {"kind": "bench", "image": [SIDE, SIDE], "binning": 8},
    "readouts": {"main": {"rule": "ridge", "history": 3}},  # speckle has no memory of its own
    "run": {"train": 3000, "frames": 4000},
}

supply: Any = pyvisa.ResourceManager("@py").open_resource(sys.argv[1])
camera = pylon.InstantCamera(pylon.TlFactory.GetInstance().CreateFirstDevice())
camera.Open()


def bench(request: reservoird.Request) -> NDArray[np.float32]:
    images = np.empty((len(request.drive), SIDE, SIDE), np.float32)
    for image, (level,) in zip(images, request.drive):
        supply.query(f":VOLT {VOLTS * level:.4f};:OUTP ON;*OPC?")
        time.sleep(SETTLE_SECONDS)
        image[:] = camera.GrabOne(5000).Array[:SIDE, :SIDE]
    return images


def park() -> None:
    supply.write(":VOLT 0;:OUTP OFF")


print(reservoird.run(CONFIG, bench=bench, park=park))
