"""CoAP at the gateway, with libcoap's client and, where that will not do, packets made by hand."""

import itertools
import os
import random
import re
import signal
import socket
import struct
import subprocess
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path

import pytest
from devices import device, set_key
from fleet import succeed
from harness.node import PATIENCE, Node
from support import KIB, MIB, wait_for, wait_for_log
from test_tls import assert_gateway_rests, gateway

CON, NON, ACK, RST = range(4)
GET, POST, PUT, DELETE = range(1, 5)
HOST, ETAG, PATH, FORMAT, MAX_AGE, QUERY = 3, 4, 11, 12, 14, 15
BLOCK2, BLOCK1, SIZE1, NO_RESPONSE = 23, 27, 60, 258
EXPORT = {"export": {"in": ["x"], "secret": "key"}}


def port_of(node, scheme):
    line = wait_for(lambda: re.search(rf"^ready {scheme}://.*:(\d+)$", node.log, re.MULTILINE))
    return int(line[1])


@pytest.fixture(scope="module")
def node(host_setup):
    options = ["--vmm", host_setup.vmm, "--coap", "127.0.0.1:0", "--coaps", "127.0.0.1:0"]
    with Node(options=options) as node:
        for name in ("one", "two"):
            set_key(node, name, f"key of {name}")
            succeed(node, "deploy", app(name))
        yield node


def app(name):
    return device(
        name,
        EXPORT,
        main={"route": "/", "scale": {"max": 1}},
        small={"route": "/small", "max_body": "2KiB"},
        limited={"route": "/limited", "rate": "1/m", "burst": 1},
    )


def client(node, path, *words, login=None, wait=PATIENCE):
    """What coap-client prints."""
    scheme = "coaps" if login else "coap"
    credentials = ["-u", login[0], "-k", login[1]] if login else []
    url = f"{scheme}://127.0.0.1:{port_of(node, scheme)}{path}"
    command = ["coap-client-openssl", "-B", str(wait), *credentials, *map(str, words), url]
    result = subprocess.run(command, capture_output=True, timeout=2 * PATIENCE)
    return (result.stdout + result.stderr).decode(errors="replace").strip()


@dataclass
class Message:
    type: int
    code: str
    id: int
    options: dict
    payload: bytes

    def number(self, option):
        return int.from_bytes(self.options[option], "big")


def nibble(value):
    if value < 13:
        return value, b""
    return (13, bytes([value - 13])) if value < 269 else (14, struct.pack("!H", value - 269))


def block(number, more=False, exponent=6):
    return (number << 4 | more << 3 | exponent).to_bytes(3, "big").lstrip(b"\0")


class Wire:
    ids = itertools.count(1)

    def __init__(self, node, scheme="coap"):
        self.socket = socket.socket(type=socket.SOCK_DGRAM)
        if scheme == "coaps":  # the port of a session that was never closed would get no answer
            self.socket.bind(("127.0.0.2", 0))
        self.socket.settimeout(PATIENCE)
        self.socket.connect(("127.0.0.1", port_of(node, scheme)))
        self.close = self.socket.close

    def send(self, target, method=GET, payload=b"", options=(), type=CON):
        path, _, query = target.partition("?")
        options = [*options, *((PATH, part.encode()) for part in path.split("/")[1:])]
        options += [(QUERY, part.encode()) for part in query.split("&") if part]
        packet = struct.pack("!BBH", 0x42 | type << 4, method, next(self.ids) % 65536) + b"tk"
        last = 0
        for number, value in sorted(options, key=lambda option: option[0]):
            (delta, more_delta), (size, more_size) = nibble(number - last), nibble(len(value))
            packet += bytes([delta << 4 | size]) + more_delta + more_size + value
            last = number
        packet += b"\xff" + payload if payload else b""
        self.socket.send(packet)
        return packet

    def receive(self):
        data = self.socket.recv(2048)
        first, code, id = struct.unpack_from("!BBH", data)
        rest, number, options = data[4 + (first & 15) :], 0, {}
        while rest and rest[0] != 0xFF:
            delta, size, rest = rest[0] >> 4, rest[0] & 15, rest[1:]
            if delta == 13:
                delta, rest = 13 + rest[0], rest[1:]
            number += delta
            options[number], rest = rest[:size], rest[size:]
        return Message(first >> 4 & 3, f"{code >> 5}.{code & 31:02}", id, options, rest[1:])

    def acknowledge(self, message):
        self.socket.send(struct.pack("!BBH", 0x60, 0, message.id))

    def ask(self, *request, **keys):
        self.send(*request, **keys)
        while (message := self.receive()).code == "0.00" and message.type == ACK:
            continue
        if message.type == CON:
            self.acknowledge(message)
        return message


