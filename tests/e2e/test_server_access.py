"""Tokens and TLS, on both ports."""

import ssl
import subprocess
from contextlib import closing
from http.client import HTTPConnection

import pytest
import raw_grpc as grpc
from servers import ANY_PORTS, SERVER, await_listening

MATRIX = {"key": "nightly", "cells": [{"wanted": {"suite": "core"}}]}
# Nothing outside the test can reach a port in here.
OWN_NETWORK = ["unshare", "-rn", "sh", "-c", 'ip link set lo up && exec "$@"', "-"]


@pytest.fixture
def folder(project):
    """A finished run."""
    project.write("test_a.py", "def test_it(): pass")
    return project.run().folder


@pytest.fixture(scope="module")
def keys(tmp_path_factory):
    """The authorities `ca` and `other`, and `server`, for which the first vouches."""
    path = tmp_path_factory.mktemp("keys")

    def make(name, *words):
        kind = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        files = ["-keyout", f"{name}.key", "-out", f"{name}.pem", "-subj", f"/CN={name}"]
        command = ["openssl", "req", "-x509", *kind, *files, *words]
        subprocess.run(command, cwd=path, check=True, capture_output=True)

    for name in ("ca", "other"):
        make(name, "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", "basicConstraints=CA:FALSE", "-addext", "subjectAltName=IP:127.0.0.1"]
    make("server", "-CA", "ca.pem", "-CAkey", "ca.key", *leaf)
    return path


def test_each_role_may_do_what_those_below_it_may(server):
    tokens = [None, "tdog_guess", *map(server.token, ("read", "run", "admin"))]

    def statuses(verb, path, body=None):
        return [server.request(verb, path, body, token).status for token in tokens]

    assert statuses("GET", "/healthz") == [200] * 5
    assert statuses("GET", "/metrics") == [401, 401, 200, 200, 200]
    assert statuses("GET", "/api/v1/runs") == [401, 401, 200, 200, 200]
    assert statuses("POST", "/api/v1/runs", MATRIX) == [401, 401, 403, 200, 200]
    assert statuses("POST", "/api/v1/runs/nightly/cancel") == [401, 401, 403, 403, 200]
    codes = [grpc.call(server, "Cancel", b"\x0a\x07nightly", token).code for token in tokens]
    assert codes == [grpc.UNAUTHENTICATED] * 2 + [grpc.PERMISSION_DENIED] * 2 + [grpc.OK]


def test_an_agent_needs_a_token_for_running(project, server, folder):
    reader, runner = server.token("read", "viewer"), server.token("run")

    for token, status, words in [
        ("", 2, "needs a token"),
        (reader, 2, "'viewer' has the role read, and this needs run"),
        (runner, 0, ""),
    ]:
        upload = ["upload", "--server", server.grpc, "--run", "a", folder]
        result = project.torchdog(*upload, env={"TORCHDOG_TOKEN": token})
        assert (result.status, words in result.output) == (status, True)
    assert server.get("/api/v1/runs/a", reader)["counts"] == {"passed": 1}

    token_file = project.write("token", runner + "\r\n")
    shared = project.run("--server", server.grpc, "--run", "b", "--token-file", token_file)
    assert shared.status == 0
    assert server.get("/api/v1/runs/b", reader)["counts"] == {"passed": 1}


def test_revoking_is_immediate_and_does_not_open_the_server(server):
    token = server.token("admin", "ops")
    server.get("/api/v1/runs", token)
    assert server.command("token", "create", "ops", "--role", "read").status == 2
    assert server.command("token", "revoke", "ops").status == 0
    assert "'ops' has been revoked" in server.request("GET", "/api/v1/runs", token=token).body
    assert grpc.call(server, "ListRuns", token=token).code == grpc.UNAUTHENTICATED
    assert server.command("token", "revoke", "ops").status == 2

    server.stop()
    server.start()
    refused = server.request("GET", "/api/v1/runs")
    assert (refused.status, refused.headers["WWW-Authenticate"]) == (401, "Bearer")
    server.get("/api/v1/runs", server.token("read", "ops"))
    _, old, new = (line.split() for line in server.command("token", "list").output.splitlines())
    assert (old[:2], old[3] != "-") == (["ops", "admin"], True)
    assert (new[:2], new[3]) == (["ops", "read"], "-")


def test_a_token_is_neither_stored_nor_logged(start_server):
    server = start_server("--log-level", "debug")
    token = server.token("read")
    server.get("/api/v1/runs", token)
    grpc.call(server, "Sync", token=token)
    secret = token.removeprefix("tdog_")
    assert len(secret) == 64
    assert secret not in server.log + server.command("token", "list").output
    stored = b"".join(path.read_bytes() for path in server.data.iterdir())
    assert secret.encode() not in stored
    assert bytes.fromhex(secret) not in stored
    assert server.data.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("port", ["--grpc", "--http"])
def test_listening_beyond_loopback_needs_a_token(project, port):
    if subprocess.run([*OWN_NETWORK, "true"]).returncode != 0:
        pytest.skip("cannot make a network namespace")
    words = [*OWN_NETWORK, SERVER]
    refused = project.spawn(*words, port, "0.0.0.0:7000").wait()
    assert refused.status == 2
    advice = refused.output.splitlines()[-1].split()
    assert project.spawn(SERVER, *advice[1:]).wait().status == 0

    running = project.spawn(*words, port, "0.0.0.0:7000")
    await_listening(running)
    running.process.terminate()
    result = running.wait()
    assert result.status == 0
    assert "warning 0.0.0.0:7000 is beyond loopback and has no TLS" in result.output


def test_tls_with_an_authority_of_ones_own(project, start_server, keys, folder):
    trust = ssl.create_default_context(cafile=keys / "ca.pem")
    server = start_server(
        "--tls-cert", keys / "server.pem", "--tls-key", keys / "server.key", tls=trust
    )
    upload = ["upload", "--server", server.grpc, "--run", "a", "--tls-ca", keys / "ca.pem", folder]
    assert project.torchdog(*upload).status == 0
    assert server.get("/api/v1/runs/a")["counts"] == {"passed": 1}
    assert server.request("POST", "/api/v1/runs", " " * (2 << 20)).status == 413
    for address in (server.grpc, server.http):
        with closing(HTTPConnection(address)) as plain:
            plain.request("GET", "/healthz")
            with pytest.raises(ConnectionError):
                plain.getresponse()
    assert server.stop() == 0


def test_unusable_keys_are_explained(project, keys):
    locked = project.path / "locked.key"
    lock = [
        "pkey",
        "-in",
        keys / "server.key",
        "-aes256",
        "-passout",
        "pass:secret",
        "-out",
        locked,
    ]
    subprocess.run(["openssl", *lock], check=True)
    for certificate, key, words in [
        ("missing.pem", "server.key", "No such file"),
        ("server.key", "server.pem", "server.key holds no certificate"),
        ("server.pem", "other.key", "other.key is not the key"),
        ("server.pem", locked, "passphrase"),
    ]:
        files = ["--tls-cert", keys / certificate, "--tls-key", keys / key]
        result = project.spawn(SERVER, *ANY_PORTS, *files).wait()
        assert (result.status, words in result.output) == (2, True)
