"""Recordings, what a kill or a bad disk does to them, and replay."""

import json
import os
import random
import re
import shutil
import subprocess

import numpy as np
import pytest
import yaml

from lab import (CONFIGS, Daemon, only_recording, refusal, reservoir_json, summary, unsanitized,
                 wait_for)
from reservoird import Recording

RING = {
    "source": {"kind": "ring", "nodes": 20},
    "task": {"snr_db": 24, "delay": 2},
    "readouts": {"main": {"rule": "rls"}, "batch": {"rule": "ridge"}},
    "run": {"washout": 50, "train": 2000, "rate": 20000},
}
LIVE = {
    "source": {"kind": "stream", "live": True, "dtype": "float32", "channels": 21, "target": 20,
               "symbols": False},
    "readouts": {"main": {"rule": "nlms"}},
}
PER_FRAME = ["frames", "states", "targets", "flags", "outputs-main"]


def manifest(folder):
    return json.loads((folder / "recording.json").read_text())


def events(folder):
    return [json.loads(line) for line in (folder / "events.jsonl").read_text().splitlines()]


def playing(folder):
    return {"source": {"kind": "file", "path": str(folder)}}


def outputs(folder):
    return {path.name: path.read_bytes() for path in folder.glob("outputs-*")}


def feed(daemon, rows):
    """Noise whose target is the frame number; gives the new count of frames."""
    first = daemon.status()["frame"]
    data = np.random.default_rng(first).normal(size=(rows, 21)).astype("<f4")
    data[:, 20] = np.arange(first, first + rows)
    daemon.process.stdin.write(data.tobytes())
    daemon.process.stdin.flush()
    return daemon.until(lambda now: now["frame"] == first + rows)


def test_numpy_opens_a_recording_and_finds_it_consistent(tmp_path):
    for _ in range(2):
        result = summary(RING, "run.frames=5000", f"record.path={tmp_path}")
    assert len(list(tmp_path.iterdir())) == 2
    folder = tmp_path / result["recording"]["path"]
    load = {path.stem: np.load(path) for path in folder.glob("*.npy")}
    assert (load["frames"] == np.arange(5000)).all() and load["inputs"].shape == (5000, 1)
    *weights, intercept = load["weights-main"][-1]
    assert load["weight_frames-main"][-1] == 5000
    assert np.allclose(load["states"][2050:] @ weights + intercept, load["outputs-main"][2050:, 0],
                       atol=1e-3)
    errors = np.clip(2 * np.floor(load["outputs-main"] / 2) + 1, -3, 3) != load["targets"]
    assert errors[2050:].sum() == result["readouts"]["main"]["test"]["errors"]
    assert load["windows-main"].shape[1] == 7
    assert yaml.safe_load((folder / "config.yaml").read_text())["source"]["bias"] == 0.1
    assert {"version": 2, "frames": 5000, "complete": True, "symbols": [-3, -1, 1, 3],
            "target_kind": "estimated", "from_task": True}.items() <= manifest(folder).items()
    assert [events(folder)[i]["kind"] for i in (0, -1)] == ["recording", "finished"]


def test_raw_samples_are_recorded_with_their_timing(tmp_path):
    summary(CONFIGS / "optoelectronic.yaml", "run.frames=3000",
            f"record={{path: {tmp_path}, raw: true}}")
    folder = only_recording(tmp_path)
    samples, states = np.load(folder / "samples.npy"), np.load(folder / "states.npy")
    frame, start, node, low, high = np.load(folder / "timing.npy")[-1]
    middles = start + node * (np.arange(states.shape[1]) + (low + high) / 2)
    assert abs(np.corrcoef(samples[middles.astype(int)], states[int(frame)])[0, 1]) > 0.95


def test_recording_starts_and_stops_on_request(tmp_path):
    with Daemon(RING, f"record={{path: {tmp_path}, start: false}}") as daemon:
        daemon.advance(100)
        began = reservoir_json("record", "--control", daemon.control)["frame"]
        assert "already" in daemon.ask("record", ok=False)["error"]
        daemon.advance(3000)
        ended = reservoir_json("record", "stop", "--control", daemon.control)["frame"]
    folder = only_recording(tmp_path)
    assert (np.load(folder / "frames.npy") == np.arange(began, ended)).all()
    result = summary(playing(folder))
    assert (result["frames"], result["dropped_frames"]) == (ended - began, 0)