@pytest.fixture
def wire(node):
    with closing(Wire(node)) as wire:
        yield wire


def test_a_request_reaches_its_route_as_http_would(node, wire):
    shown = client(node, "/a%20b/show?value=1%2B1%262", "-m", "put", "-t", "json", "-A", "cbor")
    assert shown.splitlines() == [
        "one PUT /a b/show [1+1&2]",
        "Content-Type: application/json",
        "Accept: application/cbor",
    ]
    assert client(node, "/show", "-O", "3,two.localhost").startswith("two GET /show")
    assert "cf=999" in client(node, "/show", "-m", "fetch", "-t", 999)
    assert client(node, "/.well-known/core", "-N") == "one GET /.well-known/core []"
    assert wire.ask("/small/../show").payload == b"one GET /show []"


def test_replies_are_mapped(wire):
    for method, status, code in [
        (GET, 200, "2.05"),
        (POST, 200, "2.04"),
        (PUT, 201, "2.01"),
        (DELETE, 204, "2.02"),
        (GET, 304, "2.03"),
        (GET, 302, "5.02"),
        (GET, 404, "4.04"),
        (GET, 418, "4.00"),
        (GET, 508, "5.00"),
    ]:
        assert wire.ask(f"/reply?status={status}", method).code == code
    for type, number in [
        ("application/json; a=b", 50),
        ("a/b+cbor", 60),
        ("text/csv", 0),
        ("a/b", 42),
    ]:
        assert wire.ask(f"/reply?size=1&header=content-type&value={type}").number(FORMAT) == number
    assert wire.ask("/reply").number(MAX_AGE) == 0
    assert wire.ask("/reply?header=Cache-Control&value=public, max-age=7").number(MAX_AGE) == 7
    assert wire.ask("/stream").code == "5.01"
    assert wire.ask("/small/crash").code == "5.02"
    assert wire.ask("/limited/echo").code == "2.05"
    refusal = wire.ask("/limited/echo")
    assert refusal.code == "4.29" and 0 < refusal.number(MAX_AGE) <= 60


@pytest.mark.parametrize(
    "size, block_size, login",
    [(200 * KIB + 1, 1024, None), (1000, 16, None), (100 * KIB, 1024, ("two", "key of two"))],
)
def test_large_bodies_go_in_blocks_both_ways(node, tmp_path, size, block_size, login):
    sent, got = tmp_path / "sent", tmp_path / "got"
    sent.write_bytes(os.urandom(size))
    client(node, "/echo", "-m", "post", "-b", block_size, "-f", sent, "-o", got, login=login)
    assert got.read_bytes() == sent.read_bytes()


def test_blocks_are_checked(wire):
    def upload(number, more=True, size=KIB, options=()):
        return wire.ask("/small/echo", POST, bytes(size), [(BLOCK1, block(number, more)), *options])

    assert [upload(number).code for number in (1, 0, 2, 1)] == ["4.08", "2.31", "4.08", "2.31"]
    refusal = upload(2, more=False, size=1)
    assert (refusal.code, refusal.number(SIZE1)) == ("4.13", 2 * KIB)
    assert upload(0, options=[(SIZE1, b"\x08\x01")]).code == "4.13"
    assert upload(0, size=5).code == "4.00"
    third = [(BLOCK2, block(2))]
    assert wire.ask("/reply?size=2050", options=third).payload == b"xx"
    assert wire.ask("/reply?size=2048", options=third).code == "4.02"
    assert wire.ask("/reply?size=2050", POST, options=third).code == "4.08"


