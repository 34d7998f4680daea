"""The real-time path, and how a run starts and ends."""

import json
import os
import pty
import re
import resource
import shutil
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest

from lab import (BUILD, CONFIGS, NO_SOCKETS, RESERVOIRD, ROOT, SANITIZER, Daemon, as_options, call,
                 only_recording, refusal, reservoir_json, summary, unsanitized, wait_for,
                 write_config)
from rig import ADC
from rig.benches import generator, logged, optical_bench, optical_rig, ring_bench, ring_rig

EVERY_RULE = {
    "source": {"kind": "ring", "nodes": 21},
    "task": {"snr_db": 20, "delay": 2},
    "readouts": {
        "lms": {"rule": "lms"},
        "nlms": {"rule": "nlms", "history": 2},
        "rls": {"rule": "rls", "forgetting": 0.999},
        "ridge": {"rule": "ridge", "squares": True},
        "lagged": {"rule": "rls", "lag": "auto"},
    },
    "run": {"washout": 37, "train": 3001, "frames": 5003},
}
SPY = {**os.environ, "LD_PRELOAD": str(BUILD / "tests" / "libspy.so")}
SLOW = {"source": {"kind": "ring"}, "run": {"rate": 2000}}


def outputs_of(folder, *overrides):
    result = summary(EVERY_RULE, f"record.path={folder}", *overrides)
    arrays = {path.name: path.read_bytes() for path in only_recording(folder).glob("outputs-*")}
    assert len(arrays) == len(EVERY_RULE["readouts"])
    return result["readouts"], result["baseline"], arrays


@pytest.mark.parametrize("change", ["run.block=1", "run.block=7", "run.block=4096",
                                    "run.rate=30000"])
def test_block_size_and_pace_change_no_bit(tmp_path, change):
    assert outputs_of(tmp_path / "changed", change) == outputs_of(tmp_path / "plain")


def test_instruction_sets_agree_to_rounding():
    widest = summary(EVERY_RULE)["readouts"]
    narrowest = summary(EVERY_RULE, env={**os.environ, "RESERVOIRD_ISA": "baseline"})["readouts"]
    for name, readout in widest.items():
        assert narrowest[name]["test"]["nmse"] == pytest.approx(readout["test"]["nmse"], rel=0.02)
    assert "RESERVOIRD_ISA" in refusal(SLOW, env={**os.environ, "RESERVOIRD_ISA": "mmx"})


def test_networks_fitted_side_by_side_score_as_each_alone(tmp_path):
    config = write_config(tmp_path, {"source": {"kind": "esn", "nodes": 10},
                                     "task": {"kind": "narma"}, "run": {"frames": 1500}})
    alone = [reservoir_json("fit", config, "--set", f"source.seed={seed}")["nrmse_mean"]
             for seed in range(1, 6)]
    together = reservoir_json("fit", config, "--networks", 5)["nrmse_mean"]
    assert together == pytest.approx(np.mean(alone), rel=1e-12)


def assert_real_time(daemon):
    daemon.stop()
    ordinary, real_time = re.search(r"ordinary (\d+), real-time (\d+)", daemon.log()).groups()
    assert int(ordinary) > 1000
    assert int(real_time) == 0


@unsanitized
@pytest.mark.parametrize("config, change", [
    (EVERY_RULE, "source.bias=0.2"),
    (CONFIGS / "optoelectronic.yaml", "source.bias=0.2"),
    ({"source": {"kind": "ddn", "nodes": 30}, "task": {"kind": "narma"}}, "seed=2"),
], ids=["ring", "optoelectronic", "ddn"])
def test_real_time_threads_neither_allocate_nor_lock(tmp_path, config, change):
    with Daemon(config, "run.frames=unlimited", "run.rate=20000", f"record.path={tmp_path}",
                f"control.state_directory={tmp_path}", env=SPY) as daemon:
        tasks = Path(f"/proc/{daemon.process.pid}/task")
        names = [path.read_text() for path in tasks.glob("*/comm")]
        assert {"rt-acquire\n", "rt-learn\n"} <= set(names)
        daemon.subscribe().json()
        daemon.subscribe(stream=True).socket.recv_multipart()
        daemon.advance(4000)
        daemon.set(change, "readouts.added={rule: ridge}")
        for command in ["save", "train", "freeze", "load", "reset", "reload"]:
            daemon.ask(command)
            daemon.advance(100)
        assert_real_time(daemon)


