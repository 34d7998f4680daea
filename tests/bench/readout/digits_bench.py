"""The spoken digits from file to score, through both commands.

Usage: digits_bench.py RESERVOIRD RESERVOIR
"""

import subprocess
import sys
import timeit
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
DIGITS = ROOT.parent / "shared" / "data" / "digits" / "digits.npz"
SETTINGS = [f"task.path={DIGITS}", "publish.telemetry=off", "publish.stream=off",
            "control.endpoint=off"]


def report(name: str, target: float | None, *command: str) -> None:
    words = [*command, str(ROOT / "config" / "digits.yaml"), *(f"--set={key}" for key in SETTINGS)]
    seconds = min(timeit.repeat(lambda: subprocess.run(words, capture_output=True, check=True),
                                number=1, repeat=3))
    verdict = f" (target {target:g} s{', MISSED' if seconds > target else ''})" if target else ""
    print(f"{name}  {seconds:.2f} s{verdict}")


def main(reservoird: str, reservoir: str) -> None:
    if not DIGITS.exists():
        print(f"skipped: there is no {DIGITS}")
        return
    report("digits, reservoird", 1, reservoird)
    report("digits, fit", 1, reservoir, "fit")
    report("digits, each speaker left out", None, reservoir, "fit", "--set=fit.folds=groups")


if __name__ == "__main__":
    main(*sys.argv[1:])