def test_a_message_that_comes_again_is_handled_once(wire):
    before = int(wire.ask("/count").payload)
    packet = wire.send("/count", POST)
    first = wire.receive()
    assert (first.type, int(first.payload)) == (ACK, before + 1)
    assert wire.ask("/echo").code == "2.05"
    wire.socket.send(packet)
    assert wire.receive() == first
    wire.socket.send(wire.send("/count", POST, type=NON))
    assert int(wire.receive().payload) == before + 2
    wire.send("/count", POST, options=[(NO_RESPONSE, b"\x02")])
    assert wire.receive().code == "0.00"
    assert int(wire.ask("/count").payload) == before + 4


def test_a_slow_handler_answers_separately_until_that_is_confirmed(node, wire):
    before = int(wire.ask("/count").payload)
    packet = wire.send("/count?ms=800", POST)
    early = wire.receive()
    assert (early.type, early.code) == (ACK, "0.00")
    wire.socket.send(packet)
    assert wire.receive() == early
    late = wire.receive()
    assert (late.type, int(late.payload)) == (CON, before + 1)
    assert client(node, "/count?ms=600") == str(before + 2)
    assert wire.receive() == late
    wire.acknowledge(late)


def test_a_client_has_only_so_many_requests_under_way(wire):
    for _ in range(33):
        wire.send("/small/count?ms=400", type=NON)
    assert sorted(wire.receive().code for _ in range(33)) == ["2.05"] * 32 + ["5.03"]


def test_malformed_packets_cost_nobody_else(node, wire):
    process, since, chance = gateway(node), len(node.log), random.Random(1)
    assert wire.ask("/a\0b").code == wire.ask("/", options=[(HOST, b"a\r\nb")]).code == "4.00"
    assert wire.ask("/echo", POST, bytes(5000)).type == RST
    with closing(Wire(node)) as plain, closing(Wire(node, "coaps")) as secure:
        options = [(BLOCK1, block(0, True, 0)), (BLOCK2, block(0)), (FORMAT, b"2"), (HOST, b"a")]
        sound = plain.send("/small/echo?a=b", POST, bytes(16), options)
        for _ in range(40):
            for _ in range(50):
                packet = bytearray(sound)
                packet[2:4] = chance.randbytes(2)
                for _ in range(chance.randint(1, 3)):
                    packet[chance.randrange(len(packet))] = chance.randrange(256)
                plain.socket.send(packet[: chance.randint(0, 2 * len(packet))])
            secure.socket.send(hello()[: chance.randrange(70)] + packet)
            assert wire.ask("/echo", POST, b"well").payload == b"well"
    assert gateway(node) == process and node.log[since:] == ""


def test_half_done_transfers_make_room_for_those_that_move(node, wire):
    def part(wire, number):
        return wire.ask(f"/reply?size={12 * MIB}", POST, options=[(BLOCK2, block(number))]).code

    with ExitStack() as stack:
        idlers = [stack.enter_context(closing(Wire(node))) for _ in range(12)]
        assert part(wire, 0) == "2.04"
        for number, idler in enumerate(idlers, 1):
            assert part(idler, 0) == part(wire, number) == "2.04"
        assert (part(idlers[0], 1), part(idlers[-1], 1)) == ("4.08", "2.04")


def test_a_key_reaches_only_its_own_app(node):
    login = ("two", "key of two")
    assert client(node, "/show", login=login).startswith("two GET")
    assert client(node, "/show", "-O", "3,one.localhost", login=login).startswith("4.04")
    for wrong in [("two", "key of one"), ("nobody", "key of one")]:
        assert "GET" not in client(node, "/show", login=wrong, wait=1)


