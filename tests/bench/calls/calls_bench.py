"""Calls to a bench's program, beside the same bytes between two bare pyzmq processes.

The bench returns an answer that it made earlier. Ours includes the task, the drive, the checks, any
framing, and an nlms readout; the bare round trip does none of these.
"""

import multiprocessing
import tempfile
import time

import numpy as np
import zmq

from calls import Loop, endpoint, run

ROUNDS = 3
QUICK = {"task": {"kind": "channel"}, "readouts": {"main": {"rule": "nlms"}},
         "run": {"baseline": False}}
LOOP = {"task": {"kind": "sine"}, "feedback": {"delay": 1}}


def steady(times):
    """Seconds a call, without the first fifth."""
    times = times[len(times) // 5:]
    return (times[-1] - times[0]) / (len(times) - 1)


def ours(folder, config, answer, calls, frames):
    times = []

    def bench(request):
        times.append(time.perf_counter())
        return answer(request)

    result = run(folder, {**QUICK, **config}, bench, f"run.frames={calls * frames}")
    assert result["readouts"]["main"]["skipped_frames"] == 0
    return steady(times)


def ask(address, values, calls, copy):
    drive = np.zeros(values, np.float32)
    with zmq.Context() as context, context.socket(zmq.REQ) as socket:
        socket.connect(address)
        for _ in range(calls):
            socket.send(drive, copy=copy)
            np.frombuffer(socket.recv(copy=copy), np.float32)


def bare(folder, values, answer, calls, copy):
    asker = multiprocessing.Process(target=ask, args=(endpoint(folder), values, calls, copy))
    asker.start()
    times = []
    with zmq.Context() as context, context.socket(zmq.REP) as socket:
        socket.bind(endpoint(folder))
        for _ in range(calls):
            np.frombuffer(socket.recv(copy=copy), np.float32)
            times.append(time.perf_counter())
            socket.send(answer, copy=copy)
        asker.join()
    return steady(times)


def compare(title, config, frames, nodes, calls):
    """A trace must follow its drive, so there the task repeats with each call."""
    answers = [] if "drive" in config else [np.ones((frames, nodes), np.float32)]

    def answer(request):
        if not answers:
            answers.append(Loop(nodes).samples(request).astype(np.float32))
        return answers[0]

    mine = theirs = np.inf
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory() as folder:
            mine = min(mine, ours(folder, config, answer, calls, frames))
            values = answers[0].size if "drive" in config else frames
            theirs = min(theirs, *(bare(folder, values, answers[0], calls, copy)
                                   for copy in (True, False)))
    print(f"{title:<40} {mine * 1e6:9.1f} {theirs * 1e6:9.1f} {mine / theirs:6.2f}x "
          f"{theirs / mine:6.2f}x")


def states(nodes, frames):
    return {"source": {"kind": "bench", "nodes": nodes, "frames": frames}}


def samples(nodes, frames):
    return {"task": {"kind": "channel", "period": frames}, "source": {"kind": "bench"},
            "drive": {"nodes": nodes, "burst": frames}}


if __name__ == "__main__":
    print(f"{'a call, in microseconds':<40} {'ours':>9} {'pyzmq':>9} {'cost':>7} {'rate':>7}")
    compare("1 frame of 50 states", states(50, 1), 1, 50, 5000)
    compare("1 frame of 50 states, closed loop", {**states(50, 1), **LOOP}, 1, 50, 5000)
    compare("1000 frames of 400 states (1.6 MB)", states(400, 1000), 1000, 400, 200)
    compare("10000 frames of 400 states (16 MB)", states(400, 10000), 10000, 400, 30)
    compare("2000 frames of samples (1.6 MB each way)", samples(50, 2000), 2000, 50, 100)
    compare("20000 frames of samples (16 MB each way)", samples(50, 20000), 20000, 50, 20)
