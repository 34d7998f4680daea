"""`reservoir characterise` on states whose capacities are known."""

import numpy as np
import pytest
from numpy.polynomial.legendre import legvander

from lab import (CONFIGS, DATA, as_options, needs_data, only_recording, reservoir, reservoir_json,
                 reservoird, unsanitized, write_config)
from reservoird import read_results
from known_states import INPUTS, NOISES, characterise, linear_network, low_pass, measured, past

FEW = "characterise.targets=500"


def notes(result):
    return "\n".join(result["notes"])


def terms(result):
    return {tuple((one["input"], one["delay"], one["degree"]) for one in term["factors"]):
            term["capacity"] for term in result["capacity"]["terms"]}


def test_known_polynomials_have_their_known_capacities(tmp_path):
    random = np.random.default_rng(1)
    u = random.uniform(-1, 1, 20000)
    p = (legvander(u, 5) * np.sqrt(2 * np.arange(6) + 1)).T
    known = np.c_[past(p[1], 40), 0.6 * p[2] + 0.8 * past(p[3], 4), p[1] * past(p[2], 7),
                  past(p[5], 1), past(p[1], 1) * past(p[1], 2) + random.normal(size=len(u))]
    result = characterise(tmp_path, known @ random.normal(size=(5, 5)) + 30, 4 + 0.1 * u)
    assert terms(result) == pytest.approx({
        ((0, 40, 1),): 1, ((0, 0, 2),): 0.36, ((0, 4, 3),): 0.64, ((0, 0, 1), (0, 7, 2)): 1,
        ((0, 1, 5),): 1, ((0, 1, 1), (0, 2, 1)): 0.5}, abs=0.03)
    capacity = result["capacity"]
    assert capacity["by_degree"] == pytest.approx([1, 0.86, 1.64, 0, 1], abs=0.03)
    assert capacity["by_delay"][0][40] == capacity["memory"] and sum(capacity["targets"]) > 5000
    assert result["rank"] == 5 and result["input"]["independent"]
    assert len(result["notes"]) == 1 and "at degree 3, 4, 5" in notes(result)  # they end before 40


@pytest.mark.parametrize("kind", ["uniform", "gaussian", "binary", "four levels", "volts",
                                  "low-passed", "held", "shift register"])
def test_a_linear_network_has_its_neurons_at_degree_1_for_any_input(kind, tmp_path):
    random = np.random.default_rng(2)
    u = INPUTS[kind](random, 8000)
    result = characterise(tmp_path, linear_network(random, u, 20), u, FEW)
    assert result["rank"] == 20 and 19.5 < result["capacity"]["total"] <= 20
    assert sum(result["capacity"]["by_degree"][1:]) < 0.01
    assert ("NOT INDEPENDENT" in notes(result)) == (kind in ("low-passed", "held"))


def test_a_rank_that_rounding_cuts_short_is_said_to_be(tmp_path):
    """In exact arithmetic these leaky integrators would have 20."""
    u = np.random.default_rng(13).uniform(-1, 1, 3000)
    states = np.stack([low_pass(u, pole) for pole in np.linspace(0.1, 0.8, 20)], axis=1)
    result = characterise(tmp_path, states, u, FEW)
    assert result["rank"] - 0.5 < result["capacity"]["by_degree"][0] <= result["rank"] < 15
    assert "float32" in notes(result)
    assert "float32" not in notes(characterise(tmp_path, states[:, [0, 9, 9, 19]], u, FEW))


@pytest.mark.parametrize("latency", [8, 40, 130])
def test_a_latency_hides_no_capacity(latency, tmp_path):
    u = np.random.default_rng(14).uniform(-1, 1, 15000)
    states = np.c_[u, u * past(u, 2), u * past(u, 1) * past(u, 2) * past(u, 3)]
    capacity = characterise(tmp_path, np.roll(states, latency, axis=0), u, FEW)["capacity"]
    assert capacity["by_degree"] == pytest.approx([1, 1, 0, 1, 0], abs=0.01)
    assert capacity["by_delay"][3][latency + 3] > 0.99


