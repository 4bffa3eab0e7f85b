"""MQTT at the gateway, with mosquitto's clients, Paho and packets made by hand."""

import os
import queue
import resource
import select
import signal
import struct
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import paho.mqtt.client as paho
import pytest
from harness.cluster import Cluster
from harness.node import PATIENCE, Node
from mqtt_wire import DISCONNECT, PING, PUBACK, PUBLISH, UNSUBACK, Wire, packet, sized, varint
from outside import certify
from paho.mqtt.packettypes import PacketTypes
from paho.mqtt.properties import Properties
from setups import prebuilt
from support import APPS, KIB, MIB, sure_through, wait_for, wait_for_log
from test_tls import gateway

LOGIN = ("mqtt", "pässword of mqtt")
OTHER = ("other", "password of other")
VERSIONS = [4, 5]


def set_secret(node, app, secret):
    node.command("secret", "set", app, "device_key", stdin=secret.encode()).check_returncode()


def deploy(node, login):
    set_secret(node, *login)
    node.command("deploy", prebuilt(APPS / "mqtt"), "--app", login[0]).check_returncode()


@pytest.fixture(scope="module")
def node(host_setup, tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    root = certify(tmp_path_factory.mktemp("root") / "root.crt")
    certify(folder / "default.crt", "DNS:localhost", root)
    options = ["--mqtt", "127.0.0.1:0", "--mqtts", "127.0.0.1:0", "--certificates", folder]
    with serve(host_setup, options) as node:
        deploy(node, LOGIN)
        deploy(node, OTHER)
        node.root = root
        node.mute = Wire(node.port_of("mqtt"))  # it waits while the other tests run
        yield node


def serve(setup, options, **more):
    return Node(options=["--vmm", setup.vmm, "--accel", setup.accel, *options], **more)


@pytest.fixture
def dial():
    with ExitStack() as wires:
        yield lambda node, *more: wires.enter_context(closing(Wire(node.port_of("mqtt"), *more)))


@pytest.fixture
def client(node, dial):
    def connected(*filters, version=5, options=0, buffer=None, **more):
        wire = dial(node, version, buffer)
        assert wire.connect(**more) == 0
        assert not filters or max(wire.subscribe(*filters, options=options)) < 2
        return wire

    return connected


def ask(node, query="", body=None):
    return int(node.request(f"/?{query}", body, app="mqtt").text)


@pytest.mark.parametrize("scheme", ["mqtt", "mqtts"])
@pytest.mark.parametrize("version", ["mqttv311", "mqttv5"])
def test_mosquittos_clients_reach_a_function_and_hear_from_it(node, scheme, version, tmp_path):
    words = ["-h", "localhost", "-p", str(node.port_of(scheme)), "-V", version, "-q", "1"]
    words += ["-u", LOGIN[0], "-P", LOGIN[1], *(["--cafile", node.root] * (scheme == "mqtts"))]
    payload = os.urandom(MIB)
    (tmp_path / "payload").write_bytes(payload)
    assert ask(node, "topic=out/echo/ready&retain=1", b"!") == 0
    listen = ["mosquitto_sub", *words, "-t", "mqtt/out/echo/+", "-N", "-C", "2", "-W", "60"]
    with subprocess.Popen(listen, stdout=subprocess.PIPE) as subscriber:
        assert subscriber.stdout.read(1) == b"!"
        send = ["mosquitto_pub", *words, "-t", "mqtt/in/echo/é", "-f", tmp_path / "payload"]
        subprocess.run(send, check=True, timeout=PATIENCE)
        assert subscriber.stdout.read() == payload
    assert ask(node, "topic=out/echo/ready&retain=1", b"") == 0


def test_an_event_behind_a_draining_instance_holds_up_nobody_else(host_setup, dial):
    with serve(host_setup, ["--mqtt", "127.0.0.1:0"]) as node:
        deploy(node, LOGIN)
        held, other = dial(node), dial(node)
        assert held.connect() == other.connect() == 0
        held.send(held.publication("mqtt/in/wait", id=1))
        wait_for(lambda: any(row["requests"] for row in node.ask("ps")))
        [old] = node.ask("ps")
        node.command("deploy", prebuilt(APPS / "mqtt")).check_returncode()
        held.send(held.publication("mqtt/in/second", id=2))
        assert held.messages_so_far() == []

        assert other.publish("mqtt/in/other") == 0
        assert ask(node) == 1  # the second has not overtaken the first
        os.kill(old["pid"], signal.SIGKILL)
        assert held.receive()[1][:3] == b"\0\1\x83"
        assert held.receive()[1] == b"\0\2"
        assert ask(node) == 2


def test_properties_become_headers_and_come_back(node):
    heard = queue.Queue()
    device = paho.Client(protocol=paho.MQTTv5)
    device.on_connect = lambda *arguments: heard.put(arguments[-1])
    device.on_message = lambda *arguments: heard.put(arguments[-1])
    device.connect("127.0.0.1", node.port_of("mqtt"), properties=Properties(PacketTypes.CONNECT))
    device.loop_start()
    try:
        terms = heard.get(timeout=PATIENCE)
        assert (terms.MaximumQoS, terms.ReceiveMaximum) == (1, 1024)
        assert terms.MaximumPacketSize == 16 * MIB and terms.AssignedClientIdentifier
        assert terms.SharedSubscriptionAvailable == terms.SubscriptionIdentifierAvailable == 0

        device.subscribe([("mqtt/out/echo", 1), ("mqtt/both/properties", 1)])
        sent = Properties(PacketTypes.PUBLISH)
        sent.ContentType, sent.ResponseTopic = "text/plain", "mqtt/out/answer"
        sent.CorrelationData, sent.PayloadFormatIndicator = b"\0\xff", 1
        sent.MessageExpiryInterval = 1000
        headers = [("Room", "café"), ("Room", "hall")]
        unfit = [(":topic", "in/fail"), ("a b", "c"), ("Split", "a\r\nb: c"), ("content-type", "x")]
        unfit.append(("Sure-Scheme", "https"))
        sent.UserProperty = headers + unfit
        for topic, expected in ("mqtt/in/echo", headers), ("mqtt/both/properties", headers + unfit):
            device.publish(topic, b"hello", 1, properties=sent)
            got = heard.get(timeout=PATIENCE).properties
            assert got.UserProperty == expected
            assert (got.ContentType, got.ResponseTopic) == (sent.ContentType, sent.ResponseTopic)
            assert (got.CorrelationData, got.PayloadFormatIndicator) == (b"\0\xff", 1)
            assert 900 < got.MessageExpiryInterval <= 1000
    finally:
        device.disconnect()
        device.loop_stop()


def test_acknowledgements_wait_for_handlers_and_keep_their_order(node, client):
    device = client()
    before = ask(node, "gate=shut")
    topics = ["in/wait", "in/count", "in/fail", "internal"]
    device.send(b"".join(device.publication(f"mqtt/{t}", id=i + 1) for i, t in enumerate(topics)))
    wait_for(lambda: ask(node) == before + 2)
    assert device.messages_so_far() == []
    ask(node, "gate=open")
    acknowledgements = [b"\0\1", b"\0\2", b"\0\3\x83", b"\0\4\x87"]
    assert [device.receive() for _ in topics] == [(PUBACK, each) for each in acknowledgements]


def test_a_failure_closes_a_connection_of_3_1_1_and_is_logged_at_qos_0(node, client):
    device = client(version=4)
    device.send(device.publication("mqtt/in/fail"))
    wait_for_log(node, "lost an event at QoS 0")
    device.send(
        device.publication("mqtt/in/count", id=1) + device.publication("mqtt/in/fail", id=2)
    )
    assert device.receive() == (PUBACK, b"\0\1")
    assert device.last_words() is None


def test_events_keep_their_order_and_outlast_their_client(client):
    listener, device = client("mqtt/out/echo"), client()
    payloads = [b"%d" % i * (1 if i % 100 else 2000) for i in range(3000)]
    device.send(b"".join(device.publication("mqtt/in/echo", each) for each in payloads))
    device.close()
    assert [listener.message()[1] for _ in payloads] == payloads


def test_a_publisher_with_too_much_under_way_is_not_read(node, client):
    device = client()
    before = ask(node, "gate=shut")
    event = device.publication("mqtt/in/wait", bytes(KIB))
    flood, sent = memoryview(event * 32 * KIB), 0
    while sent < len(flood) and select.select([], [device.socket], [], 0.3)[1]:
        sent += device.socket.send(flood[sent:])
    assert sent < len(flood)
    ask(node, "gate=open")
    device.send(flood[sent:])
    wait_for(lambda: ask(node) == before + 32 * KIB)


def test_a_slow_subscriber_is_dropped_and_others_lose_nothing(node, client):
    slow, quick = client("mqtt/out/flood", buffer=4 * KIB), client("mqtt/out/flood")
    with ThreadPoolExecutor() as threads:
        flood = threads.submit(ask, node, "topic=out/flood&times=400", bytes(32 * KIB))
        assert all(len(quick.message()[1]) == 32 * KIB for _ in range(400))
        assert flood.result() == 0
    assert "it takes its messages too slowly" in node.log  # so the flood waited for that
    *messages, (kind, body) = iter(slow.receive, None)
    assert len(messages) < 400 and (kind, body[0]) == (DISCONNECT, 0x97)


def test_a_clients_own_limits_are_kept(node, client):
    limits = b"\x21\0\2" + b"\x27" + struct.pack(">I", 100)
    device = client("mqtt/out/limits", options=1, properties=limits)
    assert ask(node, "topic=out/limits", bytes(100)) == 0
    assert ask(node, "topic=out/limits&times=3", b"small") == 0
    assert device.messages_so_far() == [("mqtt/out/limits", b"small")] * 2
    device.send(packet(0x40, b"\0\1"))
    assert device.message() == ("mqtt/out/limits", b"small")
    wait_for_log(node, "over the client's maximum packet size")


def test_subscriptions_match_once_at_the_lower_qos_and_can_end(node, client):
    device = client("mqtt/both/+/b", "+/both/a/#", "mqtt/both/a/b")
    assert device.subscribe("mqtt/both/a/+", options=2) == [1]
    echoless = client("mqtt/both/a/#", options=4)
    assert echoless.publish("mqtt/both/a/b") == 0
    assert device.messages_so_far() == [("mqtt/both/a/b", b"")]
    assert echoless.messages_so_far() == []
    for id, flags in (1, 2), (0, 0):
        echoless.send(echoless.publication("mqtt/both/a/c", id=id))
        assert (device.receive()[0], device.flags) == (PUBLISH, flags)

    device.send(packet(0xA2, b"\0\7\0" + sized("+/both/a/#") + sized("never")))
    assert device.receive() == (UNSUBACK, b"\0\7\0\0\x11")
    assert ask(node, "topic=both/a", b"") == 0
    assert device.messages_so_far() == []


def test_only_the_exports_of_a_clients_own_app_are_open(node, client):
    device, stranger, local = client("#", login=LOGIN), client("#", login=OTHER), client("#")
    filters = ["mqtt/in/#", "other/out/#", "nobody/#", "mqtt", "mqtt/a#", "m+/out"]
    assert device.subscribe(*filters) == [0x87] * 4 + [0x8F] * 2
    assert client(version=4).subscribe("mqtt/in/#", "$share/a/mqtt/out") == [0x80] * 2
    for topic in "other/in/count", "mqtt/out/forged", "mqtt", "mqt/in/count":
        assert device.publish(topic) == 0x87
    assert ask(node, "topic=internal", b"") == ask(node, "topic=out/open", b"") == 0
    assert device.messages_so_far() == local.messages_so_far() == [("mqtt/out/open", b"")]
    assert stranger.messages_so_far() == []


@pytest.mark.parametrize("version", VERSIONS)
def test_wrong_credentials_are_refused(node, dial, version):
    for login in ("mqtt", OTHER[1]), ("mqtt", ""), ("nobody", LOGIN[1]):
        wire = dial(node, version)
        assert wire.connect(login=login) == {4: 4, 5: 0x86}[version]
        assert wire.last_words() is None


def test_only_a_listener_on_loopback_lets_clients_in_without(host_setup, tmp_path):
    """The node and its client have a network of their own."""
    sure = sure_through(
        tmp_path,
        "unshare",
        "--net",
        "--map-root-user",
        "sh",
        "-c",
        'ip link set lo up && exec "$@"',
        "sh",
    )
    with Node(options=["--vmm", "native", "--mqtt", "0.0.0.0:0"], sure=sure) as node:
        words = [
            "nsenter",
            "-t",
            str(node.process.pid),
            "-n",
            "-U",
            "--preserve-credentials",
            "mosquitto_pub",
        ]
        words += ["-h", "127.0.0.1", "-p", str(node.port_of("mqtt")), "-t", "a/b", "-n"]
        result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
        assert "not authorised" in result.stderr


def test_a_new_secret_disconnects_those_who_gave_the_old(node, client):
    listener = client("other/both/will")
    old, bystander = client(login=OTHER, will=("other/both/will", "")), client(login=LOGIN)
    set_secret(node, "other", "new")
    assert old.last_words() == 0x87
    assert client(login=("other", "new")).publish("other/both/after") == 0
    assert listener.messages_so_far() == bystander.messages_so_far() == []
    set_secret(node, *OTHER)


def test_a_client_id_is_taken_over_only_within_an_app(client):
    listener = client("mqtt/both/will")
    first = client(id="lamp", login=LOGIN, will=("mqtt/both/will", "replaced"))
    others = [client(id="lamp", login=OTHER), client(id="lamp")]
    assert first.messages_so_far() == []
    client(id="lamp", login=LOGIN)
    assert first.last_words() == 0x8E
    assert listener.message()[1] == b"replaced"
    assert [each.messages_so_far() for each in others] == [[], []]


def test_wills_and_keep_alive(node, client, dial):
    listener = client("mqtt/out/echo/will")
    topic = "mqtt/in/echo/will"
    lively = client(keep_alive=1)
    silent = client(will=(topic, "silent"), keep_alive=1)
    client(will=(topic, "polite")).send(packet(0xE0))
    client(will=(topic, "asked")).send(packet(0xE0, b"\4"))
    client(will=(topic, "cut"), version=4).close()
    wait_for(lambda: lively.messages_so_far() or select.select([silent.socket], [], [], 0)[0])
    assert lively.publish("mqtt/in/count") == 0
    assert {listener.message()[1] for _ in range(3)} == {b"asked", b"cut", b"silent"}
    assert silent.last_words() == 0x8D
    assert dial(node).connect(will=("mqtt/out/forged", "")) == 0x87
    assert dial(node).connect(will=("other/in/count", ""), login=LOGIN) == 0x87


def test_retained_messages_are_replaced_cleared_and_bounded(node, client):
    device, early = client(), client("mqtt/both/kept/a")
    for topic, payload in ("a", b"old"), ("a", b"new"), ("b/c", b"deep"), ("d", b"x"), ("d", b""):
        assert device.publish(f"mqtt/both/kept/{topic}", payload, retain=True) == 0
    assert (early.message()[1], early.flags) == (b"old", 0)
    late = client("+/both/kept/#")
    assert sorted(late.message()[1] for _ in range(2)) == [b"deep", b"new"] and late.flags == 1
    assert (
        late.messages_so_far() == client("mqtt/both/kept/#", options=0x20).messages_so_far() == []
    )

    codes = [device.publish(f"mqtt/both/big/{i}", bytes(MIB), retain=True) for i in "012345671"]
    assert codes == [0] * 7 + [0x97, 0]
    for topic in *(f"big/{i}" for i in range(7)), "kept/a", "kept/b/c":
        assert device.publish(f"mqtt/both/{topic}", retain=True) == 0


def test_a_limit_on_the_size_of_files_does_not_end_the_gateway(node, client):
    pid, device, since = gateway(node), client(), len(node.log)
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (1, usual[1]))  # the first write is short
    assert device.publish("mqtt/both/limited", b"kept", retain=True) == 0
    wait_for_log(node, "will try again: File too large", since)
    assert gateway(node) == pid
    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    assert device.publish("mqtt/both/limited", retain=True) == 0


