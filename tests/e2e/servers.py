"""Runs the real torchdog-server for a project."""

import json
import os
import re
import socket
import time
import uuid
from contextlib import closing, suppress
from http.client import HTTPConnection, HTTPMessage, HTTPSConnection
from pathlib import Path
from typing import NamedTuple

from harness import GIVE_UP_SECONDS, ROOT

SERVER = Path(os.environ.get("TEST_TORCHDOG_SERVER", ROOT / "build/bin/torchdog-server")).resolve()
LISTENING = re.compile(r"listening: gRPC on (\S+), HTTP on https?://(\S+)\n")
ANY_PORTS = ["--grpc", "127.0.0.1:0", "--http", "127.0.0.1:0"]


class Reply(NamedTuple):
    status: int
    headers: HTTPMessage
    body: str

    @property
    def json(self):
        return json.loads(self.body)


def poll(function, describe):
    """The first true value of `function`, for what has no handshake."""
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while not (value := function()):
        assert time.monotonic() < deadline, describe()
        time.sleep(0.05)
    return value


def await_listening(running):
    """The gRPC and HTTP addresses of a server that has been spawned."""

    def listening():
        ended = running.process.poll() is not None
        log = running.log.read_text(errors="replace")
        assert not ended, log
        return LISTENING.search(log)

    return poll(listening, running.log.read_text).groups()


def split_address(address):
    host, _, port = address.rpartition(":")
    return host.strip("[]"), int(port)


class Server:
    """A running server. `grpc` and `http` are HOST:PORT, and `tls` is a client's SSLContext."""

    def __init__(self, project, *args, under=(), tls=None, env=None):
        self.data = project.path / f".data-{uuid.uuid4().hex[:8]}"
        self.grpc = self.http = "127.0.0.1:0"
        self.process = None
        self._project = project
        self._args = args
        self._under = under
        self._tls = tls
        self._env = env
        self._logs = []
        self._reservations = []
        self.start()

    @property
    def log(self):
        """What it has logged, over all its starts."""
        return "".join(path.read_text(errors="replace") for path in self._logs)

    def start(self):
        """Start it, on the ports and the data that it had before, and wait until it listens."""
        where = ["--data", self.data, "--grpc", self.grpc, "--http", self.http]
        running = self._project.spawn(*self._under, SERVER, *where, *self._args, env=self._env)
        self.process = running.process
        self._logs.append(running.log)
        self.grpc, self.http = await_listening(running)
        self._release_ports()

    def stop(self):
        """Ask it to shut down, and return its exit status."""
        self.process.terminate()
        return self._wait()

    def kill(self):
        self.process.kill()
        self._wait()

    def close(self):
        self.process.kill()
        self.process.wait()
        self._release_ports()
        print(self.log)

    def command(self, *words):
        """Run one of its subcommands on its data."""
        return self._project.spawn(SERVER, *words, "--data", self.data).wait()

    def token(self, role, name=None):
        """Make a token. From then on, every call needs one."""
        result = self.command("token", "create", name or uuid.uuid4().hex, "--role", role)
        assert result.status == 0
        return re.search(r"tdog_\w+", result.output).group()

    def connect(self):
        if self._tls:
            return HTTPSConnection(self.http, timeout=GIVE_UP_SECONDS, context=self._tls)
        return HTTPConnection(self.http, timeout=GIVE_UP_SECONDS)

    def request(self, verb, path, body=None, token=None, headers=None):
        """A body that is not text or bytes is sent as JSON."""
        usual = {"Authorization": f"Bearer {token}"} if token else {}
        if body is not None:
            usual["Content-Type"] = "application/json"
            body = body if isinstance(body, (str, bytes)) else json.dumps(body)
        with closing(self.connect()) as connection:
            connection.request(verb, path, body, usual | (headers or {}))
            response = connection.getresponse()
            return Reply(response.status, response.headers, response.read().decode())

    def get(self, path, token=None):
        reply = self.request("GET", path, token=token)
        assert reply.status == 200, reply.body
        return reply.json

    def post(self, path, body=None, token=None):
        reply = self.request("POST", path, body, token)
        assert reply.status == 200, reply.body
        return reply.json

    def until(self, path, predicate, token=None):
        """Wait until a route exists and its JSON meets `predicate`, and return that."""

        def attempt():
            reply = self.request("GET", path, token=token)
            assert reply.status in (200, 404), reply.body
            return reply.status == 200 and predicate(reply.json) and reply

        return poll(attempt, lambda: self.request("GET", path, token=token).body).json

    def _wait(self):
        status = self.process.wait(GIVE_UP_SECONDS)
        # A socket that is bound but does not listen keeps other tests off the port.
        for address in (self.grpc, self.http):
            reservation = socket.socket()
            reservation.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            with suppress(OSError):
                reservation.bind(split_address(address))
            self._reservations.append(reservation)
        return status

    def _release_ports(self):
        while self._reservations:
            self._reservations.pop().close()
