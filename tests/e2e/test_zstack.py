"""The gateway's TCP on DPDK. The clients are in a namespace behind a router, which can drop."""

import http.client
import os
import random
import resource
import signal
import socket
import ssl
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

import pytest
from bench.zstack.echo import Echo
from harness.netns import Namespace
from harness.node import BUILD, PATIENCE, Node
from harness.processes import gateway_of, pool_of
from harness.rows import BenchError
from outside import certify
from segments import ACK, RST, SYN, Sender, mss, sack
from soak.census import buffers_owned
from support import APPS, KIB, MIB, at_once, wait_for, wait_for_log

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="network namespaces need root")

NODE, ROUTER = "192.0.2.1", "192.0.2.254"
CLIENT, CLIENTS_ROUTER = "198.51.100.1", "198.51.100.254"
ADDRESS = ["--dpdk-address", f"{NODE}/24"]
HOST = {"Host": "http.localhost"}
GET = b"GET /show HTTP/1.1\r\nHost: http.localhost\r\n\r\n"
SHOWN = b"show GET /show [absent]"
HAND_MADE_PORTS = "1024-19999"  # below those that the kernel picks


class Network(ExitStack):
    def __init__(self):
        super().__init__()
        self.host, self.router, self.client = (self.enter_context(Namespace()) for _ in range(3))
        self.host.join(self.router, "port")
        self.router.join(self.client, "outside")
        self.router.add_address("port", f"{ROUTER}/24", faces_dpdk=True)
        self.router.add_address("outside", f"{CLIENTS_ROUTER}/24")
        self.client.add_address("outside", f"{CLIENT}/24", faces_dpdk=True)
        self.client.run("ip", "route", "add", "192.0.2.0/24", "via", CLIENTS_ROUTER)
        with self.router.entered():
            Path("/proc/sys/net/ipv4/ip_forward").write_text("1")

    def start(self, setup, port, *apps, options=()):
        own = ["--dpdk", port, *ADDRESS, "--dpdk-router", ROUTER, "--listen", f"{NODE}:80"]
        with self.host.entered():
            return setup.start(APPS / "http", *apps, options=[*own, *options])

    @contextmanager
    def dropping(self, match):
        """Yields a function that says whether any packet has been dropped."""
        chain = f"type filter hook forward priority 0; {match} counter drop;"
        self.router.run("/sbin/nft", f"table ip loss {{ chain loss {{ {chain} }}; }}")
        try:
            yield lambda: "packets 0 " not in self.router.run("/sbin/nft", "list ruleset")
        finally:
            self.router.run("/sbin/nft", "delete table ip loss")


def connect(port=80):
    return socket.create_connection((NODE, port), PATIENCE)


def exchange(path, body=None, *, connection=None, headers=HOST):
    with closing(connection or http.client.HTTPConnection(NODE, timeout=PATIENCE)) as client:
        client.request("GET" if body is None else "POST", path, body, headers)
        return client.getresponse().read()


def post(body):
    head = b"POST /echo HTTP/1.1\r\nHost: http.localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    return head + body


def reply_to(client):
    with http.client.HTTPResponse(client) as response:
        response.begin()
        return response.read()


def read_to_end(client):
    with client.makefile("rb") as stream:
        return stream.read()


def buffers_in_use(node):
    with pool_of(node, "http").open("rb") as pool:
        return buffers_owned(pool.fileno())


@pytest.fixture(scope="module")
def network():
    with Network() as network:
        yield network


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    root = certify(tmp_path_factory.mktemp("authority") / "root.crt")
    (root.parent / "served").mkdir()
    certify(root.parent / "served" / "default.crt", f"IP:{NODE}", root)
    return root


@pytest.fixture(scope="module")
def shared_node(host_setup, network, authority):
    tls = ["--tls", f"{NODE}:443", "--certificates", str(authority.parent / "served")]
    with network.start(host_setup, "af_packet:port", APPS / "streams", options=tls) as node:
        yield node


@pytest.fixture
def node(shared_node, network):
    """The test runs in the clients' namespace, and the gateway must outlast it."""
    since = len(shared_node.log)
    with network.client.entered():
        yield shared_node
    assert "the gateway has ended" not in shared_node.log[since:]


