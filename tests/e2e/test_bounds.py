"""What devices, outside services and images can make a node hold."""

import json
import select
import socket
import struct
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress

import mqtt_wire
import pytest
import test_coap as coap
from devices import set_key
from fleet import succeed
from harness.node import PATIENCE, ROOT, Node
from harness.processes import pool_of
from mqtt_wire import packet, sized, varint
from setups import variant
from soak.census import buffers_owned
from support import APPS, KIB, MIB, wait_for, wait_for_log
from test_outbound import app_of, call

TOO_LARGE, OVER_QUOTA = 0x95, 0x97


def relay(name):
    keys = {"binary": "relay.img", "route": "/", "topics": ["in/#"], "scale": {"max": 1}}
    functions = {"relay": keys | {"concurrency": 200, "timeout": "120s"}}
    export = {"in": ["in/#", "both/#"], "out": ["both/#"], "secret": "key"}
    folder = variant(APPS / "mqtt", name, functions)
    manifest = {"app": name, "export": export, "functions": functions}
    (folder / "sure.yaml").write_text(json.dumps(manifest))
    return folder


@pytest.fixture(scope="module")
def server():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        listener.settimeout(PATIENCE)
        yield listener


@pytest.fixture(scope="module")
def node(host_setup, server):
    options = ["--vmm", host_setup.vmm, "--allow-outbound", "127.0.0.1/32"]
    for listener in ("--mqtt", "--coap", "--coaps"):
        options += [listener, "127.0.0.1:0"]
    with Node(options=options) as node:
        url = f"http://127.0.0.1:{server.getsockname()[1]}"
        succeed(node, "deploy", app_of("first", {"api": {"url": url}}))
        for name in ("greedy", "modest"):
            set_key(node, name, name)
            succeed(node, "deploy", relay(name))
        yield node


def steps_held(node):
    """In the first app's pool. All of its max_body would be 16."""
    with pool_of(node, "first").open("rb") as pool:
        return buffers_owned(pool.fileno())


