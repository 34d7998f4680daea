"""In CI a skipped test is a failed one, unless its reason is listed here."""

import os

import pytest

EXPECTED_SKIPS = (
    "meaningless under a sanitizer",
    "no measured data beside the checkout",
    "GNU Radio is not installed",
)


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
