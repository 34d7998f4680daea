"""One step past a limit of docs/limits.md is refused, with the key at fault."""
import pytest

from lab import refusal


def ring(nodes, count=1, **readout):
    return {"source": {"kind": "ring", "nodes": nodes},
            "readouts": {f"r{i}": dict(readout) for i in range(count)}}


@pytest.mark.parametrize("config, key, limit", [
    (ring(10001), "source.nodes", "10000"),
    (ring(5, count=33), "readouts", "32"),
    (ring(1049, rule="nlms", history=1000), "r0.history", "1048576"),
    (ring(5001, rule="rls", squares=True), "r0.rule", "10000"),
    (ring(5001, rule="ridge"), "r0.rule", "5000"),
    ({**ring(4001, rule="nlms"), "task": {"kind": "memory", "delays": 1000}}, "r0.targets",
     "4000000"),
    (ring(10000, count=21, rule="rls"), "readouts", "8 GB"),
    (ring(5000, count=5, rule="ridge"), "readouts", "8 GB"),
    ({"source": {"kind": "esn", "nodes": 5500, "connectivity": 1}}, "source.connectivity",
     "30000000"),
])
def test_past_a_limit(config, key, limit):
    message = refusal(config, "run.frames=1")
    assert f"{key}: " in message and limit in message