@pytest.fixture
def sender(node, network):
    with network.dropping(f"tcp sport {HAND_MADE_PORTS} tcp flags rst"):
        sender = Sender(CLIENT, NODE)
        with sender.socket:
            yield sender


def secure(authority):
    context = ssl.create_default_context(cafile=authority)
    return http.client.HTTPSConnection(NODE, timeout=PATIENCE, context=context)


def test_curl_is_served_and_the_kernel_has_no_part(node, network, authority):
    for url in (f"http://{NODE}/show", f"https://{NODE}/show"):
        words = ["--noproxy", "*", "--cacert", authority, "-H", "Host: http.localhost", url]
        assert network.client.run("curl", "-sS", *words) == SHOWN.decode()
    assert node.url == f"http://{NODE}:80"
    assert network.host.run("ss", "--tcp", "--listening", "--no-header") == ""


@pytest.mark.parametrize("size", [0, 1, 1460, 64 * KIB + 1, 5 * MIB])
def test_bodies_come_back_whole(node, authority, size):
    body = random.randbytes(size)
    assert exchange("/echo", body) == body
    assert exchange("/echo", body, connection=secure(authority)) == body


def test_pipelined_requests_are_answered_after_a_half_close(node):
    with connect() as client:
        client.sendall(GET * 50)
        client.shutdown(socket.SHUT_WR)
        assert read_to_end(client).count(SHOWN) == 50


def test_a_stream_arrives_as_it_does_through_the_kernel(node):
    path, headers = "/back/parts?count=6&size=100000", {"Host": "streams.localhost"}
    inside = http.client.HTTPConnection("localhost")
    inside.sock = socket.socket(socket.AF_UNIX)
    inside.sock.connect(str(node.state / "invoke.sock"))
    expected = exchange(path, connection=inside, headers={"Host": "back.streams"})
    assert len(expected) > 600_000
    assert exchange(path, headers=headers) == expected


def test_one_packet_in_a_hundred_is_lost(node, network, authority):
    def converse(number):
        body = random.randbytes(300 * KIB)
        return exchange("/echo", body, connection=secure(authority) if number % 2 else None) == body

    with network.dropping("numgen random mod 100 0") as has_dropped:
        assert all(at_once(8, converse))
        assert has_dropped()


def test_a_reply_stays_in_the_pool_until_it_is_acknowledged(node, network):
    body = random.randbytes(200 * KIB)  # the stack takes it all at once
    wait_for(lambda: not buffers_in_use(node))
    with connect() as client:
        with network.dropping(f"ip saddr {NODE} ip length > 100") as has_dropped:
            client.sendall(post(body))
            wait_for(has_dropped)
            # This would get the same pages, were they free.
            assert node.command("invoke", "http/echo", stdin=bytes(len(body))).returncode == 0
            wait_for(lambda: buffers_in_use(node) == 1)
        assert reply_to(client) == body
        wait_for(lambda: not buffers_in_use(node))


def test_the_pages_of_an_abandoned_reply_return(node):
    with connect() as client:
        client.sendall(b"GET /reply?size=8000000 HTTP/1.1\r\nHost: http.localhost\r\n\r\n")
        assert client.recv(12) == b"HTTP/1.1 200"
        assert buffers_in_use(node)
    wait_for(lambda: not buffers_in_use(node))


def test_thousands_of_connections_at_once(node):
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with ExitStack() as stack:
        clients = [stack.enter_context(connect()) for _ in range(3000)]
        for start in range(0, len(clients), 200):
            for client in clients[start : start + 200]:
                client.sendall(GET)
            assert all(reply_to(client) == SHOWN for client in clients[start : start + 200])


def test_clients_whose_input_waits_do_not_starve_the_port(node):
    """Together they send more frames than the port has buffers, and the gateway reads none."""
    sleep = b"GET /reply?sleep=20000 HTTP/1.1\r\nHost: http.localhost\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(80):
            client = stack.enter_context(connect())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, bytes([1, *[0] * 7]))
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4 * KIB)
            client.settimeout(5)
            client.sendall(sleep + bytes(480 * KIB))
        assert exchange("/show") == SHOWN


def test_a_client_may_use_its_port_again_at_once(node):
    for _ in range(3):
        with socket.socket() as client:
            client.settimeout(5)
            client.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            client.bind((CLIENT, 20000))
            client.connect((NODE, 80))
            client.sendall(GET.replace(b"1.1", b"1.0"))
            assert read_to_end(client).endswith(SHOWN)
        time.sleep(0.05)


