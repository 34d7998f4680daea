"""A generator and an oscilloscope through PyVISA. It has run on a stand-in, never on hardware.

    python3 visa_bench.py TCPIP::generator::INSTR TCPIP::scope::INSTR

The commands are for Keysight's 33500B and InfiniiVision. Wire the generator's Sync to the external
trigger and the photodiode to channel 1, and set that channel's range and the trigger's level.
"""
import sys
import time
from typing import Any

import numpy as np
import pyvisa
from numpy.typing import NDArray

import reservoird

VOLTS_PEAK_TO_PEAK = 1.0
RATE = 2e6  # of the trace that we hand on
CONFIG = {
    "task": {"kind": "channel", "snr_db": 28, "delay": 2},
    "drive": {"nodes": 50, "rate": 1e6, "samples_per_node": 4, "burst": 200},
    "source": {"kind": "bench", "rate": RATE},
    "run": {"washout": 10, "train": 3000, "frames": 6000},
}

manager: Any = pyvisa.ResourceManager("@py")
generator, scope = (manager.open_resource(address, timeout=20_000, read_termination="\n",
                                          write_termination="\n") for address in sys.argv[1:3])


def check() -> None:
    for instrument in generator, scope:
        if not (answer := instrument.query(":SYST:ERR?")).startswith("+0"):
            raise RuntimeError(f"{instrument.resource_name}: {answer}")


def await_scope(question: str, mask: int, wanted: int) -> None:
    deadline = time.monotonic() + 20
    while int(scope.query(question)) & mask != wanted:
        if time.monotonic() > deadline:
            raise TimeoutError("the oscilloscope did not trigger")


def bench(request: reservoird.Request) -> NDArray[np.float64]:
    times = np.arange(request.samples or 0) / RATE
    generator.write(":OUTP OFF;:FUNC DC;:DATA:VOL:CLE;:FORM:BORD SWAP")
    generator.write_binary_values(":DATA:ARB drive,", request.drive, "f")
    generator.write(f":FUNC:ARB drive;:FUNC ARB;:FUNC:ARB:FILT OFF;:FUNC:ARB:SRAT {request.rate};"
                    f":VOLT {VOLTS_PEAK_TO_PEAK};:BURS:NCYC 1;:TRIG:SOUR BUS;:BURS:STAT ON")
    scope.write(f":STOP;:TRIG:SWE NORM;:TRIG:EDGE:SOUR EXT;:TIM:REF LEFT;:TIM:POS 0;"
                f":TIM:RANG {1.2 * times[-1]};:WAV:SOUR CHAN1;:WAV:FORM WORD;:WAV:BYT LSBF;"
                ":WAV:POIN:MODE RAW;:WAV:POIN 100000")
    check()
    scope.write(":SING")
    await_scope(":AER?", 1, 1)  # armed
    generator.write(":OUTP ON;*TRG")
    await_scope(":OPER:COND?", 8, 0)  # stopped
    step, start, _, volts_a_code, volts, code = scope.query_ascii_values(":WAV:PRE?")[4:]
    codes = scope.query_binary_values(":WAV:DATA?", "H", container=np.array)
    check()
    if step > 1 / RATE or start + step * len(codes) < times[-1]:
        raise RuntimeError("the oscilloscope's record is too coarse or short; lower drive.burst")
    trace = (codes - code) * volts_a_code + volts
    return np.interp(times, start + step * np.arange(len(trace)), trace)


def park() -> None:
    generator.clear()  # Ctrl-C may have cut a waveform short
    generator.query(":OUTP OFF;*OPC?")


print(reservoird.run(CONFIG, bench=bench, park=park))
