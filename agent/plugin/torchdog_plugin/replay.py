"""For `torchdog repro`: runs the tests that a file lists, in its order.

As arguments, a worker's thousands of ids would not fit on a command line.
"""

from __future__ import annotations

from collections.abc import Iterator

import pytest

from .channel import encodable, split_line


class Replay:
    def __init__(self, path: str) -> None:
        with open(path, encoding="utf-8", newline="\n") as file:
            self._wanted = [tuple(split_line(line[:-1])) for line in file]

    def pytest_sessionstart(self, session: pytest.Session) -> None:
        session.config.option.maxfail = 0

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> Iterator[None]:
        found = {
            (str(item.path), encodable(item.nodeid.partition("::")[2])): item for item in items
        }
        yield
        items[:] = [found[test] for test in self._wanted if test in found]
