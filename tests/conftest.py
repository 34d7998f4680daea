"""Which tests the thread sanitizer runs; and in CI, a skip that is not expected is a failure."""

import os

import pytest

EXPECTED_SKIPS = (
    "meaningless under a sanitizer",
    "no measured data beside the checkout",
    "GNU Radio is not installed",
)
# The files whose tests make threads meet.
THREADED = ("analogue_bench", "analogue_iio", "bench_program", "checkpoints", "control",
            "iio_capture", "iio_dac", "iio_faults", "pipeline", "publishing", "recording", "search",
            "stream")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.stem.removeprefix("test_") in THREADED:
            item.add_marker("threaded")


def judge(report):
    if report.skipped and os.environ.get("CI"):
        reason = report.longrepr[-1]
        if not reason.endswith(EXPECTED_SKIPS):
            report.outcome, report.longrepr = "failed", f"CI did not expect this. {reason}"


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    judge((yield).get_result())


@pytest.hookimpl(hookwrapper=True)
def pytest_make_collect_report():
    judge((yield).get_result())