def test_retained_messages_outlast_a_restart_but_not_their_app(host_setup, dial, tmp_path):
    def retained(node):
        wire = dial(node)
        assert wire.connect() == 0 and wire.subscribe("#") == [0]
        return wire.messages_so_far()

    options, file = ["--mqtt", "127.0.0.1:0"], tmp_path / "state/retained/mqtt"
    with serve(host_setup, options, state=tmp_path / "state") as node:
        deploy(node, LOGIN)
        assert ask(node, "topic=out/lamp&retain=1", b"on") == 0
        wait_for(file.exists)
        os.kill(gateway(node), signal.SIGKILL)
        assert retained(node) == [("mqtt/out/lamp", b"on")]
    file.write_bytes(file.read_bytes() + b"\x31\x7fcut short")
    with serve(host_setup, options, state=tmp_path / "state") as node:
        assert retained(node) == [("mqtt/out/lamp", b"on")]
        wait_for_log(node, "damaged")
        node.command("rm", "mqtt").check_returncode()
        wait_for(lambda: not file.exists())
        deploy(node, LOGIN)
        assert retained(node) == []


def test_what_is_not_supported_is_declined_at_connect(node, dial):
    assert dial(node, 3).connect() == 1
    assert dial(node, 4).connect(flags=0) == 2
    assert dial(node).connect(properties=b"\x15" + sized("SCRAM-SHA-1")) == 0x8C
    assert dial(node).connect(will=("mqtt/in/count", ""), flags=0x12) == 0x9B
    for version in VERSIONS:
        wire = dial(node, version)
        assert wire.connect("persistent", flags=0, properties=b"\x11\0\0\1\0") == 0
        assert wire.connack[0] == 0 and (version == 4 or wire.connack.endswith(b"\x11\0\0\0\0"))


