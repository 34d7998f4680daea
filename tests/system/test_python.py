"""The Python package, against a real daemon."""

import json
import os
import shutil
import signal
import socket
import sys
import threading

import numpy as np
import pytest

import reservoird
from lab import (RESERVOIR, ROOT, Daemon, call, only_recording, reservoir, summary, unsanitized,
                 wait_for, write_config)
from reservoird import (Control, DaemonGone, DataLost, Feed, Flag, NoDaemon, Recording, Refused,
                        Stream, Telemetry)

RING = {"source": {"kind": "ring", "nodes": 18}, "task": {"snr_db": 20}, "run": {"rate": 5000}}
OUTPUTS = "readouts/main/outputs"
PATIENT = {"wait": 100}


@pytest.fixture
def daemon():
    with Daemon(RING) as running:
        yield running


@pytest.fixture
def vacant(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('s')}/socket"


@pytest.fixture
def plot():
    import matplotlib
    matplotlib.use("agg")
    from reservoird import plot
    yield plot
    plot.plt.close("all")


@pytest.mark.parametrize("copied_items", [np.inf, 0])
def test_collected_frames_are_the_recorded_ones(tmp_path, monkeypatch, copied_items):
    """Rows that are really too wide to copy would overflow the queues in a stall."""
    monkeypatch.setattr("reservoird.subscribe.ZERO_COPY_ITEMS", copied_items)
    with Daemon(RING, f"record.path={tmp_path}", "readouts.main.rule=nlms",
                "run.rate=400", "run.block=1") as daemon:  # so that many messages may queue
        with Stream("states", "flags", OUTPUTS, endpoint=daemon.stream, **PATIENT) as stream:
            parts = [stream.collect(count, timeout=100) for count in (1, 200, 100)]
        daemon.stop()
    got = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
    run, frames = Recording.latest(tmp_path), got["frames"]
    assert np.array_equal(frames, frames[0] + np.arange(301)) and stream.lost_messages == 0
    assert np.array_equal(got["states"], run.states[frames])
    assert np.array_equal(got[OUTPUTS], run.readouts["main"].outputs[frames], equal_nan=True)
    assert np.all(got["flags"] == Flag.TARGET_KNOWN)


def test_a_stream_goes_on_after_collecting_and_after_an_interrupt():
    with Daemon(RING, "run.rate=max", "run.block=64") as daemon:
        with Stream("flags", endpoint=daemon.stream, **PATIENT) as stream:
            last = stream.collect(1, timeout=100)["frames"][0]
            assert stream.receive().first == last + 1
            stream._connection.receive(None)  # as far as an interrupted call may have got
            with pytest.warns(DataLost):
                assert stream.receive().lost_messages == 1


def test_a_slow_reader_is_told_what_it_missed():
    with Daemon(RING, "run.rate=max", "run.block=16", "readouts.main.rule=nlms") as daemon:
        with Stream("states", endpoint=daemon.stream, **PATIENT) as stream:
            with pytest.warns(DataLost, match="rows of states"):
                block = stream.receive()
                daemon.until(lambda now: now["dropped_messages"] > 0)
                while not block.lost_messages:
                    end = block.first + len(block.rows)
                    block = stream.receive()
                    assert block.lost_rows == block.first - end
    assert block.lost_rows >= block.lost_messages == stream.lost_messages


def test_iterating_ends_with_the_run(daemon):
    with Telemetry(endpoint=daemon.telemetry, **PATIENT) as telemetry:
        assert {"metrics", "events"} & {telemetry.receive().topic for _ in range(4)}
        result = daemon.stop()
        events = [message.body for message in telemetry if message.topic == "events"]
        assert events[-1]["summary"] == result and telemetry.lost_messages == 0
        with pytest.raises(DaemonGone):
            telemetry.receive()


def test_what_never_comes_is_an_error(daemon):
    with pytest.raises(ValueError, match='"state" is not an array'):
        Stream("state", endpoint=daemon.stream)
    with pytest.raises(ValueError, match='"ser" is not a topic'):
        Telemetry("ser", endpoint=daemon.telemetry)
    with Stream("states", "readouts/typo/outputs", endpoint=daemon.stream, **PATIENT) as stream:
        with pytest.raises(TimeoutError):
            stream.collect(10, timeout=0.1)
    with pytest.raises(NoDaemon, match="right socket"):
        Telemetry(endpoint=daemon.control, **PATIENT)


