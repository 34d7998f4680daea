"""The framer on many benches, drawn at random. BENCH_SEED draws others."""
import os
from collections import Counter

from benches import TIMINGS, draw_cases, try_case


def test_many_benches(tmp_path_factory):
    cases = list(draw_cases(int(os.environ.get("BENCH_SEED", 4051)), 96))
    outcomes, whitest, worst = Counter(), 1, 0
    for case in cases:
        results = try_case(tmp_path_factory.mktemp("case"), case, (*TIMINGS, "wrong", "wrong sync"))
        for timing, result in results.items():
            refused = isinstance(result, str)
            good = not refused and result[0] >= 0.97 and result[1] <= 1.15 and result[2] > 0.97
            outcomes[timing, "refused" if refused else "good" if good else "poor"] += 1
            if not refused:
                whitest, worst = min(whitest, result[0]), max(worst, result[1])
            if good == timing.startswith("wrong") or not (good or refused):
                print(case, timing, result[-200:], flush=True)
    print(*sorted(outcomes.items()), f"white noise {whitest:.3f}, ratio {worst:.2f}", sep="\n")
    assert all(outcomes[timing, "good"] == len(cases) for timing in ("start", "marker", "sync"))
    assert outcomes["blind", "good"] >= 0.85 * len(cases) and not outcomes["blind", "poor"]
    assert outcomes["wrong", "refused"] == outcomes["wrong sync", "refused"] == len(cases)
