"""The dashboard's page in a real browser. tests/release/test_page_on_iio.py runs those tests that
take `start` on an instrument too."""

import csv
import json
import os
import re
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import yaml

from browser import ODD_NAME, RING, Dashboard, Page, on_screen, open_browser
from lab import CONFIGS, ROOT, Daemon, only_recording, unsanitized

ORANGE, RETRAIN, SWITCH = "f08a24", "0fa3a3", "b08900"
OPTICAL = [CONFIGS / "optoelectronic.yaml", "run.rate=2000", "run.frames=1e9", "run.window=100"]
SWITCHING = CONFIGS / "switching.yaml"
NUMBER = r"([\d.]+(?:e[-+]\d+)?)"


@pytest.fixture(scope="module")
def browser():
    with open_browser() as one_for_all:
        yield one_for_all


@pytest.fixture
def control(tmp_path_factory):
    return f"ipc://{tmp_path_factory.mktemp('c')}/c"


@pytest.fixture
def daemon_of(control):
    def run(*arguments, **options):
        daemon = Daemon(*arguments, f"control.endpoint={control}", **options)
        daemon.control = control
        return daemon
    return run


@pytest.fixture
def start(daemon_of):
    """Starts a run on whichever source these tests are tried on."""
    return lambda *overrides, **sections: daemon_of({**RING, **sections}, *overrides)


@pytest.fixture
def page(browser, control):
    with Dashboard("--control", control) as dashboard:
        page = Page(browser, dashboard)
        page.open()
        yield page
        browser.get("about:blank")
    # Some builds of dygraphs remark on points beyond an axis, which we fix on purpose.
    assert [entry for entry in browser.get_log("browser") if not any(
        words in entry["message"] for words in ["out of Y bounds", "net::ERR_"])] == []


def figures(page, selector, pattern):
    return [float(text) for text in page.see(selector, pattern.replace("#", NUMBER)).groups()]


def test_a_run_from_waiting_to_its_end(page, start):
    page.see("#state", "Waiting")
    with start() as daemon:
        page.see_plots("curves", "steps", "outputs", "histogram", "weights", "states")
        assert page.text("#readouts .name") == f"{ODD_NAME},2,linear baseline"
        assert not page.browser.find_elements("css selector", "main img")
        daemon.set("readouts.2.step=0.002")
        page.see("#events", r"changed readouts\.2\.step to 0\.002")
        page.click("[data-readout='2']")
        page.see("#glance", "SER · 2")
        page.open()
        page.see("#events", "readouts.2.step")

        daemon.process.send_signal(signal.SIGSTOP)
        page.see("#state", "Stale")
        assert "reservoird_up 0" in page.dashboard.get("metrics")[1]
        daemon.process.send_signal(signal.SIGCONT)
        page.see("#state", "Live")
        daemon.stop()
        page.see("#state", "Finished")
    page.dashboard.process.terminate()
    page.see("#notice", "the dashboard does not answer")


def test_each_target_has_its_own_score_and_plots(page, start):
    with start("run.train=1000", task={"kind": "memory", "delays": 200},
               readouts={"recall": {"rule": "rls"}}) as daemon:
        page.see("#glance", "Test NMSE · recall")
        daemon.advance(500)
        test = daemon.stop()["readouts"]["recall"]["test"]
    page.see("#state", "Finished")
    assert test["targets"][0]["nmse"] < test["nmse"] / 2
    for target in [0, 29, 199]:
        page.choose_target(target)
        shown = figures(page, "#glance", f"recall#target {target}, delay {target + 1} .*"
                                         "all targets#their mean.*Memory capacity#")
        assert shown == pytest.approx(
            [test["targets"][target]["nmse"], test["nmse"], test["memory_capacity"]], rel=0.05)
        page.see_plots("outputs", "histogram", "weights")
    page.see("#curves-note", "mean of the targets")


