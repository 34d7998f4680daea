"""The whole daemon, with subscribers, beside the same maths in one plain C loop."""

import subprocess
import sys
import time

from lab import Daemon

FRAMES = 30_000_000
ROUNDS = 3
CONFIG = {
    "task": {"noise_amplitude": 0.05},
    "source": {"kind": "ring", "nodes": 50, "feedback_gain": 0.5, "input_gain": 0.1, "bias": 0},
    "readouts": {"main": {"rule": "lms", "step": 0.05, "intercept": False, "standardise": False}},
    "run": {"frames": FRAMES, "baseline": False},
}


def peer(program):
    words = subprocess.check_output([program, str(FRAMES)]).split()
    return float(words[0]), float(words[1])


def daemon(stream_topic=None, reading=True):
    """It starts slowly, so that the subscribers are attached for all that is timed."""
    with Daemon(CONFIG, "run.rate=1000") as run:
        telemetry = run.subscribe()
        stream = stream_topic is not None and run.subscribe(stream_topic, stream=True, rcvhwm=100)
        (stream or telemetry).socket.recv_multipart()
        start = time.perf_counter()
        run.set("run.rate=max")
        while run.process.poll() is None:
            if stream and reading:
                if stream.socket.poll(2):
                    stream.socket.recv_multipart(copy=False)
            else:
                telemetry.socket.poll(2)
            while telemetry.socket.poll(0):
                if telemetry.json()[1].get("kind") == "finished":
                    seconds = time.perf_counter() - start
                    return seconds, run.summary()["readouts"]["main"]["train"]["ser"]
        telemetry.event("finished")
        return time.perf_counter() - start, run.summary()["readouts"]["main"]["train"]["ser"]


def main():
    contenders = {f"plain C loop {i + 1}": lambda path=path: peer(path)
                  for i, path in enumerate(sys.argv[1:])}
    contenders["daemon, telemetry subscriber"] = daemon
    contenders["daemon, every output read too"] = lambda: daemon("block/readouts/main/outputs")
    contenders["daemon, all subscribed, stalled"] = lambda: daemon("", reading=False)
    rounds = [{name: run() for name, run in contenders.items()} for _ in range(ROUNDS)]
    best = {name: min(results[name] for results in rounds) for name in contenders}
    fastest_peer = min(seconds for name, (seconds, _) in best.items() if "plain" in name)
    for name, (seconds, ser) in best.items():
        ratio = "" if "plain" in name else f"  ratio {fastest_peer / seconds:.2f} (target 2)"
        print(f"{name:34}{1e9 * seconds / FRAMES:6.1f} ns a frame  SER {ser:.1e}{ratio}")


main()
