"""The MQTT (3.1.1) and CoAP groups, with as much of a client as they need."""

import itertools
import socket
from contextlib import ExitStack
from functools import partial

from harness.node import PATIENCE
from harness.session import Session

from .client import connect, fill, payload
from .series import Run, Series, expect
from .traffic import CLIENTS
from .workshop import workshop

CONNECT, PUBLISH, PUBLISH_AT_QOS_1, SUBSCRIBE = 0x10, 0x30, 0x32, 0x82
CONNACK, PUBACK, SUBACK = b"\x20\x02\x00\x00", b"\x40\x02\x00\x01", b"\x90\x03\x00\x01\x00"
RETAIN, PACKET_ID = 1, b"\x00\x01"

CONFIRMABLE, ACKNOWLEDGEMENT, POST, CHANGED, CONTINUE = 0x40, 0x60, 0x02, 0x44, 0x5F
URI_PATH, URI_QUERY, BLOCK2, BLOCK1 = 11, 15, 23, 27
BLOCK, BLOCK_EXPONENT = 1024, 6


def _text(text: str) -> bytes:
    return len(text).to_bytes(2) + text.encode()


def _packet(kind: int, *parts: bytes) -> bytes:
    length, head = sum(map(len, parts)), [kind]
    while length > 127:
        length, low = divmod(length, 128)
        head.append(low | 128)
    return b"".join([bytes([*head, length]), *parts])


def _exchange(peer: socket.socket, packets: bytes, answers: bytes) -> None:
    peer.sendall(packets)
    _hear(peer, answers)


def _hear(peer: socket.socket, packets: bytes) -> None:
    expect(packets.startswith(fill(peer, 0, len(packets))), True)


def mqtt_client(port: int, stack: ExitStack, *filters: str) -> socket.socket:
    peer = connect(stack, port)
    hello = _packet(CONNECT, _text("MQTT"), b"\x04\x02\x00\x00", _text(""))
    wishes = (_packet(SUBSCRIBE, PACKET_ID, _text(each), b"\0") for each in filters)
    _exchange(peer, hello + b"".join(wishes), CONNACK + SUBACK * len(filters))
    return peer


def mqtt(session: Session) -> list[Series]:
    client = partial(mqtt_client, workshop(session).node.port_of("mqtt"))

    def passing(sender: socket.socket, hearers: list[socket.socket], packet: bytes) -> Run:
        def run() -> None:
            sender.sendall(packet)
            for peer in hearers:
                _hear(peer, packet)

        return run

    def to_function(size: int, stack: ExitStack) -> Run:
        peer = client(stack)
        packet = _packet(PUBLISH_AT_QOS_1, _text("work/large"), PACKET_ID, payload(size))
        return lambda: _exchange(peer, packet, PUBACK)

    def to_device(size: int, stack: ExitStack) -> Run:
        packet = _packet(PUBLISH, _text("work/out/a"), payload(size))
        return passing(client(stack), [client(stack, "work/out/a")], packet)

    def arrive(count: int, _: ExitStack) -> Run:
        def run() -> None:
            with ExitStack() as stack:
                for n in range(count):
                    client(stack, f"work/out/{n}")

        return run

    def fan_out(count: int, stack: ExitStack) -> Run:
        hearers = [client(stack, "work/out/all") for _ in range(count)]
        return passing(client(stack), hearers, _packet(PUBLISH, _text("work/out/all"), b"on"))

    def fan_in(count: int, stack: ExitStack) -> Run:
        peers = [client(stack) for _ in range(count)]
        packet = _packet(PUBLISH_AT_QOS_1, _text("work/large"), PACKET_ID, b"on")

        def run() -> None:
            for peer in peers:
                peer.sendall(packet)
            for peer in peers:
                _hear(peer, PUBACK)

        return run

    def among(count: int, stack: ExitStack) -> Run:
        filters = [f"work/out/{n}/+" for n in range(count)]
        hearers = [client(stack, *filters[n : n + 100]) for n in range(0, count, 100)]
        return passing(client(stack), hearers[:1], _packet(PUBLISH, _text("work/out/0/a"), b"on"))

    def recall(count: int, stack: ExitStack) -> Run:
        topics = [_text(f"work/out/kept/{n}") for n in range(count)]
        kept = b"".join(_packet(PUBLISH | RETAIN, topic, b"on") for topic in topics)
        keeper = client(stack)
        stack.callback(settle, keeper, b"".join(_packet(PUBLISH | RETAIN, each) for each in topics))
        settle(keeper, kept)

        def run() -> None:
            with ExitStack() as own:
                expect(
                    bytes(fill(client(own, "work/out/kept/#"), 0, len(kept))).count(b"on"), count
                )

        return run

    def settle(peer: socket.socket, packets: bytes) -> None:
        last = _packet(PUBLISH_AT_QOS_1, _text("work/out/last"), PACKET_ID)
        _exchange(peer, packets + last, PUBACK)

    return [
        Series("MQTT to a function", "byte", (0, 1009, 70_001, 16_000_057), to_function),
        Series("MQTT to a client", "byte", (0, 1009, 70_001, 1_000_003), to_device),
        Series("MQTT connect and subscribe", "client", CLIENTS, arrive, warms_up=False),
        Series("MQTT to each", "client", CLIENTS, fan_out),
        Series("MQTT from each", "client", CLIENTS, fan_in),
        Series("MQTT to one", "subscription", (1, 307, 100_003), among, is_flat=True),
        Series("MQTT retained", "message", (1, 101, 10_007), recall),
    ]


