"""Inputs, reservoirs and noises whose capacities are known, and a way to characterise them."""

import numpy as np

from lab import as_options, reservoir_json, write_config


def past(series, delay):
    return np.roll(series, delay)


def low_pass(values, pole):
    values = np.array(values, float)
    for n in range(1, len(values)):
        values[n] += pole * values[n - 1]
    return values


def shift_register(random, frames):
    bits = list(random.choice([-1, 1], 23))
    while len(bits) < frames:
        bits.append(bits[-18] * bits[-23])
    return np.array(bits, float)


INPUTS = {
    "uniform": lambda random, frames: random.uniform(-1, 1, frames),
    "gaussian": lambda random, frames: random.normal(size=frames),
    "binary": lambda random, frames: random.integers(2, size=frames),
    "four levels": lambda random, frames: random.choice([-3, -1, 1, 3], frames),
    "volts": lambda random, frames: random.uniform(5, 5.01, frames),
    "low-passed": lambda random, frames: low_pass(random.normal(size=frames), 0.5),
    "held": lambda random, frames: random.uniform(size=frames // 4).repeat(4),
    "looped": lambda random, frames: np.resize(random.uniform(size=frames // 4), frames),
    "shift register": shift_register,
}

NOISES = {
    "white": lambda random, *shape: random.normal(size=shape),
    "drift": lambda random, *shape: random.normal(size=shape).cumsum(axis=0),
    "spikes": lambda random, *shape: random.standard_cauchy(shape),
}


def linear_network(random, inputs, neurons):
    weights = 0.9 * np.linalg.qr(random.normal(size=(neurons, neurons)))[0]
    states = np.outer(inputs - inputs.mean(), random.normal(size=neurons))
    for n in range(1, len(states)):
        states[n] += weights @ states[n - 1]
    return states


def measured(folder, states, inputs, **more):
    """The configuration of a file; `more` has the columns of further keys."""
    columns = {key: np.reshape(value, (len(states), -1))
               for key, value in {"states": states, "input": inputs, **more}.items()
               if value is not None}
    source, start = {"kind": "file", "path": "states.npy", "time": "none"}, 0
    for key, value in columns.items():
        source[key] = f"{start}..{start + value.shape[1] - 1}" if value.shape[1] > 1 else start
        start += value.shape[1]
    np.save(folder / "states.npy", np.hstack(list(columns.values()), dtype=float))
    return write_config(folder, {"source": source})


def characterise(folder, states, inputs, *overrides, **more):
    return reservoir_json("characterise", measured(folder, states, inputs, **more),
                          *as_options(overrides))
