"""Input that is too large or too intricate, under caps on memory and CPU time.

A reader that runs away hits a cap, and so ends without the refusal that is asked for here.
"""

import gzip
import json
import os

import pytest
from excess import LAUGHS, MIB, caps
from histories import encode, journal_of, varint

CONFIG = "run", "--config"
TIMINGS = "run", "--shard", "1/2", "--timings"
TEST_TIMES = "run", "--test-times"
QUARANTINE = "quarantine", "list", "--quarantine"
SKIP_LIST = "quarantine", "--quarantine", "new.yaml", "import"
IMPORT = ("import",)
MATRIX = ("matrix",)
ACCURACY = "accuracy", "--expected", "expected.csv"


def capped(project, *words, memory_mib=256):
    project.write("expected.csv", "name,accuracy\na,pass\n")
    return project.spawn(*caps(memory_mib), *project.program, *words).wait()


def assert_refused(result, why):
    assert (result.status, why in result.output) == (2, True)
    assert len(result.output) < 2000


def packed(head, part, times):
    """Gzip of a long text. Members may follow one another, so only one part is compressed."""
    return gzip.compress(head.encode()) + gzip.compress(part.encode()) * times


def numbered(pattern, count, separator=""):
    return separator.join(pattern.replace("#", str(i)) for i in range(count))


@pytest.mark.parametrize(
    ("words", "why"),
    [
        (CONFIG, "larger than 8 MiB"),
        (("agent", "--config"), "larger than 8 MiB"),
        (("run", "--quarantine"), "larger than 8 MiB"),
        (("runs", "--server", "127.0.0.1:1", "--token-file"), "larger than 8 MiB"),
        (QUARANTINE, "larger than 8 MiB"),
        (SKIP_LIST, "larger than 8 MiB"),
        (MATRIX, "larger than 8 MiB"),
        (ACCURACY, "larger than 8 MiB"),
        (TIMINGS, "larger than 512 MiB"),
        (TEST_TIMES, "larger than 512 MiB"),
        (IMPORT, "not UTF-8 or UTF-16 text"),
    ],
)
def test_a_file_that_is_vast_or_endless(project, words, why):
    os.truncate(project.write("vast", ""), 100_000 * MIB)
    assert_refused(capped(project, *words, "vast"), why)
    os.unlink(project.path / "vast")
    assert_refused(capped(project, *words, "/dev/zero", memory_mib=1024), why)


