"""Counters, time and RLS past 2^32 frames. It takes a few minutes."""

import pytest

from lab import summary

FRAMES = 2**32 + 3_000_000


def test_a_run_stays_right_past_four_billion_frames():
    config = {
        "task": {"noise_amplitude": 0.1},
        "source": {"kind": "ring", "nodes": 4},
        "readouts": {"main": {"rule": "rls", "forgetting": 0.9999}},
        "run": {"baseline": False},
    }
    short, long = (summary(config, f"run.frames={frames}", f"run.train={frames - 1_000_000}")
                   for frames in (3_000_000, FRAMES))
    print(long)
    main = long["readouts"]["main"]
    assert (long["frames"], long["dropped_frames"], main["divergences"]) == (FRAMES, 0, 0)
    assert main["train"]["frames"] + main["test"]["frames"] == FRAMES
    assert long["seconds"] > short["seconds"]
    for phase in ("train", "test"):
        for figure in ("nmse", "ser"):
            assert main[phase][figure] == pytest.approx(short["readouts"]["main"][phase][figure],
                                                        rel=0.1)