BAD_PACKETS = {
    "QoS 2": (0x9B, lambda wire: wire.publication("mqtt/in/count", id=1, flags=4)),
    "QoS 3": (0x81, lambda wire: wire.publication("mqtt/in/count", id=1, flags=6)),
    "wildcard": (0x90, lambda wire: wire.publication("mqtt/in/+")),
    "not UTF-8": (0x81, lambda wire: wire.publication(b"mqtt/in/\xed\xa0\x80")),
    "NUL": (0x81, lambda wire: wire.publication("mqtt/in/a\0b")),
    "not exported": (0x87, lambda wire: wire.publication("mqtt/internal")),
    "over max_body": (0x95, lambda wire: wire.publication("mqtt/in/a", bytes(4 * MIB + 1), 1)),
    "over any limit": (0x95, lambda wire: b"\x30" + varint(16 * MIB)),
    "endless length": (0x81, lambda wire: b"\x30\xff\xff\xff\xff\xff"),
    "cut short": (0x81, lambda wire: packet(0x30, b"\0\x09mqtt")),
    "stray PUBACK": (0x82, lambda wire: packet(0x40, b"\0\1")),
    "AUTH": (0x82, lambda wire: packet(0xF0)),
    "alias": (0x94, lambda wire: packet(0x30, sized("") + b"\3\x23\0\1")),
    "shared": (0x9E, lambda wire: packet(0x82, b"\0\1\0" + sized("$share/g/mqtt/out") + b"\0")),
    "identifier": (0xA1, lambda wire: packet(0x82, b"\0\1\2\x0b\1" + sized("mqtt/out") + b"\0")),
}


