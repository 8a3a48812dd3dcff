"""Tells the watchdog of `@pytest.mark.timeout`, and shares the work with pytest-timeout."""

from __future__ import annotations

import _signal  # type: ignore[import-not-found]
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import pytest

from .channel import Channel

# How long pytest-timeout's signal gets to fail a test. It cannot interrupt native code.
_SIGNAL_GRACE_SECONDS = 5.0


class _Markers:
    """Reads the markers when pytest-timeout is not there to do it."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel

    # Not tryfirst: under `exec`, the test must be announced before its timeout.
    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Iterator[None]:
        self._send_marker(item, func_only=False)
        yield

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_call(self, item: pytest.Item) -> Iterator[None]:
        sent = self._send_marker(item, func_only=True)
        yield
        if sent:
            self._channel.send("timeout")

    def _send_marker(self, item: pytest.Item, func_only: bool) -> bool:
        marker = item.get_closest_marker("timeout")
        if marker is None:
            return False
        with suppress(IndexError, TypeError, ValueError):
            seconds = float(marker.kwargs.get("timeout") or marker.args[0])
            if seconds > 0 and bool(marker.kwargs.get("func_only")) == func_only:
                self._channel.send("timeout", str(seconds), "marked")
                return True
        return False


class Timeouts:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._alarm_is_runners: bool | None = None
        self._func_only = False
        self._reading_markers = False

    def pytest_collection_finish(self, session: pytest.Session) -> None:
        # Our own implementation makes the hook exist. Only pytest-timeout specifies it.
        if self._reading_markers or session.config.hook.pytest_timeout_set_timer.has_spec():
            return
        # Its wrappers add to the cost of every test, so a suite with no marker goes without.
        if any(item.get_closest_marker("timeout") for item in session.items):
            self._reading_markers = True
            session.config.pluginmanager.register(_Markers(self._channel))

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self, item: pytest.Item, settings: Any) -> bool | None:
        """Replace the thread method, which would end the process before a snapshot."""
        by_signal = settings.method == "signal"
        seconds = settings.timeout + (_SIGNAL_GRACE_SECONDS if by_signal else 0)
        marked = "marked" if item.get_closest_marker("timeout") else ""
        self._func_only = settings.func_only
        self._channel.send("timeout", str(seconds), marked)
        if by_signal and self._alarm_is_runners is None:
            self._watch_alarm_handler()
        return None if by_signal else True

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_cancel_timer(self) -> None:
        if self._func_only:
            self._func_only = False
            self._channel.send("timeout")

    def _watch_alarm_handler(self) -> None:
        """A test's own alarm may end what looks like a deadlock. pytest-timeout's only fails it."""
        install = _signal.signal

        def signal(number: int, handler: object) -> object:
            previous = install(number, handler)
            if number == _signal.SIGALRM and callable(handler):
                is_runners = getattr(handler, "__module__", "") == "pytest_timeout"
                if is_runners != self._alarm_is_runners:
                    self._alarm_is_runners = is_runners
                    self._channel.send("alarm", "runner" if is_runners else "test")
            return previous

        self._alarm_is_runners = False
        _signal.signal = signal
