"""The command that redraws the papers' figures."""

import os
import sys

from lab import BUILD, ROOT, call, unsanitized


@unsanitized
def test_the_quick_mode_draws_every_figure(tmp_path):
    environment = {**os.environ, "PYTHONPATH": str(ROOT / "tools/python")}
    done = call(sys.executable, ROOT / "tools/figures/draw.py", "--quick", "--build", BUILD,
                "-o", tmp_path, env=environment)
    pictures = sorted(tmp_path.glob("*.png"))
    assert len(pictures) == 8 and sorted(done.stdout.splitlines()) == list(map(str, pictures))
    assert all(picture.stat().st_size > 4000 for picture in pictures)
    assert "Warning" not in done.stderr
