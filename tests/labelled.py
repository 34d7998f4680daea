"""Labelled trials to classify, and NumPy's answers for them."""

import json

import numpy as np

from lab import as_options, reservoir, summary, write_config

NAMES = ["down", "left", "up"]


def make_trials(labels, signal=0.5, nodes=6, seed=0, longest=12):
    """Each trial has an offset of its own, by which a leak would know it."""
    random = np.random.default_rng(seed)
    return [(label, signal * np.eye(nodes)[label] + 0.5 * random.normal(size=nodes)
             + 0.2 * random.normal(size=(random.integers(2, longest + 1), nodes)))
            for label in labels]


def write(path, trials, names=NAMES):
    nodes = trials[0][1].shape[1]
    lines = [",".join(f"x{i}" for i in range(nodes)) + ",take,who,sign"]
    for take, (label, rows) in enumerate(trials):
        lines += [",".join(f"{x:.6f}" for x in row) + f",{take},p{take % 4},{names[label]}"
                  for row in rows]
    path.write_text("\n".join(lines) + "\n")
    return path


def config_for(path, train_trials=None, **readout):
    return {"source": {"kind": "file", "path": str(path), "states": "x*", "trial": "take",
                       "label": "sign"},
            "readouts": {"main": readout},
            "run": {"train_trials": train_trials} if train_trials else {}}


def through(kind, path, train_trials=None, **readout):
    config = config_for(path, train_trials, **readout)
    config["task"] = {**config["source"], "input": config["source"]["states"]}
    del config["task"]["states"]
    return {**config, "source": {"kind": kind, "nodes": 20}}


def shuffled(count, seed=0, shares=None):
    return np.random.default_rng(seed).choice(3, count, p=shares)


def fit(folder, config, *overrides, more=(), status=0):
    done = reservoir("fit", write_config(folder, config), "--json", *as_options(overrides), *more,
                     status=status)
    return done.stderr if status else json.loads(done.stdout)


def score_of(result):
    return result["networks"][0]["test"]


def main(config, *overrides):
    return summary(config, *overrides)["readouts"]["main"]


def pooled(rows, pool, parts):
    if pool == "last":
        return rows[-1]
    part = parts * np.arange(len(rows)) // len(rows)
    return np.concatenate([rows[part == i].mean(0) if i in part else rows[part >= i][:1].sum(0)
                           if (part >= i).any() else rows[-1] for i in range(parts)])


def reference(train, test, pool="mean", parts=1):
    """Standardised ridge regression with a ridge of 1: the outputs for the test."""
    examples = [(label, row) for label, rows in train
                for row in (rows if pool == "vote" else [pooled(rows, pool, parts)])]
    x, y = np.array([row for _, row in examples]), np.eye(3)[[label for label, _ in examples]]
    z = (x - x.mean(0)) / x.std(0)
    weights = np.linalg.solve(z.T @ z + np.eye(z.shape[1]), z.T @ (y - y.mean(0)))
    held_out = np.array([pooled(rows, pool, parts) for _, rows in test])
    return (held_out - x.mean(0)) / x.std(0) @ weights + y.mean(0)