def test_readouts_are_compared_by_their_scores_so_far_and_switches_are_marked(page, start):
    task = {"kind": "channel", "linear_gain": [1, 0.7, 0.7], "switch_every": 700}
    with start(task=task) as daemon:
        page.see_plots("curves")
        daemon.advance(2500)
        result = daemon.stop()
    page.see("#state", "Finished")
    assert page.text("#headings th") == ",latest,training,BER"
    shown = [float(cell) for cell in page.text("#readouts td:nth-child(3)").split(",")]
    reports = [*result["readouts"].values(), result["baseline"]]
    assert shown == pytest.approx([report["train"]["ser"] for report in reports], rel=0.05)
    assert page.text("#key-switch") and page.pixels("curves", SWITCH, bottom=0.1) > 3
    assert {frame % 2100 for frame in page.dashboard.marks("switch")[:, 0]} == {0, 700}


def test_the_next_run_gets_a_clean_page(page, start):
    with start(readouts={"a": {}, "b": {"rule": "lms", "step": 1e9}}) as daemon:
        page.see("#reasons", "b: the output blew up")
        page.see_plots("curves")
        daemon.advance(500)
        page.click("[data-readout='b']")
        page.click("[value=nmse]")
        page.zoom()
        daemon.process.kill()
        page.see("#notice", r"is [1-9]\d* s old: the daemon at \S+ has gone\.$")
    with start("run.washout=1e9", "publish.stream=off", readouts={"c": {}, "b": {}}):
        page.see("#glance", "^SER · c")
        assert "blew up" not in page.text("main")
        for leftover in ["#unzoom", "#pointed", ".note:not(#readouts-note, #weights-note)"]:
            assert not page.text(leftover).strip(",")
        assert not any(page.pixels(plot) for plot in ["curves", "outputs", "states"])


def test_readouts_come_and_go(page, start):
    first, second = (f"the_equaliser_with_a_forgetting_factor_of_{x}_and_more" for x in (99, 98))

    def colour(name):
        return page.find(f"[data-readout={name}]").get_attribute("style")

    with start(readouts={first: {}}) as daemon:
        page.see_plots("curves")
        daemon.advance(2000)
        daemon.set(f"readouts.{second}={{rule: lms}}")
        page.see_plots("steps")
        daemon.advance(500)
        daemon.stop()
        page.see("#state", "Finished")
        assert page.browser.execute_script("""return [...document.querySelectorAll("td, dt")]
            .every(cell => cell.scrollWidth <= cell.clientWidth)""")
        told = "\n".join(page.mouse("Moved", share) or page.text("#pointed")
                         for share in [0, 0.05, 0.1, 0.2, 0.95, 0.98, 0.99, 1])
        assert re.search(rf"{first} \d.* · {second} –\n", told)
        assert re.search(rf"{second} \d", told)
    with start(readouts={"a": {}, "b": {}}) as daemon:
        page.see("#readouts .name", "^a,b,")
        before = colour("b")
        daemon.reload({**yaml.safe_load(daemon.config.read_text()), "readouts": {"b": {}, "c": {}}})
        page.see("#readouts .name", "^b,c,")
        assert colour("b") == before != colour("c")


@unsanitized
def test_a_long_interval_is_not_stale(page, start):
    with start() as daemon:
        page.see("#state", "Live")
        daemon.set("publish.interval=60")
        page.see("#progress", "generation 2")
        view = page.dashboard.until(lambda view: view["link"]["silence"] > 2.3)
        assert view["link"]["state"] == "live" and page.text("#state") == "Live"


@unsanitized
def test_a_curve_zooms_lets_fingers_scroll_and_outlives_a_wild_one(page, start):
    with start(readouts={"main": {}, "wild": {"rule": "lms", "step": 1}}) as daemon:
        page.see_plots("curves")
        daemon.advance(1000)
        daemon.stop()
    page.see("#state", "Finished")
    page.click("[value=nmse]")
    page.see("#curves .dygraph-axis-label-y", "≥10")
    assert "1e-1,1e-2" in page.text("#curves .dygraph-axis-label-y")
    page.zoom()
    zoomed = page.text("#curves .dygraph-axis-label-x")
    page.click("#unzoom")
    assert page.text("#curves .dygraph-axis-label-x") != zoomed and not page.text("#unzoom")

    with page.tablet():
        at = page.place(0.5)
        for kind, rise in [("Start", 0), ("Move", 40), ("Move", 80), ("End", None)]:
            page.browser.execute_cdp_cmd("Input.dispatchTouchEvent", {
                "type": "touch" + kind,
                "touchPoints": [] if rise is None else [{**at, "y": at["y"] - rise}]})
        page.until(lambda: page.browser.execute_script("return scrollY") > 0, "scrolling")


