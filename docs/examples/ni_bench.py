"""An NI card through nidaqmx: ao0 drives the circuit, and ai0 reads it. Never run on hardware."""
import nidaqmx
import numpy as np
from numpy.typing import NDArray

import reservoird

DEVICE = "Dev1"
VOLTS = 2.0  # for a drive of 1
CONFIG = {
    "task": {"kind": "narma"},
    "drive": {"nodes": 50, "rate": 100_000, "samples_per_node": 8, "burst": 500},
    "source": {"kind": "bench"},
    "run": {"washout": 20, "train": 4000, "frames": 6000},
}


def bench(request: reservoird.Request) -> NDArray[np.float64]:
    assert request.samples and request.rate  # as with any drive section
    count = max(request.samples, len(request.drive))
    with nidaqmx.Task() as play, nidaqmx.Task() as capture:
        play.ao_channels.add_ao_voltage_chan(f"{DEVICE}/ao0", min_val=-VOLTS, max_val=VOLTS)
        play.timing.cfg_samp_clk_timing(request.rate, samps_per_chan=count)
        capture.ai_channels.add_ai_voltage_chan(f"{DEVICE}/ai0")
        capture.timing.cfg_samp_clk_timing(request.rate, f"/{DEVICE}/ao/SampleClock",
                                           samps_per_chan=count)
        volts = VOLTS * request.drive.astype(float)
        play.write(np.pad(volts, (0, count - len(volts))), auto_start=False)
        capture.start()  # it waits for the output's clock
        play.start()
        timeout = 10 + count / request.rate
        trace = capture.read(count, timeout)
        play.wait_until_done(timeout)
    return np.array(trace)


def park() -> None:
    with nidaqmx.Task() as play:
        play.ao_channels.add_ao_voltage_chan(f"{DEVICE}/ao0")
        play.write(0.0)


print(reservoird.run(CONFIG, bench=bench, park=park))