def test_states_that_are_out_of_step_and_a_glitch_are_pointed_out(tmp_path):
    u = np.random.default_rng(15).uniform(-1, 1, 3000)
    states = np.c_[u, past(u, 1)]
    assert "tell 1 of the NEXT" in notes(characterise(tmp_path, states, past(u, 1), FEW))
    assert "at delays 0 to 100" in notes(characterise(tmp_path, states, past(u, -200), FEW))
    noisy = np.c_[states, np.random.default_rng(16).normal(size=len(u))]
    assert "at degree 2 there may be more" in notes(characterise(
        tmp_path, noisy, past(u, -20), "characterise={degree: 2, delays: [30, 9]}"))
    u[700] = 100
    assert "at frame 700" in notes(characterise(tmp_path, states, u, FEW))


@unsanitized
def test_many_terms_of_a_shift_register_are_not_counted_twice(tmp_path):
    """Its bits are independent in pairs, but each is the product of two earlier ones."""
    random = np.random.default_rng(3)
    u = INPUTS["shift register"](random, 20000)
    products = np.stack([past(u, i) * past(u, j) for i in range(33) for j in range(i)], axis=1)
    signal = products @ random.normal(size=(products.shape[1], 60))
    states = signal + 2 * signal.std() * random.normal(size=signal.shape)
    truth = 60 - np.trace(np.linalg.inv(np.cov(states.T))) * 4 * signal.var()
    result = characterise(tmp_path, states, u, "characterise={degree: 3, delays: [33]}")
    assert result["input"]["independent"]
    assert result["capacity"]["total"] == pytest.approx(truth, rel=0.05)


def test_two_inputs_that_share_a_signal_count_it_once(tmp_path):
    a, b = np.random.default_rng(4).uniform(-1, 1, (2, 4000))
    apart = characterise(tmp_path, np.c_[a, past(a, 1) * b], np.c_[a, b], FEW)
    assert terms(apart) == pytest.approx({((0, 0, 1),): 1, ((1, 0, 1), (0, 1, 1)): 1}, abs=0.01)
    shared = characterise(tmp_path, a[:, None], np.c_[a, a + 0.1 * b], FEW)
    assert shared["capacity"]["total"] == pytest.approx(1, abs=0.01)
    assert not shared["input"]["independent"]


@pytest.mark.parametrize("frames, nodes", [(200, 3), (1500, 30)])
@pytest.mark.parametrize("kind", ["uniform", "gaussian", "binary", "low-passed", "looped"])
@pytest.mark.parametrize("noise", NOISES)
def test_noise_has_no_capacity(noise, kind, frames, nodes, tmp_path):
    random = np.random.default_rng(5)
    u = INPUTS[kind](random, frames)
    result = characterise(tmp_path, NOISES[noise](random, frames, nodes), u, FEW)
    assert result["capacity"]["total"] == 0 if result["capacity"] else frames == 200
    assert "TOO SHORT" in notes(result) and "NEXT" not in notes(result)


def test_glitches_that_meet_the_wildest_inputs_are_no_capacity(tmp_path):
    random = np.random.default_rng(12)
    u, states = INPUTS["low-passed"](random, 8000), random.normal(size=(8000, 20))
    states[np.argsort(abs(u * (u - past(u, 1))))[-20:], np.arange(20)] = 1e4
    assert characterise(tmp_path, states, u, FEW)["capacity"]["total"] == 0


def test_faulty_nodes_are_named_and_add_nothing(tmp_path):
    u = np.random.default_rng(6).uniform(-1, 1, 3000)
    states = np.c_[u + 1000, 0 * u + 7, 1e-9 * past(u, 1), 3 - 2 * u, np.minimum(past(u, 2), 0.8),
                   np.sign(past(u, 3)), np.round(100 * np.sin(2 * past(u, 4)))]
    result = characterise(tmp_path, states, u, FEW)
    assert result["nodes"] == {"count": 7, "dead": [1], "duplicate": [{"node": 3, "of": 0}],
                               "clipped": [{"node": 4, "share": pytest.approx(0.1, abs=0.02)}]}
    assert result["rank"] == 5 and 4.8 < result["capacity"]["total"] < 5
    flagged = characterise(tmp_path, states[:, [2, 4]], u, FEW, "source.clip=[-2, 0.8]")
    assert flagged["frames"]["clipped"] > 200 and flagged["nodes"]["clipped"][0]["node"] == 1
    assert flagged["capacity"]["by_degree"][0] == pytest.approx(2, abs=0.01)