def test_a_curve_says_when_it_lacks_the_start(browser, daemon_of, control):
    with daemon_of(SWITCHING, "run.frames=1e9") as daemon:
        assert daemon.ask("config")["config"]["run"]["rate"] <= 10000  # so 120,000 frames last
        joined = daemon.until(lambda now: now["frame"] > 2500)["frame"]
        with Dashboard("--control", control) as dashboard:
            page = Page(browser, dashboard)
            page.open()
            heard = page.see("#curves-note", r"lacks the start: heard from frame ([\d,]+)")[1]
            assert int(heard.replace(",", "")) > joined - 1000
            daemon.set("readouts.late={}", "run.rate=1")  # no window passes while it subscribes
            page.see("#readouts", "late")
            page.click("[data-readout=late]")
            page.see("#glance", "SER · late")
            daemon.set("run.rate=5000")
            page.see("[data-readout=late] td:nth-child(2)", r"\d")
            page.see_plots("outputs")
            assert page.text("#curves-note") == ""
            browser.get("about:blank")


@unsanitized
def test_marks_leave_a_long_curve_readable(page, daemon_of):
    with daemon_of(SWITCHING, "run.frames=3e6", "source.nodes=12", "run.baseline=false") as daemon:
        page.see_plots("curves")
        page.click("[data-readout=retraining]")
        daemon.set("run.rate=max")
        assert daemon.summary()["readouts"]["retraining"]["retrains"] > 50
    page.see("#state", "Finished")
    switches = page.dashboard.marks("switch")
    assert (switches[:, 0] == switches[:, 1]).all() and len(switches) > 100
    for mark in [RETRAIN, SWITCH]:
        assert page.pixels("curves", mark, bottom=0.1) > 200
        assert page.pixels("curves", mark, top=0.1) < 20
    assert page.pixels("curves", ORANGE) > 1000


@unsanitized
def test_clipping_is_given_as_shares_of_samples_and_of_frames(page, daemon_of, tmp_path):
    with daemon_of(*OPTICAL, "source.gain=-8", f"record.path={tmp_path}",
                   "record.raw=true") as daemon:
        page.see("#reasons", "the ADC is clipping")
        end = daemon.status()["frame"] + 12000  # by when the AC coupling has settled
        daemon.set("run.rate=max", f"run.frames={end}", "run.train=1000")
        daemon.summary()
    page.see("#state", "Finished")
    shown = figures(page, "#glance", "Clipping#%of the samples, in #% of the frames")
    samples, flags = (np.load(only_recording(tmp_path) / f"{x}.npy") for x in ["samples", "flags"])
    samples, flags = samples[-2000 * 365:], flags[-2000:]
    at_a_rail = (samples == samples.min()) | (samples == samples.max())
    assert shown == pytest.approx([100 * at_a_rail.mean(), 100 * (flags & 4 > 0).mean()], rel=0.1)


def test_a_lost_lock_shows_the_plain_trace_and_the_reason(page, daemon_of, control):
    def check(page):
        page.see("#reasons", "no lock yet: the ")
        page.see("#glance", "No locksee above")
        page.see("#trace-note", "no lock")
        for _ in range(30):  # it must not blink
            trace = page.dashboard.view()["trace"]
            assert trace and trace["samples_per_node"] == 0
            time.sleep(0.01)
        page.see_plots("trace")

    with daemon_of(*OPTICAL) as daemon:
        page.see("#events", "locked at frame 0")
        page.see("#trace-note", "shaded: averaged")
        with Dashboard("--control", control) as late:
            late.until(lambda view: "locked" in [event["kind"] for event in view["events"]])
        daemon.set("source.gain=0")
        check(page)
        with Dashboard("--control", control) as late:
            late_page = Page(page.browser, late)
            late_page.open()
            check(late_page)
            page.open()
        daemon.set("source.gain=-1")
        page.see("#glance", "FramerLocked")
        page.until(lambda: "lock" not in page.text("#reasons"))


