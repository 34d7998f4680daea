"""The page's tests once more, with the rig's ADC and DAC as the source."""

import sys

import pytest

from browser import RING, Dashboard, Page
from lab import ROOT
from rig import NETWORK
from rig.benches import optical_bench, optical_rig, ring_bench, ring_rig

sys.path.append(str(ROOT / "tests/system"))
from test_page import (  # noqa: E402, F401
    browser, control, daemon_of, page,
    test_a_curve_zooms_lets_fingers_scroll_and_outlives_a_wild_one,
    test_a_long_interval_is_not_stale, test_a_run_from_waiting_to_its_end,
    test_each_target_has_its_own_score_and_plots, test_readouts_come_and_go,
    test_readouts_are_compared_by_their_scores_so_far_and_switches_are_marked,
    test_repeated_frames_are_owned_up_to, test_the_next_run_gets_a_clean_page)


@pytest.fixture
def start(daemon_of):  # noqa: F811
    with ring_rig(rate=2000) as rig:
        config = {**RING, "run": {"window": 100},
                  "source": ring_bench(rig.serve(NETWORK))["source"]}
        yield lambda *overrides, **sections: daemon_of({**config, **sections}, *overrides,
                                                       prefix=rig.prefix)


def test_a_page_opened_during_an_outage_says_why(page, daemon_of, control):  # noqa: F811
    with optical_rig() as rig, \
            daemon_of(optical_bench(rig.serve(NETWORK)), prefix=rig.prefix):
        page.see("#glance", "FramerLocked")
        page.see_plots("curves", "trace")
        rig.kill_iiod()
        page.see("#glance", "Waitingfor the source")
        with Dashboard("--control", control) as late:
            late_page = Page(page.browser, late)
            late_page.open()
            late_page.see("#reasons", "trying again|reconnecting")
            page.open()
        rig.start_iiod()
        page.see("#events", "locked again")
        page.until(lambda: "trying again" not in page.text("#reasons"))
