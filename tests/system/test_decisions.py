"""A classifier in the running daemon: what it publishes, and commands that cut through a trial."""

import numpy as np

from lab import Daemon, only_recording, summary

LENGTH = 7


def endless_trials(folder):
    random = np.random.default_rng(0)
    labels = np.repeat(random.integers(0, 2, 20000), LENGTH)
    np.save(folder / "trials.npy", np.c_[labels + random.normal(0, 0.3, len(labels)),
                                         np.arange(len(labels)) // LENGTH, 10 + labels])
    return {"task": {"kind": "file", "path": str(folder / "trials.npy"), "input": 0, "trial": 1,
                     "label": 2},
            "source": {"kind": "ring", "nodes": 4},
            "run": {"train_trials": 30, "rate": 1000, "block": 3}}


def test_decisions_are_published_and_commands_replay(tmp_path):
    with Daemon(endless_trials(tmp_path), f"record.path={tmp_path / 'runs'}") as daemon:
        daemon.until(lambda now: now["readouts"]["main"]["test"]["trials"] > 5)
        _, _, rows = daemon.subscribe("block/readouts/main/decisions", stream=True).block()
        assert rows[0, 0] % LENGTH == 0 and rows[0, [1, 4]].tolist() == [LENGTH, 1]
        assert daemon.subscribe("outputs").json()[1]["readouts"]["main"]["decision"] in ("10", "11")
        daemon.ask("reset")
        daemon.until(lambda now: now["readouts"]["main"]["train"]["trials"] > 10)
        daemon.ask("freeze")
        daemon.advance(40 * LENGTH)
        report = daemon.stop()["readouts"]["main"]
    assert report["train"]["frames"] == LENGTH * report["train"]["trials"]
    assert report["test"]["accuracy"] > 0.9
    replay = summary({"source": {"kind": "file", "path": str(only_recording(tmp_path / "runs"))}})
    assert replay["replay"] == {"exact": True, "reason": None}
