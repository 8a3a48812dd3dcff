"""Enough of HTTP/2 to make one gRPC call, including those that no library would make."""

import socket
import struct
from typing import NamedTuple
from urllib.parse import unquote

from harness import GIVE_UP_SECONDS
from servers import split_address

OK, INVALID_ARGUMENT, NOT_FOUND, PERMISSION_DENIED, RESOURCE_EXHAUSTED = 0, 3, 5, 7, 8
UNIMPLEMENTED, UNAVAILABLE, UNAUTHENTICATED = 12, 14, 16
SERVING, NOT_SERVING = b"\x08\x01", b"\x08\x02"

DATA, HEADERS, RESET, SETTINGS, PING, WINDOW_UPDATE = 0, 1, 3, 4, 6, 8
END_STREAM = ACK = 1
END_HEADERS = 4
FIRST_WINDOW = 65535


class Answer(NamedTuple):
    code: int
    text: str
    message: bytes


def read_headers(block):
    """With no table to refer to, gRPC spells out every header but the HTTP status."""
    block = bytearray(block)

    def take_text():
        size, shift = block.pop(0), 0
        more = size == 127
        while more:
            byte = block.pop(0)
            size, shift, more = size + ((byte & 127) << shift), shift + 7, byte > 127
        text = block[:size].decode()
        del block[:size]
        return text

    found = {}
    while block:
        if block.pop(0) in (0x00, 0x10, 0x40):
            name = take_text()
            found[name] = take_text()
    return found


class Call:
    """A call whose headers have been sent."""

    def __init__(self, server, method, headers=None):
        self._socket = socket.create_connection(split_address(server.grpc), GIVE_UP_SECONDS)
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._input = self._socket.makefile("rb")
        self._windows = [FIRST_WINDOW, FIRST_WINDOW]  # Of the connection, and of stream 1.
        self._first_window = FIRST_WINDOW
        self._headers = {}
        self._data = b""
        self._ended = False
        self._socket.sendall(b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")
        self._send(SETTINGS, 0, 0, struct.pack(">HI", 1, 0))  # No table of headers.
        self._receive()
        fields = {
            ":method": "POST",
            ":scheme": "http",
            ":path": method if method.startswith("/") else f"/torchdog.pb.Server/{method}",
            ":authority": server.grpc,
            "content-type": "application/grpc",
            "te": "trailers",
        } | (headers or {})
        block = "".join(f"\0{len(k):c}{k}{len(v):c}{v}" for k, v in fields.items())
        self._send(HEADERS, END_HEADERS, 1, block.encode())

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self._input.close()
        self._socket.close()

    def send(self, message, compressed=False):
        rest = memoryview(struct.pack(">?I", compressed, len(message)) + message)
        while rest and not self._ended:
            size = min(len(rest), 16384, *self._windows)
            if size <= 0:
                self._receive()
                continue
            self._send(DATA, END_STREAM if size == len(rest) else 0, 1, rest[:size])
            self._windows = [window - size for window in self._windows]
            rest = rest[size:]

    def next_message(self):
        """Of a stream of small ones."""
        while not self._data and not self._ended:
            self._receive()
        message, self._data = self._data[5:], b""
        return message

    def answer(self):
        while not self._ended:
            self._receive()
        code = int(self._headers.get("grpc-status", -1))
        return Answer(code, unquote(self._headers.get("grpc-message", "")), self._data[5:])

    def _send(self, kind, flags, stream, payload):
        head = len(payload).to_bytes(3, "big") + struct.pack(">BBI", kind, flags, stream)
        self._socket.sendall(head + payload)

    def _receive(self):
        head = self._input.read(9)
        if not head:
            self._ended = True
            return
        kind, flags, stream = struct.unpack(">BBI", head[3:])
        payload = self._input.read(int.from_bytes(head[:3], "big"))
        if kind == DATA:
            self._data += payload
        elif kind == HEADERS:
            self._headers |= read_headers(payload)
        elif kind == WINDOW_UPDATE:
            self._windows[stream] += int.from_bytes(payload, "big")
        elif kind == PING and not flags & ACK:
            self._send(PING, ACK, 0, payload)
        elif kind == SETTINGS and not flags & ACK:
            window = dict(struct.iter_unpack(">HI", payload)).get(4, self._first_window)
            self._windows[1] += window - self._first_window
            self._first_window = window
            self._send(SETTINGS, ACK, 0, b"")
        self._ended = kind == RESET or (kind == HEADERS and bool(flags & END_STREAM))


def call(server, method, message=b"", token=None, headers=None):
    usual = {"authorization": f"Bearer {token}"} if token else {}
    with Call(server, method, usual | (headers or {})) as one:
        one.send(message)
        return one.answer()
