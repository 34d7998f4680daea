"""CI cannot stay green by skipping."""

import os
import shutil
import sys

import pytest
from lab import ROOT, call


@pytest.mark.parametrize("test, ci, passes", [
    ("def test_a(): pytest.skip('there is no iiod')", "true", False),
    ("pytest.importorskip('absent')", "true", False),
    ("def test_a(): pytest.skip('there is no iiod')", "", True),
    ("def test_a(): pytest.skip('meaningless under a sanitizer')", "true", True),
])
def test_only_expected_skips_pass_in_ci(tmp_path, test, ci, passes):
    shutil.copy(ROOT / "tests" / "conftest.py", tmp_path)
    (tmp_path / "test_a.py").write_text(f"import pytest\n{test}\n")
    (tmp_path / "test_b.py").write_text("def test_b(): pass\n")
    done = call(sys.executable, "-m", "pytest", cwd=tmp_path, env={**os.environ, "CI": ci},
                status=None)
    assert (done.returncode == 0) == passes, done.stdout
