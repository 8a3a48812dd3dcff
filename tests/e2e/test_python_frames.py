"""Python frames are read from outside on each interpreter, or faulthandler steps in."""

import json
import shutil
import subprocess

from harness import evaluate, functions

READABLE = [f"3.{minor}" for minor in range(10, 15)]

STUCK = """
    import asyncio, threading
    import kit

    def décorée(function): return function()
    def generator():
        yield kit.native.kit_lock_twice()
    async def coroutine():
        started.set()
        [value for value in generator()]
    def in_thread(): asyncio.run(coroutine())

    class Stuck:
        def __init__(self):
            décorée(
                lambda: kit.meet()
            )

    started = threading.Event()
    def test_stuck():
        threading.Thread(target=in_thread, daemon=True).start()
        started.wait()
        Stuck()
"""


def own_frames(thread):
    return [
        (frame["function"], frame["line"])
        for frame in thread.get("frames", [])
        if frame.get("file", "").endswith("test_a.py") and frame["function"] != "<listcomp>"
    ]


def ask_py_spy(pid):
    """The main thread's stack, or nothing if py-spy is absent or does not know the interpreter."""
    if not shutil.which("py-spy"):
        return None
    command = ["py-spy", "dump", "--json", "--nonblocking", "--pid", str(pid)]
    dump = subprocess.run(command, capture_output=True, check=False)
    if dump.returncode != 0:
        return None
    stacks = [[(it["name"], it["line"]) for it in t["frames"]] for t in json.loads(dump.stdout)]
    # Line 0 marks a frame that the interpreter adds for its own use.
    return [frame for frame in max(stacks, key=len) if frame[1] > 0]


def version_of(project):
    return evaluate(project.python, "'%d.%d' % sys.version_info[:2]")


def test_frames_of_every_thread(any_project):
    any_project.write("test_a.py", STUCK)
    running = any_project.start()
    expected = ask_py_spy(any_project.meet().pid)
    running.process.terminate()
    result = running.wait()
    main, *others = result.threads()
    # Plugins may have threads too.
    (other,) = filter(own_frames, others)
    assert own_frames(main) == [
        ("<lambda>", 15),
        ("décorée" if version_of(any_project) in READABLE else r"d\xe9cor\xe9e", 4),
        ("__init__", 14),
        ("test_stuck", 22),
    ]
    assert own_frames(other) == [("generator", 6), ("coroutine", 9), ("in_thread", 10)]
    assert functions(other).index("kit_lock_twice") < functions(other).index("generator")

    (process,) = result.snapshot()["processes"]
    said = any("faulthandler" in gap for gap in process.get("gaps", []))
    assert said == ("faulthandler's" in result.output) == (version_of(any_project) not in READABLE)
    if expected and not said:
        frames = [(it["function"], it["line"]) for it in main["frames"] if it["kind"] == "python"]
        assert frames[-len(expected) + 1 :] == expected[1:]