@unsanitized
def test_a_failed_run_says_why(page, daemon_of):
    with daemon_of(RING, "task={kind: pattern, values: [1, 1]}", "run.train=200", "run.frames=400",
                   "run.rate=1") as daemon:
        page.see("#state", "Live")
        daemon.set("run.rate=max")
        daemon.summary(status=1)
        why = daemon.log().splitlines()[-1].removeprefix("reservoird: ")
    page.see("#state", "Failed")
    assert why in page.text("#notice")


@unsanitized
def test_repeated_frames_are_owned_up_to(page, start):
    with start("run.train=1500", task={"period": 200}, readouts={"loop": {}}):
        page.see("#glance", r"Test SER · loop.*\d+ frames, each")
        page.see("#histogram-note", "a loop")
        assert "test BER" in page.text("#headings")


@unsanitized
def test_noise_in_any_alphabet_is_at_chance(page, daemon_of, tmp_path):
    random = np.random.default_rng(1)
    np.save(tmp_path / "noise.npy", np.column_stack(
        [random.choice([10.1, 20, 35, 50], 100_000), random.normal(size=(100_000, 2))]))
    with daemon_of({"source": {"kind": "file", "path": f"{tmp_path}/noise.npy", "target": "0",
                               "symbols": True},
                    "run": {"rate": 500, "train": 200, "window": 100}}) as daemon:
        page.see("#glance", r"no better than chance · BER 0\.")
        on_screen(daemon, b"no better than chance")
        page.see("#readouts", "maintesting · at chance")
        page.see_plots("outputs", "histogram")
        page.see("#histogram .dygraph-axis-label-x", "10.1,20,35,50")


@unsanitized
def test_weights_of_unknown_origin_are_unverified(page, daemon_of, tmp_path):
    with daemon_of(RING, "readouts={main: {}}") as daemon:
        daemon.advance(500)
        weights = daemon.subscribe("weights").json()[1]["readouts"]["main"]
    del weights["learned_from"]
    (tmp_path / "w.json").write_text(
        json.dumps({"format": "reservoird-weights", "version": 1, **weights}))
    with daemon_of(RING, f"readouts={{main: {{weights: {tmp_path}/w.json}}}}",
                   "run.train=0") as daemon:
        page.see("#glance", "unverified: the weights may know")
        page.see("#readouts", "testing · unverified")
        on_screen(daemon, b"unverified")
        assert page.dashboard.metrics()['readout_verified{readout="main"}'] == 0


