"""The worker's two links to the supervisor: a socket for messages and a pipe for output.

A message is one line of tab-separated fields. Tests may patch `os`, fork, or close any
descriptor, so functions are imported by name and each descriptor is checked before use.
"""

from __future__ import annotations

from os import getpid, read, write
from typing import Callable

from .system import Descriptors, connect, identity, open_output


def encodable(text: str) -> str:
    """The text as the supervisor will see it, with lone surrogates spelt out."""
    return text if text.isascii() else text.encode("utf-8", "backslashreplace").decode()


def _escape(field: str) -> str:
    return field.replace("\\", "\\\\").replace("\t", "\\t").replace("\n", "\\n")


def _unescape(field: str) -> str:
    if "\\" not in field:
        return field
    pieces = field.split("\\\\")
    return "\\".join(piece.replace("\\t", "\t").replace("\\n", "\n") for piece in pieces)


class _Link:
    def __init__(self, opener: Callable[[], int]) -> None:
        self._opener = opener
        self.reopen()

    def reopen(self) -> None:
        self.fd = self._opener()
        self._identity = identity(self.fd)

    def is_lost(self) -> bool:
        return identity(self.fd) != self._identity

    def write(self, data: bytes) -> None:
        while data:
            data = data[write(self.fd, data) :]


class Channel:
    def __init__(self, address: str, marker: str) -> None:
        self._pid = getpid()
        self._messages = _Link(lambda: connect(address))
        self._output = _Link(open_output)
        self._marker = marker.encode()
        self._activities = 0
        self._queued: list[str] = []
        self._descriptors: Descriptors | None = None

    def in_forked_child(self) -> bool:
        return getpid() != self._pid

    def queue(self, *fields: str) -> None:
        """Hold a message until the next `send`, to save a system call."""
        self._queued.append("\t".join([_escape(field) for field in fields]) + "\n")

    def send(self, *fields: str) -> None:
        self.queue(*fields)
        data = "".join(self._queued).encode("utf-8", "backslashreplace")
        self._queued.clear()
        if getpid() == self._pid:
            self.mend()
            self._messages.write(data)

    def begin(self, *fields: str) -> None:
        """Announce a new activity, and mark the place in the output where it starts."""
        self._activities += 1
        self.write_output(b"%b%08x" % (self._marker, self._activities))
        self.send(*fields)

    def ask(self) -> list[str]:
        """Wait for the next order."""
        self.send("ready")
        line = b""
        while not line.endswith(b"\n"):
            data = read(self._messages.fd, 1 << 16)
            if not data:
                return ["leave"]
            line += data
        return [_unescape(field) for field in line[:-1].decode().split("\t")]

    def write_output(self, data: bytes) -> None:
        if self._output.is_lost():
            self._reopen(self._output)
        self._output.write(data)

    def remember_descriptors(self) -> None:
        self._descriptors = Descriptors(leave_out=(self._messages.fd, self._output.fd))

    def mend(self) -> None:
        """Undo a test's closing of descriptors that were not its own."""
        if self._messages.is_lost() and getpid() == self._pid:
            self._reopen(self._messages)

    def _reopen(self, link: _Link) -> None:
        # pytest's go first: they must get their old numbers back, and ours need not.
        if self._descriptors:
            self._descriptors.restore()
        link.reopen()
