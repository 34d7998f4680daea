"""Noise has no capacity, over many records."""

import numpy as np
import pytest

from known_states import INPUTS, NOISES, characterise


@pytest.mark.parametrize("frames, nodes", [(100, 1), (400, 20), (3000, 10), (20000, 50)])
def test_noise_has_no_capacity(frames, nodes, tmp_path):
    random, alarms = np.random.default_rng(frames), []
    for kind in list(INPUTS) * 4:
        for noise in NOISES:
            result = characterise(tmp_path, NOISES[noise](random, frames, nodes),
                                  INPUTS[kind](random, frames))
            if result["capacity"] and result["capacity"]["total"]:
                alarms.append((kind, noise, result["capacity"]["terms"]))
    assert not alarms