def test_control_steers(tmp_path):
    with Daemon(RING, f"control.state_directory={tmp_path}") as daemon:
        with Control(daemon.control, **PATIENT) as control:
            reply = control.set({"source.bias": np.float32(0.25), "task.snr_db": 1e-5,
                                 "readouts.größe": {"rule": "nlms"}})
            assert reply["generation"] == 2 and "readouts.größe" in reply["changed"]
            assert control.config()["task"]["snr_db"] == 1e-5
            daemon.until(lambda now: now["readouts"]["größe"]["state"] == "training")
            control.freeze(readout="main")
            states = {name: each["state"] for name, each in control.status()["readouts"].items()}
            assert states == {"main": "testing", "größe": "training"}
            assert len(control.save("good")["files"]) == 2
            assert control.reset()["frame"] <= control.load("good")["frame"]
            assert control.train(np.int64(5000))["frame"] <= control.reload()["frame"]
            with pytest.raises(Refused, match="did you mean") as refusal:
                control.set({"source.bais": 1})
            assert refusal.value.status == 2 and control.status()["generation"] == 3


def test_control_outlives_a_daemon_and_repeats_no_request(vacant):
    with Control(vacant, wait=0.1) as control:
        with pytest.raises(NoDaemon, match="start reservoird"):
            control.freeze()
        control.wait = 100
        with Daemon(RING, f"control.endpoint={vacant}", wait=False) as first:
            assert control.status()["readouts"]["main"]["state"] != "testing"
            first.process.send_signal(signal.SIGSTOP)
            os.waitpid(first.process.pid, os.WUNTRACED)
            with pytest.raises(DaemonGone):
                control.freeze()
        with Daemon(RING, f"control.endpoint={vacant}", wait=False):
            assert control.status()["readouts"]["main"]["state"] != "testing"


@pytest.mark.parametrize("variable", ["RESERVOIRD_CONTROL", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME",
                                      "HOME"])
