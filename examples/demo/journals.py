"""Writes the journal of a run that never happened. It needs protoc, as the build does."""

import json
import struct
import subprocess
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class Enum(str):
    """The name of an enum's value, such as OUTCOME_PASSED."""


def pairs(mapping):
    return [{"key": key, "value": value} for key, value in mapping.items()]


def as_text(message):
    """A dict in protobuf's text format. A list is a repeated field."""

    def field(name, value):
        if isinstance(value, list):
            return " ".join(field(name, item) for item in value)
        if isinstance(value, dict):
            return f"{name} {{ {as_text(value)} }}"
        text = value if isinstance(value, Enum) else json.dumps(value, ensure_ascii=False)
        return f"{name}: {text}"

    return " ".join(field(name, value) for name, value in message.items())


def with_checksums(encoded):
    """Each of an encoded Journal's events, and then its CRC-32."""
    start = 0
    while start < len(encoded):
        at, size, shift = start + 1, 0, 0
        while shift == 0 or encoded[at - 1] & 0x80:
            size |= (encoded[at] & 0x7F) << shift
            at, shift = at + 1, shift + 7
        yield encoded[start : at + size]
        yield struct.pack("<BI", 0x15, zlib.crc32(encoded[at : at + size]))
        start = at + size


def write(folder, journals):
    """Make a run folder that holds these, one after another."""
    text = as_text({"events": [event for journal in journals for event in journal.events]})
    command = ["protoc", "--encode=torchdog.pb.Journal", "proto/journal.proto"]
    encoded = subprocess.check_output(command, input=text.encode(), cwd=ROOT)
    folder.mkdir(parents=True)
    (folder / "journal.pb").write_bytes(b"".join(with_checksums(encoded)))


class Journal:
    """`files` has each file's tests. Every worker has a clock of its own."""

    def __init__(self, started, files, workers=4):
        self.events = [{"run_started": {"format": 1, **started}}]
        self.events.append({"files_found": {"files": list(files)}})
        for number, tests in enumerate(files.values()):
            self.events.append({"file_collected": {"file": number, "tests": tests}})
        ids = [*files, *(test for tests in files.values() for test in tests)]
        self._entries = {id_: number for number, id_ in enumerate(ids)}
        self._clocks = dict.fromkeys(range(1, workers + 1), 0.0)
        self._finished = {}
        self._worker = 1

    def start_file(self, import_s):
        """Give the next tests to the worker that is free first."""
        self._worker = min(self._clocks, key=self._clocks.get)
        self._clocks[self._worker] += import_s

    def attempt(self, test, outcome, seconds, incident=None, **texts):
        worker = self._worker
        self._clocks[worker] += seconds
        if incident:
            blame = {"worker": worker, "test": test, "after_test": self._finished.pop(worker, "")}
            self._add(incident={"phase": Enum("PHASE_CALL"), **blame, **incident})
        else:
            self._finished[worker] = test
        facts = {"entry": self._entries[test], "worker": worker, "duration_s": seconds}
        self._add(attempt={"outcome": Enum(f"OUTCOME_{outcome.upper()}"), **facts, **texts})

    def finish(self, ending="complete", reason=""):
        self._worker = max(self._clocks, key=self._clocks.get)
        self._add(run_finished={"ending": Enum(f"ENDING_{ending.upper()}"), "reason": reason})

    def _add(self, **event):
        self.events.append({"time_ms": round(self._clocks[self._worker] * 1000), **event})
