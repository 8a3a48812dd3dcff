"""Gets what pytest captures to the supervisor, in a way that survives the worker's death."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from contextlib import suppress
from os import SEEK_END, lseek
from typing import Any

import pytest

from .channel import Channel
from .system import path_from_outside

_LONGEST_TEXT = 32_000


def shorten(text: str) -> str:
    """Keep both ends of a long text: the cause is usually at one of them."""
    if len(text) <= _LONGEST_TEXT:
        return text
    half, cut = _LONGEST_TEXT // 2, len(text) - _LONGEST_TEXT
    return f"{text[:half]}\n[... {cut} characters cut ...]\n{text[-half:]}"


def _skip_when_empty(capture: Any) -> None:
    """pytest reads and truncates its file after each phase, which is a tenth of a quick test."""
    snap, fd = capture.snap, capture.tmpfile.fileno()

    def snap_unless_empty() -> object:
        try:
            empty = lseek(fd, 0, SEEK_END) == 0
        except OSError:
            empty = False
        return capture.EMPTY_BUFFER if empty else snap()

    capture.snap = snap_unless_empty


class Output:
    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._streams_pass_through = True

    def attach(self, config: pytest.Config) -> None:
        for stream in sys.__stdout__, sys.__stderr__:
            with suppress(AttributeError, ValueError):
                stream.reconfigure(line_buffering=True)  # type: ignore[union-attr]

        method = getattr(config.known_args_namespace, "capture", "no")
        if method not in ("fd", "sys"):
            return
        manager: Any = config.pluginmanager.get_plugin("capturemanager")
        for capture in manager._global_capturing.out, manager._global_capturing.err:
            if method == "sys":
                self._tee(capture.tmpfile.buffer)
            else:
                # The supervisor keeps these files open, and reads them if we die in mid-phase.
                self._channel.queue("capture", path_from_outside(capture.tmpfile.fileno()))
                _skip_when_empty(capture)
        self._streams_pass_through = method == "sys"

    def forward(self, sections: Sequence[tuple[str, str]]) -> None:
        """Pass on the sections of a report that the supervisor has not seen by another way."""
        for title, text in sections:
            if title.startswith(("Captured stdout", "Captured stderr")):
                if self._streams_pass_through:
                    continue
            elif text:
                text = f"--- {title} ---\n{text}\n"
            self._channel.write_output(shorten(text).encode("utf-8", "backslashreplace"))

    def _tee(self, buffer: Any) -> None:
        keep = buffer.write

        def write(data: bytes) -> int:
            written: int = keep(data)
            with suppress(OSError):
                self._channel.write_output(bytes(data))
            return written

        buffer.write = write
