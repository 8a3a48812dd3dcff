"""Takes the place of pytest's test loop, running whatever the supervisor orders."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from os import _exit
from time import monotonic

import pytest

from .channel import Channel
from .collection import Collector
from .outcome import Outcome
from .output import Output, shorten

# A batch is cut short after this long, so the supervisor soon regains its say over the rest.
_BATCH_SECONDS = 0.1


class _Neighbour(pytest.Item):
    """The "next test" when that is not known yet: it ends a file's fixtures, and keeps the rest."""

    def runtest(self) -> None:
        raise AssertionError("this item only marks a place in the collection tree")

    @classmethod
    def of(cls, item: pytest.Item) -> pytest.Item:
        file = item.getparent(pytest.File)
        parent = file.parent if file else item.session
        assert parent is not None
        return cls.from_parent(parent, name="torchdog-next")


class Worker:
    def __init__(self, channel: Channel, output: Output, collector: Collector) -> None:
        self._channel = channel
        self._output = output
        self._collector = collector
        self._last: pytest.Item | None = None
        self._expected: pytest.Item | None = None  # What the last test was told would follow it.
        self._start_attempt()

    # Not tryfirst: plugins that only prepare for the loop should get their turn.
    def pytest_runtestloop(self, session: pytest.Session) -> bool:
        self._collector.announce_files(session.config)
        try:
            self._obey(session)
        except pytest.UsageError as error:
            self._channel.send("usage", str(error))
            raise
        except (pytest.exit.Exception, KeyboardInterrupt) as interruption:
            if self._channel.in_forked_child():
                _exit(1)
            self._channel.begin("stop", f"pytest was interrupted: {interruption!r}")
            raise
        usual_status = 1 if session.testsfailed else 0 if session.testscollected else 5
        self._channel.begin("leaving", str(usual_status))
        return True

    def _obey(self, session: pytest.Session) -> None:
        while not (session.shouldstop or session.shouldfail):
            order, *arguments = self._channel.ask()
            if order == "collect":
                if self._last and not isinstance(self._expected, _Neighbour):
                    self._tear_down_for(_Neighbour.of(self._last))
                self._collector.collect(session, arguments[0], announce=bool(arguments[1]))
                self._channel.queue("collected")
            elif order in ("run", "run-last"):
                self._run_batch(session, arguments, last=order == "run-last")
            else:
                self._tear_down_for(None)
                return
        self._tear_down_for(None)
        self._channel.begin("stop", f"pytest stopped: {session.shouldstop or session.shouldfail}")

    def _run_batch(self, session: pytest.Session, names: Sequence[str], last: bool) -> None:
        """Run the tests but the last, which is only the likely next one and may be empty."""
        deadline = monotonic() + _BATCH_SECONDS
        items = [self._collector.test(name) for name in names]
        for item, following, following_name in zip(items, items[1:], names[1:]):
            if item is not None and not self._tear_down_for(item):
                return
            self._channel.begin("start")
            self._start_attempt()
            if item is None:
                self._outcome.message = "a fresh worker did not collect this test: its id changes"
            else:
                if following is None and (following_name or not last):
                    following = _Neighbour.of(item)
                self._last, self._expected = item, following
                item.config.hook.pytest_runtest_protocol(item=item, nextitem=self._expected)
            if self._channel.in_forked_child():
                _exit(int(self._outcome.failed))
            self._report("result")
            stopping = session.shouldstop or session.shouldfail
            if self._outcome.failed or stopping or monotonic() > deadline:
                return

    def _tear_down_for(self, item: pytest.Item | None) -> bool:
        """End the fixtures that the last test kept, and `item` does not share.

        Plain pytest does this in the last test's teardown, so that test gets any error.
        """
        last = self._last
        if last is None or item is self._expected:
            return True
        self._expected = item
        self._channel.begin("cleanup")
        self._start_attempt()
        state = last.session._setupstate
        call = pytest.CallInfo.from_call(
            lambda: state.teardown_exact(item),
            when="teardown",
            reraise=(pytest.exit.Exception, KeyboardInterrupt),
        )
        if call.excinfo:
            report = last.ihook.pytest_runtest_makereport(item=last, call=call)
            self._sections_seen = len(report.sections)
            last.ihook.pytest_runtest_logreport(report=report)
        self._report("result")
        return not self._outcome.failed

    def _start_attempt(self) -> None:
        self._outcome = Outcome()
        self._began = monotonic()
        self._phase = "setup"
        self._sections_seen = 0
        self._will_rerun = False

    def _report(self, kind: str) -> None:
        outcome = self._outcome
        properties = [shorten(str(part)) for pair in outcome.properties for part in pair]
        seconds = f"{monotonic() - self._began:.6f}"
        self._channel.queue(
            kind, outcome.name, seconds, outcome.message, outcome.details, *properties
        )

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        # A test's reports repeat the sections of its earlier phases. A subtest's are its own.
        if hasattr(report, "context"):
            self._output.forward(report.sections)
        elif len(report.sections) > self._sections_seen:
            self._output.forward(report.sections[self._sections_seen :])
            self._sections_seen = len(report.sections)
        self._outcome.add(report)
        self._will_rerun |= report.outcome == "rerun"

    # These wrap innermost, so descriptors are mended before pytest's capture needs them.
    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_setup(self) -> Iterator[None]:
        if self._will_rerun:
            sections_seen = self._sections_seen
            self._report("rerun")
            self._channel.begin("start")
            self._start_attempt()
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

    def pytest_internalerror(self, excrepr: object) -> None:
        # The terminal reporter would have printed this.
        self._channel.write_output(f"INTERNALERROR\n{excrepr}\n".encode("utf-8", "replace"))
