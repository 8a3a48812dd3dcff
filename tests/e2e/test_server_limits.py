"""More than the server will take, under caps on its memory and CPU time."""

import socket
import sqlite3
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack, closing

import raw_grpc as grpc
from excess import LAUGHS, MIB, caps
from harness import GIVE_UP_SECONDS
from histories import encode
from raw_grpc import Call, call
from servers import split_address


def upload(*events, labels=None, run="r", session="s"):
    started = encode(_2=encode(_1=1, _2=session, _4=labels or {}))
    return encode(_1=session, _3=1 + len(events), _4=[started, *events], _5=run)


def poll(server, runner, offer=b"", leaving=False):
    return call(server, "Poll", encode(_1=runner, _2=offer, _7=leaving, _8="i"))


def assert_refused(answer, why):
    assert (answer.code, why in answer.text) == (grpc.INVALID_ARGUMENT, True), answer


def alter(server, script):
    assert server.stop() == 0
    with closing(sqlite3.connect(server.data / "torchdog.db")) as db:
        db.executescript(script)
    server.start()


def test_the_server_refuses_what_is_over_its_limits(start_server):
    server = start_server(under=caps(1024))
    empty_frames = encode(_7=encode(_12=encode(_1=encode(_9=b"\x2a\0" * 15 * MIB))))
    for method, message, why in [
        ("Sync", upload(empty_frames), "over 256 MiB once it is parsed"),
        ("Sync", upload(encode(_3=b"\x0a\0" * 2_000_001)), "over 2000000 tests"),
        ("Sync", upload(labels={f"l{i}": "a" for i in range(65)}), "the limit is 64"),
        ("Sync", upload(labels={"a": "a" * 257}), "the limit is 256"),
        ("Sync", upload(run="r" * 257), "the limit is 256"),
        ("Poll", encode(_1="runner", _2=encode(_4="s" * 65_536), _8="i"), "up to 64 KiB"),
        ("GetRun", encode(_1="k" * MIB), "up to 1 MiB"),
    ]:
        assert_refused(call(server, method, message), why)

    cells = [{"wanted": {"suite": f"s{i}"}} for i in range(1025)]
    entries = [{"tests": [f"t{i}"], "reason": "slow"} for i in range(10_001)]
    for path, body, why in [
        ("runs", {"key": "r", "cells": cells}, "1024"),
        ("runs", "[" * 500_000 + "]" * 500_000, "must be a JSON object"),
        ("quarantine", {"entries": entries}, "up to 10000 entries"),
        ("quarantine/import", {"name": "q.yaml", "text": LAUGHS}, "aliases"),
        ("quarantine/import", {"name": "q.yaml", "text": ","}, "not valid YAML"),
        ("problems/1", {"note": "n" * 8193}, "the limit is 8192"),
    ]:
        reply = server.request("POST", f"/api/v1/{path}", body)
        assert (reply.status, why in reply.body) == (400, True), reply.body
    assert "up to 1000 items" in server.request("GET", "/api/v1/runs?limit=1001").body

    assert server.get("/api/v1/runs")["runs"] == []
    assert call(server, "Sync", upload()).code == grpc.OK
    assert server.stop() == 0


def test_a_test_that_is_tried_without_end(start_server):
    server = start_server(under=caps(1024))
    named = [encode(_3=encode(_1="a.py")), encode(_4=encode(_2="a.py::test_a"))]
    failed, passed = (encode(_6=encode(_1=1, _3=outcome)) for outcome in (2, 1))
    assert call(server, "Sync", upload(*named, *[failed] * 2000, passed)).code == grpc.OK
    assert server.get("/api/v1/runs/r")["counts"] == {"flaky": 1}
    attempts = server.get("/api/v1/cells/1/attempts?test=a.py::test_a")["attempts"]
    assert [attempt["outcome"] for attempt in attempts] == ["failed"] * 256 + ["passed"]


