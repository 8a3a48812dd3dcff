"""Results survive a server that is down, restarts, goes back in time or runs out of disk."""

import os
import shutil
import sqlite3
import subprocess
from contextlib import closing

import pytest
from servers import poll
from test_shared_runs import GATE, NOTED, RUN, join, noted


def upload(project, server, *args):
    return project.torchdog("upload", "--server", server.grpc, *args)


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def test_a_run_that_is_still_going_is_not_uploaded(project, server):
    project.write("test_a.py", GATE)
    running = join(project, server, "one")
    guest = project.meet()
    result = upload(project, server, project.path / ".out1")
    assert (result.status, "still going" in result.output) == (2, True)
    guest.release()
    assert running.wait().status == 0
    assert server.get(RUN)["incidents"] == []


def test_a_server_that_never_answers_costs_nothing_but_a_later_upload(project, server):
    project.write("test_a.py", NOTED.format(count=3) + "\n    def test_bad(): assert False")
    server.stop()
    result = join(project, server, "one", "--server-timeout", "1s").wait()
    assert (result.status, result.json["counts"]) == (1, {"passed": 3, "failed": 1})
    assert "with 4 results, was not sent. Send it with: torchdog upload" in result.output
    assert (result.folder / "unsent").exists()

    server.start()
    assert "stored in the run key" in upload(project, server, result.folder).output
    assert "already in the run key" in upload(project, server, result.folder).output
    assert not (result.folder / "unsent").exists()
    run = server.get(RUN)
    assert (run["status"], run["counts"]) == (1, result.json["counts"])

    noted(project)
    assert (join(project, server, "two").wait().status, noted(project)) == (1, [])
    assert server.get(RUN)["counts"] == run["counts"]


def test_with_the_server_gone_a_member_finishes_what_it_holds(project, server):
    project.write("test_a.py", GATE)
    project.write("test_b.py", "def test_b(): pass")
    running = join(project, server, "one", "--server-timeout", "1s")
    gate = project.meet()
    server.kill()
    gate.release()
    result = running.wait()
    assert (result.status, result.json["counts"]) == (3, {"passed": 7, "not_run": 1})
    assert "not run here: 1 whole file and 0 other tests" in result.output

    server.start()
    assert upload(project, server, result.folder).status == 0
    assert join(project, server, "two").wait().outcomes == {"test_b.py::test_b": "passed"}
    assert server.get(RUN)["counts"] == {"passed": 8}


@pytest.mark.parametrize("ending", ["kill", "stop", "wipe"])
def test_a_restarted_server_resumes_the_run(project, server, ending):
    project.write("test_a.py", GATE)
    project.write("test_b.py", NOTED.format(count=5))
    running = join(project, server, "one")
    gate = project.meet()
    server.stop() if ending == "stop" else server.kill()
    if ending == "wipe":
        shutil.rmtree(server.data)
    server.start()
    server.until(RUN, lambda run: run["counts"].get("not_run", 0) >= 7)
    gate.release()

    assert running.wait().status == 0
    run = server.get(RUN)
    assert (run["counts"], run["incidents"]) == ({"passed": 12}, [])
    assert len(noted(project)) == 11


def test_shards_and_commands_that_ran_by_themselves_make_one_run(project, server):
    project.write("test_a.py", NOTED.format(count=9))
    shards = [project.run("--shard", f"{n}/2") for n in (1, 2)]
    upload(project, server, "--run", "key", shards[0].folder)
    assert server.get(RUN)["reason"] == "shard 2/2 is missing"
    project.torchdog("report", "--out", "all", *(shard.folder for shard in shards))
    assert upload(project, server, "--run", "key", "all").status == 0
    run = server.get(RUN)
    assert (run["status"], run["counts"]) == (0, {"passed": 9})

    words = ["--server", server.grpc, "--run", "exec", "--", "sh", "-c"]
    script = f"{project.python} -m pytest -q test_a.py; exit 7"
    assert project.run(*words, script, command="exec").status == 7
    run = server.get("/api/v1/runs/exec")
    assert (run["status"], run["counts"]) == (1, {"passed": 9})


