"""The rule `analogue` over many seeds. LAYER_SEED draws others; `-s` prints the figures."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from lab import CONFIGS, ROOT, only_recording, summary
from layers import CHANNEL, NARMA, ODDITIES, Layer, draw_flaws, train
from python_user import scratch  # noqa: F401
from reservoird import Recording
from rig import NETWORK
from rig.benches import run
from rig.layer import layer_bench, layer_rig

sys.path.append(str(ROOT / "tools/figures"))
from analogue_layer import save_for_layer  # noqa: E402

LAYER = CONFIGS / "analogue-readout.yaml"
FIRST = int(os.environ.get("LAYER_SEED", 9300))
CASES = {"10 bits": {}, "8 bits": {"bits": 8}, "decay 0.01": {"decay": 0.01},
         "decay 0.1": {"decay": 0.1}, "inverted": {"gain": -1}, "NARMA-10": {}}
LONG_MEMORY = ["task={kind: narma}", "source.feedback_gain=0.9", "source.input_gain=0.3",
               "source.bias=0"]

pytestmark = pytest.mark.filterwarnings("ignore")


def scores(result, figure):
    return [readout["test"][figure] for readout in result["readouts"].values()]


def report(title, columns, rows):
    """Gives the medians."""
    medians = np.median(rows, axis=0)
    print(f"\n{title}, {len(rows)} seeds:", "; ".join(
        f"{name} {median:.2g} (worst {worst:.2g})"
        for name, median, worst in zip(columns, medians, np.max(rows, axis=0))), end=" ")
    return medians


def offline_weights(folder, overrides):
    summary(LAYER, *overrides, "readouts={main: {rule: ridge}}", "run.frames=20100",
            f"record.path={folder}")
    return save_for_layer(Recording(only_recording(folder)).readouts["main"], folder / "w.json")


@pytest.mark.parametrize("case", CASES)
def test_the_simulated_layer(case, tmp_path):
    figure, rows = "nmse" if case == "NARMA-10" else "ser", []
    for seed in range(FIRST, FIRST + 21):
        given = [f"seed={seed}", "run.baseline=false", *LONG_MEMORY * (figure == "nmse"),
                 *(f"source.layer.{key}={value}" for key, value in CASES[case].items())]
        (soon, digital), (late, _) = (
            scores(summary(LAYER, *given, f"run.train={frames}", f"run.frames={frames + 300_100}"),
                   figure) for frames in (20_000, 83_000))
        path = offline_weights(tmp_path / str(seed), given)
        loaded = f"readouts={{main: {{rule: analogue, weights: {path}}}}}"
        (offline,) = scores(summary(LAYER, *given, loaded, "run={train: 0, frames: 40100}"), figure)
        rows.append([soon, late, digital, offline])
    soon, late, digital, offline = report(case, ["20,000", "83,000", "digital", "offline"], rows)
    assert max(soon, late) <= (1e-4 if figure == "ser" else 2 * digital) and offline > 0.5


@pytest.mark.parametrize("case", CASES)
def test_the_same_layer_in_numpy(case):
    figure, task, flaws = (("nmse", NARMA, {"ring": (0.9, 0.3, 0)}) if case == "NARMA-10"
                           else ("ser", CHANNEL, CASES[case]))
    rows = [scores(train(Layer(seed, **flaws), seed, test=100_000, task=task).summary, figure)
            for seed in range(FIRST, FIRST + 9)]
    layer, digital = report(f"NumPy, {case}", ["20,000", "digital"], rows)
    assert layer <= (1e-4 if figure == "ser" else 2 * digital)


def compare(title, layers, **options):
    rows = []
    for seed, layer in layers:
        result = train(layer, seed, train=40_000, test=30_000, **options).summary
        rows.append([*scores(result, "ser"), np.divide(*scores(result, "nmse"))])
    return report(title, ["layer", "digital", "ratio of NMSE"], rows)[-1], np.max(rows, axis=0)[0]


def test_layers_drawn_at_random():
    seeds = range(FIRST, FIRST + 40)
    ratio, worst = compare("drawn", ((seed, Layer(seed, draw_flaws(seed))) for seed in seeds))
    assert ratio < 1.5 and worst < 1e-2


@pytest.mark.parametrize("oddity", ODDITIES)
def test_layers_that_break_the_rules_model(oddity):
    seeds = range(FIRST, FIRST + 5)
    assert compare(oddity, ((seed, Layer(seed, oddity=oddity)) for seed in seeds))[0] < 2


def test_a_layer_that_drifts():
    layers = ((seed, Layer(seed, drift=0.3)) for seed in range(FIRST, FIRST + 5))
    assert compare("drift", layers, pilots={"every": 20, "length": 5})[0] < 3


def test_the_rig_on_its_own_clocks():
    """Runs differ widely with the timing of the weights, so it takes many. They mostly wait."""
    def one(seed):
        with layer_rig("clock", ppm=80) as rig:
            done = run(rig, layer_bench(rig.serve(NETWORK), lockstep=False), f"seed={seed}")
        return scores(json.loads(done.stdout), "ser")

    with ThreadPoolExecutor(7) as pool:
        rows = list(pool.map(one, range(FIRST, FIRST + 21)))
    assert report("rig", ["layer", "digital"], rows)[0] < 1e-3
