"""Runs a shared run through seeded faults, and checks that nothing was lost or counted twice.

Usage: python3 tests/e2e/chaos.py [--seed N] [--faults N]

The server and each agent have a network namespace of their own, so this needs root, `ip`, `nsenter`
and `unshare`. It exits with 77 if it cannot make them.
"""

import argparse
import json
import os
import random
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path
from urllib.error import HTTPError, URLError
from urllib.request import ProxyHandler, build_opener

ROOT = Path(__file__).resolve().parents[2]
TORCHDOG = Path(os.environ.get("TEST_TORCHDOG", ROOT / "build/bin/torchdog")).resolve()
SERVER = Path(os.environ.get("TEST_TORCHDOG_SERVER", ROOT / "build/bin/torchdog-server")).resolve()
CANNOT_RUN = 77
GIVE_UP_SECONDS = 120
AGENTS = 3
TESTS_IN_FILE = 20
# Each test takes this long until the faults are over, so that they fall on a live run.
SUITE = """
import os, time, pytest
@pytest.mark.parametrize("n", range({count}))
def test_it(n):
    if os.path.exists("slow"): time.sleep(0.1)
    if n == 3: pytest.skip()
    assert n != 7
"""


def ip(command, inside=None):
    enter = ["nsenter", "-n", "-t", str(inside.pid)] if inside else []
    subprocess.run([*enter, "ip", *command.split()], check=True)


def wait_for(condition, what):
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while not condition():
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.05)


class Host:
    """A network namespace, linked to the server's."""

    def __init__(self, number):
        self.link = f"link{number}"
        self.server = f"10.77.{number}.1:7878"
        self.agent = None
        self.up = True
        command = ["unshare", "-n", "sh", "-c", "echo; read _"]
        self.holder = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self.holder.stdout.readline()
        ip(f"link add {self.link} type veth peer name eth0 netns {self.holder.pid}")
        ip(f"addr add 10.77.{number}.1/24 dev {self.link}")
        ip(f"addr add 10.77.{number}.2/24 dev eth0", self.holder)
        ip("link set eth0 up", self.holder)
        ip("link set lo up", self.holder)
        self.connect(True)

    def connect(self, up):
        self.up = up
        ip(f"link set {self.link} {'up' if up else 'down'}")


