"""Makes a skip a failure where $ALLOWED_SKIPS names a list, and the skip is not on it.

Each line of the list is a test's id or a pattern for ids, a space, and the reason that the test
gives. An expected failure counts as a skip.
"""

import os
from fnmatch import fnmatchcase
from pathlib import Path

import pytest

ALLOWED_SKIPS = os.environ.get("ALLOWED_SKIPS")
LINES = Path(ALLOWED_SKIPS).read_text().splitlines() if ALLOWED_SKIPS else []
ALLOWED = [line.split(maxsplit=1) for line in LINES if line and not line.startswith("#")]


def fail_unlisted_skip(report):
    if not ALLOWED_SKIPS or not report.skipped:
        return
    reason = getattr(report, "wasxfail", None)
    if reason is None:
        reason = report.longrepr[2].removeprefix("Skipped: ")
    if not any(fnmatchcase(report.nodeid, ids) and reason == why for ids, why in ALLOWED):
        vars(report).pop("wasxfail", None)  # or pytest would not count the failure
        report.outcome = "failed"
        report.longrepr = f"This skip is not in {ALLOWED_SKIPS}: {reason}"


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    fail_unlisted_skip((yield).get_result())


@pytest.hookimpl(hookwrapper=True, tryfirst=True)
def pytest_make_collect_report():
    fail_unlisted_skip((yield).get_result())
