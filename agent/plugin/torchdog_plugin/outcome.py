"""Reduces pytest's reports on one test to the one outcome that torchdog records."""

from __future__ import annotations

import pytest

from .output import shorten


def describe(report: pytest.TestReport | pytest.CollectReport) -> tuple[str, str]:
    """The message and the traceback of a report that did not pass."""
    longrepr = report.longrepr
    if isinstance(longrepr, tuple):
        reason = longrepr[2]
        return reason[len("Skipped: ") :] if reason.startswith("Skipped: ") else reason, ""
    details = report.longreprtext
    crash = getattr(longrepr, "reprcrash", None)
    if crash is not None:
        return shorten(crash.message), shorten(details)
    last_line = details.rstrip().rpartition("\n")[2]
    return shorten(last_line[1:].lstrip() if last_line[:2] == "E " else last_line), shorten(details)


def is_rerun(report: pytest.TestReport) -> bool:
    """A rerun plugin gives this outcome to a failure that it will try again."""
    return str(report.outcome) == "rerun"


class Outcome:
    def __init__(self) -> None:
        self.name = "not_run"
        self.message = ""
        self.details = ""
        self.properties: list[tuple[str, object]] = []

    @property
    def failed(self) -> bool:
        return self.name in ("failed", "error")

    def add(self, report: pytest.TestReport) -> None:
        self.properties = report.user_properties
        is_subtest = hasattr(report, "context")
        if report.failed or is_rerun(report):
            self._add_failure(report, is_subtest)
        elif self.failed or is_subtest:
            return
        elif hasattr(report, "wasxfail"):
            self.name, self.message = "xfailed" if report.skipped else "xpassed", report.wasxfail
        elif report.skipped:
            self.name, self.message = "skipped", describe(report)[0]
        elif report.when == "call":
            self.name = "passed"

    def _add_failure(self, report: pytest.TestReport, is_subtest: bool) -> None:
        message, details = describe(report)
        if is_subtest:
            details = f"--- {report.head_line} ---\n{details}"
        elif report.when != "call":
            details = f"--- in {report.when} ---\n{details}"
        if self.failed:
            self.details = shorten(f"{self.details}\n\n{details}")
        else:
            self.name = "failed" if report.when == "call" else "error"
            self.message, self.details = message, details
