"""`torchdog dump` on live processes."""

import json
import os

import pytest
from harness import TORCHDOG, functions

FAMILY = """
    import subprocess, sys, kit
    def child():
        kit.meet()
    def parent():
        sys.exit(subprocess.call([sys.executable, __file__, "child"]) + 42)
    child() if sys.argv[1:] else parent()
    """


def test_the_whole_tree_is_shown_and_lives_on(project):
    running = project.spawn(project.python, project.write("family.py", FAMILY))
    child = project.meet()
    result = project.torchdog("dump", running.process.pid, "--json")
    assert result.status == 0
    first, second = json.loads(result.output)["processes"]
    assert (first["pid"], second["pid"]) == (running.process.pid, child.pid)
    assert "parent" in functions(first["threads"][0])
    assert {"meet", "child"} <= set(functions(second["threads"][0]))

    text = project.torchdog("dump", running.process.pid).output
    assert text.index("parent") < text.index("meet")
    assert "family.py:3" in text
    assert len(project.torchdog("dump", "--all", running.process.pid).output) > len(text)

    child.release()
    assert running.wait().status == 42


def test_a_threads_id_stands_for_its_process(project):
    source = "import threading, kit; threading.Thread(target=kit.meet).start()"
    pid = project.spawn(project.python, "-c", source).process.pid
    project.meet()
    (thread,) = set(os.listdir(f"/proc/{pid}/task")) - {str(pid)}
    assert (
        json.loads(project.torchdog("dump", "--json", thread).output)["processes"][0]["pid"] == pid
    )


def test_torchdog_leaves_itself_out(project):
    result = project.spawn("sh", "-c", f"{TORCHDOG} dump --json $$; true").wait()
    assert [process["command"][0] for process in json.loads(result.output)["processes"]] == ["sh"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "name one process"),
        (["python"], "'python' is not a process id"),
        (["4294967297"], "is not a process id"),
        (["4194305"], "there is no process 4194305"),
    ],
)
def test_a_bad_pid_is_wrong_usage(project, words, message):
    result = project.torchdog("dump", *words)
    assert result.status == 2
    assert message in result.output
