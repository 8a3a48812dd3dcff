"""Python frames are read from outside on each interpreter, or faulthandler steps in."""

import json
import shutil
import subprocess

from harness import evaluate, functions

READABLE = [f"3.{minor}" for minor in range(10, 15)]

STUCK = """
    import asyncio, json, threading, traceback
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
                lambda: note_stack() or kit.meet()
            )

    started = threading.Event()
    def test_stuck():
        threading.Thread(target=in_thread, daemon=True).start()
        started.wait()
        Stuck()
    def note_stack():
        kit.note(json.dumps([(it.name, it.lineno) for it in traceback.extract_stack()[-2::-1]]))
"""


def own_frames(thread):
    return [
        (frame["function"], frame["line"])
        for frame in thread.get("frames", [])
        if frame.get("file", "").endswith("test_a.py") and frame["function"] != "<listcomp>"
    ]


def ask_py_spy(pid):
    """The main thread's functions, if py-spy is here and knows the interpreter.

    Its lines are no oracle: some differ from those that the interpreter itself gives.
    """
    if not shutil.which("py-spy"):
        return None
    command = ["py-spy", "dump", "--json", "--nonblocking", "--pid", str(pid)]
    dump = subprocess.run(command, capture_output=True, check=False)
    if dump.returncode != 0:
        return None
    stacks = [[(it["name"], it["line"]) for it in t["frames"]] for t in json.loads(dump.stdout)]
    # Line 0 marks a frame that the interpreter adds for its own use.
    return [name for name, line in max(stacks, key=len) if line > 0]


def version_of(project):
    return evaluate(project.python, "'%d.%d' % sys.version_info[:2]")


def test_frames_of_every_thread(any_project):
    any_project.write("test_a.py", STUCK)
    running = any_project.start()
    spied = ask_py_spy(any_project.meet().pid)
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
    if not said:
        frames = [[it["function"], it["line"]] for it in main["frames"] if it["kind"] == "python"]
        assert frames[1:] == json.loads(any_project.notes()[0].text)
        assert spied in (None, [function for function, _ in frames])