@pytest.mark.parametrize("seed", range(4))
def test_a_killed_recording_opens_and_replays(tmp_path, seed):
    with Daemon(RING, f"record.path={tmp_path}/a", "run.rate=200000") as daemon:
        seen, folder = daemon.advance(3000)["frame"], only_recording(tmp_path / "a")
        wait_for(lambda: len(np.load(folder / "states.npy", mmap_mode="r")) >= seen)
        with pytest.raises(subprocess.TimeoutExpired):
            daemon.process.wait(random.Random(seed).uniform(0, 0.25))
    lengths = {path.stem: len(np.load(path)) for path in folder.glob("*.npy")}
    with open(folder / "events.jsonl", "ab") as file:
        file.write(bytes(100) + b'"}\n')  # as a power cut may leave it
    assert not manifest(folder)["complete"] and Recording(folder).events
    assert min(lengths[name] for name in PER_FRAME) >= manifest(folder)["frames"]
    frames = summary(playing(folder), f"record.path={tmp_path}/b")["frames"]
    again, first = (np.load(path / "outputs-main.npy")
                    for path in (only_recording(tmp_path / "b"), folder))
    assert again[:len(first)].tobytes() == first[:frames].tobytes()


def test_replay_repeats_reloads_and_commands_bit_for_bit(tmp_path):
    state = f"control.state_directory={tmp_path}/state"
    summary(RING, state, "run.frames=3000")
    with Daemon(RING, f"record.path={tmp_path}/a", state) as daemon:
        for act in [lambda: daemon.ask("train", frames=1500), lambda: daemon.ask("save"),
                    lambda: daemon.set("source.bias=0.2", "readouts.new={rule: nlms}"),
                    lambda: daemon.set("readouts.main.forgetting=0.99", "run.train=900"),
                    lambda: daemon.ask("reset", readout="main"), lambda: daemon.ask("freeze"),
                    lambda: daemon.ask("load", readout="main", force=True),
                    lambda: daemon.ask("train"), lambda: daemon.ask("reload")]:
            daemon.advance(800)
            act()
        daemon.advance(800)
        original = daemon.stop()
    shutil.rmtree(tmp_path / "state")
    folder = only_recording(tmp_path / "a")
    assert len(outputs(folder)) == 3
    for name, config in [("bare", playing(folder)), ("named", {**RING, **playing(folder)})]:
        replayed = summary(config, f"record.path={tmp_path}/{name}", "run.block=13")
        assert outputs(only_recording(tmp_path / name)) == outputs(folder)
        assert replayed["readouts"] == original["readouts"]
        assert replayed["replay"] == {"exact": True, "reason": None}


def test_a_change_of_the_baseline_is_replayed(tmp_path):
    with Daemon(RING, f"record.path={tmp_path}", "run.baseline=false") as daemon:
        daemon.advance(500)
        daemon.set("run.baseline=true")
        daemon.advance(3000)
        original = daemon.stop()
    replayed = summary(playing(only_recording(tmp_path)))
    assert replayed["baseline"] == original["baseline"] and replayed["replay"]["exact"]


def test_a_replay_that_is_not_exact_says_why(tmp_path):
    with Daemon(RING, f"record.path={tmp_path}/a") as daemon:
        for act in [lambda: daemon.ask("reset"), lambda: daemon.set("run.baseline=false")]:
            daemon.advance(800)
            act()
        daemon.stop()
    folder = only_recording(tmp_path / "a")
    path = folder / "events.jsonl"
    lines = path.read_text().splitlines(keepends=True)
    reset = next(event["frame"] for event in events(folder) if event["kind"] == "command")
    for kept, reason in [(lines[:2], "cut short"), ([], "cut short"),
                         ([line for line in lines if '"command"' not in line], f"frame {reset} on"),
                         ([line for line in lines if '"reloaded"' not in line], "baseline")]:
        path.write_text("".join(kept))
        verdict = summary(playing(folder), "run.train=2000")["replay"]
        assert not verdict["exact"] and reason in verdict["reason"]
    assert not summary(playing(folder), "readouts={idea: {}}")["replay"]["exact"]


