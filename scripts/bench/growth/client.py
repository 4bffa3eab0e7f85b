"""An HTTP client that copies no body, so that the time is the node's."""

import functools
import mmap
import random
import re
import socket
import ssl
import struct
from contextlib import ExitStack

from harness.node import PATIENCE
from harness.rows import BenchError

MOST = 256 << 20
PERIOD = 65521  # a prime, so that a misplaced piece shows


@functools.cache
def _room() -> memoryview:
    return memoryview(mmap.mmap(-1, MOST, mmap.MAP_PRIVATE))


@functools.lru_cache(maxsize=1)
def payload(size: int) -> bytes:
    return (random.randbytes(PERIOD) * (size // PERIOD + 1))[:size]


def connect(stack: ExitStack, port: int, tls: ssl.SSLContext | None = None) -> socket.socket:
    plain = stack.enter_context(socket.create_connection(("127.0.0.1", port), PATIENCE))
    plain.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return (
        stack.enter_context(tls.wrap_socket(plain, server_hostname="localhost")) if tls else plain
    )


def fill(peer: socket.socket, start: int, size: int) -> memoryview:
    """Reads on until the shared buffer holds `size` bytes. They last until the next read."""
    room = _room()
    while start < size:
        if not (count := peer.recv_into(room[start:size])):
            raise BenchError("the node closed a connection")
        start += count
    return room[:size]


def send(peer: socket.socket, path: str, body: bytes = b"", app: str = "work") -> None:
    head = f"POST {path} HTTP/1.1\r\nHost: {app}.localhost\r\nContent-Length: {len(body)}\r\n\r\n"
    peer.sendall(head.encode(), socket.MSG_MORE * bool(body and type(peer) is socket.socket))
    if body:
        peer.sendall(body)


def receive(peer: socket.socket) -> memoryview:
    """The body of a 200 that has a length."""
    first = b""
    while b"\r\n\r\n" not in first and (more := peer.recv(4096)):
        first += more
    head, _, begun = first.partition(b"\r\n\r\n")
    length = re.search(rb"content-length: (\d+)", head, re.IGNORECASE)
    if not head.startswith(b"HTTP/1.1 200") or not length:
        raise BenchError(f"wrong reply: {first[:500]!r}")
    _room()[: len(begun)] = begun
    return fill(peer, len(begun), int(length[1]))


def hold_stream(stack: ExitStack, port: int, app: str = "work") -> None:
    peer = connect(stack, port)
    # A reset, since a plain close shows only when the function writes.
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    send(peer, "/hold", app=app)
    if not (head := peer.recv(4096)).startswith(b"HTTP/1.1 200"):
        raise BenchError(f"wrong reply: {head!r}")


def ask(peer: socket.socket, path: str, body: bytes = b"", app: str = "work") -> memoryview:
    send(peer, path, body, app)
    return receive(peer)
