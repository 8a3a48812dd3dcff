"""The HTTP port: routes, guards against other pages, limits and slow clients."""

import json
import re
import socket
from contextlib import ExitStack, closing
from http.client import HTTPResponse

from harness import GIVE_UP_SECONDS, ROOT
from servers import split_address

MATRIX = {"key": "nightly", "cells": [{"wanted": {"suite": "core", "torch": "2.10"}}]}


def connect(server):
    return socket.create_connection(split_address(server.http), GIVE_UP_SECONDS)


def response_on(connection):
    with HTTPResponse(connection) as response:
        response.begin()
        return response.status, response.read().decode()


def exchange(server, request):
    with connect(server) as connection:
        connection.sendall(request)
        return response_on(connection)


def post_header(length, extra=""):
    return (
        "POST /api/v1/runs HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
        f"Content-Length: {length}\r\n{extra}\r\n"
    ).encode()


def test_a_run_is_submitted_read_and_cancelled(server):
    server.post("/api/v1/runs", MATRIX | {"key": "a/b c+é"})
    path = "/api/v1/runs/a%2Fb%20c+%C3%A9"
    run = server.get(path)
    assert (run["key"], run["state"], run["status"]) == ("a/b c+é", "waiting", None)
    assert run["cells"][0]["wanted"] == {"suite": "core", "torch": "2.10"}
    assert len(server.get("/api/v1/runs?unfinished=true&limit=5")["runs"]) == 1
    assert server.post(f"{path}/cancel")["state"] == "finished"
    assert server.get("/api/v1/runs?unfinished=true")["runs"] == []


def test_errors_say_what_is_wrong(server):
    for verb, path, body, status, words in [
        ("GET", "/api/v1/runs/nope", None, 404, "nope"),
        ("GET", "/api/v2/runs", None, 404, "openapi.json"),
        ("GET", "/api/v1/runs?limt=1", None, 400, "'limt'"),
        ("GET", "/api/v1/runs?limit=-1", None, 400, "limit is '-1'"),
        ("GET", "/api/v1/runs/%ff", None, 400, "UTF-8"),
        ("GET", "/api/v1/runs", "{}", 400, "no body"),
        ("POST", "/api/v1/runs?key=a", None, 400, "'key' is in the query"),
        ("POST", "/api/v1/runs", "{", 400, "not JSON"),
        ("POST", "/api/v1/runs", "[" * 100_000 + "]" * 100_000, 400, "JSON object"),
        ("POST", "/api/v1/runs", MATRIX | {"key": "k" * 257}, 400, "256"),
        ("DELETE", "/api/v1/runs", None, 405, "GET or POST"),
    ]:
        reply = server.request(verb, path, body)
        assert (reply.status, words in reply.json["error"]) == (status, True), reply.body
    assert server.request("PUT", "/healthz").headers["Allow"] == "GET"
    assert exchange(server, b"hello there\r\n\r\n")[0] == 400


def test_the_front_page_health_and_metrics(server):
    assert server.get("/healthz") == {"status": "ok"}
    page = server.request("GET", "/")
    links = re.findall(r'(?:href|src)="(.*?)"', page.body)
    assert {server.request("GET", link).status for link in links} == {200}
    assert server.request("GET", "/runs/a%2Fb?tab=tests").body == page.body
    assert page.headers["Content-Type"].startswith("text/html")
    assert page.headers["X-Content-Type-Options"] == "nosniff"
    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "script-src" not in server.request("GET", "/healthz").headers["Content-Security-Policy"]

    server.request("GET", "/nothing")
    metrics = server.request("GET", "/metrics").body
    assert 'torchdog_http_requests_total{code="404"} 1\n' in metrics
    families = re.findall(r"^# TYPE (\w+) (?:counter|gauge)$", metrics, re.MULTILINE)
    assert sorted(families) == sorted(set(re.findall(r"^\w+", metrics, re.MULTILINE)))


