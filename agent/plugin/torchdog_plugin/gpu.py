"""Finds out whether a test has left the process's GPU context dead."""

from __future__ import annotations

from contextlib import suppress
from sys import modules


def is_in_use() -> bool:
    """Never imports torch, and never starts a GPU that the tests have not."""
    if "torch" not in modules:
        return False
    try:
        return modules["torch"].cuda.is_initialized() is True
    except Exception:
        return False


def lasting_error() -> str | None:
    """Wait for the test's kernels, so that a fault or a hang in one is not the next test's."""
    synchronize = modules["torch"].cuda.synchronize
    # An error that is reported once, and then is gone, leaves the context alive.
    with suppress(Exception):
        synchronize()
        return None
    try:
        synchronize()
    except Exception as error:
        return f"{type(error).__name__}: {error}"
    return None
