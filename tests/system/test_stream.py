"""The stream source, fed by real producers."""
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager

import numpy as np
import pytest
import zmq

from lab import PATIENCE, ROOT, Daemon, refusal, summary
from reservoird import Recording

EXAMPLES = ROOT / "docs" / "examples"
STATES = np.random.default_rng(1).normal(size=(300, 2))
ROWS = np.column_stack([STATES, STATES @ [1, 2]]).astype("<f4")
TEXT = "x0,x1,y\n" + "".join(f"{a},{b},{y}\n" for a, b, y in ROWS.tolist())


def bench(**source):
    return {"source": {"kind": "stream", **source}, "run": {"washout": 0, "train": 200}}


@pytest.fixture
def endpoint():
    with tempfile.TemporaryDirectory() as folder:
        yield f"ipc://{folder}/in"


@contextmanager
def producer(endpoint):
    with zmq.Context.instance().socket(zmq.PUSH) as socket:
        socket.linger, socket.reconnect_ivl = 0, 10
        socket.connect(endpoint)
        yield socket


def send(socket, first, rows):
    socket.send_multipart([first.to_bytes(8, "little"), rows.tobytes()])


def test_standard_input_ends_the_run():
    text = summary(bench(states="x*", target="y"), input=TEXT)
    raw = summary(bench(dtype="float32", channels=3, target=2), input=ROWS.tobytes())
    assert text["frames"] == 300 and text["readouts"]["main"]["test"]["nmse"] < 1e-4
    assert raw["readouts"]["main"] == text["readouts"]["main"]
    assert "standard input:302:2:" in refusal(bench(target="y"), input=TEXT + "1,x,3\n")


def test_a_slow_producer_holds_up_neither_rows_nor_reload_nor_shutdown():
    lines = TEXT.encode().splitlines(keepends=True)
    reading, writing = os.pipe()
    with open(reading), open(writing, "wb", buffering=0) as pipe:
        pipe.write(lines[0] + lines[1] + lines[2][:5])
        with Daemon(bench(target="y"), stdin=reading) as daemon:
            daemon.until(lambda now: now["frame"] == 1)
            daemon.set("source.clip=100")
            pipe.write(lines[2][5:])
            daemon.until(lambda now: now["frame"] == 2)
            assert daemon.stop()["frames"] == 2


def test_a_live_stream_is_not_paced():
    with tempfile.TemporaryFile() as rows:
        rows.write(ROWS.tobytes())
        rows.seek(0)
        config = bench(dtype="float32", channels=3, target=2, live=True)
        assert summary(config, "run.rate=0.01", stdin=rows, timeout=PATIENCE)["frames"] == 300


def test_the_example(endpoint):
    with Daemon(EXAMPLES / "stream.yaml", f"source.endpoint={endpoint}") as daemon:
        subprocess.run([sys.executable, EXAMPLES / "producer.py", endpoint], check=True,
                       timeout=PATIENCE)
        result = daemon.summary()
    assert (result["frames"], result["dropped_frames"]) == (20000, 0)
    assert result["readouts"]["main"]["test"]["nmse"] < 0.01


def test_losses_are_counted_and_malformed_messages_skipped(endpoint):
    config = bench(endpoint=endpoint, channels=3, target=2)
    with Daemon(config) as daemon, producer(endpoint) as socket:
        socket.send(ROWS[:100].tobytes())
        for parts in [[b"odd"], [b"7", bytes(12)], [bytes(8)] * 3, [bytes(6 << 20)]]:
            socket.send_multipart(parts)
        daemon.until(lambda now: now["frame"] == 100)
        daemon.set("source.clip=100")
        send(socket, 130, ROWS[130:])
        socket.send(b"")
        result = daemon.summary()
        assert "4 skipped" in daemon.log()
    assert (result["dropped_frames"], result["source"]["malformed"]) == (30, 4)
    assert result["readouts"]["main"]["test"]["frames"] == 100


def test_the_rows_of_an_oversized_message_count_as_lost(endpoint):
    config = bench(endpoint=endpoint, channels=3, target=2)
    with Daemon(config) as daemon, producer(endpoint) as socket:
        for message in [ROWS[:100].tobytes(), bytes(12 * 400000), ROWS[100:].tobytes(), b""]:
            socket.send(message)
        assert daemon.summary()["dropped_frames"] == 400000


PHASE = np.arange(300) * 2 * np.pi / 37
SINES = np.column_stack([np.sin(PHASE), np.cos(PHASE), STATES]).astype("<f4")


def sine_bench(endpoint):
    return {**bench(endpoint=endpoint, channels=4), "task": {"kind": "sine", "cycle": 37}}


def test_a_task_stays_aligned_over_a_loss_but_not_over_a_restart(endpoint):
    with Daemon(sine_bench(endpoint)) as daemon, producer(endpoint) as socket:
        for first, end in [(0, 210), (220, 300), (0, 50)]:
            send(socket, first, SINES[first:end])
        socket.send(b"")
        test = daemon.summary()["readouts"]["main"]["test"]
        assert "started again" in daemon.log()
    assert test["frames"] == 90 and test["nmse"] < 1e-4


@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("fault", ["restart", "second producer", "malformed"])
def test_no_fault_shifts_the_targets_and_numbers_bridge_it(endpoint, fault, numbered):
    with Daemon(sine_bench(endpoint)) as daemon, ExitStack() as stack:
        socket = stack.enter_context(producer(endpoint))
        socket.send(SINES[:250].tobytes())
        daemon.until(lambda now: now["frame"] == 250)
        if fault == "malformed":
            socket.send(SINES[250:260].tobytes()[:-1])
        else:
            if fault == "restart":
                stack.close()
            socket = stack.enter_context(producer(endpoint))
        if numbered:
            send(socket, 260, SINES[260:])
        else:
            socket.send(SINES[260:].tobytes())
        socket.send(b"")
        test = daemon.summary()["readouts"]["main"]["test"]
        assert ("no longer fit" in daemon.log()) != numbered
    assert test["frames"] == (90 if numbered else 50) and test["nmse"] < 1e-4


def test_a_socket_shows_its_levels_in_its_first_rows(endpoint, tmp_path):
    bits = np.column_stack([STATES, STATES[:, 0] > 0]).astype("<f4")
    config = bench(endpoint=endpoint, channels=3, target=2, symbols=True)
    with Daemon(config, f"record.path={tmp_path}", wait=False) as daemon, \
            producer(endpoint) as socket:
        for row in [*range(10), *range(15, 300)]:
            send(socket, row, bits[row])
        socket.send(b"")
        assert daemon.summary()["dropped_frames"] == 5
    assert Recording.latest(tmp_path).symbols == [0, 1]


def test_a_silent_socket_is_neither_stolen_nor_in_the_way(endpoint):
    config = bench(endpoint=endpoint, channels=3, target=2)
    with Daemon(config) as daemon:
        daemon.until(lambda now: now["source"]["waiting"])
        with Daemon(config, wait=False) as second:
            assert second.process.wait(PATIENCE) != 0 and "source.endpoint" in second.log()
        assert daemon.stop()["frames"] == 0
