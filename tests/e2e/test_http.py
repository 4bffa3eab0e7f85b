"""HTTP as clients see it, through real VMs. tests/unit/test_http_* have the parser's fine print."""

import http.client
import random
import resource
import socket
import struct
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from email.utils import parsedate_to_datetime

import pytest
from harness.node import PATIENCE, ROOT, Node, Response
from support import APPS

KIB = 1024
MIB = 1024 * KIB
MAX_BODY = 32 * MIB
CHUNKED = "Transfer-Encoding: chunked"
EXPECT = "Expect: 100-continue"


@pytest.fixture(scope="module")
def node():
    with Node(APPS / "http", ROOT / "unikraft-apps/hello") as running:
        yield running


class Client:
    """A raw connection, which reads exactly one response at a time."""

    def __init__(self, node):
        self.socket = socket.create_connection(("127.0.0.1", node.port), PATIENCE)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.stream = self.socket.makefile("rb")
        self.send = self.socket.sendall

    def receive(self, head_only=False):
        version, status, _ = self.stream.readline().split(b" ", 2)
        assert version == b"HTTP/1.1"
        headers = http.client.parse_headers(self.stream)
        size = 0 if head_only else int(headers.get("Content-Length", 0))
        body = self.stream.read(size)
        assert len(body) == size
        return Response(int(status), headers, body)

    def ask(self, data):
        self.send(data)
        return self.receive()

    def is_in_step(self):
        """Whether it is open, with no stray byte either way."""
        return self.ask(post("/echo", b"in step")).body == b"in step"

    def has_ended(self):
        return self.stream.read(1) == b""

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stream.close()
        self.socket.close()


@pytest.fixture
def client(node):
    with Client(node) as connected:
        yield connected


def head(target, *headers, method="GET"):
    return "\r\n".join(
        [f"{method} {target} HTTP/1.1", "Host: localhost", *headers, "\r\n"]
    ).encode()


def post(target, body, *headers):
    return head(target, f"Content-Length: {len(body)}", *headers, method="POST") + body


def chunks(body, size):
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    return b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])


def post_chunked(target, encoded):
    return head(target, CHUNKED, method="POST") + encoded


def noise(size):
    return random.Random(size).randbytes(size)


def failure(response):
    assert response.body.index(b"\n") == len(response.body) - 1
    return response.status, response.headers["Sure-Error"]


def curl(node, path, *options, stdin=b""):
    command = ["curl", "-q", "-sS", "--noproxy", "*", *options, node.url + path]
    return subprocess.run(command, input=stdin, capture_output=True, timeout=PATIENCE, check=True)


# Bodies


@pytest.mark.parametrize(
    "size",
    [0, 1, 4096, 64 * KIB - 1, 64 * KIB, 64 * KIB + 1, 128 * KIB + 1, 2 * MIB + 1, MAX_BODY],
)
def test_a_body_comes_back_whole(client, size):
    body = noise(size)
    assert client.ask(post("/echo", body)).body == body
    assert client.ask(post_chunked("/echo", chunks(body, 200_003))).body == body
    assert client.is_in_step()


def test_a_body_may_come_in_one_byte_chunks(client):
    body = noise(100_000)
    assert client.ask(post_chunked("/echo", chunks(body, 1))).body == body


def test_chunk_extensions_and_trailers_are_dropped(client):
    encoded = b'2;a="b";c=d\r\nhi\r\n0\r\nLate: 1\r\n\r\n'
    assert client.ask(post_chunked("/echo", encoded)).body == b"hi"
    assert client.ask(post_chunked("/show?header=Late", encoded)).text.endswith("[absent]")


def test_requests_may_be_split_at_every_byte(client):
    for byte in post("/echo", b"one") + post_chunked("/%65cho", chunks(b"second", 4)):
        client.send(bytes([byte]))
        time.sleep(0.001)
    assert [client.receive().body for _ in range(2)] == [b"one", b"second"]


