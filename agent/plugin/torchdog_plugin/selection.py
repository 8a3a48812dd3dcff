"""Applies the `file.py::Class::test` arguments, which pytest would do by importing every file."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Union

import pytest
from _pytest.main import search_pypath
from _pytest.runner import collect_one_node

Node = Union[pytest.Item, pytest.Collector]


class Selection:
    def __init__(self, config: pytest.Config, args: Sequence[str]) -> None:
        self._names: dict[Path, list[list[str]]] = {}
        self._whole: set[Path] = set()
        self._reports: dict[int, pytest.CollectReport] = {}
        paths = []
        for arg in args:
            base, bracket, parameters = str(arg).partition("[")
            text, *names = base.split("::")
            found = search_pypath(text) if config.option.pyargs else None
            path = Path(os.path.abspath(config.invocation_params.dir / (found or text)))
            if names and path.is_file():
                names[-1] += bracket + parameters
                self._names.setdefault(path, []).append(names)
                paths.append(text)
            else:
                self._whole.add(path)
                paths.append(arg)
        #: The arguments with their `::` parts removed.
        self.paths = list(dict.fromkeys(paths))

    def nodes(self, path: Path, collectors: Sequence[Node]) -> list[Node]:
        """The parts of a file that the arguments ask for, in the order they ask."""
        if path not in self._names or not self._whole.isdisjoint((path, *path.parents)):
            return list(collectors)
        chosen: list[Node] = []
        for names in self._names[path]:
            matches = [match for node in collectors for match in self._find(node, names)]
            if not matches and all(self._reports[id(node)].passed for node in collectors):
                raise pytest.UsageError(f"not found: {'::'.join((str(path), *names))}")
            chosen += matches
        return chosen

    def _find(self, node: Node, names: Sequence[str]) -> Iterator[Node]:
        if not names:
            yield node
        elif isinstance(node, pytest.Collector):
            if id(node) not in self._reports:
                report = self._reports[id(node)] = collect_one_node(node)
                if not report.passed:
                    node.ihook.pytest_collectreport(report=report)
            for child in self._reports[id(node)].result:
                if names[0] in (child.name, child.name.partition("[")[0]):
                    yield from self._find(child, names[1:])
