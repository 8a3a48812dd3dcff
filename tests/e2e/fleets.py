"""Standing agents for a project, and the commands that direct them."""

import json
import subprocess
import sys

import fake_gpus
from harness import KIT, TORCHDOG

INSTALL = [sys.executable, str(KIT / "install_torch.py")]


class Fleet:
    """Each agent has the suites `a` and `b`, which are test_a.py and test_b.py."""

    def __init__(self, project, server):
        self.project = project
        self.server = server
        self.token = None
        project.env["TORCHDOG_SERVER"] = server.grpc
        project.write("test_a.py", "def test_a(): pass")
        project.write("test_b.py", "def test_b(): pass")

    def give_gpus(self, archs):
        """The runtime is the machine's own, so an agent finds it before it has any torch."""
        library = fake_gpus.amd(self.project, archs, folder=self.project.path / "rocm")
        self.project.env["LD_LIBRARY_PATH"] = str(library.parent)
        return library

    def with_torch(self, version):
        python = self.project.path / f"torch-{version}/python"
        if not python.exists():
            subprocess.run([*INSTALL, version], env={"TORCHDOG_PYTHON": str(python)}, check=True)
        return {"name": version, "python": str(python)}

    def with_setup(self, *words, **keys):
        return {"name": "nightly", "python": "nightly/python", "setup": words or INSTALL, **keys}

    def launch(self, name, *environments, env=None, options=None, **keys):
        options = {"retries": 0} | (options or {})
        config = {
            "name": name,
            "work_dir": f".work-{name}",
            "environments": environments or [{"name": "plain", "python": self.project.python}],
            "suites": [{"name": s, "args": [f"test_{s}.py"], "options": options} for s in "ab"],
        }
        path = self.project.write(f"{name}.yaml", json.dumps(config | keys))
        return self.project.spawn(TORCHDOG, "agent", "--config", path, env=env, cwd="/")

    def agent(self, name, *environments, **keys):
        """Start one, and wait until the server knows of it."""
        running = self.launch(name, *environments, **keys)

        def has_come(runner):
            assert running.process.poll() is None, running.log.read_text()
            return runner.get("condition", "offline") != "offline"

        self.runner(name, has_come)
        return running

    def runner(self, name, wanted):
        """Wait until a runner has a condition, or meets a predicate."""

        def find(reply):
            return next((runner for runner in reply["runners"] if runner["name"] == name), {})

        meets = wanted if callable(wanted) else lambda runner: runner.get("condition") == wanted
        return find(self.server.until("/api/v1/runners", lambda r: meets(find(r)), self.token))

    def folders(self, name):
        return sorted((self.project.path / f".work-{name}/runs").iterdir())

    def start(self, key, *flags, top=None, **axes):
        """Start `submit`."""
        matrix = {"run": key, "matrix": {"suite": "a"} | axes} | (top or {})
        path = self.project.write(f"matrix-{key}.yaml", json.dumps(matrix))
        return self.project.spawn(TORCHDOG, "submit", path, *flags)

    def submit(self, key, *flags, **axes):
        result = self.start(key, *flags, **axes).wait()
        assert result.status == 0 or "--wait" in flags
        return result

    def command(self, *words):
        result = self.project.torchdog(*words)
        assert result.status == 0
        return result.output

    def run(self, key, predicate=lambda run: run["state"] == "finished"):
        return self.server.until(f"/api/v1/runs/{key}", predicate, self.token)

    def print_logs(self):
        for log in sorted(self.project.path.glob(".log*")):
            print(f"--- {log.name}\n{log.read_text(errors='replace')}")
        for log in sorted(self.project.path.glob(".work-*/runs/*/*.log")):
            print(f"--- {log}\n{log.read_text(errors='replace')}")
