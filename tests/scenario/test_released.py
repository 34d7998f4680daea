"""What users stored with an earlier release opens, whole."""

import json
import shutil

import numpy as np
import pytest
from lab import ROOT, only_recording, reservoir, reservoird, summary
from reservoird import Recording

STORED = ROOT / "tests" / "released" / "1"


def stored(name):
    return json.loads((STORED / name).read_text())


def assert_same_test(now, then):
    assert (now["frames"], now["errors"]) == (then["frames"], then["errors"])
    assert now["nmse"] == pytest.approx(then["nmse"], rel=1e-3)


def test_a_recording_replays(tmp_path):
    config = {"source": {"kind": "file", "path": str(STORED / "recording")}}
    result = summary(config, f"record.path={tmp_path}")
    for name, then in stored("summary.json")["readouts"].items():
        assert_same_test(result["readouts"][name]["test"], then["test"])
    for name in ("frames", "states", "inputs", "targets", "flags"):
        again, before = (np.load(folder / f"{name}.npy")
                         for folder in (only_recording(tmp_path), STORED / "recording"))
        np.testing.assert_array_equal(again, before)


def test_python_reads_a_recording():
    assert Recording(STORED / "recording").states.shape == (400, 6)


def test_checkpoints_resume(tmp_path):
    shutil.copytree(STORED / "state", tmp_path / "state")
    result = summary(STORED / "bench.yaml", f"control.state_directory={tmp_path}/state")
    for name, then in stored("summary.json")["readouts"].items():
        assert result["readouts"][name]["train"]["frames"] == 0
        assert_same_test(result["readouts"][name]["test"], then["test"])


def test_weights_from_fit_load():
    result = summary(STORED / "bench.yaml", f"readouts={{main: {{history: 2, weights: "
                     f"{STORED}/weights.json}}}}", "run.washout=220", "run.train=0")
    assert_same_test(result["readouts"]["main"]["test"], stored("fit.json")["networks"][0]["test"])


def test_weights_from_a_raw_trace_load():
    done = reservoird(STORED / "trace.yaml", "run.train=0", "run.washout=1550",
                      f"readouts.main.weights={STORED}/trace_state/checkpoint.main.json")
    assert json.loads(done.stdout)["readouts"]["main"]["test"]["frames"] > 1000


def test_a_drive_stays_as_it_was(tmp_path):
    reservoir("drive", STORED / "trace.yaml", "--set", "run.frames=40", "-o",
              tmp_path / "drive.npy")
    np.testing.assert_array_equal(np.load(tmp_path / "drive.npy"), np.load(STORED / "drive.npy"))
