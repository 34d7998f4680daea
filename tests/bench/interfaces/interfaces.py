"""Each source, rule, sink and offline command as a user runs it, so that cliffs show.

Prints ns a frame, and in brackets the ms that the process spent outside its run. An offline
command's figure includes those. An argument keeps only the lines whose title contains it."""

import functools
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import lab

SHAPES = [(nodes, targets) for targets in (1, 30) for nodes in (7, 50, 333, 2000)]
FRAMES = {7: 200_000, 50: 100_000, 333: 10_000, 2000: 1500}
PATIENCE = 0.06
SCRATCH = tempfile.TemporaryDirectory()
FOLDER = Path(SCRATCH.name)
LMS = "readouts.main={rule: lms}"
ALONE = "run.baseline=false"


def simulated(nodes, targets):
    task = {"kind": "channel"} if targets == 1 else {"kind": "memory", "delays": targets}
    return {"task": task, "source": {"kind": "ring", "nodes": nodes},
            "run": {"frames": FRAMES[nodes]}}


def daemon(config, *overrides, **options):
    start = time.perf_counter()
    result = lab.summary(config, *overrides, **options)
    outside = time.perf_counter() - start - result["seconds"]
    return result["seconds"] / result["frames"], outside


def ring(*overrides):
    return lambda nodes, targets: daemon(simulated(nodes, targets), *overrides)


def source(kind):
    def run(nodes, targets):
        config = simulated(nodes, targets)
        config["source"]["kind"] = kind
        if kind == "optoelectronic":
            config["drive"] = {"nodes": nodes}
            config["run"]["frames"] //= 4
        return daemon(config, LMS, ALONE)
    return run


@functools.cache
def table(suffix, nodes, targets):
    """A file of states and then targets, and the columns' roles."""
    rows = np.random.default_rng(1).random((FRAMES[nodes] // 2, nodes + targets), np.float32)
    path = FOLDER / f"{nodes}x{targets}.{suffix}"
    if suffix == "csv":
        line = ",".join(["%.6f"] * rows.shape[1]) + "\n"
        path.write_text("".join(line % tuple(row) for row in rows[:250]) * (len(rows) // 250))
    else:
        np.save(path, rows)
    return path, {"states": list(range(nodes)), "target": list(range(nodes, nodes + targets))}


def from_file(suffix, *overrides):
    def run(nodes, targets):
        path, roles = table(suffix, nodes, targets)
        return daemon({"source": {"kind": "file", "path": str(path), **roles}}, LMS, *overrides)
    return run


def from_pipe(nodes, targets):
    path, roles = table("npy", nodes, targets)
    return daemon({"source": {"kind": "stream", **roles}}, LMS, input=path.read_bytes())


def recorded(nodes, targets):
    figure = daemon(simulated(nodes, targets), LMS, ALONE, f"record.path={FOLDER}/runs")
    shutil.rmtree(FOLDER / "runs")
    return figure


def published(nodes, targets):
    """It starts slowly, so that the subscriber is attached for all that is timed."""
    with lab.Daemon(simulated(nodes, targets), LMS, ALONE, "run.rate=200") as run:
        socket = run.subscribe("block/", stream=True).socket
        socket.recv_multipart()
        telemetry = run.subscribe("events")
        start = time.perf_counter()
        run.set("run.rate=max")
        while run.process.poll() is None and not (
                telemetry.socket.poll(0) and telemetry.json()[1]["kind"] == "finished"):
            if socket.poll(1):
                socket.recv_multipart(copy=False)
        return (time.perf_counter() - start) / FRAMES[nodes], 0


def timed(frames, *arguments):
    start = time.perf_counter()
    lab.reservoir(*arguments)
    return (time.perf_counter() - start) / frames, 0


def command(name, *arguments, runs=1, **sections):
    def run(nodes, targets):
        config = {**simulated(nodes, targets), **sections}
        config["run"]["train"] = FRAMES[nodes] * 3 // 4
        if name == "drive":
            config.update(drive={"nodes": nodes}, source={"kind": "optoelectronic"})
        folder = Path(tempfile.mkdtemp(dir=FOLDER))
        return timed(runs * FRAMES[nodes], name, lab.write_config(folder, config), *arguments,
                     "-o", folder / ("out.npy" if name == "drive" else "out"))
    return run


def inspect(suffix):
    return lambda nodes, targets: timed(FRAMES[nodes] // 2, "inspect",
                                        table(suffix, nodes, targets)[0])


QUICK = {"main": {"rule": "lms"}}
CASES = {
    "ring, all defaults": ring(),
    "ring, lms and baseline": ring(LMS),
    **{f"rule {rule}": ring(f"readouts.main={{rule: {rule}}}", ALONE)
       for rule in ("lms", "nlms", "rls", "ridge")},
    "rule lms, fixed point": ring(
        "readouts.main={rule: lms, fixed_point: true, standardise: false, step: 0.001}", ALONE),
    "rule lms, frozen": ring(LMS, ALONE, "run.train=100"),
    **{f"source {kind}": source(kind) for kind in ("optoelectronic", "esn", "ddn")},
    **{f"source {suffix} file": from_file(suffix) for suffix in ("npy", "csv")},
    "npy file, lag auto": from_file("npy", "readouts.main.lag=auto", "readouts.main.max_lag=15"),
    "source pipe": from_pipe,
    "sink recording": recorded,
    "sink subscriber": published,
    "command fit": command("fit"),
    "command drive": command("drive"),
    "command sweep": command("sweep", runs=2, readouts=QUICK, sweep={"grid": {"seed": [1, 2]}}),
    "command evolve": command("evolve", runs=9, readouts=QUICK, evolve={
        "keys": {"source.bias": [0, 1]}, "generations": 1, "population": 4, "final_repeats": 1}),
    **{f"command inspect {suffix}": inspect(suffix) for suffix in ("npy", "csv")},
}


def cell(case, shape):
    """The best of as many runs as begin within the patience."""
    deadline = time.perf_counter() + PATIENCE
    runs = [case(*shape)]
    while time.perf_counter() < deadline:
        runs.append(case(*shape))
    frame, outside = min(runs)
    return f"{1e9 * frame:.0f}" + (f" ({1e3 * outside:.0f})" if outside else "")


def main():
    wanted = sys.argv[1] if len(sys.argv) > 1 else ""
    print(f"{'nodes x targets':24}" + "".join(f"{f'{n} x {t}':>14}" for n, t in SHAPES))
    for title, case in CASES.items():
        if wanted in title:
            print(f"{title:24}" + "".join(f"{cell(case, shape):>14}" for shape in SHAPES),
                  flush=True)


main()
