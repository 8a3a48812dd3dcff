"""What the benchmarks share: their options, and starting torchdog on a suite."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).resolve().parents[1]
KIT = ROOT / "tests/e2e/kit"
TESTS_IN_FILE = 1000


def parser(description: str | None) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.add_argument("--torchdog", type=os.path.abspath, default=ROOT / "build/bin/torchdog")
    options.add_argument("--python", default=sys.executable, help="the interpreter for the tests")
    return options


def build_kit(folder: Path) -> dict[str, str]:
    """Compile the native faults and waits. Returns the variables that let a suite `import kit`."""
    library = folder / "libkit.so"
    flags = ["-O1", "-shared", "-fPIC", "-pthread"]
    subprocess.run(["cc", *flags, str(KIT / "native.c"), "-o", str(library)], check=True)
    return {"KIT_LIBRARY": str(library), "PYTHONPATH": f"{folder}{os.pathsep}{KIT}"}


class Suite:
    """A folder to run in, with a history of its own."""

    def __init__(self, options: argparse.Namespace, folder: Path, env: Mapping[str, str]) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.cache = folder / ".cache"
        self._options = options
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("TORCHDOG_")}
        self._env = {**inherited, **env, "XDG_CACHE_HOME": str(self.cache)}

    @classmethod
    def of_empty_tests(cls, options: argparse.Namespace, folder: Path, count: int) -> Suite:
        # Without bytecode files, every run would spend its time rewriting assertions.
        suite = cls(options, folder, {"PYTHONDONTWRITEBYTECODE": ""})
        source = "".join(f"def test_{i}(): pass\n" for i in range(TESTS_IN_FILE))
        for file in range(count // TESTS_IN_FILE):
            (folder / f"test_{file}.py").write_text(source)
        return suite

    def check_passed(self, count: int) -> None:
        """Of the run called "run"."""
        results = self.results("run")
        if results["counts"] != {"passed": count} or results["incidents"]:
            sys.exit((self.folder / "run.log").read_text())

    def pytest(self, *args: str, **env: str) -> subprocess.Popen[bytes]:
        return self._start("pytest", [self._options.python, "-m", "pytest", *args], env)

    def torchdog(self, name: str, *args: str, **env: str) -> subprocess.Popen[bytes]:
        """Start a run, whose `results` go by this name."""
        usual = ["--python", self._options.python, "--retries=0", "--overwrite", f"--out=.{name}"]
        return self._start(name, [str(self._options.torchdog), "run", *usual, *args], env)

    def results(self, name: str) -> Any:
        path = self.folder / f".{name}/results.json"
        if not path.exists():
            sys.exit((self.folder / f"{name}.log").read_text())
        return json.loads(path.read_text())

    def _start(self, name: str, words: list[str], env: dict[str, str]) -> subprocess.Popen[bytes]:
        with (self.folder / f"{name}.log").open("wb") as log:
            return subprocess.Popen(
                words, cwd=self.folder, env={**self._env, **env}, stdout=log, stderr=log
            )


class Server:
    """The torchdog-server beside the torchdog being measured, on loopback."""

    def __init__(self, options: argparse.Namespace, data: Path, *flags: str) -> None:
        data.mkdir(parents=True, exist_ok=True)
        self.program = Path(options.torchdog).with_name("torchdog-server")
        log = data / "server.log"
        words = [str(self.program), f"--data={data}", "--grpc=127.0.0.1:0", "--http=127.0.0.1:0"]
        with log.open("wb") as output:
            self.process = subprocess.Popen([*words, *flags], stderr=output)
        while not (found := re.search(r"gRPC on (\S+), HTTP on (\S+)\n", log.read_text())):
            if self.process.poll() is not None:
                sys.exit(log.read_text())
            time.sleep(0.05)
        self.grpc, self.url = found.groups()

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        self.process.wait()

    def get(self, path: str) -> str:
        with build_opener(ProxyHandler({})).open(self.url + path) as reply:
            return str(reply.read().decode())


def print_table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """As Markdown, with the load: other work on the machine stretches every wall time."""
    for row in heading, ["---"] * len(heading), *rows:
        print(f"| {' | '.join(row)} |")
    print(f"Load average: {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores\n", flush=True)
