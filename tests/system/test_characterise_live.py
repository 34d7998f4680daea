"""`reservoir characterise` on benches and instruments, and its manual's examples."""

import contextlib
import json
import re
import signal
import subprocess

import numpy as np
import pytest

import reservoird
from calls import Loop, endpoint
from lab import RESERVOIR, ROOT, call, write_config
from python_user import scratch  # noqa: F401
from reservoird.bench import serve
from rig.benches import dac, ring_bench, ring_rig, wait_until_parked

BRIEF = {"frames": 3000, "targets": 300}


def test_the_manuals_examples_work():
    page = (ROOT / "docs/characterise.md").read_text()
    command, script = re.findall("```(?:sh|python)\n(.*?)```", page, re.S)
    table = call(*command.split(), "--set", f"characterise={json.dumps(BRIEF)}", cwd=ROOT).stdout
    assert "kernel rank" in table and re.search(r"^ total +\d", table, re.M)
    exec(script, names := {})
    assert np.nansum(names["found"].capacities, axis=1) == pytest.approx([2, 1, 0, 0, 0], abs=0.05)
    assert len(names["found"].plot().axes) == 2 and "rank 3 of 3" in repr(names["found"])


def test_a_bench_is_probed_and_its_noise_is_found():
    loop, random, parked = Loop(10), np.random.default_rng(1), []

    def bench(request):
        states = loop.states(request)
        return states + 1e-3 * random.normal(size=states.shape)

    found = reservoird.characterise(
        {"task": {"kind": "xor"}, "source": {"nodes": 10}, "characterise": BRIEF}, bench,
        park=lambda: parked.append(1))
    assert 5 < found.summary["capacity"]["total"] < 10 and found.summary["kernel_rank"] > 2
    assert found.summary["consistency"]["noise"] == pytest.approx([1e-3] * 10, rel=0.25)
    assert parked and len(found.plot().axes) == 3


@pytest.mark.parametrize("drive", [{}, {"burst": 500}, {"repeats": 2}])
def test_a_bench_of_samples_is_probed_through_the_framer(drive):
    found = reservoird.characterise({"drive": {"nodes": 10, **drive}, "characterise": BRIEF},
                                    Loop(10).samples).summary
    assert 8 < found["capacity"]["total"] <= 10 and found["consistency"]["mean"] > 0.99


def test_a_bench_is_swept(tmp_path):
    config = write_config(tmp_path, {
        "source": {"kind": "bench", "nodes": 10, "endpoint": (address := endpoint(tmp_path)),
                   "attributes": {"bias": 0}},
        "characterise": BRIEF, "sweep": {"grid": {"source.attributes.bias": [0, 0.3]}}})
    loop, mask = Loop(10), np.linspace(-1, 0.8, 10)

    def bench(request):
        levels = (request.drive * mask).ravel()
        return loop.run(levels, request.fresh, request.attributes["bias"]).reshape(-1, 10)

    with subprocess.Popen([RESERVOIR, "sweep", config, "-o", tmp_path / "swept"]) as sweep:
        while sweep.poll() is None:
            with contextlib.suppress(reservoird.NoDaemon):  # it reached the one that was closing
                serve(bench, address, stop=lambda: sweep.poll() is not None)
    odd, biased = reservoird.read_results(tmp_path / "swept.csv")["capacity.by_degree.1"]
    assert odd < 0.05 and biased > 1


def test_an_evolved_configuration_does_not_name_the_calls_socket(tmp_path):
    def bench(request):
        return np.tanh(request.drive * [1, 2] + request.attributes["bias"])

    reservoird.evolve({"source": {"nodes": 2, "attributes": {"bias": 0}},
                       "characterise": {"frames": 500, "degree": 1}},
                      {"source.attributes.bias": [0, 1]}, bench=bench, evaluate="characterise",
                      generations=1, final_repeats=1, output=tmp_path / "best")
    assert "endpoint" not in (text := (tmp_path / "best.yaml").read_text()) and "bench" in text


def test_ctrl_c_ends_the_sums_that_follow_a_benchs_run(tmp_path):
    """They would take a minute."""
    config = write_config(tmp_path, {
        "source": {"kind": "bench", "nodes": 100, "endpoint": (address := endpoint(tmp_path))},
        "characterise": {"frames": 30000, "targets": 1000000}})
    random = np.random.default_rng(2)
    with subprocess.Popen([RESERVOIR, "characterise", config], stderr=subprocess.PIPE) as program:
        serve(lambda request: random.normal(size=(len(request.drive), 100)), address)
        program.send_signal(signal.SIGINT)
        assert b"interrupted" in program.stderr.read() and program.wait()


def test_an_instrument_is_probed_through_its_dac_and_parked(tmp_path):
    config = {**ring_bench(dac=dac(lockstep=True), input=None), "characterise": BRIEF}
    with ring_rig("lockstep") as rig:
        done = rig.call(RESERVOIR, "characterise", write_config(tmp_path, config), "--json")
        wait_until_parked(rig, 250)
    result = json.loads(done.stdout)
    assert result["capacity"]["memory"] > 2 and result["input"]["probe"]
