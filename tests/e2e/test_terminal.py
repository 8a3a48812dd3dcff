"""What a person sees, on a terminal and in a log."""

import os
import pty
import re
import select
import termios

import pytest
from harness import GIVE_UP_SECONDS

COLOUR = re.compile(r"\x1b\[[0-9;]*m")


class Terminal:
    def __init__(self):
        self._ours, self.theirs = pty.openpty()
        termios.tcsetwinsize(self.theirs, (24, 100))
        self._bytes = b""

    def read_until(self, pattern):
        while not re.search(pattern, text := self._bytes.decode(errors="replace")):
            assert select.select([self._ours], [], [], GIVE_UP_SECONDS)[0]
            self._bytes += os.read(self._ours, 1 << 16)
        return text

    def close(self):
        os.close(self._ours)
        os.close(self.theirs)


@pytest.fixture
def terminal():
    terminal = Terminal()
    yield terminal
    terminal.close()


@pytest.mark.parametrize("no_color", ["", "1"])
def test_live_bar(project, terminal, no_color):
    project.write(
        "test_a.py",
        """
        import kit
        def test_first(): pass
        def test_running(): kit.meet()
        def test_last(): pass
        """,
    )
    env = {"TERM": "xterm", "NO_COLOR": no_color}
    running = project.start("--deadline", "4m", stdout=terminal.theirs, env=env)
    guest = project.meet()
    terminal.read_until(r"\[=+ +\] 1/3 .*about .* left.*\n.*test_a.py::test_running|Reports")
    guest.release()
    text = terminal.read_until("Reports are in .*\n")
    assert running.wait().status == 0
    assert re.search("1/3 .*about .* left", text)
    assert bool(COLOUR.search(text)) != bool(no_color)
    # The last bar is erased, and line wrapping is back on.
    assert "[=" not in text.rpartition("\x1b[J")[2]
    assert text.count("\x1b[?7l") == text.count("\x1b[?7h")


def test_an_incident_in_a_log(project):
    project.write(
        "test_a.py",
        """
        import threading
        import kit, pytest

        def rest(event): event.wait()
        def culprit(): kit.native.kit_lock_twice()

        def test_other(): kit.note("other")
        @pytest.mark.parametrize("x", ["it's $x"])
        def test_stuck(x):
            kit.note("stuck")
            if not kit.first_time("a"): return
            for _ in range(5):
                threading.Thread(target=rest, args=[threading.Event()], daemon=True).start()
            culprit()
        """,
    )
    result = project.run("--stall-timeout", "2s", "--", "test_a.py", "-k", "test_")
    assert not re.search("[\x1b\r]", result.output)
    assert result.output.endswith("\n")
    text = result.output[result.output.index("HANG") :]
    headline, why = text.splitlines()[:2]
    assert "test_a.py::test_stuck[it's $x] (call)" in headline
    assert result.incident["reason"] in why
    assert text.index("kit_lock_twice") < text.index("culprit") < text.index("5 identical threads")
    assert not re.search("_pytest|pluggy|torchdog_plugin|PyEval", text)

    project.notes()
    command = re.search("Run it again: +(.*)", text)[1]
    assert project.spawn("sh", "-c", command, cwd="/").wait().status == 0
    assert [note.text for note in project.notes()] == ["stuck"]
