"""Works out how to start this pytest again, for other tests than it was given."""

from __future__ import annotations

import os
import re
import sys
from collections.abc import Iterator

import pytest

# These choose tests by what happened before, write over a report, or would hide a failure. Some are
# PyTorch's own, which its run_test.py adds.
_DROPPED_SWITCH = re.compile(
    r"-x|-n.+|--(exitfirst|lf|last-failed|ff|failed-first|nf|new-first|(sw|stepwise)(-skip)?"
    r"|pyargs|use-main-module|use-pytest)"
)
_DROPPED_WITH_VALUE = re.compile(
    r"-n|--(maxfail|junit-?xml(-reruns)?|reruns|sc|scs|rs|shard-id|num-shards|numprocesses|dist|tx)"
)
_SECRET = re.compile("TOKEN|SECRET|PASSW|CREDENTIAL|_KEY")
_WORKER_PLUGIN = ["-p", "torchdog_plugin.run"]


def uses_xdist(config: pytest.Config) -> bool:
    wanted = getattr(config.option, "numprocesses", None) or getattr(config.option, "tx", None)
    return bool(wanted) or hasattr(config, "workerinput")


def _options(config: pytest.Config) -> Iterator[str]:
    words = [str(word) for word in reversed(config.invocation_params.args)]
    for path in config.option.file_or_dir:
        # From the end, because an option before it may have the same value.
        if path in words:
            words.remove(path)
    while words:
        word = words.pop()
        name, equals, _ = word.partition("=")
        if _DROPPED_WITH_VALUE.fullmatch(name) or [word, *words[-1:]] == _WORKER_PLUGIN:
            if words and not equals:
                words.pop()
        elif not _DROPPED_SWITCH.fullmatch(word):
            yield word
    if uses_xdist(config):
        yield "-n0"  # The ini file may be what asks for it.


def selection(config: pytest.Config) -> str:
    """What chooses among the files' tests, as words that machines sharing a run must agree on."""
    option = config.option
    named = [
        f"::{str(path).partition('::')[2]}" for path in option.file_or_dir if "::" in str(path)
    ]
    deselected = [f"--deselect={test}" for test in option.deselect or []]
    # In any order, because skip lists are often joined from a set.
    expressions = re.findall(r"[^\s()]+", f"{option.keyword} {option.markexpr}")
    return " ".join(sorted({*named, *deselected, *expressions}))


def describe(config: pytest.Config) -> list[str]:
    """The fields of the `invocation` message."""
    # The same id can be a different test under each of these.
    switches = [
        f"{name}={value}"
        for name, value in sorted(os.environ.items())
        if name.startswith(("PYTORCH_TEST_", "PYTORCH_TESTING_")) and not _SECRET.search(name)
    ]
    places = [sys.executable, str(config.invocation_params.dir), str(config.rootpath)]
    return [*places, *switches, "--", *_options(config)]
