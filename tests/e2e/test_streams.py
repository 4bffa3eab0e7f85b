"""Several calls at once, streamed replies and connections."""

import http.client
import socket
import struct
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
from conftest import setups_where
from harness.node import PATIENCE
from setups import CHOSEN, variant
from support import APPS, KIB, MIB, at_once, holds_barring_a_stall, instance, wait_for

ECHO, GREET, CRASH, IGNORE, DAWDLE = range(1, 6)

# All of this is above the back end, so one gate of each kind and the no-copy build will do.
some_setup = setups_where(
    lambda setup: setup in [*list(CHOSEN.values())[:1], *map(CHOSEN.get, ["kvm-no-copy", "native"])]
)


@pytest.fixture(scope="module")
def node(some_setup):
    far = {"back": {"binary": "back.img", "accepts": ["streams/front"]}}
    with some_setup.start(APPS / "streams", variant(APPS / "streams", "far", far, "afar")) as node:
        yield node


def stats(node, route):
    sent, streaming, error = node.request(f"/{route}/stats").text.split()
    return {"sent": int(sent), "streaming": int(streaming), "error": error}


def parts(count, size):
    return b"start" + b"".join(bytes([n % 256]) * size for n in range(count))


@contextmanager
def opened(node, path, method="GET"):
    with closing(http.client.HTTPConnection("127.0.0.1", node.port, timeout=PATIENCE)) as client:
        client.request(method, path)
        with client.getresponse() as response:
            yield response


def test_calls_at_once_end_each_in_its_own_way(node):
    tasks = "back 0 0\nunlisted 0 0\nback 20000 200\nnobody 0 0\nfar/back 300 0"
    assert node.request("/all", tasks.encode()).text == "EACCES 0 EACCES ETIMEDOUT ENOENT 4"


def test_calls_at_once_overlap(node):
    """One after another, they would take longer than the request may."""
    report = node.request("/all", "\n".join(["back 200 0"] * 400).encode()).text
    assert report.split() == ["OK", *map(str, range(400))]


@pytest.mark.parametrize(
    ("count", "size"), [(0, 0), (3, 0), (10000, 7), (40, 70 * KIB), (9, 5 * MIB)]
)
def test_a_stream_arrives_whole(node, count, size):
    query = f"count={count}&size={size}"
    response = node.request(f"/back/parts?{query}")
    assert response.body == parts(count, size)
    assert response.headers["Content-Type"] == "text/event-stream"
    assert response.headers["Transfer-Encoding"] == "chunked"
    for callee in ("back", "far/back"):
        assert node.request(f"/gather?to={callee}&{query}").body == parts(count, size)


def test_each_part_reaches_the_client_before_the_next_is_written(node):
    with opened(node, "/back/attend") as response:
        for word in (b"one", b"two", b"three"):
            assert node.request("/back/tell", word).text == "OK"
            assert response.read(len(word)) == word

    def has_noticed():
        return node.request("/back/tell", b"anyone?").text != "OK"

    wait_for(has_noticed)
    assert stats(node, "back")["error"] == "EPIPE"


def test_a_slow_client_holds_its_handler_back_and_frees_it_by_leaving(node):
    before = stats(node, "back")["sent"]
    with opened(node, f"/back/parts?count=100000&size={10 * KIB}"):

        def has_stopped():
            sent = stats(node, "back")["sent"]
            time.sleep(0.3)
            return sent == stats(node, "back")["sent"]

        wait_for(has_stopped)
        assert 0 < (stats(node, "back")["sent"] - before) * 10 * KIB < 64 * MIB
    wait_for(lambda: stats(node, "back")["streaming"] == 0)
    assert stats(node, "back")["error"] == "EPIPE"


def test_the_timeout_runs_between_parts(node):
    assert node.request("/hasty/parts?count=8&size=1&ms=300").body == parts(8, 1)

    def lives():
        node.request("/hasty/parts?count=1&size=1")
        pid = instance(node, "hasty")["pid"]
        with pytest.raises(http.client.IncompleteRead):
            node.request("/hasty/parts?count=2&size=1&ms=20000")
        return (row := instance(node, "hasty")) and row["pid"] == pid

    assert holds_barring_a_stall(lives)


def test_a_stream_that_breaks_off_never_looks_whole(node):
    query = "count=2&size=1&ms=100&crash=1"
    with pytest.raises(http.client.IncompleteRead):
        node.request(f"/back/parts?{query}")
    assert node.request(f"/gather?to=back&{query}").text == "ECONNRESET"
    with pytest.raises(ConnectionResetError):
        exchange(node, f"GET /back/parts?{query} HTTP/1.0\r\n\r\n")