def test_the_default_endpoint_is_the_commands(monkeypatch, vacant, variable):
    for name in ("RESERVOIRD_CONTROL", "XDG_RUNTIME_DIR", "XDG_CACHE_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv(variable, vacant if "CONTROL" in variable else vacant[len("ipc://"):])
    assert f"at {Control().endpoint};" in call(RESERVOIR, "status", status=1).stderr


def test_curve(tmp_path):
    for name in ("daemon", "mine", "other"):
        reservoir("keygen", tmp_path / name)
    keys = {"key": tmp_path / "mine", "server_key": tmp_path / "daemon.pub", **PATIENT}
    with socket.create_server(("127.0.0.1", 0)) as listener:
        endpoint = f"tcp://127.0.0.1:{listener.getsockname()[1]}"
    with Daemon(RING, f"control.key={tmp_path}/daemon", f"control.allowed_keys={tmp_path}/mine.pub",
                f"control.endpoint={endpoint}", "publish.encrypt=true", wait=False) as daemon:
        assert Control(endpoint, **keys).status()["generation"] == 1
        with Stream("states", endpoint=daemon.stream, **keys) as stream:
            assert stream.receive().rows.shape[1] == 18
        for wrong in (PATIENT, {**keys, "key": tmp_path / "other"}):
            with pytest.raises(NoDaemon, match="refused"):
                Control(endpoint, **wrong).status()
            with pytest.raises(NoDaemon, match="refused"):
                Telemetry(endpoint=daemon.telemetry, **wrong)


def test_keys_do_no_harm_on_a_local_control_socket(daemon, tmp_path):
    reservoir("keygen", tmp_path / "mine")
    keys = {"key": tmp_path / "mine", "server_key": tmp_path / "mine.pub", **PATIENT}
    assert Control(daemon.control, **keys).status()["generation"] == 1


def fed(endpoint, **source):
    return {"source": {"kind": "stream", "endpoint": endpoint, "channels": 3, "states": [0, 1],
                       "target": 2, **source}, "readouts": {"main": {"rule": "nlms"}}}


def test_every_row_that_is_fed_arrives(tmp_path, vacant):
    rows = np.asfortranarray(np.random.default_rng(1).normal(size=(360_000, 3)))  # over 4 MiB
    with Daemon(fed(vacant), f"record.path={tmp_path}", wait=False) as daemon:
        with Feed(vacant, 3, **PATIENT) as feed:
            feed.send(rows[0])
            feed.send(rows[:0])
            feed.send(rows[1:], lost=np.int32(7))
        assert daemon.summary()["dropped_frames"] == 7
    run = Recording.latest(tmp_path)
    assert np.array_equal(np.hstack([run.states, run.targets]), rows.astype(np.float32))
    assert list(run.frames[:2]) == [0, 8] and run.inputs.shape == (len(rows), 0)


def test_a_script_that_never_closes_its_feed_loses_nothing(vacant):
    script = f"import numpy, reservoird; feed = reservoird.Feed({vacant!r}, 3, wait=100); " \
             "feed.send(numpy.ones((50_000, 3)))"
    with Daemon(fed(vacant)) as daemon:
        call(sys.executable, "-c", script, env={"PYTHONPATH": str(ROOT / "tools/python")})
        daemon.until(lambda now: now["frames"] == 50_000)


def test_a_feed_refuses_what_would_be_misread_and_notices_a_death(vacant):
    with Daemon(fed(vacant, dtype="int16")) as daemon, Feed(vacant, 3, "int16", **PATIENT) as feed:
        for rows in (np.zeros((3, 6)), np.zeros(6), [[0.5, 0, 0]], [[40_000, 0, 0]]):
            with pytest.raises(ValueError):
                feed.send(rows)
        feed.send([[1, 2, 3]])
        daemon.until(lambda now: now["frames"] == 1)
        daemon.process.send_signal(signal.SIGSTOP)
        threading.Timer(0.2, daemon.process.kill).start()
        with pytest.raises(DaemonGone):
            while True:
                feed.send(np.zeros((10_000, 3), np.int16))


def test_a_killed_recording_with_readouts_that_came_and_went(tmp_path, plot):
    with Daemon(RING, f"record.path={tmp_path}", "run.window=100") as daemon:
        starts = []
        for change in ("readouts.$fast_$={rule: nlms}", "readouts.main.history=2"):
            daemon.advance(200)
            starts.append(daemon.set(change)["frame"])
        wait_for(lambda: len(Recording.latest(tmp_path)) > starts[1] + 200)
    folder = only_recording(tmp_path)
    with open(folder / "events.jsonl", "a") as events:
        events.write('{"kind": "cut sho')
    run = Recording(folder)
    assert not run.complete and len(run.states) == len(run.flags) == len(run)
    assert not run.states.flags.owndata and not run.states.flags.writeable
    assert {name: (each.rows.start, each.rows.stop) for name, each in run.readouts.items()} == {
        "main": (0, starts[1]), "$fast_$": (starts[0], len(run)), "main.3": (starts[1], len(run))}
    late = run.readouts["main.3"]
    assert late.weights.shape[1:] == (1, 36) and late.windows["frame"][0] > starts[1]
    assert np.mean((late.outputs - run.targets[late.rows])[-100:] ** 2) < 1
    figure = plot.recording(run, "$fast_$")
    figure.savefig(tmp_path / "run.png", dpi=30)
    assert len(figure.axes[0].get_legend().get_texts()) == 3


def test_recorded_weights_and_windows_agree_with_the_run(tmp_path):
    result = summary({**RING, "task": {"kind": "memory", "delays": 3}}, "run.train=1000",
                     "run.frames=2000", f"record.path={tmp_path}")
    run = Recording.latest(tmp_path)
    main = run.readouts["main"]
    assert run.complete and run.samples is None
    assert np.allclose(run.states[1000:] @ main.weights[-1].T + main.intercepts[-1],
                       main.outputs[1000:], atol=1e-3)
    assert main.windows["nmse"][-1] == pytest.approx(result["readouts"]["main"]["test"]["nmse"])

    with pytest.raises(FileNotFoundError, match="Recording.latest"):
        Recording(tmp_path)
    os.truncate(run.path / "inputs.npy", 5000)
    with pytest.raises(ValueError, match="inputs.npy: damaged"):
        Recording(run.path)
    (run.path / "recording.json").write_text(json.dumps({**run.manifest, "version": 9}))
    with pytest.raises(ValueError, match="upgrade"):
        Recording(run.path)


def test_plots_of_a_sweep_and_a_search(tmp_path, plot):
    (tmp_path / "a.yaml").write_text("""
        source: {kind: ring, nodes: 10}
        run: {train: 500, frames: 1500}
        sweep: {grid: {readouts.main.rule: [nlms, rls, none], task.snr_db: [20, 5, 10, 15]},
                repeats: 3}
        evolve: {keys: {source.bias: [0, 1]}, generations: 3, final_repeats: 1}""")
    for command in ("sweep", "evolve"):
        reservoir(command, "a.yaml", cwd=tmp_path)
    table = reservoird.read_results(tmp_path / "a-sweep.csv")
    rules, ser = table["readouts.main.rule"], table["readouts.main.test.ser"]
    assert np.array_equal(table["error"] != "", rules == "none")
    _, _, line, bits = plot.sweep(tmp_path / "a-sweep.csv").lines
    assert np.all(bits.get_ydata() <= line.get_ydata()) and bits.get_label().endswith("BER")
    assert list(line.get_xdata()) == [5, 10, 15, 20]
    assert line.get_ydata()[0] == np.median(ser[(rules == "rls") & (table["task.snr_db"] == 5)])
    with pytest.raises(ValueError, match="readouts.main.test.nmse"):
        plot.sweep(tmp_path / "a-sweep.csv", "main.test.nmse")

    history = reservoird.read_results(tmp_path / "a-evolve.csv")
    best, _ = plot.search(tmp_path / "a-evolve.csv").lines
    assert list(best.get_ydata()) == list(history["score"][history["rank"] == 0])


def test_plots_show_the_alphabet_and_what_a_score_is_worth(tmp_path, plot):
    random = np.random.default_rng(1)
    np.save(tmp_path / "task.npy", np.transpose([random.normal(size=300),
                                                 random.choice([0, 1, 5, 6], 300)]))
    config = {"task": {"kind": "file", "path": f"{tmp_path}/task.npy", "target": "1",
                       "symbols": True, "period": 300},
              "source": {"kind": "ring", "nodes": 5}, "run": {"train": 300, "frames": 1200}}
    summary(config, f"record.path={tmp_path}")
    outputs = plot.recording(Recording.latest(tmp_path)).axes[2]
    assert [line.get_xdata()[0] for line in outputs.lines] == [0.5, 3, 5.5]
    assert all(words in outputs.get_title() for words in ["BER", "times over", "than chance"])

    config["sweep"] = {"grid": {"source.seed": [1, 2]}, "repeats": 2}
    reservoir("sweep", write_config(tmp_path, config), cwd=tmp_path, status=2)
    axes = plot.sweep(tmp_path / "bench-sweep.csv")
    assert "at chance" in axes.get_legend_handles_labels()[1]
    assert [text.get_text() for text in axes.texts] == [" 1 of 2"] * 2


@unsanitized
def test_the_package_installs_offline(tmp_path):
    source = shutil.copytree(ROOT / "tools/python", tmp_path / "source")
    call(sys.executable, "-m", "pip", "install", "--no-index", "--no-build-isolation", "--no-deps",
         "--target", tmp_path / "site", source)
    release = reservoir("--version").stdout.split()[-1]
    assert (tmp_path / f"site/reservoird-{release}.dist-info").is_dir()
    assert (tmp_path / "site/reservoird/py.typed").exists()
    script = "import reservoird, sys; print(reservoird.__file__, 'matplotlib' in sys.modules)"
    found = call(sys.executable, "-c", script, env={"PYTHONPATH": str(tmp_path / "site")}).stdout
    assert found.split() == [str(tmp_path / "site/reservoird/__init__.py"), "False"]
