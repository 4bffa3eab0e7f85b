"""CloudEvents in and out, with the SDK for Python; and through them, an app's exports."""

import http.client
import json
import os
import socket
import sys
import threading
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from devices import device, set_key
from fleet import fail, succeed
from harness.node import PATIENCE, ROOT, Node
from outside import Server
from support import KIB, MIB, at_once, wait_for

sys.path.append(str(ROOT / "build/cloudevents"))
from cloudevents.conversion import to_binary, to_structured  # noqa: E402
from cloudevents.http import CloudEvent, from_http  # noqa: E402

EVENTS = "/.sure/events"
EXPORT = {"export": {"in": ["in/#", "com.example.seen", "small/#"], "secret": "key"}}
REQUIRED = {"specversion": "1.0", "id": "1", "source": "/test", "type": "in/a"}
BINARY = {f"ce-{name}": value for name, value in REQUIRED.items()}
STRUCTURED = {"Content-Type": "application/cloudevents+json; charset=utf-8"}


def app(name, top=EXPORT, **more):
    main = {"route": "/", "topics": ["in/#", "com.example.seen", "small/#", "internal"]}
    small = {"route": "/small", "topics": ["small/#"], "max_body": "1KiB"}
    return device(name, top, main=main | {"scale": {"max": 1}}, small=small, **more)


@pytest.fixture(scope="module")
def outside():
    with Server() as server:
        yield server


def hooked(outside, mode="structured"):
    return app(
        "home",
        binary={"url": f"{outside.url}/hook", "topics": ["out/#", "in/relay"]},
        structured={"url": f"{outside.url}/json", "topics": ["json/#"], "cloudevents": mode},
        verbatim={"url": f"{outside.url}/verbatim", "topics": ["verbatim"]},
    )


@pytest.fixture(scope="module")
def node(host_setup, outside):
    with Node(options=["--vmm", host_setup.vmm, "--allow-outbound", "127.0.0.1"]) as node:
        set_key(node, "home", "secret")
        succeed(node, "deploy", hooked(outside))
        yield node


def post(node, topic="", body=b"", app=None, **headers):
    headers = BINARY | {name.replace("_", "-"): value for name, value in headers.items()}
    headers = {name: value for name, value in headers.items() if value is not None}
    return node.request(f"{EVENTS}/{topic}", body, app=app, headers=headers)


def post_json(node, text=None, **members):
    body = json.dumps(REQUIRED | members) if text is None else text
    return node.request(EVENTS, body.encode(), headers=STRUCTURED)


def handled(node):
    """The headers and body of the last event."""
    lines = node.request("/head").text.splitlines()
    return dict(line.split(": ", 1) for line in lines), node.request("/body").body


def first_status(node, headers, path=EVENTS):
    """Of a request whose body never comes."""
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    with socket.create_connection(("127.0.0.1", node.port), PATIENCE) as client:
        client.sendall(f"POST {path} HTTP/1.1\r\nHost: a\r\n{lines}\r\n".encode())
        return int(client.recv(4096).split()[1])


@pytest.mark.parametrize("convert", [to_binary, to_structured])
@pytest.mark.parametrize(
    "type, data, body",
    [
        ("application/json", {"a": [0.1, 2**70]}, b'{"a": [0.1, 1180591620717411303424]}'),
        ("application/octet-stream", b"\0\xff\1\2", b"\0\xff\1\2"),
        ("text/plain", "caf\u00e9\n", "caf\u00e9\n".encode()),
    ],
)
def test_both_modes_reach_a_handler_alike(node, convert, type, data, body):
    attributes = {"type": "com.example.seen", "source": "/sdk", "subject": "a b", "count": "3"}
    event = CloudEvent(attributes | {"datacontenttype": type}, data)
    is_json = type == "application/json"
    headers, sent = convert(event, None if is_json else lambda same: same)
    sent = sent.encode() if isinstance(sent, str) else sent
    assert node.request(EVENTS, sent, headers=headers | {"Authorization": "x"}).status == 204
    wanted = {f"ce-{name}": event[name] for name in [*attributes, "id", "time", "specversion"]}
    assert handled(node) == (wanted | {"topic": "com.example.seen", "Content-Type": type}, body)