def test_a_replay_knows_the_shape_of_its_frames_in_either_version(tmp_path):
    shape = ("symbols", "target_kind", "from_task", "period")
    summary(RING, "task={kind: sine, period: 500}", "run.frames=3000", f"record.path={tmp_path}/a")
    folder = only_recording(tmp_path / "a")
    fields = manifest(folder)
    assert [fields[key] for key in shape] == [None, "predicted", True, 500]
    first = {**{key: fields[key] for key in fields if key not in shape}, "version": 1,
             "symbols": False}
    for name, stored in [("new", fields), ("old", first)]:
        (folder / "recording.json").write_text(json.dumps(stored))
        summary(playing(folder), f"record.path={tmp_path}/{name}")
        assert manifest(only_recording(tmp_path / name)) == fields
    (folder / "recording.json").write_text(json.dumps({**first, "symbols": True}))
    assert "not one of the symbols" in refusal(playing(folder))


def test_a_run_that_never_comes_round_is_replayed_without_its_period(tmp_path):
    summary(RING, "task.period=5000", "run.frames=3000", f"record.path={tmp_path}")
    assert summary(playing(only_recording(tmp_path)))["replay"]["exact"]


def test_a_recording_inside_its_own_source_leaves_that_alone(tmp_path):
    summary(RING, "run.frames=3000", f"record.path={tmp_path}")
    folder = only_recording(tmp_path)
    before = {path: path.read_bytes() for path in folder.iterdir()}
    for parent in (tmp_path, folder):
        summary(playing(folder), f"record.path={parent}")
    assert {path: path.read_bytes() for path in before} == before


def test_replay_of_a_live_run_applies_slow_work_at_the_recorded_frames(tmp_path):
    with Daemon(LIVE, f"record.path={tmp_path}/a", "readouts.main={rule: ridge, history: 10}",
                stdin=subprocess.PIPE) as daemon:
        for _ in range(4):
            feed(daemon, 2500)
        daemon.stop()
    folder = only_recording(tmp_path / "a")
    assert any(event["kind"] == "slow_work" for event in events(folder))
    assert summary(playing(folder), f"record.path={tmp_path}/b")["replay"]["exact"]
    assert outputs(only_recording(tmp_path / "b")) == outputs(folder)
    kept = [json.dumps(event) + "\n" for event in events(folder) if event["kind"] != "slow_work"]
    (folder / "events.jsonl").write_text("".join(kept))  # as if their queue had overflowed
    assert not summary(playing(folder))["replay"]["exact"]


def test_other_readouts_and_tasks_can_be_tried_on_a_recording(tmp_path):
    summary(RING, "run.frames=5000", f"record.path={tmp_path}")
    folder, idea = only_recording(tmp_path), ["readouts={idea: {history: 2}}", "run={train: 3000}"]
    assert summary(playing(folder), *idea)["readouts"] == \
        summary(RING, *idea, "run.frames=5000")["readouts"]
    memory = summary(playing(folder), *idea, "task={kind: memory}")["readouts"]["idea"]
    assert memory["test"]["memory_capacity"] > 3
    assert "source.input_range" in refusal(playing(folder), "task={kind: narma}")
    assert "task" in refusal(playing(folder), "task={kind: lorenz}")


def test_an_idea_keeps_what_it_does_not_name(tmp_path):
    summary(RING, "run.frames=3000", f"record.path={tmp_path}")
    for idea in ["readouts={idea: {rule: nlms}}", "run={train: 500}"]:
        assert summary(playing(only_recording(tmp_path)), idea)["readouts"] == \
            summary(RING, idea, "run.frames=3000")["readouts"]


def test_other_weights_can_be_tried_on_a_recording(tmp_path):
    for seed in (1, 2):
        summary(RING, "run.frames=3000", f"seed={seed}",
                f"control.state_directory={tmp_path}/{seed}")
    good, bad = (f"readouts.main.weights={tmp_path}/{seed}/checkpoint.main.json" for seed in (1, 2))
    summary(RING, "run={frames: 3000, train: 0}", good, f"record.path={tmp_path}/a")
    config = {**RING, **playing(only_recording(tmp_path / "a")), "run": {}}
    nmse = [summary(config, one)["readouts"]["main"]["test"]["nmse"] for one in (good, bad)]
    assert nmse[0] < 0.1 < nmse[1]


