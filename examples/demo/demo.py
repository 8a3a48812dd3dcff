"""Usage: python3 demo.py PYTHON PORT

What scripts/demo does once it has built the programs. PYTHON has torch and pytest.
"""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, suppress
from pathlib import Path

import history
from journals import ROOT

TORCHDOG = ROOT / "build/bin/torchdog"
SERVER = ROOT / "build/bin/torchdog-server"
# The user's own settings could name another server.
ENV = {name: value for name, value in os.environ.items() if not name.startswith("TORCHDOG_")}

QUARANTINE = [
    [history.EVENT, "--reason", "Made up: events are late on busy runners", "--expires", "3d"],
    [history.CONV, "--reason", "Made up: crashes in MIOpen", "--skip", "--arch", "gfx1151"],
    ["test_nn.py::TestNN::test_renamed_*", "--reason", "Made up: from an old skip list"],
    ["test_output_shape", "--reason", "Made up: wrong shapes", "--release-after", "1"],
]


def say(text):
    print(f"demo: {text}", flush=True)


class Demo:
    def __init__(self, stack):
        self._stack = stack
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="torchdog-")))
        self.grpc = None

    def start(self, name, *command):
        """It runs until the demo ends, and Ctrl-C reaches it only then."""
        log = self.folder / f"{name}.log"
        with log.open("w") as file:
            process = subprocess.Popen(
                command, stdout=file, stderr=file, env=ENV, start_new_session=True
            )
        self._stack.callback(process.wait)
        self._stack.callback(process.terminate)
        return process, log

    def torchdog(self, *words):
        command = [TORCHDOG, *words, "--server", self.grpc]
        subprocess.run(command, stdout=subprocess.DEVNULL, env=ENV, check=True)

    def start_server(self, port):
        ports = ["--grpc", "127.0.0.1:0", "--http", f"127.0.0.1:{port}"]
        process, log = self.start("server", SERVER, "--data", self.folder / "data", *ports)
        while not (found := re.search(r"gRPC on (\S+), HTTP on (\S+)\n", log.read_text())):
            if process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.05)
        self.grpc, address = found.groups()
        return address

    def load_history(self):
        history.main(self.folder / "history")
        self.torchdog("upload", *sorted((self.folder / "history").iterdir()))
        for entry in QUARANTINE:
            self.torchdog("quarantine", "add", *entry)

    def run_example(self, python):
        options = {"stall_timeout": "15s", "retries": 0}
        suite = {"name": "quickstart", "directory": str(ROOT / "examples/quickstart")}
        for name in "demo-1", "demo-2":
            config = {
                "name": name,
                "server": self.grpc,
                "work_dir": name,
                "environments": [{"name": "torch", "python": python}],
                "suites": [suite | {"options": options}],
            }
            self.start(name, TORCHDOG, "agent", "--config", self.write(name, config))
        matrix = {"run": "quickstart", "matrix": {"suite": "quickstart"}}
        self.torchdog("submit", self.write("matrix", matrix))

    def write(self, name, settings):
        path = self.folder / f"{name}.yaml"
        path.write_text(json.dumps(settings))
        return path


def main(python, port):
    for stop in signal.SIGTERM, signal.SIGHUP:
        signal.signal(stop, signal.default_int_handler)
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        demo = Demo(stack)
        address = demo.start_server(port)
        say("loading three weeks of made-up nightlies")
        demo.load_history()
        demo.run_example(python)
        say(f"two agents are running examples/quickstart: {address}/runs/quickstart")
        say("that run is real, and all the others are made up")
        say(f"the dashboard is at {address} until you press Ctrl-C")
        signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