def labelled_trials(path, names, contrast):
    random = np.random.default_rng(2)
    with open(path, "w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["take", "word", "u"])
        for take, label in enumerate(random.integers(len(names), size=4000)):
            rows.writerows([take, names[label], u] for u in random.normal(contrast * label, size=5))
    return {"task": {"kind": "file", "path": str(path), "input": "u", "label": "word",
                     "trial": "take"},
            "source": {"kind": "ring", "nodes": 10},
            "run": {"washout": 0, "train": 500, "window": 100, "rate": 1000}}


@pytest.mark.parametrize("contrast", [1, 0])
def test_classes_have_accuracy_and_confusion_and_stay_text(page, daemon_of, tmp_path, contrast):
    names = [ODD_NAME, "turn left", "%s\u009b2J"]
    with daemon_of(labelled_trials(tmp_path / "words.csv", names, contrast)) as daemon:
        daemon.until(lambda now: now["frame"] > 800)
        daemon.set("run.rate=0.001")
        report = daemon.status()["readouts"]["main"]
        test, classes = report["test"], report["classes"]
        count = f"{test['errors']} wrong in {test['trials']} trials"
        page.see("#glance", count + ".*With no reservoir")
        assert figures(page, "#glance", "Test accuracy · main#%") == pytest.approx(
            [100 * test["accuracy"]], abs=0.06)
        assert page.text("#confusion bdi") == ",".join(classes)
        assert page.text("#target") == "".join(classes)
        assert page.text("#confusion td").replace("·", "0") == ",".join(
            str(cell) for row in test["confusion"] for cell in row)
        assert not page.browser.find_elements("css selector", "main img")
        page.see_plots("weights")

        terminal = on_screen(daemon, b"turn left").decode()
        row = " +".join(map(str, test["confusion"][classes.index(names[2])]))
        assert count in terminal and re.search(row + " %s 2J", terminal)
        metrics, label = page.dashboard.metrics(), json.dumps(ODD_NAME, ensure_ascii=False)
        daemon.set("run.rate=max")
        baseline = daemon.summary()["baseline"]["test"]["accuracy"]
    page.see("#state", "Finished")
    assert figures(page, "#glance", "no reservoir#%") == pytest.approx([100 * baseline], abs=0.06)
    assert ("no better than chance" in page.text("#glance")) == (contrast == 0)
    odd = classes.index(ODD_NAME)
    assert metrics['readout_test_accuracy{readout="main"}'] == pytest.approx(test["accuracy"])
    assert metrics.get(f'readout_test_confusion{{readout="main",label={label},decision={label}}}',
                       0) == test["confusion"][odd][odd]
    assert sum(value for name, value in metrics.items() if "confusion" in name) == test["trials"]


def test_a_bench_s_calls_and_faults(page, daemon_of, control):
    program = f"""if True:
        import reservoird
        def bench(request):
            if request.attributes.get("broken"):
                raise OSError("the <b>laser</b> is off")
            return request.drive * [1.0, 2.0]
        reservoird.serve(bench, "{control}b")"""
    source = {"kind": "bench", "nodes": 2, "endpoint": control + "b"}
    with daemon_of({**RING, "source": source}) as daemon:
        page.see("#reasons", "waiting for the bench's program")
        with subprocess.Popen([sys.executable, "-c", program], stderr=subprocess.DEVNULL,
                              env={**os.environ, "PYTHONPATH": ROOT / "tools/python"}) as bench:
            try:
                page.see("#glance", r"Bench[\d. k]+calls answered, 0 failed")
                page.until(lambda: not page.text("#reasons"))
                daemon.set("source.attributes.broken=1")
                page.see("#reasons", "the <b>laser</b> is off")
                page.see("#glance", "Waitingfor the source.*answered, [1-9]")
                on_screen(daemon, b"(?s)calls answered.*laser")
                metrics = page.dashboard.metrics()
            finally:
                bench.kill()
    assert metrics["source_failed_calls_total"] >= 1 == metrics["source_waiting"]
    assert metrics['reason{kind="call_failed",readout=""}'] == 1


def test_an_analogue_layer_is_probed_used_and_missed(page, daemon_of):
    config = {**RING, "source": {"kind": "ring", "nodes": 10, "layer": {"bits": 10}},
              "readouts": {"main": {"rule": "analogue"}, "digital": {}}}
    with daemon_of(config, "run.rate=10") as daemon:
        page.see("#glance", "Analogue layerProbing")
        daemon.set("run.rate=10000")
        page.see("#glance", "Analogue layerIn use")
        page.see("#weights-note", "the layer's · gain")
        assert all(abs(float(label)) <= 1 for label in
                   page.text("#weights .dygraph-axis-label-y").split(","))
        assert page.text("#readouts").count("analogue") == 1
        daemon.set("source.layer.gain=0")
        page.see("#glance", "Analogue layerNo response")
        page.see("#reasons", "main: the layer's output")
        on_screen(daemon, b"analogue layer: no response")
        assert page.dashboard.metrics()['readout_layer{readout="main",state="no response"}'] == 1