def exchange(node, text):
    with socket.create_connection(("127.0.0.1", node.port), PATIENCE) as client:
        client.sendall(text.encode())
        return client.makefile("rb").read()


def test_streams_and_the_rest_of_http(node):
    old = exchange(
        node, "GET /back/parts?count=2&size=1 HTTP/1.0\r\nConnection: keep-alive\r\n\r\n"
    )
    assert old.endswith(b"\r\nConnection: close\r\n\r\n" + parts(2, 1))

    endless = "HEAD /back/parts?count=1000000&size=1000 HTTP/1.1\r\nHost: a\r\n\r\n"
    short = "GET /back/parts?count=0 HTTP/1.1\r\nHost: a\r\n"
    replies = exchange(node, f"{endless}{short}\r\n{short}Connection: close\r\n\r\n")
    bodies = [reply.partition(b"\r\n\r\n")[2] for reply in replies.split(b"HTTP/1.1 200 OK")[1:]]
    assert bodies == [b"", *[b"5\r\nstart\r\n0\r\n\r\n"] * 2]
    wait_for(lambda: stats(node, "back")["streaming"] == 0)


def test_a_stream_does_not_wait_behind_the_requests_that_wait_for_it(node):
    bodies = at_once(6, lambda _: node.request(f"/single/parts?count=50&size={20 * KIB}").body)
    assert bodies == [parts(50, 20 * KIB)] * 6
    chats = at_once(
        6, lambda i: node.request("/chat?to=single&port=1&count=20&bits=8&ahead=1").text
    )
    assert chats == ["OK"] * 6


def test_calls_at_once_read_streams_that_wait_for_each_other(node):
    report = node.request("/all?action=parts", b"\n".join([b"single 0 5000"] * 3)).text
    assert report == "OK start start start"


def test_a_client_that_leaves_before_its_stream_begins_frees_the_place(node):
    handled = (instance(node, "single") or {"requests": 0})["requests"]
    with socket.create_connection(("127.0.0.1", node.port), PATIENCE) as client:
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        client.sendall(b"GET /single/parts?delay=1000 HTTP/1.1\r\nHost: a\r\n\r\n")
        wait_for(lambda: (row := instance(node, "single")) and row["requests"] > handled)
    assert stats(node, "single")["streaming"] == 0


@pytest.mark.parametrize("to", ["back", "far/back"])
@pytest.mark.parametrize(("count", "bits", "ahead"), [(1000, 7, 200), (60, 21, 2)])
def test_a_connection_keeps_messages_whole_and_in_order(node, to, count, bits, ahead):
    query = f"to={to}&port={ECHO}&count={count}&bits={bits}&ahead={ahead}"
    assert at_once(8, lambda i: node.request(f"/chat?{query}&seed={i}").text) == ["OK"] * 8


def test_each_end_learns_that_the_other_has_closed(node):
    assert node.request(f"/hear?to=back&port={GREET}").text == "0 1 2 EPIPE"
    assert node.request(f"/chat?to=back&port={ECHO}&count=1&bits=4&ahead=1").text == "OK"
    wait_for(lambda: stats(node, "back")["error"] == "EPIPE")


@pytest.mark.parametrize(
    ("to", "port", "size", "error"),
    [
        ("back", 99, 0, "ECONNREFUSED"),
        ("unlisted", ECHO, 0, "EACCES"),
        ("nobody", ECHO, 0, "ENOENT"),
        ("tiny", ECHO, KIB + 1, "EMSGSIZE"),
        ("back", CRASH, 1, "ECONNRESET"),
        ("hasty", ECHO, 0, "ETIMEDOUT|ECONNRESET"),  # both ends time out, and either may be first
    ],
)
def test_a_connection_fails_as_a_call_would(node, to, port, size, error):
    assert node.request(f"/hear?to={to}&port={port}", bytes(size)).text in error.split("|")


def test_small_messages_are_packed_within_max_body(node):
    assert node.request(f"/chat?to=tiny&port={ECHO}&count=200&bits=9&ahead=3").text == "OK"


def test_a_peer_that_does_not_read_holds_the_sender_back(node):
    kib, error = node.request(f"/flood?to=hasty&port={IGNORE}").text.split()
    assert int(kib) <= 130 and error in ("ETIMEDOUT", "EPIPE")


def test_busy_connections_do_not_starve_requests(node):
    with ThreadPoolExecutor(16) as threads:
        floods = [threads.submit(node.request, f"/flood?to=back&port={DAWDLE}") for _ in range(16)]
        wait_for(lambda: stats(node, "back")["streaming"] == len(floods))
        assert [stats(node, "back")["streaming"] for _ in range(10)] == [len(floods)] * 10
        assert node.request("/back/dismiss").status == 200
    assert {flood.result().text.split()[1] for flood in floods} == {"EPIPE"}