def test_a_cell_that_is_full_of_sessions(start_server):
    server = start_server(under=caps(1024))
    ended = encode(_8=b"")
    assert call(server, "Sync", upload(ended)).code == grpc.OK
    rest = "cell, runner, started_at, environment, events, presence, job_url, imported, started"
    alter(
        server,
        f"""WITH RECURSIVE seats(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM seats LIMIT 64998)
        INSERT INTO sessions (name, seat, {rest}) SELECT n, n, {rest} FROM sessions, seats""",
    )
    assert call(server, "Sync", upload(ended, session="last")).code == grpc.OK
    assert_refused(call(server, "Sync", upload(session="more")), "65000 sessions")
    assert call(server, "Sync", upload(session="other", labels={"os": "b"})).code == grpc.OK
    assert len(server.get("/api/v1/runs/r")["cells"]) == 2


def test_a_fleet_that_is_full(start_server):
    server = start_server("--lease-timeout=1h", under=caps(1024, cpu_seconds=120))
    with ThreadPoolExecutor(8) as pool:
        answers = pool.map(lambda i: poll(server, f"r{i}"), range(10_000))
        assert {answer.code for answer in answers} == {grpc.OK}
    assert_refused(poll(server, "new"), "10000 runners")

    assert poll(server, "r1", leaving=True).code == grpc.OK
    assert poll(server, "new").code == grpc.OK
    first = server.get("/api/v1/runners?limit=3")["runners"]
    assert [runner["name"] for runner in first] == ["new", "r0", "r10"]


def test_offers_that_together_are_too_large(start_server):
    server = start_server("--lease-timeout=1h", under=caps(1024))
    swollen = b"\x1a\0" * 32_000  # Empty environments, which are far larger once they are parsed.
    answers = [poll(server, f"r{i}", swollen) for i in range(400)]
    assert answers[0].code == grpc.OK
    assert_refused(answers[-1], "over 128 MiB")
    assert poll(server, "r0", swollen, leaving=True).code == grpc.OK
    assert poll(server, "new", swollen).code == grpc.OK


def test_runners_that_are_long_gone_are_forgotten_across_a_restart(server):
    for name in "old", "recent":
        assert poll(server, name, leaving=True).code == grpc.OK
    alter(server, "UPDATE runners SET changed_at = changed_at - 8 * 86400 WHERE name = 'old'")
    left = server.until("/api/v1/runners", lambda page: len(page["runners"]) < 2)["runners"]
    assert [runner["name"] for runner in left] == ["recent"]


def test_a_question_that_has_no_end(start_server):
    """It takes two minutes. No real data is so slow, so a table gives way to an endless view."""
    server = start_server(under=["nice", *caps(1024, cpu_seconds=150)])
    assert call(server, "Sync", upload(encode(_8=b""))).code == grpc.OK
    alter(
        server,
        """ALTER TABLE environments RENAME TO old;
        CREATE VIEW environments AS SELECT * FROM old WHERE 0 IN
          (WITH RECURSIVE ones(n) AS (SELECT 1 UNION ALL SELECT n FROM ones) SELECT n FROM ones)""",
    )
    with ThreadPoolExecutor() as pool:
        endless = pool.submit(server.request, "GET", "/api/v1/sessions/s")
        while wait([endless], timeout=5).not_done:
            assert server.get("/api/v1/runners")["runners"] == []
        reply = endless.result()
    assert (reply.status, "over 2 minutes" in reply.body) == (503, True), reply.body
    assert server.stop() == 0


def test_clients_that_fall_silent_are_let_go(start_server):
    """It takes a minute."""
    server = start_server(under=caps(1024))
    body_to_come = b"POST /api/v1/runs HTTP/1.1\r\nContent-Type: application/json\r\n"
    body_to_come += b"Content-Length: 9\r\n\r\n"
    with ExitStack() as stack:
        silent = []
        for address, said in [(server.grpc, b""), (server.http, b""), (server.http, body_to_come)]:
            connection = socket.create_connection(split_address(address), GIVE_UP_SECONDS)
            stack.enter_context(connection).sendall(said)
            silent.append(connection)
        assert stack.enter_context(Call(server, "Sync")).answer().code != grpc.OK
        for connection in silent:
            while connection.recv(4096):
                pass
    assert call(server, "ListRuns").code == grpc.OK