def test_max_body_is_exact(client):
    body = noise(KIB)
    assert client.ask(post("/small", body)).body == body
    assert client.ask(post_chunked("/small", chunks(body, 100))).body == body
    too_much = post_chunked("/small", chunks(body + b"x", 100))
    assert failure(client.ask(too_much)) == (413, "body-too-large")


@pytest.mark.parametrize(
    ("path", "expected"), [("/echo", (413, "body-too-large")), ("/nowhere", (404, "no-route"))]
)
def test_a_client_that_sends_on_regardless_sees_its_refusal(node, path, expected):
    assert failure(node.request(path, bytes(MAX_BODY + 1))) == expected


def test_continue_invites_the_body(client):
    assert client.ask(head("/echo", EXPECT, "Content-Length: 2", method="PUT")).status == 100
    assert client.ask(b"hi").body == b"hi"
    assert client.ask(head("/echo", EXPECT, CHUNKED, method="PUT")).status == 100
    assert client.ask(chunks(b"hi", 1)).body == b"hi"


# Connections


def test_pipelined_requests_are_answered_in_order(client):
    client.send(head("/reply?sleep=100") + head("/nowhere") + post("/echo", b"last"))
    assert [client.receive().status for _ in range(2)] == [200, 404]
    assert client.receive().body == b"last"


def test_a_long_pipeline_of_mixed_sizes_loses_nothing(client):
    bodies = [noise(MIB + i if i % 100 == 0 else i) for i in range(1000)]
    with ThreadPoolExecutor() as pool:
        pool.submit(client.send, b"".join(post("/echo", body) for body in bodies))
        for body in bodies:
            assert client.receive().body == body


def test_nothing_is_served_after_connection_close(client):
    response = client.ask(post("/echo", b"hi", "Connection: close") + head("/echo"))
    assert (response.body, response.headers["Connection"]) == (b"hi", "close")
    assert client.has_ended()


def test_http_1_0_keeps_alive_only_when_asked(client):
    response = client.ask(b"GET /reply HTTP/1.0\r\nConnection: Keep-Alive\r\n\r\n")
    assert (response.body, response.headers["Connection"]) == (b"xx", "keep-alive")
    client.send(b"POST /echo HTTP/1.0\r\nExpect: 100-continue\r\nContent-Length: 2\r\n\r\n")
    time.sleep(0.05)  # a 100, which HTTP/1.0 does not know, would come now
    assert client.ask(b"hi").body == b"hi"
    assert client.has_ended()


def test_a_client_that_half_closes_gets_its_answers(client):
    client.send(
        head("/reply?sleep=100") + head(f"/reply?size={8 * MIB}") + post("/echo", b"cut")[:-1]
    )
    client.socket.shutdown(socket.SHUT_WR)
    assert [len(client.receive().body) for _ in range(2)] == [2, 8 * MIB]
    assert failure(client.receive()) == (400, "incomplete")
    assert client.has_ended()


@pytest.mark.parametrize("reset", [False, True])
def test_clients_that_vanish_harm_nobody(node, client, reset):
    unfinished = [
        head("/reply?sleep=50"),
        head(f"/reply?size={8 * MIB}"),
        post("/echo", noise(MIB))[:-1],
    ]
    for data in unfinished * 5:
        with Client(node) as vanishing:
            vanishing.socket.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", reset, 0)
            )
            vanishing.send(data)
            assert client.is_in_step()
    assert client.ask(head("/reply?sleep=100")).body == b"xx"


def test_slow_and_idle_clients_hold_nobody_up(node, client):
    count = min(2000, resource.getrlimit(resource.RLIMIT_NOFILE)[0] - 200)
    with ExitStack() as stack:
        reader, *others = (stack.enter_context(Client(node)) for _ in range(count))
        reader.send(head(f"/reply?size={MAX_BODY}"))
        for other in others[::2]:
            other.send(head("/echo", f"Content-Length: {MAX_BODY}", method="POST") + b"x")
        body = noise(MAX_BODY)
        assert client.ask(post("/echo", body)).body == body
        assert others[1].is_in_step()
        assert reader.receive().body == b"x" * MAX_BODY


