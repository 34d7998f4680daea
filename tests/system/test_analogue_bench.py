"""The rule `analogue`, on layers in NumPy behind `bench=`."""

import re
import sys

import numpy as np
import pytest

import reservoird
from calls import Loop
from lab import ROOT, call, unsanitized
from layers import CHANNEL, Layer, train
from python_user import scratch  # noqa: F401


def kinds(result):
    return {event["kind"] for event in result.recording.events}


@unsanitized
@pytest.mark.parametrize("flaws", [
    {}, {"nodes": 30, "call": 700, "every": 1, "delay": 0, "late": 2, "decay": 0.05, "signs": 0.5,
         "bias": -0.2, "bits": 8, "gain": 3e4, "offset": -30}])
def test_it_trains_a_layer_that_it_knows_nothing_of(flaws):
    layer = Layer(3, **flaws)
    main, digital = train(layer, 3, test=10_000).summary["readouts"].values()
    assert main["test"]["ser"] < 1e-3 and main["test"]["nmse"] < 2 * digital["test"]["nmse"]
    assert not layer.sent[0].any() and np.abs(layer.sent).max() <= 1
    assert len({weights.tobytes() for weights in layer.sent[-10_000 // layer.flaws.call:]}) == 1


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("output", ["noise", "the input"])
def test_an_output_that_ignores_the_weights_is_reported_and_parked(output):
    loop, random, sent = Loop(20), np.random.default_rng(1), []

    def bench(request):
        sent.append(request.weights.copy())
        noise = random.normal(size=request.frames)
        return loop.states(request), noise if output == "noise" else request.drive[:, 0]

    result = reservoird.run({"task": CHANNEL, "source": {"kind": "bench", "nodes": 20},
                             "readouts": {"main": {"rule": "analogue"}, "digital": {}},
                             "run": {"train": 3000, "frames": 5000}}, bench=bench)
    main, digital = result.summary["readouts"].values()
    assert "no_response" in kinds(result) and np.any(sent) and not sent[-1].any()
    assert main["at_chance"] and digital["test"]["ser"] < 0.02


@unsanitized
@pytest.mark.parametrize("drive", [{}, {"burst": 600}])
def test_the_states_may_come_as_a_trace(drive):
    loop, fading = Loop(30), np.exp(-0.05 * np.arange(30)[::-1])

    def bench(request):
        samples = loop.samples(request)
        states = samples[::4].reshape(-1, 30)
        return samples, states @ (fading * np.sin(np.pi / 2 * request.weights + 0.1))

    config = {"task": CHANNEL, "source": {"kind": "bench"}, "drive": {"nodes": 30, **drive},
              "readouts": {"main": {"rule": "analogue"}, "digital": {}},
              "run": {"train": 15000, "frames": 20000}}
    main, digital = reservoird.run(config, bench=bench).summary["readouts"].values()
    assert main["test"]["nmse"] < 2 * digital["test"]["nmse"] < 0.05


@unsanitized
def test_the_manuals_example_works():
    (example,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/analogue.md").read_text(), re.S)
    assert float(call(sys.executable, "-c", example).stdout) < 0.01


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("start, quiet_states", [(9000, False), (6900, False), (9000, True)])
def test_an_output_that_goes_flat_in_the_test_is_reported(start, quiet_states):
    layer, end = Layer(3, nodes=20, decay=0.06, every=1, delay=0), 11_000

    def bench(request):
        states, output = layer(request)
        if start <= request.first_frame < end:
            output = layer.random.normal(0.3, 1e-3, len(output))
            states = layer.random.normal(0, 1e-3, states.shape) if quiet_states else states
        return states, output

    config = {"task": CHANNEL, "source": {"kind": "bench", "nodes": 20, "frames": 100},
              "readouts": {"main": {"rule": "analogue"}}, "run": {"train": 7000, "frames": 13_000}}
    events = [event for event in reservoird.run(config, bench=bench).recording.events
              if event["kind"] in ("no_response", "responding")]
    expected = [] if quiet_states else [("no_response", start), ("responding", end)]
    assert len(events) == len(expected)
    for event, (kind, frame) in zip(events, expected):
        assert event["kind"] == kind and frame <= event["frame"] <= frame + 1024