def test_the_effective_rank_is_numpys_and_needs_no_input(tmp_path):
    states = np.random.default_rng(7).normal(size=(500, 6)) * [1, 1, 0.5, 0.1, 0.01, 3] + 5
    shares = np.linalg.svd(states - states.mean(axis=0))[1]
    shares /= shares.sum()
    result = characterise(tmp_path, states, None)
    assert result["effective_rank"] == pytest.approx(np.exp(-shares @ np.log(shares)), rel=1e-5)
    assert result["capacity"] is None and "source.input" in notes(result)


@pytest.mark.parametrize("how", ["declared", "exact", "measured with noise", "shuffled trials"])
def test_repeats_give_the_noise_and_are_no_new_frames(how, tmp_path):
    random = np.random.default_rng(8)
    order = random.permutation(20) % 4 if how == "shuffled trials" else np.arange(20) % 4
    u = random.uniform(-1, 1, (4, 250))[order].ravel()
    states = np.c_[u, past(u, 1)] + random.normal(size=(len(u), 2)) * [0.1, 0.5]
    result = characterise(
        tmp_path, states, u + 0.01 * random.normal(size=len(u)) * (how == "measured with noise"),
        "characterise.delays=3", *["task.period=1000"] * (how == "declared"),
        trial=np.arange(20).repeat(250) if how == "shuffled trials" else None)
    assert 980 < result["frames"]["used"] <= 1000
    assert result["consistency"]["noise"] == pytest.approx([0.1, 0.5], rel=0.06)
    assert result["consistency"]["by_node"] == pytest.approx([0.97, 0.57], abs=0.06)
    assert result["capacity"]["total"] == pytest.approx(0.97 + 0.57, abs=0.08)