def test_the_folder_of_a_killed_run_can_be_uploaded(project, server):
    project.write("test_a.py", GATE)
    running = project.start("--run", "key")
    gate = project.meet()
    poll(
        lambda: "test_gate" in project.torchdog("report", running._folder).output,
        lambda: "the journal never named the test",
    )
    running.process.kill()
    gate.await_death()
    for _ in range(2):
        assert upload(project, server, running.wait().folder).status == 0
    run = server.get(RUN)
    assert (run["status"], run["counts"]) == (3, {"not_run": 7})
    assert [(i["kind"], i["test"]) for i in run["incidents"]] == [("infra", "test_a.py::test_gate")]


def test_a_green_rerun_does_not_hide_the_failure_of_a_job_that_was_cut_off(project, server):
    project.write(
        "test_a.py", "import kit\ndef test_bad(): assert False\ndef test_it(): kit.meet()"
    )
    cancelled = project.start("--run", "key")
    project.meet()
    cancelled.process.terminate()
    cancelled_folder = cancelled.wait().folder
    project.write("test_a.py", "def test_it(): pass")
    upload(project, server, cancelled_folder, project.run("--run", "key").folder)
    assert server.get(RUN)["status"] == 1


def test_without_a_key_a_run_gets_its_own(project, server):
    project.write(
        "test_a.py", "import os\ndef test_it(): assert 'TORCHDOG_TOKEN' not in os.environ"
    )
    token = server.token("run")
    result = project.run("--server", server.grpc, env={"TORCHDOG_TOKEN": token})
    (run,) = server.get("/api/v1/runs", token)["runs"]
    assert run["counts"] == {"passed": 1}
    assert f"the server has this run as {run['key']}" in result.output


def test_a_full_disk_refuses_writes_and_damages_nothing(project, start_server):
    # The server has a small disk of its own, which this process reaches through /proc.
    disk = project.path / "disk"
    disk.mkdir()
    mount = f"mount -t tmpfs -o size=4m disk {disk}"
    if subprocess.run(["unshare", "-m", "sh", "-c", mount], capture_output=True).returncode:
        pytest.skip("cannot make a mount namespace")
    under = ["unshare", "-m", "sh", "-c", f'{mount} && exec "$0" "$@" --data {disk}']
    server = start_server(under=under)
    inside = f"/proc/{server.process.pid}/root{disk}"
    project.write("test_a.py", NOTED.format(count=3))
    assert join(project, server, "one", key="before").wait().status == 0

    with open(f"{inside}/filler", "wb", buffering=0) as filler:
        assert filler.write(bytes(8 << 20)) < 8 << 20
    result = join(project, server, "one", "--server-timeout", "2s").wait()
    assert result.status == 0
    assert "database or disk is full" in result.output
    assert server.request("GET", RUN).status == 404
    assert server.get("/api/v1/runs/before")["counts"] == {"passed": 3}

    os.unlink(f"{inside}/filler")
    poll(lambda: upload(project, server, result.folder).status == 0, lambda: server.log)
    assert server.get(RUN)["counts"] == {"passed": 3}
    assert server.request("GET", "/healthz").status == 200
    for name in "torchdog.db", "torchdog.db-wal":
        shutil.copy(f"{inside}/{name}", project.path)
    assert query(project.path / "torchdog.db", "PRAGMA integrity_check") == [("ok",)]


def test_retention_keeps_incidents_longer_than_passes(project, server):
    project.write("test_a.py", "import os\ndef test_good(): pass\ndef test_crash(): os.abort()")
    keys = {"recent": 89, "old": 91, "ancient": 366}
    for key in keys:
        join(project, server, "one", key=key).wait()
    server.stop()
    with closing(sqlite3.connect(server.data / "torchdog.db")) as db, db:
        for key, days in keys.items():
            sql = "UPDATE cells SET finished_at = finished_at - ? WHERE run = (%s)"
            db.execute(sql % "SELECT id FROM runs WHERE key = ?", (days * 86400, key))
    server.start()

    server.until("/api/v1/runs", lambda page: len(page["runs"]) == 2)
    tests = server.until("/api/v1/runs/old/tests", lambda page: len(page["results"]) == 1)
    assert tests["results"][0]["outcome"] == "crashed"
    old = server.get("/api/v1/runs/old")
    assert old["counts"] == {"passed": 1, "crashed": 1}
    assert server.get(old["incidents"][0]["snapshot"])["processes"]
    assert len(server.get("/api/v1/runs/recent/tests")["results"]) == 2
    assert query(server.data / "torchdog.db", "PRAGMA foreign_key_check") == []
    assert "too old to add to" in join(project, server, "one", key="old").wait().output