REFUSED = {
    "aliases": (QUARANTINE, lambda: LAUGHS, "line 18: with any aliases written out"),
    "aliased text": (CONFIG, lambda: f"- &a {'x' * MIB}\n" + "- *a\n" * 99, "or 16 MiB"),
    "an alias in itself": (CONFIG, lambda: "errors: &a [*a]", "inside the value"),
    "a stray comma": (MATRIX, lambda: ",", "line 1: ',' is not valid YAML"),
    "deep YAML": (CONFIG, lambda: "- " * 100_000, "the limit is 32 levels"),
    "YAML that only opens": (CONFIG, lambda: "[" * 999_999, "the limit is 32 levels"),
    "wide YAML": (CONFIG, lambda: "- a\n" * (2 * MIB), "the limit of 1000000 values"),
    "wide YAML on a line": (CONFIG, lambda: "[" + "a," * (4 * MIB - 1), "1000000 values"),
    "a long key": (CONFIG, lambda: f"? {'k' * 4 * MIB}\n: 1", "unknown key"),
    "a long value": (CONFIG, lambda: f"jobs: {'9' * 4 * MIB}", "from 1 to 1024"),
    "cells": (
        MATRIX,
        lambda: (
            "matrix:\n"
            + "".join(
                f"  {axis}: [{numbered('#', 200, ',')}]\n"
                for axis in ("suite", "arch", "os", "torch")
            )
        ),
        "1024",
    ),
    "jobs": (MATRIX, lambda: "matrix: {suite: [a, b]}\njobs: [{shards: 129}]", "a matrix 256"),
    "a pattern": (QUARANTINE, lambda: f"- tests: {'a' * 4097}", "up to 4096 bytes"),
    "a condition": (
        QUARANTINE,
        lambda: f"- {{tests: a, reason: b, arch: '{'a,' * 700}'}}",
        "up to 2048 bytes",
    ),
    "a reason": (QUARANTINE, lambda: f"- tests: a\n  reason: {'a' * 1001}", "1000 characters"),
    "deep JSON": (
        TEST_TIMES,
        lambda: '{"default": {"default": {"a": ' + "[" * MIB + "]" * MIB + "}}}",
        "the limit is 32 levels",
    ),
    "wide JSON": (TEST_TIMES, lambda: "[" + "{}," * 4 * MIB + "0]", "over 1000000 values"),
    "deep timings": (TIMINGS, lambda: '{"a": ' + "[" * MIB + "]" * MIB + "}", "'a' is an array"),
    "objects for timings": (
        TIMINGS,
        lambda: "{" + numbered('"t#": {}', 500_000, ",") + "}",
        "'t0' is an object",
    ),
    "timings": (TIMINGS, lambda: "{" + numbered('"#":1', 2_000_001, ",") + "}", "2000000 tests"),
    "disabled tests": (
        SKIP_LIST,
        lambda: "{" + numbered('"#":1', 400_000, ",") + "}",
        "25000 keys",
    ),
    "skipped tests": (SKIP_LIST, lambda: "skip_tests = [" + "''," * 2 * MIB, "over 25000 values"),
    "a deep skip list": (SKIP_LIST, lambda: "skip_tests = " + "[" * MIB, "line 1: cannot read"),
    "a long section": (SKIP_LIST, lambda: f"skip_tests = {{'{'a' * MIB}': {{}}}}", "256 bytes"),
    "escaped quotes": (SKIP_LIST, lambda: '\\"' * MIB + "\nskip_tests", "it has no line"),
    "quotes in a cell": (ACCURACY, lambda: "a" + '"' * MIB, "no row has the headings"),
    "XML": (IMPORT, lambda: packed("<testsuite>", " " * MIB, 100_000), "larger than 256 MiB"),
    "tags": (IMPORT, lambda: packed("<testsuite>", "<a/>" * MIB, 20), "10000000 tags"),
    "attributes": (IMPORT, lambda: packed("<testsuite", ' a=""' * MIB, 20), "10000000 tags"),
    "a line without end": (IMPORT, lambda: packed("a", "a" * MIB, 700), "no test results"),
    "tests in a log": (
        IMPORT,
        lambda: "".join(
            "Running 1 items in this shard: " + numbered(f"{file}.py::#,", 100_000) + "\n"
            for file in range(21)
        ),
        "the limit of 2000000 tests",
    ),
    "ids in a log": (
        IMPORT,
        lambda: b"".join(
            packed(f"\nFAILED CONSISTENTLY: a.py::t{i}", "a" * MIB, 3) for i in range(100)
        ),
        "256 MiB of their ids",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_what_is_over_a_limit_is_refused(project, case):
    words, make, why = REFUSED[case]
    content = make()
    (project.path / "input").write_bytes(content.encode() if isinstance(content, str) else content)
    assert_refused(capped(project, *words, "input", memory_mib=640), why)


@pytest.mark.parametrize(
    ("flag", "value", "why"),
    [
        ("--jobs", "1025", "from 1 to 1024"),
        ("--retries", "1000001", "from 0 to 1000000"),
        ("--shard", "1/100001", "expected I/N"),
        ("--deadline", "9" * 400 + "d", "expected a duration"),
        ("--run", "k" * 257, "the limit is 256"),
        ("--job-url", "https://" + "a" * 2048, "expected an http"),
    ],
)
def test_a_flag_that_is_over_its_limit(project, flag, value, why):
    assert_refused(capped(project, "run", flag, value), why)


def test_a_large_quarantine_is_read(project):
    """With empty values, whose lines yaml-cpp does not know."""
    project.write("q.yaml", numbered("- tests: test_#\n  reason: slow\n  labels:\n\n\n", 25_000))
    result = capped(project, *QUARANTINE, "q.yaml", "--json", memory_mib=640)
    assert len(json.loads(result.output)["entries"]) == 25_000


def test_an_edit_cannot_make_a_quarantine_too_large_to_read(project):
    entry = "- tests: test_a\n  reason: slow\n"
    text = "#" * (8 * MIB - len(entry) - 2) + "\n" + entry
    path = project.write("q.yaml", text)
    add = "quarantine", "add", "test_b", "--skip", "--reason=slow", "--quarantine=q.yaml"
    assert_refused(capped(project, *add), "would have over 8 MiB")
    assert path.read_text() == text


def test_a_log_of_many_files_with_one_name_for_their_tests(project):
    project.write(
        "job.log", numbered("f#/a.py::test_a FAILED [ 1%]\n", 100_000) + "= 100000 failed in 1s ="
    )
    assert capped(project, "import", "job.log", "--out", "run", memory_mib=640).status == 1
    assert json.loads((project.path / "run/results.json").read_text())["counts"] == {
        "failed": 100_000
    }


def test_a_journal_whose_record_claims_to_be_vast(project):
    project.write("test_a.py", "def test_a(): pass")
    folder = project.run().folder
    with (folder / "journal.pb").open("ab") as journal:
        journal.write(b"\x0a" + varint(2000 * MIB))
        journal.truncate(2100 * MIB)
    result = capped(project, "report", folder)
    assert "is torn or damaged" in result.output
    assert "1 passed" in result.output


def test_a_journal_of_two_runs_that_try_one_test_without_end(project):
    def run(name):
        started = encode(_2=encode(_1=1, _2=name))
        return [started, encode(_3=encode(_1="a.py")), encode(_4=encode(_2="a.py::test_a"))]

    passed, failed = encode(_6=encode(_1=1, _3=1)), encode(_6=encode(_1=1, _3=2, _10=True))
    events = [*run("first"), passed, *run("second"), *[passed, failed] * 300_000, encode(_8=b"")]
    (project.path / "run").mkdir()
    (project.path / "run/journal.pb").write_bytes(journal_of(events))
    assert "1 failed" in capped(project, "report", "run", memory_mib=1024).output
