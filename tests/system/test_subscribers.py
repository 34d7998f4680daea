"""The rules that PlotJuggler, GNU Radio and a subscriber with ZMQ_CONFLATE read by."""

import json
import re

import numpy as np
import pytest

from lab import ROOT, Daemon, only_recording, wait_for

RING = {"source": {"kind": "ring", "nodes": 18}, "run": {"rate": 5000}}
BARE = {"bare/states": ("states", 18), "bare/readouts/main/outputs": ("outputs-main", 1)}


def refuse(word):
    raise AssertionError(f"PlotJuggler drops a message with {word} in it")


def test_plotjuggler_can_read_every_message_even_when_figures_are_undefined():
    with Daemon(RING, "run.washout=1e9", "publish.interval=0.01") as daemon:
        socket, messages = daemon.subscribe().socket, []
        socket.poll()
        daemon.set("run.washout=0", "readouts.wild={rule: lms, step: 1e9}")
        daemon.until(lambda now: now["readouts"]["wild"]["divergences"])
        daemon.stop()
        while not messages or messages[-1][1].get("kind") != "finished":
            topic, body = socket.recv_multipart()  # a third part would destroy the message
            messages.append((topic, json.loads(body, parse_constant=refuse)))
    assert {topic for topic, _ in messages} == {b"metrics", b"weights", b"outputs", b"events"}
    assert all(isinstance(body["timestamp"], float) for _, body in messages)
    assert next(body for topic, body in messages if topic == b"metrics")["ser"] is None


def test_bare_topics_hold_whole_float32_rows_and_none_begins_another():
    with Daemon(RING, "readouts.main2={rule: nlms}", "readouts.main={rule: nlms}") as daemon:
        socket, sizes = daemon.subscribe("bare/", stream=True).socket, {}
        for _ in range(300):
            key, items = socket.recv_multipart()
            sizes.setdefault(key.decode(), set()).add(len(items))
    assert len(sizes) == 7 and set(BARE) <= set(sizes)
    for key, lengths in sizes.items():
        assert all(size and size % (72 if key == "bare/states" else 4) == 0 for size in lengths)
        assert [other for other in sizes if other.startswith(key)] == [key]  # keys match prefixes


def test_the_real_gnu_radio_reads_states_and_outputs(tmp_path):
    pytest.importorskip("gnuradio.zeromq", reason="GNU Radio is not installed")
    from gnuradio import blocks, gr, zeromq
    graph, sinks = gr.top_block(), {}
    with Daemon(RING, f"record.path={tmp_path}") as daemon:
        for key, (name, width) in BARE.items():
            source = zeromq.sub_source(gr.sizeof_float, width, daemon.stream, 100, False, -1, key)
            sinks[name] = blocks.vector_sink_f(width)
            graph.connect(source, blocks.head(gr.sizeof_float * width, 1000), sinks[name])
        graph.start()
        wait_for(lambda: all(sink.nitems_read(0) == 1000 for sink in sinks.values()))
        graph.stop()
        graph.wait()
        daemon.stop()
    for name, sink in sinks.items():
        recorded = np.load(only_recording(tmp_path) / f"{name}.npy")
        assert len(sink.data()) == 1000 * recorded.shape[1]
        assert recorded.tobytes().index(np.float32(sink.data()).tobytes()) % recorded[0].nbytes == 0


def test_the_manual_s_conflating_subscriber_gets_the_latest_metrics(tmp_path):
    code = re.search(r"```python\n(import zmq.*?)```", (ROOT / "docs/subscribers.md").read_text(),
                     re.S)[1]
    latest, names = f"ipc://{tmp_path}/l", {}
    with Daemon(RING, f"publish.latest={latest}", "publish.interval=0.01") as daemon:
        everything = daemon.subscribe()
        exec(code.replace("tcp://127.0.0.1:9876", latest), names)
        with names["socket"] as socket:
            first = names["metrics"]["seq"]
            everything.until(lambda body: "rate" in body and body["seq"] > first + 50)
            daemon.stop()
            last = everything.event("finished")["frame"]
            reads = 1
            while socket.recv_json()["frame"] < last:
                reads += 1
    assert reads < 10