def test_a_closed_port_refuses(node):
    with pytest.raises(ConnectionRefusedError):
        connect(81)


def test_handshakes_scale_the_window_and_cannot_be_guessed(sender):
    scale_and_sack = bytes([1, 3, 3, 7, 1, 1, 4, 2])
    answers = [sender.greet(port, options=scale_and_sack) for port in range(1100, 1164)]
    assert all(b"\3\3\4" in each.options and b"\4\2" in each.options for each in answers)
    assert len({each.seq >> 24 for each in answers}) > 32


def test_a_wrong_checksum_is_not_believed(sender):
    ack = sender.greet(1200).seq + 1
    sender.send(1200, ACK, 1, ack, data=GET.replace(b"show", b"nope"), spoil=1)
    sender.send(1200, ACK, 1, ack, data=GET)
    assert sender.receive(1200, lambda segment: segment.data).data.endswith(SHOWN)


def test_a_peer_cannot_shrink_its_segments(sender):
    """With replies queued behind a closed window, lwIP's assertion would end the gateway."""
    ack = sender.greet(1300, options=mss(1460)).seq + 1
    sender.send(1300, ACK, 1, ack, data=GET, window=0)
    sender.receive(1300)
    sender.send(1300, ACK, 1 + len(GET), ack, data=GET, window=0, options=mss(1))
    sender.receive(1300, lambda segment: segment.ack == 1 + 2 * len(GET))
    assert exchange("/show") == SHOWN
    sender.send(1300, ACK, 1 + 2 * len(GET), ack)
    assert SHOWN in sender.receive(1300, lambda segment: len(segment.data) > 1).data


def test_one_sack_brings_a_lost_segment_again_before_any_timeout(sender):
    """A timeout would leave room for one segment, and send no new ones."""
    request = b"GET /reply?size=20000 HTTP/1.1\r\nHost: http.localhost\r\n\r\n"
    start = sender.greet(1400, options=mss(1460) + bytes([1, 1, 4, 2])).seq + 1
    sender.send(1400, ACK, 1, start, data=request)
    flight = [sender.receive(1400, lambda segment: segment.data) for _ in range(3)]
    end = (flight[2].seq + len(flight[2].data)) % 2**32
    sender.send(1400, ACK, 1 + len(request), start, options=sack(flight[1].seq, end))
    again, new = (sender.receive(1400, lambda segment: segment.data) for _ in range(2))
    assert (again.seq, new.seq) == (flight[0].seq, end)


def test_unfinished_handshakes_are_bounded_and_keep_nobody_out(sender):
    oldest = sender.greet(2000)
    for port in range(2001, 11000):
        newest = sender.greet(port) if port % 100 == 99 else sender.send(port, SYN)
    assert exchange("/show") == SHOWN
    for answer in (oldest, newest):
        sender.send(answer.port, ACK, 1, answer.seq + 1, data=GET)
        end = sender.receive(answer.port, lambda segment: segment.data or segment.flags & RST)
        assert bool(end.data) == (answer is newest)


def assert_sleeps(node):
    def running_time():
        return int(Path(f"/proc/{gateway_of(node)}/schedstat").read_text().split()[0])

    def has_a_quiet_moment():
        before = running_time()
        time.sleep(0.1)
        return running_time() == before

    wait_for(has_a_quiet_moment, 5)


@pytest.mark.parametrize("port", ["af_packet:port", "af_xdp:port"])
def test_it_sleeps_and_outlasts_its_gateway_and_its_link(host_setup, port):
    body = random.randbytes(MIB)
    with Network() as network, network.start(host_setup, port) as node, network.client.entered():
        with connect() as old:
            assert exchange("/echo", body) == body
            assert_sleeps(node)
            os.kill(gateway_of(node), signal.SIGKILL)
            wait_for_log(node, "the gateway has ended")
            assert exchange("/echo", body) == body
            old.sendall(GET)
            with pytest.raises(ConnectionResetError):
                old.recv(1)
        network.host.run("ip", "link", "set", "port", "down")
        assert_sleeps(node)
        network.host.run("ip", "link", "set", "port", "up")
        assert exchange("/show") == SHOWN


