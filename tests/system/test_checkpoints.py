"""What a restart takes from the state directory, and what it must not."""

import json

import pytest

from lab import Daemon, reservoird, summary, wait_for

RING = {
    "source": {"kind": "ring", "nodes": 20},
    "task": {"snr_db": 24, "delay": 2},
    "readouts": {"main": {"rule": "rls"}},
    "run": {"washout": 50, "train": 2000, "rate": 20000},
}


@pytest.fixture
def state(tmp_path):
    return f"control.state_directory={tmp_path}"


def main(*overrides):
    return summary(RING, "run.frames=5000", *overrides)["readouts"]["main"]


def trained(daemon):
    return daemon.until(lambda now: now["readouts"]["main"]["test"]["frames"] > 500)


def test_a_restart_resumes_from_the_checkpoint(state):
    first = main(state)
    for _ in range(2):
        again = main(state)
        assert again["train"]["frames"] == 0 and again["test"]["frames"] == first["test"]["frames"]
        assert again["test"]["nmse"] == pytest.approx(first["test"]["nmse"], rel=1e-4)
    assert main(state, "run.train=0")["test"]["ser"] < 0.02


@pytest.mark.parametrize("change", ["seed=2", "readouts.main.rule=nlms", "run.train=500",
                                    "readouts.main.forgetting=0.99"])
def test_a_checkpoint_of_another_experiment_is_set_aside(tmp_path, state, change):
    main(state)
    kept = (tmp_path / "checkpoint.main.json").read_text()
    assert main(state, change) == main(change)
    assert [path.read_text() for path in tmp_path.glob("refused-*.main.json")] == [kept]


def test_checkpoints_survive_a_kill(tmp_path, state):
    checkpoint = tmp_path / "checkpoint.main.json"
    with Daemon(RING, state, "control.checkpoint_every=0.1"):
        wait_for(lambda: checkpoint.exists()
                 and json.loads(checkpoint.read_text())["origin"]["trained"])
    resumed = main(state)
    assert resumed["train"]["frames"] == 0 and resumed["test"]["ser"] < 0.02


@pytest.mark.parametrize("train", ["always", 100])
def test_what_commands_trained_on_is_no_test_after_a_restart(state, train):
    with Daemon(RING, state, f"run.train={train}", "run.rate=20000") as daemon:
        daemon.advance(500)
        daemon.ask("train")
        daemon.advance(500)
        end = daemon.ask("freeze")["frame"]
        daemon.stop()
    assert main(state, f"run.train={train}", f"run.frames={end + 700}")["test"]["frames"] == 700


def test_a_readout_that_learned_nothing_starts_afresh(state):
    with Daemon(RING, state, "run.rate=0.01") as daemon:
        daemon.ask("freeze")
        daemon.stop()
    assert main(state) == main()


@pytest.mark.parametrize("command, fields", [("reset", {}), ("set", {"values": ["run.train=1e9"]})])
def test_a_resumed_readout_can_be_made_to_learn_again(state, command, fields):
    main(state)
    with Daemon(RING, state) as daemon:
        trained(daemon)
        daemon.ask(command, **fields)
        assert daemon.advance(1000)["readouts"]["main"]["train"]["frames"] > 0


def test_frozen_weights_keep_the_set_up_that_they_were_learned_under(state):
    with Daemon(RING, state) as daemon:
        trained(daemon)
        daemon.set("seed=2")
        daemon.advance(100)
        daemon.stop()
    resumed = main(state)
    assert resumed["train"]["frames"] == 0 and resumed["test"]["ser"] < 0.02


def test_a_directory_that_a_reload_brings_loses_no_checkpoint(tmp_path, state):
    main(state, "seed=2")
    kept = (tmp_path / "checkpoint.main.json").read_text()
    with Daemon(RING) as daemon:
        daemon.reload({**RING, "control": {"state_directory": str(tmp_path)}})
        daemon.stop()
    assert [path.read_text() for path in tmp_path.glob("refused-*.main.json")] == [kept]


def test_a_second_daemon_keeps_out_of_the_directory(tmp_path, state):
    with Daemon(RING, state):
        assert "another reservoird" in reservoird(RING, state, "run.frames=9", status=1).stderr
    assert not list(tmp_path.iterdir())


def test_a_last_checkpoint_that_fails_is_a_failure(tmp_path):
    with Daemon(RING, f"control.state_directory={tmp_path}/state") as daemon:
        (tmp_path / "state").rmdir()
        (tmp_path / "state").touch()
        daemon.process.terminate()
        assert daemon.summary(status=1)["dropped_frames"] == 0