def test_an_outside_reply_takes_room_only_as_it_comes(node, server):
    wait_for(lambda: not steps_held(node))
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(call, node, "api", app="first")
        with server.accept()[0] as connection:
            connection.recv(4 * KIB)
            connection.sendall(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n" % (32 * MIB))
            connection.sendall(bytes(100 * KIB))
            wait_for(lambda: steps_held(node))
            node.request(app="modest")  # so the gateway is not in the middle of a claim
            assert steps_held(node) == 1
        assert reply.result().text == "ECONNRESET"


def test_a_coap_upload_takes_room_only_as_it_comes(node):
    wait_for(lambda: not steps_held(node))
    with closing(coap.Wire(node)) as wire:
        for number in range(100):
            options = [(coap.BLOCK1, coap.block(number, True)), (coap.SIZE1, b"\2\0\0\0")]
            assert wire.ask("/any", coap.POST, bytes(KIB), options).code == "2.31"
        assert steps_held(node) == 1
        assert wire.ask("/any", coap.POST, b"", [(coap.BLOCK1, coap.block(100))]).code != "2.31"


def test_refused_handshakes_leave_nothing_behind(node):
    """What they left would count as handshakes under way, and push a real one out."""
    login, alert = ("modest", "modest"), 0x15
    with closing(coap.Wire(node, "coaps")) as wire:
        wire.socket.send(coap.hello())
        cookie = wire.socket.recv(2048)[28:]
        without_cipher = coap.hello(cookie).removesuffix(b"\xa8\1\0") + b"\1\1\0"
        for _ in range(1000):
            wire.socket.send(without_cipher)
            assert wire.socket.recv(2048)[0] == alert
    assert coap.client(node, "/", login=login, wait=10).isdigit()


@pytest.fixture
def dial(node):
    with ExitStack() as wires:
        yield lambda: wires.enter_context(closing(mqtt_wire.Wire(node.port_of("mqtt"))))


@pytest.fixture
def device(dial):
    def connected(app="greedy"):
        wire = dial()
        assert wire.connect(login=(app, app)) == 0
        return wire

    return connected


@pytest.fixture
def stuck(node):
    """Handlers of greedy/in/wait do not return. Yields what lets them."""

    def release():
        return int(node.request("/?gate=open", app="greedy").text)

    node.request("/?gate=shut", app="greedy")
    yield release
    release()


def test_an_apps_unfinished_packets_are_bounded(node, device):
    def send_large(app):
        return device(app).publish(f"{app}/in/count", bytes(15 * MIB))

    unfinished = b"\x30" + varint(16 * MIB - 5) + bytes(15 * MIB)
    hoarders = []
    while len(hoarders) * 15 <= 256 and "too much at once" not in node.log:
        hoarders.append(device())
        with suppress(ConnectionError):
            hoarders[-1].send(unfinished)
    wait_for_log(node, "its app's clients are sending too much at once")
    assert len(hoarders) > 10
    assert send_large("modest") == 0

    for hoarder in hoarders:
        with suppress(OSError):
            hoarder.socket.shutdown(socket.SHUT_WR)
            hoarder.last_words()
    assert send_large("greedy") == 0


def test_an_apps_events_under_way_are_bounded(device, stuck):
    for _ in range(256 // 15 + 1):
        wire = device()
        wire.send(wire.publication("greedy/in/wait", bytes(15 * MIB), id=1))
        wire.messages_so_far()
    assert device().publish("greedy/in/count") == OVER_QUOTA
    assert device("modest").publish("modest/in/count") == 0
    stuck()
    wait_for(lambda: device().publish("greedy/in/count") == 0)


def test_a_publisher_with_a_few_large_events_under_way_is_not_read(device, stuck):
    wire = device()
    flood, sent = memoryview(wire.publication("greedy/in/wait", bytes(MIB)) * 64), 0
    while sent < len(flood) and select.select([], [wire.socket], [], 0.3)[1]:
        sent += wire.socket.send(flood[sent:])
    assert sent < len(flood)


def test_a_clients_subscriptions_are_bounded(device):
    wire, filters = device(), [f"greedy/both/room/{number}" for number in range(1024)]
    codes = [code for at in range(0, 1024, 128) for code in wire.subscribe(*filters[at : at + 128])]
    assert 400 < codes.count(0) < 600 and codes[-1] == OVER_QUOTA
    assert device().subscribe(filters[-1]) == [0]

    wire.send(packet(0xA2, b"\0\1\0" + sized(filters[0]) + sized(filters[1])))
    assert wire.receive()[0] == mqtt_wire.UNSUBACK
    assert wire.subscribe(filters[-1]) == [0]
    wire.send(packet(0x82, b"\0\1\0" + (sized(filters[2]) + b"\0") * 129))
    assert wire.last_words() == OVER_QUOTA


def test_each_part_of_a_packet_is_bounded(dial, device):
    assert dial().connect(id="a" * 256) == 0
    assert dial().connect(id="a" * 257) == 0x85
    stranger = dial()
    stranger.send(b"\x10" + varint(32 * KIB))
    assert select.select([stranger.socket], [], [], 5)[0], "it waits for the rest"

    assert device().publish("greedy/both/" + "a" * 1018, bytes(MIB)) == 0
    unseen = b"\x26" + sized("not a header") + sized("a" * 32 * KIB)
    for reason, topic, more in [
        (0x90, "both/" + "a" * 1019, {}),
        (TOO_LARGE, "both/a", {"payload": bytes(MIB + 1)}),
        (TOO_LARGE, "in/count", {"properties": unseen}),
    ]:
        wire = device()
        wire.send(wire.publication(f"greedy/{topic}", id=1, **more))
        assert wire.receive()[1][0] == reason


def test_an_apps_images_may_only_take_so_much_once_loaded(tmp_path):
    """Each has 15 GiB of zeros, which cost the node 30 MiB of page tables."""
    image = bytearray((ROOT / "images/hello/hello.img").read_bytes())
    (headers,), (count,) = struct.unpack_from("Q", image, 32), struct.unpack_from("H", image, 56)
    loads = [
        at for at in range(headers, headers + 56 * count, 56) if image[at : at + 4] == b"\1\0\0\0"
    ]
    struct.pack_into("Q", image, loads[-1] + 40, 15 << 30)
    (folder := tmp_path / "app").mkdir()
    (folder / "large.img").write_bytes(image)
    functions = {f"f{i}": {"binary": "large.img", "memory": "16GiB"} for i in range(80)}
    (folder / "sure.yaml").write_text(json.dumps({"app": "large", "functions": functions}))
    with Node() as node:
        result = node.command("deploy", folder)
        assert result.returncode and b"take over 2 GiB once loaded" in result.stderr
        assert node.request().status == 404