class World:
    def __init__(self, folder, files, rng):
        self.folder = folder
        self.rng = rng
        self.tests = [
            f"test_{f}.py::test_it[{n}]" for f in range(files) for n in range(TESTS_IN_FILE)
        ]
        for number in range(files):
            (folder / f"test_{number}.py").write_text(SUITE.format(count=TESTS_IN_FILE))
        (folder / "pytest.ini").write_text("[pytest]\n")
        (folder / "slow").touch()
        ip("link set lo up")
        self.hosts = [Host(number) for number in range(AGENTS)]
        made = subprocess.check_output(
            [SERVER, "token", "create", "chaos", "--role=run"],
            cwd=folder,
            text=True,
            stderr=subprocess.DEVNULL,
        )
        self.token = next(word for word in made.split() if word.startswith("tdog_"))
        self.env = os.environ | {
            "TORCHDOG_TOKEN": self.token,
            "XDG_CACHE_HOME": str(folder / ".cache"),
        }
        self.server = None
        self.folders = []
        self.ended = []
        # The most events of each session that the server has been seen to have.
        self.acknowledged = Counter()

    def spawn(self, name, *words):
        with (self.folder / f"{name}.log").open("ab") as log:
            return subprocess.Popen(words, cwd=self.folder, env=self.env, stdout=log, stderr=log)

    def get(self, path):
        opener = build_opener(ProxyHandler({}))
        opener.addheaders = [("Authorization", f"Bearer {self.token}")]
        try:
            with opener.open(f"http://127.0.0.1:7879{path}", timeout=GIVE_UP_SECONDS) as reply:
                return json.load(reply)
        except (HTTPError, URLError, ConnectionError):
            return None

    def get_all(self, path, field):
        items, cursor = [], ""
        while cursor is not None and (page := self.get(f"{path}?limit=1000&cursor={cursor}")):
            items += page[field]
            cursor = page["next"]
        return items

    def check_acknowledged(self):
        now = {
            s["id"]: s["events"] for s in self.get_all("/api/v1/runs/chaos/sessions", "sessions")
        }
        assert not self.acknowledged - Counter(now), "the server has lost events that it had"
        self.acknowledged = Counter(now)

    def start_server(self):
        self.server = self.spawn("server", SERVER, "--grpc=0.0.0.0:7878", "--lease-timeout=3s")
        wait_for(lambda: self.get("/api/v1/runs"), "the server")
        self.check_acknowledged()

    def start_agent(self, host):
        name = f"agent{len(self.folders)}"
        self.folders.append(name)
        options = [f"--server={host.server}", "--run=chaos", f"--out={name}", "--retries=0"]
        options += [f"--python={sys.executable}", "--gpus=off", f"--label=runner={name}"]
        enter = ["nsenter", "-n", "-t", str(host.holder.pid)]
        host.agent = self.spawn(
            name, *enter, TORCHDOG, "run", *options, "--", "-p", "no:cacheprovider"
        )
        host.folder = name

    def end_agent(self, how, whole_machine=False):
        host = self.rng.choice(self.hosts)
        pid = host.agent.pid
        if whole_machine and host.agent.poll() is None:
            host.agent.send_signal(signal.SIGSTOP)
            for helper in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
                with suppress(OSError):
                    if Path(f"/proc/{helper}/comm").read_text() == "torchdog-uplink\n":
                        os.kill(int(helper), signal.SIGKILL)
        host.agent.send_signal(how)
        host.agent.wait()
        self.ended.append(host.folder)
        self.start_agent(host)

    def kill_agent(self):
        self.end_agent(signal.SIGKILL)

    def kill_machine(self):
        self.end_agent(signal.SIGKILL, whole_machine=True)

    def cancel_agent(self):
        self.end_agent(signal.SIGTERM)

    def kill_server(self):
        self.check_acknowledged()
        self.server.kill()
        self.server.wait()
        self.start_server()

    def flip_link(self):
        down = [host for host in self.hosts if not host.up]
        host = self.rng.choice(down or self.hosts)
        host.connect(not host.up)

    def repeat_upload(self):
        if self.ended:
            self.upload(self.rng.choice(self.ended))

    def upload(self, name):
        journal = self.folder / name / "journal.pb"
        if journal.exists() and journal.stat().st_size > 0:
            status = self.spawn(
                "upload", TORCHDOG, "upload", "--server=127.0.0.1:7878", name
            ).wait()
            assert status == 0, f"{name} could not be uploaded"
            return True
        return False

    def stored_attempts(self):
        sql = """
            SELECT runner, text FROM (
              SELECT cell, test, seat FROM attempts WHERE NOT inferred UNION ALL
              SELECT cell, test, seat FROM results WHERE test NOT IN (SELECT test FROM attempts))
            JOIN sessions USING (cell, seat) JOIN names ON names.id = test"""
        with closing(sqlite3.connect(self.folder / "torchdog-data/torchdog.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return Counter(db.execute(sql))

    def journalled_attempts(self, name):
        self.spawn("report", TORCHDOG, "report", name).wait()
        tests = json.loads((self.folder / name / "results.json").read_text())["tests"]
        return Counter((name, test["id"]) for test in tests for _ in test["attempts"])

    def check(self):
        run = self.get("/api/v1/runs/chaos")
        assert (run["state"], run["status"]) == ("finished", 1), run
        # What was not marked unsent has been acknowledged, and needs no upload.
        before = self.stored_attempts()
        journalled = Counter()
        for name in self.folders:
            was_sent = not (self.folder / name / "unsent").exists()
            if self.upload(name):
                attempts = self.journalled_attempts(name)
                assert not (was_sent and attempts - before), f"{name} was acknowledged, and lost"
                journalled += attempts
        self.check_acknowledged()
        assert self.stored_attempts() == journalled, "each attempt must be stored once"

        run = self.get("/api/v1/runs/chaos")
        results = self.get_all("/api/v1/runs/chaos/tests", "results")
        assert sorted(result["id"] for result in results) == sorted(self.tests)
        assert Counter(result["outcome"] for result in results) == run["counts"]
        # Two faults can fall on one test, which is then rightly given up.
        blamed = {incident["test"] for incident in run["incidents"] if incident["kind"] == "crash"}
        for result in results:
            usual = {"3]": "skipped", "7]": "failed"}.get(result["id"].partition("[")[2], "passed")
            assert result["outcome"] == ("crashed" if result["id"] in blamed else usual), result
        return {
            "tests": len(results),
            "attempts": sum(journalled.values()),
            "given up": len(blamed),
            "agents": len(self.folders),
        }

    def close(self):
        for process in (
            self.server,
            *(host.agent for host in self.hosts),
            *(h.holder for h in self.hosts),
        ):
            if process:
                process.kill()
                process.wait()


def play(world, count):
    world.start_server()
    for host in world.hosts:
        world.start_agent(host)
    wait_for(
        lambda: (world.get("/api/v1/runs/chaos") or {}).get("counts", {}).get("passed"), "a pass"
    )

    kinds = [world.kill_agent, world.kill_machine, world.cancel_agent, world.kill_server]
    kinds += [world.flip_link, world.flip_link, world.repeat_upload]
    # Dealt as from a pack, so that a short run has every kind.
    faults = [fault for _ in range(count) for fault in world.rng.sample(kinds, len(kinds))][:count]
    live = 0
    for fault in faults:
        live += world.get("/api/v1/runs/chaos")["state"] != "finished"
        fault()
        time.sleep(world.rng.choice([0.05, 0.3, 1, 1, 3.5]))

    (world.folder / "slow").unlink()
    for host in world.hosts:
        host.connect(True)
    for host in world.hosts:
        assert host.agent.wait(GIVE_UP_SECONDS) in (0, 1), f"{host.folder} did not end well"
    kinds_used = Counter(fault.__name__ for fault in faults)
    return {"faults": dict(kinds_used), "on a live run": live, **world.check()}


def main():
    arguments = argparse.ArgumentParser(description=__doc__)
    arguments.add_argument("--seed", type=int, default=1)
    arguments.add_argument("--faults", type=int, default=14)
    arguments.add_argument("--keep", type=Path, help="a new folder for the logs and run folders")
    arguments.add_argument("--inside", action="store_true", help=argparse.SUPPRESS)
    options = arguments.parse_args()
    if not options.inside:
        trial = "ip link add veth0 type veth peer name veth1 && command -v nsenter"
        if subprocess.run(
            ["sh", "-c", f"unshare -n sh -c '{trial}'"], capture_output=True
        ).returncode:
            print("cannot make network namespaces", file=sys.stderr)
            return CANNOT_RUN
        os.execvp("unshare", ["unshare", "-n", sys.executable, *sys.argv, "--inside"])

    with tempfile.TemporaryDirectory() as scratch:
        folder = (options.keep or Path(scratch)).resolve()
        folder.mkdir(exist_ok=True)
        with closing(World(folder, 2 * options.faults, random.Random(options.seed))) as world:
            try:
                print(json.dumps(play(world, options.faults)))
            except AssertionError:
                print((folder / "server.log").read_text(), file=sys.stderr)
                raise
    return 0


if __name__ == "__main__":
    sys.exit(main())
