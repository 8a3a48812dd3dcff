"""Makes any pytest beneath `torchdog exec` report its tests. An entry point loads it.

It must not break a pytest that it cannot serve, so it imports little until it knows.

PYTEST_DONT_REWRITE: it has no assertions worth the time.
"""

from __future__ import annotations

import os

import pytest

_OLDEST_PYTEST = 7


@pytest.hookimpl(tryfirst=True)
def pytest_load_initial_conftests(early_config: pytest.Config) -> None:
    address = os.environ.get("_TORCHDOG_WATCH")
    # A pytest that a test starts is that test's business, and may be meant to fail.
    nested = "PYTEST_CURRENT_TEST" in os.environ
    if address and not nested and getattr(pytest, "version_tuple", (0,))[0] >= _OLDEST_PYTEST:
        from .observer import Observer

        Observer.attach(early_config, address)