class Session:
    """One DTLS session, through OpenSSL's client."""

    def __init__(self, node, app, key, *words):
        address = f"127.0.0.1:{port_of(node, 'coaps')}"
        command = ["openssl", "s_client", "-dtls1_2", "-quiet", "-connect", address, *words]
        command += ["-psk_identity", app, "-psk", key.encode().hex()]
        self.process = subprocess.Popen(
            ["timeout", str(PATIENCE), *command], stdin=subprocess.PIPE, stdout=subprocess.PIPE
        )

    def code(self):
        os.write(
            self.process.stdin.fileno(),
            struct.pack("!BBH", 0x50, GET, next(Wire.ids)) + b"\xb4echo",
        )
        code = os.read(self.process.stdout.fileno(), 2048)[1]
        return f"{code >> 5}.{code & 31:02}"

    def close(self):
        self.process.terminate()
        self.process.communicate()


def test_a_session_ends_with_its_key_and_is_never_resumed(node, tmp_path):
    saved = tmp_path / "session"
    set_key(node, "three", "old")
    succeed(node, "deploy", app("three"))
    with closing(Session(node, "three", "old", "-sess_out", saved)) as session:
        assert session.code() == "2.05"
        set_key(node, "three", "new")
        succeed(node, "deploy", app("three"))
        assert session.code() == "4.01"
        assert session.process.wait() == 0
    with closing(Session(node, "three", "new", "-sess_in", saved)) as session:
        assert session.code() == "2.05"


def hello(cookie=b""):
    """A DTLS 1.2 ClientHello for TLS_PSK_WITH_AES_128_GCM_SHA256."""
    body = b"\xfe\xfd" + bytes(33) + bytes([len(cookie)]) + cookie + b"\0\2\0\xa8\1\0"
    size, serial = len(body).to_bytes(3, "big"), bool(cookie)
    message = b"\1" + size + struct.pack("!H", serial) + bytes(3) + size + body
    return b"\x16\xfe\xfd" + struct.pack("!QH", serial, len(message)) + message


def test_half_done_handshakes_make_room_for_new_ones(node):
    def begin(wire):
        """The type of the server's first message."""
        wire.socket.send(hello())
        while (challenge := wire.socket.recv(2048))[0] != 0x16 or challenge[13] != 3:
            continue
        assert len(challenge) <= len(hello())
        wire.socket.send(hello(challenge[28:]))
        return wire.socket.recv(2048)[13]

    with ExitStack() as stack:
        session = stack.enter_context(closing(Session(node, "one", "key of one")))
        assert session.code() == "2.05"
        idlers = [stack.enter_context(closing(Wire(node, "coaps"))) for _ in range(300)]
        assert {begin(idler) for idler in idlers} == {2}
        assert begin(idlers[0]) == 2, "its first handshake should have been dropped"
        assert client(node, "/show", login=("one", "key of one")).startswith("one GET")
        assert session.code() == "2.05"


def test_the_ports_are_the_nodes_own_and_outlast_a_gateway(node):
    os.kill(gateway(node), signal.SIGKILL)
    wait_for_log(node, "the gateway has ended")
    assert node.request("/echo").status == 200
    assert client(node, "/show") == client(node, "/show", login=("one", "key of one")) != ""
    with socket.socket(type=socket.SOCK_DGRAM) as rival, pytest.raises(OSError, match="in use"):
        rival.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        rival.bind(("127.0.0.1", port_of(node, "coap")))
    assert_gateway_rests(node)
    with pytest.raises(RuntimeError, match="in use; choose another address with --coaps"):
        Node(options=["--coaps", f"127.0.0.1:{port_of(node, 'coap')}"])


def test_plain_coap_is_for_loopback_only():
    with pytest.raises(RuntimeError, match="serves only loopback.*--coaps"):
        Node(options=["--coap", "0.0.0.0:0"])


def test_only_a_node_with_coap_loads_the_library(node):
    def has_library(node):
        return "libcoap" in Path(f"/proc/{gateway(node)}/maps").read_text()

    with Node() as without:
        assert has_library(node) and not has_library(without)