def test_the_openapi_file_is_current(server):
    served = server.request("GET", "/api/v1/openapi.json").body
    assert served == (ROOT / "docs/openapi.json").read_text(), (
        "run: curl localhost:7879/api/v1/openapi.json > docs/openapi.json"
    )
    schemas = json.loads(served)["components"]["schemas"]
    assert set(re.findall(r'"#/components/schemas/(.*?)"', served)) == set(schemas)
    assert list(server.post("/api/v1/runs", MATRIX)) == schemas["Run"]["required"]


def test_other_pages_cannot_use_it(server):
    def status(verb="GET", body=None, **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        reply = server.request(verb, "/api/v1/runs", body, headers=headers)
        assert not [name for name in reply.headers if name.lower().startswith("access-control")]
        return reply.status

    assert status(Host="rebound.example.com:7879") == 403
    assert status(Host="localhost:7879", Origin="http://localhost:7879") == 200
    assert status(Origin="https://example.com") == 403
    assert status("OPTIONS", Origin="https://example.com") == 403
    assert status("POST", MATRIX, Origin="null") == 403
    assert status("POST", MATRIX, Content_Type="text/plain") == 400
    assert server.get("/api/v1/runs")["runs"] == []

    bearer = f"Bearer {server.token('read')}"
    assert status(Host="ci.example.com", Authorization=bearer) == 200
    assert status(Host="ci.example.com", Authorization=bearer, Origin="https://example.com") == 403


def test_limits_on_sizes(server):
    assert server.request("GET", "/healthz", headers={"X-Pad": "x" * 16_000}).status == 200
    assert server.request("GET", "/healthz", headers={"X-Pad": "x" * 16_400}).status == 431
    assert server.request("POST", "/api/v1/runs", json.dumps(MATRIX).ljust(1 << 20)).status == 200
    # No byte of the body has been sent.
    assert exchange(server, post_header((1 << 20) + 1))[0] == 413
    # A client that reads nothing until it has sent everything is told too.
    assert server.request("POST", "/api/v1/runs", " " * (8 << 20)).status == 413


def test_one_connection_serves_many_requests(server):
    with closing(server.connect()) as connection:
        for verb, body in [("HEAD", b""), ("GET", b'{"status":"ok"}\n')]:
            connection.request(verb, "/healthz")
            assert connection.getresponse().read() == body
        chunks = iter([b'{"key": "a", "cells": ', json.dumps(MATRIX["cells"]).encode(), b"}"])
        connection.request("POST", "/api/v1/runs", chunks, {"Content-Type": "application/json"})
        assert json.load(connection.getresponse())["key"] == "a"

    with connect(server) as connection, connection.makefile("rb") as replies:
        connection.sendall(b"GET /healthz HTTP/1.1\r\n\r\n" * 500 + b"GET / HTTP/1.0\r\n\r\n")
        assert replies.read().count(b"HTTP/1.1 200 OK") == 501


def test_slow_clients_lock_nobody_out(server):
    with ExitStack() as stack:
        slow = [stack.enter_context(connect(server)) for _ in range(300)]
        for connection in slow[-100:-50]:
            connection.sendall(b"GET /healthz HTTP/1.1\r\nX-")
        for connection in slow[-50:]:
            connection.sendall(post_header(1 << 20))
        assert server.get("/api/v1/runs")["runs"] == []
        assert slow[0].recv(1) == b""
        assert server.stop() == 0


def test_a_request_in_progress_is_answered_during_the_shutdown(server):
    body = json.dumps(MATRIX).encode()
    with connect(server) as idle, connect(server) as busy:
        busy.sendall(post_header(len(body), "Expect: 100-continue\r\n"))
        assert busy.recv(100) == b"HTTP/1.1 100 Continue\r\n\r\n"
        server.process.terminate()
        assert idle.recv(1) == b""
        busy.sendall(body)
        status, _ = response_on(busy)
    assert status in (200, 503)
    assert server.stop() == 0
    server.start()
    assert len(server.get("/api/v1/runs")["runs"]) == (status == 200)
