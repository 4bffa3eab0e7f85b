"""The links between gateways, through real nodes. Node a reaches node b through a relay."""

import http.client
import os
import random
import signal
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress

import pytest
from fleet import app, succeed
from harness.cluster import Cluster, free_port
from harness.node import PATIENCE
from harness.processes import gateway_of
from relay import Relay
from setups import prebuilt
from support import APPS, KIB, MIB, at_once, wait_for, wait_for_log

SECRET = b"for the callee's eyes only; "


@contextmanager
def two_nodes(*options):
    with Cluster("a", options) as cluster, closing(Relay(free_port())) as relay:
        cluster.relay, cluster.peer_ports["b"] = relay, relay.behind
        cluster.start("b", "--peer-port", relay.port)
        succeed(cluster["a"], "deploy", prebuilt(APPS / "links"))
        succeed(cluster["a"], "place", "links/front", "a")
        for function in ("back", "hasty", "single", "rare", "reader"):
            succeed(cluster["a"], "place", f"links/{function}", "b")
        yield cluster


@pytest.fixture(scope="module")
def cluster():
    with two_nodes() as started:
        yield started


@pytest.fixture
def a(cluster):
    yield cluster["a"]
    cluster.relay.rate = cluster.relay.recording = None
    cluster.relay.delay = 0
    cluster.relay.flowing.set()


