"""The Python package beside the same job in bare pyzmq and NumPy, on a real daemon.

Subscribers are timed on a backlog, in this thread's CPU time, so the daemon's pace does not count.
"""

import json
import struct
import tempfile
import time
import warnings

import numpy as np
import zmq

from lab import Daemon, only_recording, summary
from reservoird import Control, DataLost, Feed, Recording, Stream, Telemetry

QUICK = {"readouts": {"main": {"rule": "nlms"}}, "run": {"baseline": False}}
HEADER = struct.Struct("<H2sIQQII")


def compare(title, ours, theirs, count, clock=time.thread_time, rounds=5, before=lambda: None):
    best = {ours: np.inf, theirs: np.inf}
    for _ in range(rounds):
        for call in best:
            before()
            start = clock()
            for _ in range(count):
                call()
            best[call] = min(best[call], (clock() - start) / count)
    print(f"{title:<34} {best[ours] * 1e6:9.1f} {best[theirs] * 1e6:9.1f} "
          f"{best[theirs] / best[ours]:6.2f}x")


def bench_stream(nodes, block):
    with Daemon(QUICK, f"source={{kind: ring, nodes: {nodes}}}", f"run.block={block}",
                "run.rate=1") as daemon, Stream("states", endpoint=daemon.stream) as stream:
        socket = daemon.subscribe("block/states", stream=True).socket

        def bare():
            _, header, rows = socket.recv_multipart()
            *_, count, columns = HEADER.unpack(header)
            return np.frombuffer(rows, "<f4").reshape(count, columns)

        socket.poll()
        daemon.set("run.rate=max")
        time.sleep(0.5)  # both readers' queues fill
        for _ in range(20):  # the first blocks were paced, and so are short
            rows, _ = bare(), stream.receive()
        compare(f"stream, blocks of {len(rows)} x {nodes}", stream.receive, bare, 100)


def bench_telemetry_and_control():
    with Daemon(QUICK, "source.kind=ring", "run.rate=1000", "publish.interval=0.001") as daemon:
        socket = daemon.subscribe("metrics").socket
        with Telemetry("metrics", endpoint=daemon.telemetry) as telemetry:
            compare("telemetry, metrics", telemetry.receive,
                    lambda: json.loads(socket.recv_multipart()[1]), 40,
                    before=lambda: time.sleep(0.05))
        socket.close()
        with Control(daemon.control) as control, zmq.Context.instance().socket(zmq.REQ) as request:
            request.connect(daemon.control)
            compare("control, status (round trip)", control.status,
                    lambda: (request.send_json({"command": "status"}), request.recv_json()), 200,
                    time.perf_counter)


def bench_feed(count, channels):
    rows = np.ones((count, channels), np.float32)
    with tempfile.TemporaryDirectory() as folder:
        source = f"source={{kind: stream, endpoint: 'ipc://{folder}/in', channels: {channels}, " \
                 f"target: 0, states: 1..{channels - 1}}}"
        with Daemon(QUICK, source), Feed(f"ipc://{folder}/in", channels) as feed, \
                zmq.Context.instance().socket(zmq.PUSH) as socket:
            socket.linger, socket.sndhwm = 0, 32
            socket.connect(f"ipc://{folder}/in")
            compare(f"feed, {count} x {channels}", lambda: feed.send(rows),
                    lambda: socket.send_multipart([(0).to_bytes(8, "little"), rows]), 12,
                    rounds=10, before=lambda: time.sleep(0.02))


def bench_recording():
    with tempfile.TemporaryDirectory() as parent:
        summary(QUICK, "source.kind=ring", "run.frames=200000", f"record.path={parent}")
        folder = only_recording(parent)
        names = ("frames", "states", "flags", "inputs", "targets")
        compare("recording, open", lambda: Recording(folder),
                lambda: [np.load(folder / f"{name}.npy", mmap_mode="r") for name in names], 20)
        ours, theirs = Recording(folder).states, np.load(folder / "states.npy", mmap_mode="r")
        compare("recording, slice 100 frames", lambda: ours[500:600], lambda: theirs[500:600], 2000)


warnings.simplefilter("ignore", DataLost)
print(f"{'us a call':<34} {'ours':>9} {'bare':>9}")
for shape in [(7, 1), (50, 64), (333, 64), (2000, 16)]:
    bench_stream(*shape)
bench_telemetry_and_control()
for shape in [(1, 8), (1000, 51)]:
    bench_feed(*shape)
bench_recording()