def _message(number: int, options: dict[int, bytes], body: bytes = b"") -> bytes:
    """A POST. No option here is longer than 268 bytes, or further than that from the last."""
    message, last = bytes([CONFIRMABLE, POST]) + (number % 65536).to_bytes(2), 0
    for option, value in options.items():
        fields = (option - last, len(value))
        message += bytes([min(fields[0], 13) << 4 | min(fields[1], 13)])
        message += bytes(field - 13 for field in fields if field >= 13) + value
        last = option
    return message + b"\xff" + body if body else message


def _block(index: int, has_more: bool = False) -> bytes:
    return (index << 4 | has_more << 3 | BLOCK_EXPONENT).to_bytes(3)


def coap(session: Session) -> list[Series]:
    port, numbers = workshop(session).node.port_of("coap"), itertools.count()

    def client(stack: ExitStack) -> socket.socket:
        peer = stack.enter_context(socket.socket(type=socket.SOCK_DGRAM))
        peer.settimeout(PATIENCE)
        peer.connect(("127.0.0.1", port))
        return peer

    def post(peer: socket.socket, message: bytes, code: int, ending: bytes) -> None:
        peer.send(message)
        answer = peer.recv(2 * BLOCK)
        expect((answer[0], answer[1], answer.endswith(ending)), (ACKNOWLEDGEMENT, code, True))

    def upload(size: int, stack: ExitStack) -> Run:
        peer, body = client(stack), payload(size)

        def run() -> None:
            for index, start in enumerate(range(0, size, BLOCK)):
                has_more = start + BLOCK < size
                options = {URI_PATH: b"weigh", BLOCK1: _block(index, has_more)}
                message = _message(next(numbers), options, body[start : start + BLOCK])
                post(peer, message, *((CONTINUE, b"") if has_more else (CHANGED, b"\xff%d" % size)))

        return run

    def download(size: int, stack: ExitStack) -> Run:
        peer = client(stack)

        def run() -> None:
            for index, start in enumerate(range(0, size, BLOCK)):
                options = {URI_PATH: b"make", URI_QUERY: b"size=%d" % size, BLOCK2: _block(index)}
                ending = b"\xff" + bytes(min(BLOCK, size - start))
                post(peer, _message(next(numbers), options), CHANGED, ending)

        return run

    def in_turn(count: int, stack: ExitStack) -> Run:
        peers = [client(stack) for _ in range(count)]

        def run() -> None:
            number = next(numbers)
            for peer in peers:
                post(peer, _message(number, {}, b"hi"), CHANGED, b"\xffhi")

        return run

    payloads = (1, 1009, 70_001, 3_000_017)
    return [
        Series("CoAP upload", "byte", payloads, upload),
        Series("CoAP download", "byte", payloads, download),
        Series("CoAP request from each", "client", (1, 23, 487, 4001), in_turn),
    ]