@pytest.mark.parametrize("version", VERSIONS)
def test_a_bad_packet_costs_only_its_client(client, version):
    bystander = client()
    for name, (reason, make) in BAD_PACKETS.items():
        wire = client(version=version)
        wire.send(make(wire) + PING)
        assert wire.last_words() == (reason if version == 5 else None), name
    assert bystander.publish("mqtt/in/count") == 0


def test_a_packet_may_come_a_byte_at_a_time(client):
    device, pacer = client(), client()
    for byte in device.publication("mqtt/in/count", bytes(130), id=9):
        device.send(bytes([byte]))
        pacer.messages_so_far()
    assert device.receive() == (PUBACK, b"\0\x09")


def test_idle_clients_are_cheap(node, client):
    def resident():
        return int(Path(f"/proc/{gateway(node)}/statm").read_text().split()[1]) * 4 * KIB

    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    before = resident()
    lamps = [client(f"mqtt/out/lamp/{i}", keep_alive=600) for i in range(2000)]
    assert resident() - before < len(lamps) * 2 * KIB
    assert ask(node, "topic=out/lamp/1234", b"on") == 0
    assert lamps[1234].message() == ("mqtt/out/lamp/1234", b"on")


def test_a_client_that_never_connects_is_closed(node):
    with closing(node.mute):
        assert node.mute.last_words() is None


def test_subscribers_on_every_node_hear_each_event_once_and_in_order(dial):
    with Cluster("abc", ["--mqtt", "127.0.0.1:0"]) as cluster:
        deploy(cluster["a"], LOGIN)
        cluster["a"].command("place", "mqtt/relay", "b").check_returncode()
        wires = [dial(cluster[name]) for name in "abcc"]
        assert [wire.connect() for wire in wires] == [0] * 4
        *subscribers, device = wires
        for wire in subscribers:
            wire.subscribe("mqtt/out/#", "mqtt/both/#")

        payloads = [bytes([number]) * size for number, size in enumerate([1, 200 * KIB, 1] * 3)]
        for topic in ("mqtt/both/direct", "mqtt/in/echo"):
            if topic.endswith("direct"):
                sent = (device.publication(topic, each) for each in payloads)
                device.socket.sendall(b"".join(sent))
            else:
                assert [device.publish(topic, each) for each in payloads] == [0] * len(payloads)
            for wire in subscribers:
                assert [wire.message()[1] for _ in payloads] == payloads
        assert not any(wire.messages_so_far() for wire in subscribers)
