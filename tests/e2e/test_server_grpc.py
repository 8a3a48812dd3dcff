"""The gRPC port: its limits, its statuses and its health service."""

import gzip
import socket
from contextlib import ExitStack

import raw_grpc as grpc
from harness import GIVE_UP_SECONDS
from raw_grpc import Call, call
from servers import poll, split_address

CHECK = "/grpc.health.v1.Health/Check"
WATCH = "/grpc.health.v1.Health/Watch"


def test_refusals_have_their_codes(server):
    assert call(server, "ListRuns") == (grpc.OK, "", b"")
    missing = call(server, "GetRun", b"\x0a\x04nope")
    assert (missing.code, "nope" in missing.text) == (grpc.NOT_FOUND, True)
    assert call(server, "GetRun", b"\xff\xff").code == grpc.INVALID_ARGUMENT
    assert call(server, "Explode").code == grpc.UNIMPLEMENTED
    assert call(server, "/other.Server/ListRuns").code == grpc.UNIMPLEMENTED
    from_a_page = call(server, "ListRuns", headers={"origin": "https://example.com"})
    assert from_a_page.code == grpc.PERMISSION_DENIED

    metrics = server.request("GET", "/metrics").body
    assert 'torchdog_grpc_requests_total{method="GetRun",code="NOT_FOUND"} 1\n' in metrics
    assert 'torchdog_grpc_requests_total{method="unknown",code="UNIMPLEMENTED"} 2\n' in metrics


def test_a_message_may_have_32_mib(server):
    assert "not a torchdog.pb.SyncRequest" in call(server, "Sync", bytes(32 << 20)).text
    assert call(server, "Sync", bytes((32 << 20) + 1)).code == grpc.RESOURCE_EXHAUSTED


def test_compressed_messages_are_refused(server):
    with Call(server, "ListRuns", {"grpc-encoding": "gzip"}) as one:
        one.send(gzip.compress(b"\x7a\x7f" + bytes(127)), compressed=True)
        assert one.answer().code == grpc.UNIMPLEMENTED


def test_the_token_is_checked_before_the_message_is_read(server):
    server.token("admin")
    with Call(server, "Sync") as silent:
        assert silent.answer().code == grpc.UNAUTHENTICATED


def test_silent_clients_hold_up_neither_others_nor_the_shutdown(server):
    with ExitStack() as stack:
        for _ in range(20):
            stack.enter_context(socket.create_connection(split_address(server.grpc)))
            stack.enter_context(Call(server, "Sync"))
        poll(
            lambda: (
                "torchdog_grpc_calls_in_progress 20\n" in server.request("GET", "/metrics").body
            ),
            lambda: server.log,
        )
        assert call(server, "ListRuns").code == grpc.OK
        assert server.stop() == 0


def test_more_connections_than_descriptors_do_no_lasting_harm(start_server):
    server = start_server(under=["prlimit", "--nofile=100:100"])

    def connect():
        return socket.create_connection(split_address(server.grpc), GIVE_UP_SECONDS)

    def is_greeted():
        with connect() as connection:
            return connection.recv(1) != b""

    with ExitStack() as stack:
        for _ in range(150):
            stack.enter_context(connect())
        assert not is_greeted()
        assert server.get("/api/v1/runs")["runs"] == []
    poll(is_greeted, lambda: server.log)
    assert "closing new gRPC connections" in server.log


def test_health_needs_no_token_and_follows_the_shutdown(server):
    server.token("admin")
    assert call(server, CHECK).message == grpc.SERVING
    assert call(server, CHECK, b"\x0a\x12torchdog.pb.Server").message == grpc.SERVING
    with Call(server, WATCH) as watch:
        watch.send(b"")
        assert watch.next_message() == grpc.SERVING
        server.process.terminate()
        assert watch.next_message() == grpc.NOT_SERVING
    assert server.stop() == 0