def noise(size):
    return (random.randbytes(min(size, MIB + 1)) * (size // MIB + 1))[:size]


def naps(cluster, function="back"):
    return int(cluster["b"].request(f"/{function}/count").text)


def check_sizes(cluster, *sizes):
    for size in sizes:
        body, before = noise(size), cluster.relay.carried
        is_same = cluster["a"].request("/pass", body).body == body
        assert is_same, size
        wait_for(lambda least=before + 2 * size: cluster.relay.carried >= least)


def test_bodies_of_every_size_cross_and_return(cluster):
    check_sizes(cluster, 0, 1, 64 * KIB, 64 * KIB + 1, 2 * MIB + 1, 256 * MIB)


def test_many_calls_at_once_get_their_own_replies(a):
    def echoes(_):
        bodies = [noise(random.randrange(2 << random.randrange(20))) for _ in range(10)]
        return all(a.request("/back/echo", body).body == body for body in bodies)

    assert all(at_once(16, echoes))


def test_quick_calls_overtake_a_slow_transfer(cluster, a):
    body, before = noise(64 * MIB), cluster.relay.carried
    cluster.relay.rate = 16 * MIB
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(a.request, "/pass", body)
        wait_for(lambda: cluster.relay.carried > before + MIB)
        start = cluster.relay.carried
        assert [a.request("/pass", b"quick").text for _ in range(5)] == ["quick"] * 5
        assert cluster.relay.carried - start < 16 * MIB
        cluster.relay.rate = None
        is_same = slow.result().body == body
        assert is_same


def test_hops_traces_deadlines_and_rates_cross(cluster, a):
    assert a.request("/bounce").text.split()[0] == "ELOOP"
    context = {"traceparent": f"00-{'ab' * 16}-{'cd' * 8}-01", "tracestate": "who=me"}
    parent, state = a.request("/back/trace", headers=context).text.split()
    assert parent.startswith(f"00-{'ab' * 16}-") and state == "who=me"
    assert a.request("/hasty/nap?ms=5000").status == 504
    assert cluster["b"].request("/rare/echo").status == 200
    refused = a.request("/rare/echo")
    assert refused.status == 429 and int(refused.headers["Retry-After"]) > 1


def test_a_deadline_holds_while_the_link_is_silent(cluster, a):
    cluster.relay.flowing.clear()
    assert a.request("/hasty/echo").status == 504


def test_a_distant_node_answers_each_call_once(cluster, a):
    handled, cluster.relay.delay = naps(cluster), 0.05
    check_sizes(cluster, 1, MIB)
    assert set(at_once(20, lambda _: a.request("/back/nap").status)) == {200}
    assert naps(cluster) == handled + 20


def test_a_client_that_leaves_ends_its_transfer(cluster, a):
    size, before = 32 * MIB, cluster.relay.carried
    cluster.relay.rate = 16 * MIB
    with socket.create_connection(("127.0.0.1", a.port), PATIENCE) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.sendall(b"POST /single/nap HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n" % size)
        client.sendall(bytes(size))
        wait_for(lambda: cluster.relay.carried > before + MIB)
    cluster.relay.rate = None
    assert a.request("/single/echo", bytes(size)).status == 200
    assert naps(cluster, "single") == 0


def test_streams_and_connections_stay_with_their_instance(cluster, a, tmp_path):
    succeed(
        a, "deploy", app(tmp_path, front={"route": "/", "calls": ["back"]}, back={"route": "/b"})
    )
    succeed(a, "place", "fleet/front", "a")
    succeed(a, "place", "fleet/back", "b")
    there = a.request("/b/who", app="fleet").text
    client = http.client.HTTPConnection("127.0.0.1", a.port, timeout=PATIENCE)
    with ThreadPoolExecutor() as threads, closing(client):
        talk = threads.submit(a.request, "/converse?to=back&count=20&ms=40", app="fleet")
        client.request("GET", "/b/drip?count=20&ms=40", headers={"Host": "fleet.localhost"})
        stream = client.getresponse()
        wait_for(lambda: any(row["app"] == "fleet" and row["calls"] for row in a.ps()))
        succeed(a, "place", "fleet/back", "a")
        assert a.request("/b/who", app="fleet").text != there
        assert stream.read().decode().splitlines() == [there] * 20
        assert talk.result().text.split() == [there.split()[1]] * 20


def test_events_start_in_order(cluster, a):
    assert at_once(24, lambda _: a.request("/announce").text) == ["OK"] * 24
    assert naps(cluster, "reader") == 24


def test_nothing_on_the_wire_can_be_read_or_changed(cluster, a):
    cluster.relay.recording = seen = bytearray()
    for body in (SECRET, SECRET * 10000):
        assert a.request("/pass", body).body == body
    assert len(seen) > 2 * len(body) and SECRET not in seen and b"links/back" not in seen
    cluster.relay.damages_next = True
    assert a.request("/pass", SECRET * 100).text == "ECONNRESET"
    assert a.request("/pass", SECRET).body == SECRET


def test_without_encryption_bodies_go_as_they_are_and_nodes_must_agree():
    with two_nodes("--peer-encryption", "off") as plain:
        plain.relay.recording = seen = bytearray()
        assert plain["a"].request("/pass", SECRET).body == SECRET and SECRET in seen
        plain.relay.recording = None
        check_sizes(plain, 0, 64 * KIB + 1, 20 * MIB + 3)
        with suppress(RuntimeError):  # it may give up on joining
            plain.start("c", "--peer-encryption", "on")
        wait_for_log(plain["a"], "it has --peer-encryption on and this node has it off")


def has_closed(connection):
    with suppress(ConnectionError):
        while connection.recv(4096):
            pass
    return True


def test_a_stranger_gets_nothing_and_a_cut_link_doubles_nothing(cluster, a):
    """Together, since each takes the 3 s of a link's patience."""
    address = ("127.0.0.1", cluster.peer_ports["b"])
    guess = ["openssl", "s_client", "-quiet", "-connect", f"{address[0]}:{address[1]}", "-tls1_3"]
    for key in ([], ["-psk", "00" * 32, "-psk_identity", "sure cluster"]):
        result = subprocess.run([*guess, *key], input=b"", capture_output=True, timeout=PATIENCE)
        assert result.returncode and not result.stdout and b"alert" in result.stderr

    descriptors = f"/proc/{gateway_of(cluster['b'])}/fd"
    before, handled = len(os.listdir(descriptors)), naps(cluster)
    with ExitStack() as stack, ThreadPoolExecutor() as threads:
        silent = [stack.enter_context(socket.create_connection(address, 10)) for _ in range(300)]
        assert has_closed(silent[170]) and len(os.listdir(descriptors)) < before + 140

        seen = threads.submit(a.request, "/back/nap?ms=1000")
        wait_for(lambda: naps(cluster) == handled + 1)
        cluster.relay.flowing.clear()
        start = time.monotonic()
        unsent = threads.submit(a.request, "/back/nap", noise(MIB))
        assert seen.result().status == 502 and time.monotonic() - start < 10
        waiting = threads.submit(a.request, "/back/nap")
        assert all(map(has_closed, silent))
        cluster.relay.flowing.set()
        assert (unsent.result().status, waiting.result().status) == (200, 200)
    assert naps(cluster) == handled + 3


def test_a_killed_gateway_fails_what_it_had_and_its_successor_serves(cluster, a):
    handled = naps(cluster)
    with ThreadPoolExecutor() as threads:
        seen = threads.submit(a.request, "/back/nap?ms=5000")
        wait_for(lambda: naps(cluster) == handled + 1)
        os.kill(gateway_of(cluster["b"]), signal.SIGKILL)
        assert seen.result().status == 502
    assert a.request("/pass", b"again").text == "again"
    assert naps(cluster) == handled + 1


def test_the_less_busy_peer_is_chosen_and_a_killed_node_is_passed_over(cluster, a):
    c = cluster.start("c")
    succeed(a, "place", "links/back", "b", "c")

    def naps_on_c():
        return int(c.request("/back/count").text)

    wait_for(lambda: a.request("/back/nap") and naps_on_c())
    a.request("/back/nap")  # equals take turns, so the next is c's again
    before = naps_on_c()
    with ThreadPoolExecutor() as threads:
        held = threads.submit(a.request, "/back/nap?ms=20000")
        wait_for(lambda: naps_on_c() > before)
        assert [a.request("/back/nap").status for _ in range(4)] == [200] * 4
        assert naps_on_c() == before + 1
        c.process.kill()
        assert held.result().status == 502
    assert [a.request("/pass", b"on").text for _ in range(4)] == ["on"] * 4
