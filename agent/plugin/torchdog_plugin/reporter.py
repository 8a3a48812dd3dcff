"""Tells the supervisor of the phases and the outcome of each attempt at a test."""

from __future__ import annotations

from collections.abc import Iterator
from time import monotonic

import pytest

from . import gpu
from .channel import Channel
from .outcome import Outcome, is_rerun
from .output import Output, shorten


class Reporter:
    def __init__(self, channel: Channel, output: Output) -> None:
        self._channel = channel
        self._output = output
        self._active = False
        self._context_died = False
        self._reset()

    def begin(self, *message: str) -> None:
        self._channel.begin(*message)
        self._reset()
        self._active = True

    def end(self, kind: str = "result") -> None:
        """Queue the outcome. It goes with the next message."""
        self._active = False
        outcome = self.outcome
        if kind == "result" and gpu.is_in_use():
            self._check_context()
        properties = [shorten(str(part)) for pair in outcome.properties for part in pair]
        seconds = f"{monotonic() - self._began:.6f}"
        self._channel.queue(
            kind, outcome.name, seconds, outcome.message, outcome.details, *properties
        )

    def skip_sections_of(self, report: pytest.TestReport) -> None:
        self._sections_seen = len(report.sections)

    def _check_context(self) -> None:
        error = gpu.lasting_error()
        if error and not self.outcome.failed and not self._context_died:
            self.outcome.name, self.outcome.message = "failed", shorten(error)
        self._context_died = error is not None
        if self.outcome.failed:
            self._channel.queue("context", shorten(error or ""))

    def _reset(self) -> None:
        self.outcome = Outcome()
        self._began = monotonic()
        self._phase = "setup"
        self._sections_seen = 0
        self._will_rerun = False

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if not self._active:
            return  # xdist's controller repeats what its workers have reported.
        # A test's reports repeat the sections of its earlier phases. A subtest's are its own.
        if hasattr(report, "context"):
            self._output.forward(report.sections)
        elif len(report.sections) > self._sections_seen:
            self._output.forward(report.sections[self._sections_seen :])
            self.skip_sections_of(report)
        self.outcome.add(report)
        self._will_rerun |= is_rerun(report)

    # These wrap innermost, so descriptors are mended before pytest's capture needs them.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        if self._will_rerun:
            sections_seen = self._sections_seen
            self.end("rerun")
            self.begin("start")
            self._sections_seen = sections_seen
        self._enter("setup")
        yield
        self._channel.mend()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Iterator[None]:
        self._enter("call")
        yield
        self._channel.mend()

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_teardown(self) -> Iterator[None]:
        self._enter("teardown")
        yield
        self._channel.mend()

    def _enter(self, phase: str) -> None:
        if phase != self._phase:
            self._phase = phase
            self._channel.send("phase", phase)