def test_the_file_as_it_was_reloaded_replays_its_recording(tmp_path):
    edited = {**RING, "task": {"snr_db": 12, "delay": 2}}
    with Daemon(RING, f"record.path={tmp_path}") as daemon:
        daemon.reload(edited)
        daemon.advance(500)
        original = daemon.stop()
    replayed = summary({**edited, **playing(only_recording(tmp_path))})
    assert replayed["readouts"] == original["readouts"]


def test_a_refused_reload_leaves_no_files_in_the_way(tmp_path):
    with Daemon(RING, f"record.path={tmp_path}") as daemon:
        obstacle = only_recording(tmp_path) / "weights-new.2.npy"
        obstacle.mkdir()
        daemon.set("readouts.new={rule: nlms}", ok=False)
        obstacle.rmdir()
        daemon.set("readouts.new={rule: nlms}")


def test_inspect_takes_a_recording_and_its_parent_is_explained(tmp_path):
    summary(RING, "run.frames=300", f"record.path={tmp_path}")
    found = reservoir_json("inspect", only_recording(tmp_path))
    assert (found["rows"], len(found["columns"])) == (300, 20)
    assert "one run inside" in refusal(playing(tmp_path))


@pytest.mark.parametrize("name, damage, message", [
    ("states.npy", lambda data: data[:-10], "truncated"),
    ("flags.npy", lambda data: b"", "flags.npy"),
    ("frames.npy", lambda data: data[:-8] + bytes(8), "do not rise"),
    ("recording.json", lambda data: data.replace(b'"version": 2', b'"version": 9'), "upgrade"),
    ("recording.json", lambda data: data.replace(b'"nodes": 20', b'"nodes": 21'), "shape"),
    ("events.jsonl", lambda data: b"junk\n" + data, "events.jsonl:1"),
])
def test_a_damaged_recording_is_refused(tmp_path, name, damage, message):
    summary(RING, "run.frames=300", f"record.path={tmp_path}")
    path = only_recording(tmp_path) / name
    path.write_bytes(damage(path.read_bytes()))
    assert message in refusal(playing(path.parent))


def tampering(tmp_path, *injections):
    """A prefix under which the kernel refuses io_uring."""
    rules = ["io_uring_setup:error=EPERM", *injections]
    return ["strace", "-D", "-f", "--seccomp-bpf", "-o", tmp_path / "trace",
            "--trace=io_uring_setup,pwrite64", *(f"--inject={rule}" for rule in rules)]


@unsanitized
def test_plain_writes_give_the_same_recording(tmp_path):
    summary(RING, "run.frames=5000", f"record.path={tmp_path}/a")
    with Daemon(RING, "run.frames=5000", f"record.path={tmp_path}/b", prefix=tampering(tmp_path),
                wait=False) as daemon:
        daemon.summary()
        assert "plain writes" in daemon.log()
    for name in PER_FRAME:
        assert len({(only_recording(tmp_path / run) / f"{name}.npy").read_bytes()
                    for run in "ab"}) == 1


