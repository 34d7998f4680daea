"""The spoken digits as bursts, through the framer. The gains were chosen on the training part."""
import numpy as np

from calls import Loop, run
from lab import DATA, needs_data, summary

DIGITS = {"task": {"kind": "file", "path": str(DATA / "digits/digits.npz"), "input": "bands",
                   "trial": "utterance", "label": "digit"},
          "drive": {"nodes": 400},
          "source": {"kind": "optoelectronic", "feedback_gain": 0.7, "input_gain": 0.008},
          "readouts": {"main": {"rule": "ridge"}}, "run": {"train_trials": 2700}}


def errors(result):
    assert result["dropped_frames"] == result["readouts"]["main"]["skipped_trials"] == 0
    test = result["readouts"]["main"]["test"]
    assert np.sum(test["confusion"]) == 300
    return test["errors"]


@needs_data
def test_through_the_simulated_bench():
    found = [errors(summary(DIGITS, f"seed={seed}")) for seed in range(11, 16)]
    print("errors in 300:", found)
    assert np.median(found) <= 3


@needs_data
def test_through_calls(tmp_path):
    found = errors(run(tmp_path, {**DIGITS, "source": {"kind": "bench"}},
                       Loop(400, 0.7, 4).samples))
    print("errors in 300:", found)
    assert found <= 5