def test_concurrent_clients_get_their_own_answers(node):
    def converse(number):
        with Client(node) as client:
            bodies = (noise(number * 5000 + turn) for turn in range(20))
            return all(client.ask(post("/echo", body)).body == body for body in bodies)

    with ThreadPoolExecutor(32) as pool:
        assert all(pool.map(converse, range(32)))


# What a function sees


@pytest.mark.parametrize(
    ("target", "seen"),
    [
        ("/show?value=a%26b", "show GET /show [a&b]"),
        ("/show/deep/er", "deep GET /show/deep/er [absent]"),
        ("/show/deeper", "show GET /show/deeper [absent]"),
        ("/%73how/a%20b+%3F%2525", "show GET /show/a b+?%25 [absent]"),
        ("/../echo/%2e%2e/show/./deep%2F", "deep GET /show/deep/ [absent]"),
        ("/show/deep/..", "show GET /show/ [absent]"),
        ("http://elsewhere:1/show?header=host", "show GET /show [elsewhere:1]"),
    ],
)
def test_routing_and_the_function_see_the_same_path(client, target, seen):
    assert client.ask(head(target)).text == seen


@pytest.mark.parametrize("method", ["PUT", "PATCH", "DELETE", "OPTIONS"])
def test_the_method_reaches_the_function(node, method):
    assert node.request("/show", method=method).text == f"show {method} /show [absent]"


def test_only_end_to_end_headers_reach_the_function(client):
    dropped = ["Connection: Private", "Private: 1", "Keep-Alive: 1", "TE: gzip", "Sure-Error: x"]

    def seen(name):
        return client.ask(head(f"/show?header={name}", *dropped, "Kept: \t a b \t")).text

    assert seen("kept").endswith("[a b]")
    for line in dropped:
        assert seen(line.split(":")[0]).endswith("[absent]")


def test_a_head_near_the_limit_reaches_the_function(client):
    value = "v" * 32_000
    assert client.ask(head("/show?header=Big", f"Big: {value}")).text.endswith(f"[{value}]")


def test_the_host_picks_the_app(node, client):
    for host in ["hello.localhost", f"HELLO.Localhost.:{node.port}"]:
        assert node.request("/reply", headers={"Host": host}).text == "Hello, world!\n"
    assert client.ask(head("http://hello.localhost")).text == "Hello, world!\n"
    for host in ["http.localhost", "nobody.localhost", "hello", ""]:
        assert node.request("/reply", headers={"Host": host}).text == "xx"


# What a client sees


def test_a_reply_has_a_date_and_a_type(node):
    headers = node.request("/reply").headers
    assert abs(parsedate_to_datetime(headers["Date"]).timestamp() - time.time()) < PATIENCE
    assert headers["Content-Type"] == "text/plain; charset=utf-8"
    typed = node.request("/reply?header=content-type&value=image/png")
    assert typed.headers.get_all("Content-Type") == ["image/png"]


@pytest.mark.parametrize(
    "name", ["Content-Length", "Transfer-Encoding", "Connection", "Upgrade", "Date", "sure-error"]
)
def test_a_function_cannot_set_the_gateways_headers(client, name):
    response = client.ask(head(f"/reply?header={name}&value=1"))
    assert response.body == b"xx"
    assert "1" not in response.headers.get_all(name, [])
    assert client.is_in_step()


@pytest.mark.parametrize("target", ["/reply", f"/reply?size={MIB}", "/nowhere"])
def test_head_gets_the_length_and_no_body(client, target):
    whole = client.ask(head(target))
    client.send(head(target, method="HEAD"))
    response = client.receive(head_only=True)
    assert response.status == whole.status
    assert int(response.headers["Content-Length"]) == len(whole.body)
    assert client.is_in_step()


@pytest.mark.parametrize(("status", "length"), [(204, None), (205, "0"), (304, None), (599, "2")])
def test_the_status_decides_on_a_body(client, status, length):
    response = client.ask(head(f"/reply?status={status}"))
    assert (response.status, response.headers["Content-Length"]) == (status, length)
    assert client.is_in_step()


