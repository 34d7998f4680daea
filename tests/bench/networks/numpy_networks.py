"""The peers: the equations of Iacob, Freiberger and Dambre, transcribed into NumPy."""
from typing import Any

import numpy as np
import scipy.sparse
from numpy.typing import DTypeLike, NDArray

Array = NDArray[Any]

# The paper's best delay network of one cluster, as keys of `source`.
PAPER_DDN: dict[str, Any] = {
    "kind": "ddn", "nodes": 300, "x": 0.334, "y": 3.612, "spread_x": 1.202, "spread_y": 0.049,
    "correlation": -0.467, "connectivity": 0.473, "weight_scale": 0.125, "input_scale": 1.185,
    "bias_scale": 2.303, "leak": 0.335,
}
BOX, INPUT_SITE, SPEED = (2, 4), (0.6, 0.8), 0.24


class EchoStateNetwork:
    """Equation 1. `weights` may be replaced by a sparse matrix."""

    def __init__(self, source: dict[str, Any], seed: int = 1, dtype: DTypeLike = np.float64):
        self.random = np.random.default_rng(seed)
        nodes = source["nodes"]

        def uniform(scale: float, *shape: int) -> Array:
            return (scale * self.random.uniform(-0.5, 0.5, shape)).astype(dtype)

        exists = self.random.random((nodes, nodes)) < source["connectivity"]
        self.weights: Any = uniform(source["weight_scale"], nodes, nodes) * exists
        self.input_weights = uniform(source["input_scale"], nodes)
        self.bias = uniform(source["bias_scale"], nodes)
        self.leak = source["leak"]

    def run(self, inputs: Array) -> Array:
        """The states, a row for each input."""
        states = np.outer(inputs.astype(self.bias.dtype), self.input_weights) + self.bias
        last = np.zeros_like(self.bias)
        for state in states:
            state += self.weights.dot(last)
            np.tanh(state, out=state)
            if self.leak != 1:
                state *= self.leak
                state += (1 - self.leak) * last
            last = state
        return states


class DelayNetwork(EchoStateNetwork):
    """Equations 2 to 4, with a masked matrix for each delay up to the longest."""

    def __init__(self, source: dict[str, Any], seed: int = 1, dtype: DTypeLike = np.float64):
        super().__init__(source, seed, dtype)
        spread, correlation = (source["spread_x"], source["spread_y"]), source["correlation"]
        covariance = np.outer(spread, spread) * np.array([[1, correlation], [correlation, 1]])
        sites = self.random.multivariate_normal(
            (source["x"], source["y"]), covariance, source["nodes"]).clip(0, BOX)
        senders = np.vstack([sites, INPUT_SITE])
        delays = np.ceil(np.linalg.norm(sites[:, None] - senders, axis=2) / SPEED).clip(1)
        weights = np.column_stack([self.weights, self.input_weights])
        self.masked = [weights * (delays == delay) for delay in range(1, int(delays.max()) + 1)]

    def run(self, inputs: Array) -> Array:
        """The states, a row for each input."""
        depth = len(self.masked)
        # Each row holds a frame's states, and then the next frame's input.
        past = np.zeros((depth + len(inputs), len(self.bias) + 1), self.bias.dtype)
        past[depth - 1:-1, -1] = inputs
        for now in range(depth, len(past)):
            total = self.bias.copy()
            for delay, weights in enumerate(self.masked, 1):
                total += weights.dot(past[now - delay])
            past[now, :-1] = (1 - self.leak) * past[now - 1, :-1] + self.leak * np.tanh(total)
        return past[depth:, :-1]


class SparseDelayNetwork(DelayNetwork):
    """The same, as a careful user writes it: one sparse product with the recent past."""

    def run(self, inputs: Array) -> Array:
        """The states, a row for each input."""
        depth = len(self.masked)
        links = scipy.sparse.csr_matrix(np.hstack(self.masked[::-1]))
        past = np.zeros((depth + len(inputs), len(self.bias) + 1), self.bias.dtype)
        past[depth - 1:-1, -1] = inputs
        for now in range(depth, len(past)):
            total = links @ past[now - depth:now].ravel() + self.bias
            past[now, :-1] = (1 - self.leak) * past[now - 1, :-1] + self.leak * np.tanh(total)
        return past[depth:, :-1]
