"""The shipped example at its own million samples a second, which needs a quiet machine."""

import pytest

from lab import needs_data
from rig.instrument import equalise


@needs_data
@pytest.mark.parametrize("firmware, nodes", [("0.32", 50), ("0.26", 51)])
def test_the_example_equalises_within_its_limits(firmware, nodes):
    result = equalise(firmware, nodes, 5000)
    assert result["readouts"]["main"]["test"]["ser"] < 1e-3
    assert abs(result["framer"]["ppm"]) < 20