def test_a_port_with_checksum_offload_and_interrupts(host_setup):
    """DPDK's tap driver has both, as a NIC does."""
    options = ["--dpdk", "vdev:net_tap,iface=tap", *ADDRESS, "--listen", f"{NODE}:80"]
    body = random.randbytes(200 * KIB)
    with Namespace() as host, host.entered(), host_setup.start(
        APPS / "http", options=options
    ) as node:
        host.run("ip", "link", "set", "tap", "address", "02:00:00:00:00:01")
        host.add_address("tap", f"{ROUTER}/24")
        assert exchange("/echo", body) == body
        assert_sleeps(node)
        assert exchange("/show") == SHOWN


def test_listeners_elsewhere_stay_with_the_kernel(host_setup, authority):
    tls = ["--tls", f"{NODE}:443", "--certificates", str(authority.parent / "served")]
    options = [*tls, "--listen", "127.0.0.1:0"]
    with Network() as network, network.start(host_setup, "af_packet:port", options=options) as node:
        with network.host.entered():
            assert node.request("/show").body == SHOWN
        with network.client.entered():
            assert exchange("/show", connection=secure(authority)) == SHOWN


def test_outgoing_connections_work_or_fail_cleanly(capfd):
    with Echo("kernel", "af_packet") as echo:
        assert echo.run(64 * KIB, 0.05)[0] > 0
        echo.server.kill()
        echo.server.wait()
        with pytest.raises(BenchError):
            echo.run(64, 0.05)
    assert "a connection has failed" in capfd.readouterr().err


def test_a_node_without_the_option_loads_no_dpdk(shared_node):
    with Node() as plain:
        wait_for(plain.request)
        for node, expected in ((plain, False), (shared_node, True)):
            assert ("librte" in Path(f"/proc/{gateway_of(node)}/maps").read_text()) == expected


@pytest.mark.parametrize(
    ("options", "status", "complaint"),
    [
        (["--dpdk", "af_packet:port"], 2, "add --dpdk-address"),
        (ADDRESS, 2, "no use alone"),
        (["--dpdk", "eth0", *ADDRESS], 2, "is not a port"),
        (["--dpdk", "af_packet:port,qpairs=2", *ADDRESS], 2, "is not a port"),
        (["--dpdk", "af_xdp:port", "--dpdk-address", NODE], 2, "like 192.0.2.10/24"),
        (["--dpdk", "af_xdp:port", "--dpdk-address", "192.0.2.0/24"], 2, "not a host's"),
        (["--dpdk", "af_xdp:port", *ADDRESS, "--dpdk-router", CLIENT], 2, "not another host"),
        (["--dpdk", "af_xdp:port", *ADDRESS, "--listen", "127.0.0.1:0"], 1, "nothing listens"),
        (["--dpdk", "af_xdp:port", *ADDRESS, "--metrics", f"{NODE}:9"], 1, "--metrics cannot"),
        (["--dpdk", "af_packet:nothing", *ADDRESS], 1, "no such interface"),
        (["--dpdk", "vdev:net_nothing", *ADDRESS], 1, "check its arguments"),
    ],
)
def test_a_wrong_set_up_is_explained(tmp_path, options, status, complaint):
    with Namespace() as host, host.entered():
        words = [BUILD / "sure", "serve", "--state", tmp_path, "--listen", f"{NODE}:80", *options]
        result = subprocess.run(words, capture_output=True, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in result.stderr


def test_an_address_that_the_kernel_has_is_refused(host_setup):
    with Network() as network:
        network.host.add_address("port", f"{NODE}/24")
        with pytest.raises(RuntimeError, match=f"the kernel has {NODE} too, on port"):
            network.start(host_setup, "af_packet:port")


def test_sigterm_turns_clients_away_and_delivers_the_last_reply(host_setup):
    def is_turned_away():
        with suppress(ConnectionError):
            return not exchange("/show")
        return True

    body = random.randbytes(400 * KIB)  # the stack takes all of it at once
    with (
        Network() as network,
        network.start(host_setup, "af_packet:port") as node,
        network.client.entered(),
        socket.socket() as client,
    ):
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 16 * KIB)
        client.settimeout(5)
        client.connect((NODE, 80))
        client.sendall(post(body))
        client.recv(1, socket.MSG_PEEK)
        node.process.terminate()
        wait_for(is_turned_away)
        assert reply_to(client) == body
        assert node.process.wait(5) == 0