def test_a_functions_own_errors_are_not_marked(node):
    for target, status in [("/reply?status=404", 404), ("/fault?null=1", 500)]:
        response = node.request(target)
        assert (response.status, response.headers["Sure-Error"]) == (status, None)


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("/echoes", (404, "no-route")),
        ("/fault?crash=1", (502, "function-failed")),
        ("/fault?spin=1", (504, "timeout")),
    ],
)
def test_a_failed_call_leaves_the_connection_open(client, target, expected):
    assert failure(client.ask(head(target))) == expected
    assert client.is_in_step()


REFUSED = {
    "not HTTP": (b"\x16\x03\x01\x02\x00", 400, "bad-request"),
    "bare LF": (b"GET /echo HTTP/1.1\nHost: a\n\n", 400, "bad-request"),
    "no Host": (b"GET /echo HTTP/1.1\r\n\r\n", 400, "bad-host"),
    "two Hosts": (head("/echo", "Host: localhost"), 400, "bad-host"),
    "NUL in path": (head("/echo/%00"), 400, "bad-target"),
    "bad escape": (head("/echo/%zz"), 400, "bad-target"),
    "folded header": (head("/echo", "A: b", " c"), 400, "bad-header"),
    "pseudo-header": (head("/echo", ":path: /show"), 400, "bad-header"),
    "two lengths": (post("/echo", b"hi", "Content-Length: 0"), 400, "bad-framing"),
    "length and chunks": (post("/echo", b"0\r\n\r\n", CHUNKED), 400, "bad-framing"),
    "overlong chunk": (post_chunked("/echo", b"1\r\nabc0\r\n\r\n"), 400, "bad-framing"),
    "long trailers": (post_chunked("/echo", b"0\r\n" + b"A: b\r\n" * 20_000), 400, "bad-framing"),
    "request as body": (post("/nowhere", head("/echo")), 404, "no-route"),
    "404, not 100": (head("/nowhere", EXPECT, "Content-Length: 1"), 404, "no-route"),
    "413, not 100": (head("/small", EXPECT, "Content-Length: 1025"), 413, "body-too-large"),
    "long target": (head("/" + "a" * 33 * KIB), 414, "target-too-long"),
    "expectation": (head("/echo", "Expect: miracles"), 417, "bad-expectation"),
    "long header": (head("/echo", "A: " + "a" * MIB), 431, "head-too-large"),
    "CONNECT": (head("localhost:1", method="CONNECT"), 501, "no-tunnels"),
    "gzip": (head("/echo", "Transfer-Encoding: gzip, chunked"), 501, "unknown-coding"),
    "HTTP/2": (b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n", 505, "bad-version"),
}


@pytest.mark.parametrize(("data", "status", "token"), REFUSED.values(), ids=REFUSED)
def test_a_refusal_ends_its_connection_and_harms_no_other(node, client, data, status, token):
    interrupted = post("/%65cho", b"unharmed")
    client.send(interrupted[:8])
    with Client(node) as refused:
        response = refused.ask(data + head("/echo"))
        assert failure(response) == (status, token)
        assert response.headers["Connection"] == "close"
        assert refused.has_ended()
    assert client.ask(interrupted[8:]).body == b"unharmed"


# curl


@pytest.mark.parametrize("options", [[], ["--http1.0"], ["--http2"], ["-H", CHUNKED]], ids=str)
@pytest.mark.parametrize("size", [5, 3 * MIB])
def test_curl_posts(node, options, size):
    body = noise(size)
    assert curl(node, "/echo", "--data-binary", "@-", *options, stdin=body).stdout == body


def test_curl_keeps_its_connection_after_an_ignored_upgrade(node):
    path = "/show?header={Upgrade,HTTP2-Settings}"
    result = curl(node, path, "--http2", "-w", " %{num_connects}\n")
    assert result.stdout == b"show GET /show [absent] 1\nshow GET /show [absent] 0\n"