@pytest.mark.parametrize("edge", ["trial", "gap", "missing input"])
def test_no_delay_reaches_across_an_edge(edge, tmp_path):
    frames = np.arange(12000)
    u = np.random.default_rng(9).uniform(-1, 1, len(frames))
    states, kept = np.c_[u, past(u, 3), past(u, 1) * past(u, 2)], frames % 60 < 50
    if edge == "missing input":
        result = characterise(tmp_path, states, np.where(kept, u, np.nan), FEW)
    else:
        column = {"trial": frames[kept] // 60} if edge == "trial" else {"time": frames[kept]}
        result = characterise(tmp_path, states[kept], u[kept], FEW, **column)
    assert result["capacity"]["by_degree"] == pytest.approx([2, 1, 0, 0, 0], abs=0.002)
    assert result["frames"]["used"] == 8000


def test_too_little_gets_a_message(tmp_path):
    random = np.random.default_rng(10)
    wide = characterise(tmp_path, random.normal(size=(40, 60)), random.normal(size=40))
    assert wide["capacity"] is None and wide["rank"] == wide["frames"]["used"] - 1
    assert "TOO SHORT" in notes(wide) and "fewer frames than nodes" in notes(wide)
    states = random.normal(size=(300, 2))
    still = characterise(tmp_path, random.normal(size=(3000, 2)), np.ones(3000))
    assert still["capacity"] is None and still["rank"] == 2 and "does not vary" in notes(still)
    config = measured(tmp_path, states, random.normal(size=300))
    for override, message in [("characterise.delays=400", "lack the 400 inputs"),
                              ("characterise.delays=100", "characterise.delays: these make more"),
                              ("characterise.delays=1.5", "whole numbers"),
                              ("source.clip=[-1e-9, 1e-9]", "300 clipped")]:
        assert message in reservoir("characterise", config, "--set", override, status=2).stderr


def driven(config, *overrides):
    return reservoir_json("characterise", config,
                          *as_options(["characterise.frames=6000", FEW, *overrides]))


@pytest.mark.parametrize("preset", ["equaliser", "sine-generator", "optoelectronic"])
def test_a_usual_configuration_is_probed(preset):
    result = driven(CONFIGS / f"{preset}.yaml", "source.ac_coupling=null",
                    "run.train=null", "run.train_trials=10")
    assert 15 < result["capacity"]["total"] <= result["rank"] <= 50
    assert result["generalisation_rank"] < result["kernel_rank"] < 50
    assert result["consistency"]["mean"] > 0.999 and result["input"]["independent"]
    assert (max(result["consistency"]["noise"]) > 1e-5) == (preset == "optoelectronic")


def test_a_bench_that_is_settling_is_said_to_drift():
    assert "noise is slow" in notes(driven(CONFIGS / "optoelectronic.yaml"))


def test_a_ring_without_feedback_has_no_memory_and_generalises_perfectly(tmp_path):
    config = {"task": {"kind": "narma"}, "source": {"kind": "ring", "feedback_gain": 0}}
    result = driven(write_config(tmp_path, config))
    assert result["capacity"]["memory"] == 0 and result["generalisation_rank"] == 0
    assert result["kernel_rank"] == 1 and result["input"]["probe"] == {"min": 0, "max": 0.5}


def test_a_recording_of_the_probe_gives_what_the_reservoir_did(tmp_path):
    config = {"task": {"kind": "probe", "cycle": 5400}, "source": {"kind": "ring", "nodes": 10},
              "run": {"frames": 6000}}
    direct = driven(write_config(tmp_path, config))
    reservoird(config, f"record.path={tmp_path}/runs")
    source = {"kind": "file", "path": str(only_recording(tmp_path / "runs"))}
    replayed = driven(write_config(tmp_path, {"source": source}))
    assert {**replayed, "provenance": 0} == {**direct, "provenance": 0} and direct["kernel_rank"]


def test_its_figures_are_swept_and_evolved(tmp_path):
    config = write_config(tmp_path, {
        "source": {"kind": "ring", "nodes": 10, "feedback_gain": 0.1},
        "characterise": {"frames": 2000, "degree": 1},
        "sweep": {"grid": {"source.feedback_gain": [0.1, 0.8]}},
        "evolve": {"keys": {"source.feedback_gain": [0, 0.9]}, "generations": 4,
                   "final_repeats": 2}})
    reservoir("sweep", config, "-o", tmp_path / "swept")
    table = read_results(tmp_path / "swept.csv")
    assert table["capacity.total"][1] > table["capacity.total"][0] + 2 and len(table) < 40
    assert table["capacity.by_degree.0"][1] == table["capacity.total"][1]
    best = reservoir_json("evolve", config, "-o", tmp_path / "evolved")
    assert best["figure"] == "capacity.total" and best["score"] > best["start_score"] + 2


def test_evolve_reports_on_the_half_of_a_measurement_that_it_did_not_tune_on(tmp_path):
    random = np.random.default_rng(11)
    u = random.uniform(-1, 1, 2000)
    config = measured(tmp_path, np.r_[u[:1000], random.normal(size=1000)][:, None], u)
    best = reservoir_json("evolve", config, "-o", tmp_path / "evolved", *as_options([
        "characterise.degree=1", "source.offset=[0]",
        "evolve={keys: {source.offset: [0, 1]}, generations: 1}"]))
    assert best["tuning_score"] > 0.99 and best["score"] == 0


@needs_data
def test_the_nanowire_file(tmp_path):
    config = write_config(tmp_path, {
        "task": {"kind": "memory"}, "readouts": {"main": {"rule": "ridge"}},
        "source": {"kind": "file", "path": str(DATA / "nanowire/electrodes.txt"), "input": "8_V[V]",
                   "states": "*_V[V]", "exclude": "17_V[V]"}})
    print(table := reservoir("characterise", config).stdout)
    assert "rank 14 of 14" in table and "TOO SHORT" in table
    capacity = reservoir_json("characterise", config)["capacity"]
    assert capacity["by_delay"][0][1:5] == pytest.approx([0.9888, 0.8655, 0.2168, 0.2164], abs=0.05)
    assert capacity["memory"] == pytest.approx(2.8946, abs=0.15)