def test_values_are_decoded_and_the_path_names_the_topic(node):
    assert post(node, "in/a%20b", ce_subject='"caf%C3%A9 \\"%2541\\""').status == 204
    headers, _ = handled(node)
    assert (headers["topic"], headers["ce-subject"]) == ("in/a b", 'caf\u00e9 "%41"')
    assert post_json(node, count=-5, subject=None, data="text").status == 204
    headers, body = handled(node)
    assert (headers["ce-count"], headers["Content-Type"]) == ("-5", "application/json")
    assert "ce-subject" not in headers and body == b'"text"'
    for text, data in [("", b""), ("YQ==", b"a"), ("YWI=", b"ab"), ("YWJj", b"abc")]:
        assert post_json(node, data_base64=text).status == 204 and handled(node)[1] == data
    assert node.request(f"{EVENTS}x/echo", b"a").text == "a"


def test_a_bad_event_is_told_why(node):
    whole = json.dumps(REQUIRED)
    for reply, status, cause in [
        *((post(node, **{f"ce_{name}": None}), 400, name) for name in REQUIRED),
        *((post_json(node, **{name: ""}), 400, name) for name in REQUIRED),
        (post(node, ce_specversion="0.3"), 400, "specversion 1.0"),
        (post(node, ce_time="yesterday"), 400, "time"),
        (post(node, CE_ID="2"), 400, "repeated"),
        *((post(node, ce_x=bad), 400, "UTF-8") for bad in ("%C0%A0", "100%", "%0D%0Aa:b")),
        *((post_json(node, x=bad), 400, "UTF-8") for bad in ("a\0b", "a\nb", 1.5, 2**31, [])),
        (post_json(node, Upper="a"), 400, "lower-case"),
        (post_json(node, x="a" * 40 * KIB), 431, "too large"),
        *((post_json(node, bad), 400, "JSON") for bad in ("", "[]", whole[:-1], whole + "x")),
        (post_json(node, whole[:-1] + ",}"), 400, "JSON"),
        (post_json(node, data=1, data_base64="YQ=="), 400, "either"),
        *((post_json(node, data_base64=bad), 400, "valid") for bad in ("YQ", "Y=Q=", "!!!!", 1)),
        (post(node, "in/%23"), 400, "wildcard"),
        (post(node, Content_Type="application/cloudevents-batch+json"), 415, "one event"),
        (node.request(EVENTS), 405, "POST"),
    ]:
        assert (reply.status, cause in reply.text) == (status, True), (cause, reply.text)


def test_only_exported_topics_are_let_in(node):
    assert post(node, "internal").status == post_json(node, type="internal").status == 403
    set_key(node, "wide", "secret")
    succeed(node, "deploy", app("wide", {"export": {"in": ["#"]}}))
    assert post(node, "nobody/listens", app="wide").status == 204
    assert post(node, "$schedule", app="wide").status == 403
    succeed(node, "deploy", app("wide", {}))
    assert post(node, "in/a", app="wide").status == 403


def test_the_answer_waits_for_every_handler(node):
    assert post(node, "small/slow", b"late").status == 204
    assert node.request("/body").text == node.request("/small/body").text == "late"
    reply = post(node, "in/failing")
    assert (reply.status, reply.headers["Sure-Error"]) == (502, "handler-failed")


def test_sizes_are_those_that_every_subscriber_takes(node):
    large = os.urandom(5 * MIB)
    assert post(node, "in/a", large).status == 204 and handled(node)[1] == large
    assert post(node, "in/a", iter([b"in ", b"chunks"])).status == 204
    assert handled(node)[1] == b"in chunks"
    assert post(node, "small/a", bytes(KIB)).status == 204
    assert first_status(node, BINARY | {"Content-Length": KIB + 1}, f"{EVENTS}/small/a") == 413
    assert first_status(node, STRUCTURED | {"Content-Length": MIB + 1}) == 413
    assert post_json(node, type="small/a", data="x" * KIB).status == 413
    assert handled(node)[1] == bytes(KIB)