@unsanitized
def test_nothing_is_declared_before_it_is_durable(tmp_path):
    """Follows the system calls, and cuts the power in thought before each header and manifest."""
    prefix = ["strace", "-D", "-fy", "-s200", "--seccomp-bpf", "-o", tmp_path / "trace",
              "--trace=io_uring_setup,pwrite64,pwritev2,fdatasync",
              "--inject=io_uring_setup:error=EPERM"]
    with Daemon(RING, f"record.path={tmp_path}/runs", prefix=prefix) as daemon:
        folder = only_recording(tmp_path / "runs")
        wait_for(lambda: len(np.load(folder / "states.npy", mmap_mode="r")))
        daemon.advance(1000)
        frames = daemon.stop()["frames"]
    wait_for(lambda: '\\"complete\\":  true' in (tmp_path / "trace").read_text())
    written, durable, declared, counts = {}, {}, {}, []
    for line in (tmp_path / "trace").read_text().splitlines():
        call, name = re.search(r"(\w+)\(\d+<.*?/([^/>]+)>|$", line).groups()
        if call == "pwrite64":
            size, offset = re.search(r", (\d+), (\d+)(?:\) += \d+| <unfinished ...>)$",
                                     line).groups()
            written[name] = int(offset) + int(size)
        elif call == "fdatasync":
            durable[name] = written.get(name)
        elif call == "pwritev2" and name.endswith(".npy"):
            declared[name] = int(re.search(r"'shape': \((\d+)", line)[1])
            needed = 128 + np.load(folder / name)[:declared[name]].nbytes
            assert "RWF_DSYNC" in line and needed <= (durable.get(name) or 128)
        elif call == "pwritev2" and name == "recording.json":
            counts.append(int(re.search(r'"frames\\": +(\d+)', line)[1]))
            assert all(counts[-1] <= declared.get(f"{array}.npy", 0) for array in PER_FRAME)
    assert len(set(counts)) >= 3 and counts[-1] == frames


@unsanitized
def test_a_failed_sync_is_an_error(tmp_path):
    prefix = ["strace", "-D", "-f", "--seccomp-bpf", "-o", tmp_path / "trace", "--trace=fdatasync",
              "--inject=fdatasync:error=EIO:when=1"]
    with Daemon(RING, f"record.path={tmp_path}/runs", prefix=prefix, wait=False) as daemon:
        assert "Input/output" in daemon.summary(status=1)["recording"]["error"]
    assert manifest(only_recording(tmp_path / "runs"))["frames"] == 0


def check_loss_is_accounted_for(folder, result):
    arrays = {name: np.load(folder / f"{name}.npy") for name in PER_FRAME}
    lost = manifest(folder)["lost_frames"]
    assert lost == result["recording"]["lost_frames"] > 0
    assert {len(array) + lost + result["dropped_frames"] for array in arrays.values()} == \
        {result["frames"]}
    assert (arrays["targets"][:, 0] == arrays["frames"]).all()
    assert "record_loss" in [event["kind"] for event in events(folder)]


@unsanitized
def test_a_slow_disk_does_not_stall_a_live_source(tmp_path):
    with Daemon(LIVE, f"record.path={tmp_path}/runs", stdin=subprocess.PIPE,
                prefix=tampering(tmp_path, "pwrite64:delay_enter=60000")) as daemon:
        wait_for(lambda: feed(daemon, 400_000)["recording"]["lost_frames"])
        result = daemon.stop()
    check_loss_is_accounted_for(only_recording(tmp_path / "runs"), result)


@pytest.fixture
def small_disk(tmp_path):
    """A folder that holds 2 MB."""
    (tmp_path / "disk").mkdir()
    mount = f"mount -t tmpfs -o size=2m small {tmp_path}/disk && echo && exec cat"
    user = [] if os.geteuid() == 0 else ["--user", "--map-root-user"]
    with subprocess.Popen(["unshare", *user, "--mount", "sh", "-c", mount], stdin=subprocess.PIPE,
                          stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system refuses mount namespaces")
        yield type(tmp_path)(f"/proc/{holder.pid}/root{tmp_path}/disk")


def test_a_full_disk_does_not_stall_a_live_source(small_disk):
    with Daemon(LIVE, f"record.path={small_disk}", stdin=subprocess.PIPE) as daemon:
        wait_for(lambda: feed(daemon, 50_000)["recording"]["lost_frames"])
        assert daemon.until(lambda now: now["recording"]["error"])
        result = daemon.stop()
        assert "No space left" in daemon.log()
    check_loss_is_accounted_for(only_recording(small_disk), result)


def test_a_full_disk_fails_a_simulation(small_disk):
    with Daemon(RING, f"record.path={small_disk}", "run.rate=max", wait=False) as daemon:
        daemon.summary(status=1)
        assert "No space left" in daemon.log()
    folder = only_recording(small_disk)
    assert len({len(np.load(folder / f"{name}.npy")) for name in PER_FRAME}) == 1
