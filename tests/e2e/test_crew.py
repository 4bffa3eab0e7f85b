"""The gateway with its crew of threads always on, and more of them than there are cores."""

import random
import socket
import ssl
import struct
import time
from http.client import parse_headers
from pathlib import Path

import pytest
from harness.node import PATIENCE, Node
from harness.processes import gateway_of
from outside import certify
from support import APPS, KIB, MIB, at_once, wait_for

THREADS = 4
SIZES = [0, 1, 100, 16 * KIB, 64 * KIB - 1, 64 * KIB + 1, 300 * KIB]


@pytest.fixture(scope="module")
def node(host_setup, tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    root = certify(tmp_path_factory.mktemp("authority") / "root.crt")
    certify(folder / "default.crt", "DNS:localhost", root)
    options = ["--tls", "127.0.0.1:0", "--certificates", folder, "--gateway-threads", str(THREADS)]
    with host_setup.start(APPS / "http", APPS / "streams", options=options) as node:
        node.context = ssl.create_default_context(cafile=root)
        yield node


def connect(node, in_tls):
    port = node.tls_port if in_tls else node.port
    plain = socket.create_connection(("127.0.0.1", port), PATIENCE)
    return node.context.wrap_socket(plain, server_hostname="localhost") if in_tls else plain


def post(body):
    return b"POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n" % len(body) + body


def receive(stream):
    assert stream.readline() == b"HTTP/1.1 200 OK\r\n"
    return stream.read(int(parse_headers(stream)["Content-Length"]))


def crew_times(node):
    """The nanoseconds that each helper has run for."""
    threads = sorted(Path(f"/proc/{gateway_of(node)}/task").iterdir())
    crew = [thread for thread in threads if (thread / "comm").read_text() == "crew\n"]
    return [int((thread / "schedstat").read_text().split()[0]) for thread in crew]


def test_each_connection_keeps_its_order_while_others_break_off(node):
    def converse(number):
        chance = random.Random(number)
        with connect(node, number % 2) as client, client.makefile("rb") as stream:
            for size in [*chance.sample(SIZES, len(SIZES)), 3 * MIB]:
                # Small ones go first, so that no reply has to be read before all is sent.
                bodies = [*(chance.randbytes(50) for _ in range(10)), chance.randbytes(size)]
                client.sendall(b"".join(map(post, bodies)))
                assert [receive(stream) for _ in bodies] == bodies
                with connect(node, number % 3) as quitter:
                    quitter.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
                    quitter.sendall(post(bodies[-1])[: chance.randrange(2 * size + 100)])

    gateway, before = gateway_of(node), crew_times(node)
    at_once(24, converse)
    assert gateway_of(node) == gateway
    assert sum(crew_times(node)) > sum(before)


def test_streams_arrive_whole(node):
    count, size = 40, 30 * KIB
    request = b"GET /parts?count=%d&size=%d HTTP/1.0\r\nHost: streams.localhost\r\n\r\n"
    expected = b"start" + b"".join(bytes([n]) * size for n in range(count))

    def fetch(number):
        with connect(node, number % 2) as client, client.makefile("rb") as stream:
            client.sendall(request % (count, size))
            return stream.read().partition(b"\r\n\r\n")[2]

    assert all(body == expected for body in at_once(8, fetch))


def test_crew_sleeps_without_work(node):
    def sleeps():
        before = crew_times(node)
        time.sleep(0.1)
        return len(before) == THREADS - 1 and crew_times(node) == before

    wait_for(sleeps)


def test_gateway_that_is_not_the_limit_has_no_crew():
    with Node(APPS / "http") as node:
        for _ in range(4):
            assert node.request("/reply?sleep=100").status == 200
        assert not crew_times(node)