@unsanitized
@pytest.mark.parametrize("make_rig, config, change", [
    (ring_rig, ring_bench(kernel_buffers=20), "task.linear_gain=0.9"),
    (optical_rig, optical_bench("local:", kernel_buffers=20), "task.linear_gain=0.9"),
    (lambda: ring_rig("lockstep"), generator("local:", 4, True), "feedback.gain=0.4"),
    (lambda: ring_rig(kernel="adi"), generator("local:", 4000, False), "feedback.gain=0.4"),
], ids=["parallel", "trace", "closed loop", "DMA"])
def test_nor_do_they_while_an_instrument_is_changed(make_rig, config, change):
    with make_rig() as rig, rig.daemon(config, env=rig.with_dma(SPY)) as daemon:
        daemon.advance(200)
        daemon.set(change, "source.attributes.in_voltage0_scale=0.2")
        daemon.set("source.attributes.gian=2", ok=False)
        daemon.advance(200)
        daemon.set("source.dac.max=1.5")
        logged(daemon, "samples a second", times=2)
        assert_real_time(daemon)


def test_a_reload_that_the_framer_refuses_leaves_the_instrument_as_it_was():
    with optical_rig() as rig, rig.daemon(optical_bench("local:")) as daemon:
        daemon.advance(100)
        reply = daemon.set("source.attributes.in_voltage0_scale=0.2", "source.rate=3e5", ok=False)
        assert "needs a restart" in reply["error"]
        assert rig.read(ADC, "in_voltage0_scale") == "0.1"
        daemon.advance(100)
        assert daemon.stop()["source"]["reconnects"] == 0


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("rate", ["0.01", "max"])
def test_a_signal_ends_the_run_with_its_summary(how, rate):
    with Daemon(SLOW, f"run.rate={rate}") as daemon:
        daemon.advance(1000 if rate == "max" else 0)
        result = daemon.stop(how)
        assert not list(daemon.folder.glob("control"))
    assert result["readouts"]["main"]["train"]["frames"] == result["frames"]
    assert result["readouts"]["main"]["test"]["ser"] is None


def test_a_terminal_gets_a_status_line_and_a_table():
    ours, theirs = pty.openpty()
    options = as_options([*NO_SOCKETS, "run.frames=40000", "run.rate=max"])
    with subprocess.Popen([RESERVOIRD, CONFIGS / "equaliser.yaml", *options], stdout=theirs,
                          stderr=theirs) as process:
        os.close(theirs)
        screen = b""
        with pytest.raises(OSError):
            while True:
                screen += os.read(ours, 4096)
    assert process.returncode == 0
    assert re.search(rb"\r\x1b\[K[\d.]+ s \| frame \d+ \| main: ", screen)
    assert re.search(rb"test +9900 ", screen) and b"linear filter" in screen


def test_a_live_source_that_outruns_learning_drops_and_counts(tmp_path):
    history = 12 if SANITIZER == "none" else 4  # slower than a pipe, either way
    rows = np.random.default_rng(1).normal(size=(400_000, 17)).astype("<f4")
    rows[:, 16] = np.arange(len(rows))
    config = {
        "source": {"kind": "stream", "live": True, "dtype": "float32", "channels": 17,
                   "target": 16},
        "readouts": {"main": {"rule": "rls", "history": history}},
        "run": {"baseline": False},
        "record": {"path": str(tmp_path)},
    }
    result = summary(config, input=rows.tobytes())
    folder = only_recording(tmp_path)
    frames, flags = np.load(folder / "frames.npy"), np.load(folder / "flags.npy")
    assert result["frames"] == len(rows) and result["dropped_frames"] > 0
    assert len(frames) + result["dropped_frames"] + result["recording"]["lost_frames"] == len(rows)
    assert (np.load(folder / "targets.npy")[:, 0] == frames).all()
    assert ((flags[1:] & 2 != 0) == (np.diff(frames) > 1)).all()
    assert '"kind":"dropped"' in (folder / "events.jsonl").read_text()


def test_without_privileges_it_says_so_once_and_runs_on():
    def limit():
        resource.setrlimit(resource.RLIMIT_RTPRIO, (0, 0))
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (0, 0))

    powerless = ["setpriv", "--bounding-set=-sys_nice,-ipc_lock"] if os.geteuid() == 0 else []
    with Daemon(SLOW, "realtime={priority: 10, cpus: 1023, lock_memory: true}", prefix=powerless,
                preexec_fn=limit) as daemon:
        latency = daemon.advance(100)["latency"]
        assert 0 < latency["p50"] <= latency["p99"] <= latency["max"]
        daemon.stop()
        assert daemon.log().count("realtime.priority") == daemon.log().count("realtime.cpus") == 1


