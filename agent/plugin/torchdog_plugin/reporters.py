"""Turns off pytest's own reporters: nobody reads them, and they cost a third of the CPU time."""

from __future__ import annotations

import os

import pytest


class _Deaf:
    """Answers for a plugin whenever other plugins ask, but implements none of its hooks."""

    def __init__(self, plugin: object) -> None:
        self._plugin = plugin

    def __getattr__(self, name: str) -> object:
        return getattr(self._plugin, name)


def silence_terminal(config: pytest.Config) -> None:
    # It cannot simply go: assertion messages and many plugins look it up by name.
    name = "terminalreporter"
    reporter = config.pluginmanager.get_plugin(name)
    if reporter is not None:
        config.pluginmanager.unregister(reporter)
        config.pluginmanager.register(_Deaf(reporter), name)


def take_junit_path(config: pytest.Config) -> str:
    """Cancel --junitxml, and return where it would have written."""
    path: str | None = getattr(config.option, "xmlpath", None)
    if not path:
        return ""
    config.option.xmlpath = None
    return os.path.abspath(os.path.expanduser(os.path.expandvars(path)))
