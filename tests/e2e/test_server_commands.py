"""Starting, configuring, stopping and backing up the server."""

import resource
import shutil
import signal
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Event

import raw_grpc as grpc
from harness import GIVE_UP_SECONDS
from servers import ANY_PORTS, SERVER, await_listening, poll


def submit(server, key):
    cells = [{"wanted": {"suite": suite}} for suite in ("core", "distributed")]
    return server.request("POST", "/api/v1/runs", {"key": key, "cells": cells})


def test_flags_beat_variables_which_beat_the_file(project):
    text = "data: from-file\r\ngrpc: 127.0.0.2:0\r\nhttp: 127.0.0.2:0\r\nlog-level: error\r\n"
    (project.path / "server.yaml").write_text(text, encoding="utf-16")
    env = {
        "TORCHDOG_SERVER_CONFIG": "server.yaml",
        "TORCHDOG_SERVER_DATA": "",
        "TORCHDOG_SERVER_GRPC": "127.0.0.3:0",
        "TORCHDOG_SERVER_HTTP": "127.0.0.3:0",
    }
    running = project.spawn(SERVER, "--http", "localhost:0", env=env)
    hosts = [address.partition(":")[0] for address in await_listening(running)]
    assert hosts == ["127.0.0.3", "127.0.0.1"]
    assert (project.path / "from-file/torchdog.db").exists()
    running.process.send_signal(signal.SIGINT)
    result = running.wait()
    assert (result.status, len(result.output.splitlines())) == (0, 1)


def test_wrong_usage_is_explained_and_makes_no_data(project):
    project.write("bad.yaml", "expire: 1h\nlease_timout: 5s\n")
    for words, said in [
        (["--config", "bad.yaml"], "bad.yaml: line 2: unknown key 'lease_timout'"),
        (["--config", "."], "cannot read .: Is a directory"),
        (["--grpc", "7878"], "--grpc is '7878': expected HOST:PORT"),
        (["--keep-incidents", "30d"], "keep_incidents (30d) is shorter than keep_passes (90d)"),
        (["--tls-cert", "a.pem"], "both --tls-cert and --tls-key"),
        (["--data", "bad.yaml", *ANY_PORTS], "cannot make the data folder"),
        (["--data", "a", "token", "list"], "A command goes before its options"),
        (["tokens"], "Did you mean 'token'?"),
        (["token", "create", "a"], "--role"),
        (["token", "list"], "name the server's folder with --data"),
        (["backup", "copy.db"], "name the server's folder with --data"),
    ]:
        result = project.spawn(SERVER, *words).wait()
        assert (result.status, said in result.output) == (2, True)
    assert not (project.path / "torchdog-data").exists()


def test_a_folder_or_a_port_that_is_in_use(project, server):
    for words, said in [
        (["--data", server.data], "another torchdog-server is using"),
        (["--grpc", server.grpc], f"gRPC on {server.grpc}: Address already in use"),
        (["--http", server.http], f"HTTP on {server.http}: Address already in use"),
    ]:
        result = project.spawn(SERVER, *ANY_PORTS, *words).wait()
        assert (result.status, said in result.output) == (3, True)
    server.kill()
    server.start()


def test_a_newer_database_is_refused_and_left_alone(server):
    server.stop()
    database = server.data / "torchdog.db"
    with closing(sqlite3.connect(database)) as db:
        db.execute("PRAGMA user_version = 999")
    before = database.read_bytes()
    for words in (["serve", *ANY_PORTS], ["token", "create", "a", "--role", "read"]):
        result = server.command(*words)
        assert (result.status, "from a newer torchdog-server" in result.output) == (2, True)
    assert database.read_bytes() == before


def test_a_backup_taken_during_writes_can_be_restored(project, server):
    assert submit(server, "first").status == 200
    backup = project.path / "backup.db"
    taken = Event()

    def keep_writing():
        count = 0
        while not taken.is_set():
            count += 1
            assert submit(server, f"run-{count}").status == 200

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(keep_writing)
        result = server.command("backup", backup)
        taken.set()
        writer.result(GIVE_UP_SECONDS)
    assert result.status == 0
    assert list(project.path.glob("backup.db*")) == [backup]
    before = backup.read_bytes()
    assert server.command("backup", backup).status == 2
    assert backup.read_bytes() == before

    assert submit(server, "later").status == 200
    server.kill()
    assert server.command("backup", "after-kill.db").status == 0
    shutil.rmtree(server.data)
    server.data.mkdir()
    shutil.copy(backup, server.data / "torchdog.db")
    server.start()
    assert all(len(run["cells"]) == 2 for run in server.get("/api/v1/runs")["runs"])
    assert server.request("GET", "/api/v1/runs/first").status == 200
    assert server.request("GET", "/api/v1/runs/later").status == 404


def test_a_backup_that_does_not_fit_leaves_no_file(project, server):
    words = ["prlimit", "--fsize=8192", SERVER, "backup", "backup.db", "--data", server.data]
    result = project.spawn(*words).wait()
    assert (result.status, "cannot copy to backup.db" in result.output) == (3, True)
    assert not list(project.path.glob("backup.db*"))


def test_a_backup_that_is_interrupted_leaves_no_file(project, server):
    cells = [{"wanted": {"suite": f"s{i}"}} for i in range(1000)]
    for key in "abcde":
        server.post("/api/v1/runs", {"key": key, "cells": cells})

    def leave_a_signal_waiting():
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        signal.raise_signal(signal.SIGINT)

    words = SERVER, "backup", "backup.db", "--data", server.data
    result = project.spawn(*words, preexec_fn=leave_a_signal_waiting).wait()
    assert (result.status, "interrupted" in result.output) == (3, True)
    assert not list(project.path.glob("backup.db*"))


def test_health_follows_the_disk(server):
    def health():
        check = grpc.call(server, "/grpc.health.v1.Health/Check")
        return server.request("GET", "/healthz").status, check.message

    def limit_files(size):
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (size, resource.RLIM_INFINITY))

    limit_files(1)
    assert submit(server, "a").status == 507
    poll(lambda: health() == (503, grpc.NOT_SERVING), health)
    assert server.request("GET", "/healthz").json["error"]
    server.get("/api/v1/runs")

    limit_files(resource.RLIM_INFINITY)
    poll(lambda: submit(server, "a").status == 200, lambda: server.log)
    poll(lambda: health() == (200, grpc.SERVING), health)