def test_threads_are_pinned_where_asked():
    cpu = max(os.sched_getaffinity(0))
    with Daemon(SLOW, f"realtime.cpus={cpu}") as daemon:
        tasks = Path(f"/proc/{daemon.process.pid}/task").iterdir()
        pinned = [int(task.name) for task in tasks if (task / "comm").read_text()[:3] == "rt-"]
        assert len(pinned) == 2
        wait_for(lambda: all(os.sched_getaffinity(thread) == {cpu} for thread in pinned))


@pytest.mark.parametrize("preset", sorted(CONFIGS.glob("*.yaml")), ids=lambda path: path.stem)
def test_every_preset_checks_out_and_resolves_to_itself(tmp_path, preset):
    resolved = tmp_path / "resolved.yaml"
    if preset.stem == "digits":  # the user brings its data
        preset = shutil.copy(preset, tmp_path)
        np.savez(tmp_path / "digits.npz", bands=np.eye(4), utterance=[0, 1, 2, 3],
                 digit=[0, 1, 0, 1], speaker=[0, 0, 1, 1])
    resolved.write_text(call(RESERVOIRD, preset, "--check").stdout)
    as_json = [json.loads(call(RESERVOIRD, path, "--check", "--json").stdout)
               for path in (preset, resolved)]
    assert as_json[0] == as_json[1]


def test_bad_usage_and_unreadable_files_exit_with_2(tmp_path):
    (tmp_path / "huge.yaml").write_text("# padding\n" * 200_000)
    for arguments, message in [([], "CONFIG"), (["--frobnicate"], "frobnicate"),
                               ([tmp_path / "none.yaml"], "none.yaml: No such file"),
                               ([tmp_path], "Is a directory"), (["a", "b"], '"b"'),
                               ([tmp_path / "huge.yaml"], "larger than 1 MiB")]:
        assert message in call(RESERVOIRD, *arguments, status=2).stderr


def test_the_reference_page_is_that_of_the_tables():
    page = call(RESERVOIRD, "--reference").stdout
    assert page == (ROOT / "docs" / "options.md").read_text(), "run: reservoird --reference"


@pytest.mark.parametrize("source, sent", [("{kind: stream, target: y}", b""),
                                          ("{kind: file, path: '-', target: y}", b"x,")])
def test_it_answers_and_stops_while_a_pipe_is_silent(source, sent):
    with Daemon(SLOW, f"source={source}", stdin=subprocess.PIPE, wait=False) as daemon:
        daemon.process.stdin.write(sent)
        daemon.process.stdin.flush()
        assert daemon.status()["source"]["waiting"]
        assert "has not begun" in daemon.ask("freeze", ok=False)["error"]
        result = daemon.stop(signal.SIGINT)
        assert not list(daemon.folder.glob("control"))
    assert result["frames"] == 0 and result["readouts"]["main"]["test"]["nmse"] is None


def test_closed_output_spoils_no_recording(tmp_path):
    (tmp_path / "a.yaml").write_text("source: {kind: ring}\nrun: {frames: 99}\nrecord: {path: r}")
    command = [RESERVOIRD, tmp_path / "a.yaml", *as_options(NO_SOCKETS)]
    call("sh", "-c", '"$@" <&- 2>&-', "sh", *command)
    assert np.load(only_recording(tmp_path / "r") / "states.npy").shape == (99, 50)
    for redirection in (">&-", ">/dev/full"):
        done = call("sh", "-c", f'"$@" {redirection}', "sh", *command, status=1)
        assert "standard output" in done.stderr


def test_paths_lead_where_they_would_in_a_shell(tmp_path):
    text = "source: {kind: ring}\nrecord: {path: ../runs}"
    (tmp_path / "lab" / "configs").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "lab" / "configs")
    (tmp_path / "link" / "a.yaml").write_text(text)
    for path in (tmp_path / "link" / "a.yaml", "/dev/stdin"):
        done = call(RESERVOIRD, path, "--check", "--json", input=text, cwd=tmp_path / "link")
        assert json.loads(done.stdout)["record"]["path"] == str(tmp_path / "lab" / "runs")


@pytest.mark.parametrize("text, message", [
    ("source: {kind:ring}", "source.kind:ring: put a space after the colon"),
    ("seed:\u00a01\nsource: {kind: ring}", "line 1 has a no-break space"),
    ("source: {kind: ring}\npublish: {stream: 9873}", ':2: publish.stream: "9873" is not an'),
])
def test_a_check_names_the_slip_of_the_pen(text, message):
    assert message in call(RESERVOIRD, "/dev/stdin", "--check", input=text, status=2).stderr
