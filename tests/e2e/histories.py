"""Writes made-up runs as run folders, for `torchdog upload`.

A result is an outcome's name, or `Bad(...)`. The field numbers are those of proto/journal.proto.
"""

from __future__ import annotations

import itertools
import struct
import time
import uuid
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

OUTCOMES = ["passed", "failed", "error", "skipped", "xfailed", "xpassed", "flaky", "hung"]
OUTCOMES += ["timed_out", "crashed", "not_run"]
INCIDENTS = {"hang": (1, "hung"), "timeout": (2, "timed_out"), "crash": (3, "crashed")}
CALL, EXIT = 4, 6
# So that runs begin in the order that they are made, unless a test says otherwise.
CLOCK = itertools.count(int(time.time()) - 1_000_000)


def varint(number: int) -> bytes:
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def encode(**fields: object) -> bytes:
    """A protobuf message. `_3=...` is field 3. A list repeats, and a dict is a map."""
    encoded = b""
    for name, value in fields.items():
        tag = int(name[1:]) << 3
        if isinstance(value, Mapping):
            value = [encode(_1=key, _2=text) for key, text in value.items()]
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, int):
                encoded += varint(tag) + varint(item)
            elif isinstance(item, float):
                encoded += varint(tag | 1) + struct.pack("<d", item)
            else:
                data = item if isinstance(item, bytes) else str(item).encode()
                encoded += varint(tag | 2) + varint(len(data)) + data
    return encoded


def journal_of(events: Iterable[bytes]) -> bytes:
    return b"".join(encode(_1=e) + b"\x15" + struct.pack("<I", zlib.crc32(e)) for e in events)


@dataclass
class Bad:
    """`what` is a failure's message, or the function that an incident is in."""

    kind: str
    what: str
    recovers: bool = False
    family: str = ""

    def incident(self, test: str, after: str) -> bytes:
        frames = [encode(_1=2, _2=self.what, _5="/lib/libmadeup.so")]
        thread = encode(_1=7, _2="python", _5=frames)
        return encode(
            _1=INCIDENTS[self.kind][0],
            _2=CALL if test or not after else EXIT,
            _4=test,
            _5=after,
            _6=f"v1 {self.kind}: {self.what}",
            _7="It is made up.",
            _8=7,
            _9=7,
            _10=f"python -m pytest {test}",
            _12=encode(_1=encode(_1=7, _3="python", _9=thread)),
            _18=self.family,
        )


@dataclass
class MadeUp:
    """One session. `outside` is an incident after its tests, and `command` makes it an `exec`."""

    key: str
    labels: Mapping[str, str]
    results: Mapping[str, str | Bad] = field(default_factory=dict)
    packages: Mapping[str, str] = field(default_factory=dict)
    libraries: Mapping[str, str] = field(default_factory=dict)
    durations: Mapping[str, float] = field(default_factory=dict)
    outside: Bad | None = None
    command: list[str] = field(default_factory=list)
    job_url: str = ""
    started_at: int = field(default_factory=lambda: next(CLOCK))

    def events(self) -> list[bytes]:
        environment = encode(_4=encode(_4=self.libraries), _5=self.packages)
        start = encode(_1=1, _2=uuid.uuid4().hex, _3=self.started_at, _4=self.labels, _8=1, _9=1)
        start += encode(_11=self.command, _13=environment, _14=self.key, _16=self.job_url)
        files: dict[str, list[str]] = {}
        for test in self.results:
            files.setdefault(test.partition("::")[0], []).append(test)
        events = [encode(_2=start), encode(_3=encode(_1=list(files)))]
        entries = itertools.count(len(files))
        last = ""
        for number, tests in enumerate(files.values()):
            events.append(encode(_4=encode(_1=number, _2=tests)))
            for test, entry in zip(tests, entries):
                events += self._attempts(test, entry, last)
                last = test
        if self.outside:
            events.append(encode(_7=self.outside.incident("", last)))
        return [*events, encode(_8=encode(_1=1))]

    def _attempts(self, test: str, entry: int, after: str) -> list[bytes]:
        def attempt(outcome: str, **more: str) -> bytes:
            seconds = float(self.durations.get(test, 0.5))
            return encode(_6=encode(_1=entry, _3=OUTCOMES.index(outcome) + 1, _4=seconds, **more))

        result = self.results[test]
        if isinstance(result, str):
            return [] if result == "not_run" else [attempt(result)]
        if result.kind == "failure":
            trace = f"Traceback (made up):\n{result.what}"
            events = [attempt("failed", _5=result.what, _6=trace, _11=result.family)]
        else:
            events = [encode(_7=result.incident(test, after)), attempt(INCIDENTS[result.kind][1])]
        return [*events, attempt("passed")] if result.recovers else events

    def write(self, parent: Path) -> Path:
        folder = parent / f".made-up-{uuid.uuid4().hex}"
        folder.mkdir()
        (folder / "journal.pb").write_bytes(journal_of(self.events()))
        return folder


def nightly(day: int) -> str:
    """A ROCm version. They go from 7.15 to 10.1 on day 20, as ROCm's did."""
    return f"{'7.15' if day < 20 else '10.1'}.0a{20260700 + day // 28 * 100 + day % 28 + 1}"


def variant(day: int, arch: str = "gfx942", torch: str = "2.10.0", **more: str) -> dict[str, str]:
    rocm = nightly(day)
    return {"arch": arch, "os": "linux", "rocm": rocm, "torch": f"{torch}+rocm{rocm}", **more}