def test_unfinished_bodies_are_bounded_for_each_app(node):
    lines = "".join(f"{name}: {value}\r\n" for name, value in BINARY.items())
    head = f"POST {EVENTS} HTTP/1.1\r\nHost: a\r\n{lines}Content-Length: {32 * MIB}\r\n\r\n"
    with ExitStack() as stack:
        for _ in range(9):
            client = stack.enter_context(socket.create_connection(("127.0.0.1", node.port)))
            client.sendall(head.encode() + bytes(31 * MIB))
        wait_for(lambda: post(node, body=b"a").status == 503)
        assert node.request("/echo", b"a").status == 200
    wait_for(lambda: post(node, body=b"a").status == 204)


def test_a_sender_may_hang_up(node):
    with socket.create_connection(("127.0.0.1", node.port)) as client:
        lines = "".join(f"{name}: {value}\r\n" for name, value in BINARY.items())
        client.sendall(f"POST {EVENTS}/in/slow/gone HTTP/1.1\r\nHost: a\r\n{lines}\r\n".encode())
        assert node.request("/echo").status == 200
        client.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, b"\1\0\0\0\0\0\0\0")
    wait_for(lambda: "in/slow/gone" in node.request("/head").text)
    assert "gateway has ended" not in node.log


def test_pipelined_events_keep_their_order(node):
    def request(number):
        headers = BINARY | {"ce-id": number, "ce-type": "in/ordered" + "/slow" * (number == 0)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST {EVENTS} HTTP/1.1\r\nHost: a\r\n{lines}\r\n".encode()

    with socket.create_connection(("127.0.0.1", node.port), PATIENCE) as client:
        client.sendall(b"".join(map(request, range(200))))
        client.shutdown(socket.SHUT_WR)
        assert client.makefile("rb").read().count(b"HTTP/1.1 204") == 200
    assert node.request("/order").text.split() == [str(number) for number in range(200)]


def test_a_page_or_a_proxy_needs_the_secret_even_on_loopback(node):
    for sign in ({"Origin": "null"}, {"Sec_Fetch_Site": "same-origin"}, {"X_Forwarded_For": "::1"}):
        assert post(node, **sign).status == 401
        assert post(node, Authorization="Bearer secret", **sign).status == 204


def test_beyond_loopback_each_app_has_its_secret(host_setup):
    def status(app, secret):
        return post(node, app=app, Authorization=f"bearer {secret}").status

    with Node(options=["--vmm", host_setup.vmm, "--listen", "0.0.0.0:0"]) as node:
        for name in ("one", "two"):
            set_key(node, name, f"key of {name}")
            succeed(node, "deploy", app(name))
        succeed(node, "deploy", app("keyless", {"export": {"in": ["#"]}}))
        assert post(node, app="one").headers["WWW-Authenticate"] == "Bearer"
        assert first_status(node, BINARY | {"Content-Length": 5, "Expect": "100-continue"}) == 401
        assert status("one", "key of one") == status("two", "key of two") == 204
        assert {status("one", key) for key in ("key of two", "key of on", "key of one1")} == {401}
        assert status("keyless", "") == 401
        set_key(node, "one", "new")
        succeed(node, "deploy", app("one"))
        assert (status("one", "key of one"), status("one", "new")) == (401, 204)
        succeed(node, "rm", "two")
        assert status("two", "key of two") == 401

        owner = http.client.HTTPConnection("main.keyless")
        with socket.socket(socket.AF_UNIX) as owner.sock:
            owner.sock.connect(str(node.state / "invoke.sock"))
            owner.request("POST", EVENTS, b"mine", BINARY)
            assert owner.getresponse().status == 204
        assert node.request("/body", app="keyless").text == "mine"


def test_a_deploy_under_load_loses_and_repeats_nothing(node):
    done = threading.Event()

    def send(client):
        if client == 0:
            try:
                for version in range(4):
                    extra = {f"extra{version}": {"topics": ["in/other"]}}
                    succeed(node, "deploy", app("busy", **extra))
            finally:
                done.set()
        sent = []
        while not done.is_set():
            sent.append(f"{client}-{len(sent)}")
            reply = post(node, "in/logged", app="busy", ce_id=sent[-1])
            assert reply.status == 204, reply.text
        return sent

    def logged():
        lines = succeed(node, "logs", "busy").splitlines()
        return sorted(line.split()[-1] for line in lines if "handled " in line)

    set_key(node, "busy", "secret")
    succeed(node, "deploy", app("busy"))
    sent = sorted(id for ids in at_once(5, send) for id in ids)
    assert sent and wait_for(lambda: logged() == sent)


def publish(node, topic, body=b"", **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return node.request(f"/publish?topic={topic}", body, headers=headers).text


def received(outside):
    seen = outside.seen[-1]
    is_binary = "ce-id" in seen.headers
    return from_http(dict(seen.headers), seen.body, (lambda same: same) if is_binary else None)


@pytest.mark.parametrize("topic, path", [("out/a", "/hook"), ("json/a", "/json")])
def test_a_url_gets_cloudevents(node, outside, topic, path):
    assert publish(node, topic, b"\xff\0") == "OK"
    event = received(outside)
    assert outside.seen[-1].line == f"POST {path} HTTP/1.1"
    assert ("ce-id" in outside.seen[-1].headers) == (path == "/hook")
    assert (event["type"], event["source"], event.data) == (topic, "/home", b"\xff\0")
    assert abs(datetime.now(UTC) - datetime.fromisoformat(event["time"])).seconds < PATIENCE
    assert publish(node, topic) == "OK" and received(outside)["id"] != event["id"]

    own = {"id": "7", "type": "a.b", "source": "urn:x", "time": "2030-01-31T12:00:00Z"}
    headers = {f"ce_{name}": value for name, value in own.items()}
    assert publish(node, topic, b"a", Content_Type="text/plain", **headers) == "OK"
    more = {"specversion": "1.0", "datacontenttype": "text/plain"}
    assert received(outside).get_attributes() == own | more
    assert publish(node, topic, ce_time="soon") == "EINVAL"


def test_what_goes_out_is_encoded_to_suit_its_mode(node, outside):
    subject = "%22caf%C3%A9%22%20100%25/a"
    assert post(node, "in/relay", b"on", ce_subject=subject).status == 204
    assert outside.seen[-1].headers["ce-subject"] == subject
    for type, body, end in [
        ("application/json", b"[0.10, 1e3]", b'"data":[0.10, 1e3]}'),
        ("application/json", b'1,"id":2', b'"data_base64":"MSwiaWQiOjI="}'),
        ("text/plain", b'a"\n', b'"data":"a\\"\\n"}'),
        ("text/plain", b"\xff", b'"data_base64":"/w=="}'),
    ]:
        assert publish(node, "json/a", body, Content_Type=type) == "OK"
        assert outside.seen[-1].body.endswith(end) and received(outside)["datacontenttype"] == type
    assert publish(node, "json/a", bytes(MIB + 1)) == "EMSGSIZE"


def test_a_publisher_learns_that_a_url_did_not_take_its_event(node):
    for status, result in [(202, "OK"), (308, "EIO"), (500, "EIO")]:
        reply = f"HTTP/1.1 {status} X\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"
        assert publish(node, "verbatim", reply.encode()) == result


def test_the_mode_is_checked_and_changes_with_a_deploy(node, outside):
    assert "write binary or structured" in fail(node, "deploy", hooked(outside, "json"))
    assert "only to a function with a 'url'" in fail(
        node, "deploy", device("bad", main={"cloudevents": "binary"})
    )
    succeed(node, "deploy", hooked(outside, "binary"))
    assert publish(node, "json/a") == "OK" and "ce-id" in outside.seen[-1].headers
    succeed(node, "deploy", hooked(outside))


def test_a_schedule_posts_to_a_url(node):
    with Server() as server:
        succeed(node, "deploy", device("clock", hook={"url": server.url, "schedule": "20ms"}))
        wait_for(lambda: server.seen)
        succeed(node, "rm", "clock")
        assert (received(server)["type"], received(server)["source"]) == ("$schedule", "/clock")
