"""A function that crosses the gate by itself gets no more than the library would."""

import errno
import socket
from contextlib import ExitStack

import pytest
from outside import Server
from setups import variant
from support import APPS, MIB, constant, instance, wait_for, wait_for_log


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


@pytest.fixture(scope="module")
def node(host_setup, server):
    def app(name, **keys):
        raw = {"binary": "raw.img", "route": "/", "calls": ["outside"], **keys}
        return variant(APPS / "raw", name, {"raw": raw, "outside": {"url": server.url}})

    apps = app("open"), app("filtered", filters={"deny": ["Classified"]})
    with host_setup.start(*apps, options=["--allow-outbound", "127.0.0.1/32"]) as started:
        yield started


def ask(node, action, app):
    path = f"/{action}?info={constant('GUEST_INFO')}"
    return node.request(path, b":method\0GET\0:path\0/greet\0", app=app).text


def test_a_refused_message_leaves_nothing_to_read(node):
    assert ask(node, "leftovers", "open") == "200 seen"
    status, trace = ask(node, "leftovers", "filtered").split()
    assert int(status) < 0 and trace == "clean"


def test_a_follow_up_is_no_way_round_the_records(node, server):
    before = len(server.seen)
    assert ask(node, "follow", "open") == f"200 -{errno.ECONNRESET}"
    assert len(server.seen) == before + 1


def test_only_the_platform_publishes_its_own_topics(host_setup):
    with host_setup.start(APPS / "raw") as node:
        path = f"/leftovers?info={constant('GUEST_INFO')}"
        since = len(node.log)
        assert node.request(path, b":topic\0$schedule\0").status == 502
        wait_for_log(node, "a malformed topic", since)


LARGE = {"binary": "raw.img", "max_body": "256MiB", "scale": {"max": 1}}


def start_request(node, path, host):
    client = socket.create_connection((node.host, node.port), 60)
    client.sendall(f"GET {path} HTTP/1.1\r\nHost: {host}.localhost\r\n\r\n".encode())
    return client


def has_room(node, app):
    return len(node.request("/near/large?size=70000", app=app).body) == 70000


@pytest.mark.parametrize("callee", ["near", "other/far"])
def test_replies_that_nobody_takes_leave_room_for_others(host_setup, callee):
    functions = {"f": LARGE | {"route": "/", "calls": [callee]}, "near": LARGE | {"route": "/near"}}
    far = {"far": LARGE | {"accepts": ["deaf/f"]}}
    apps = variant(APPS / "raw", "deaf", functions), variant(APPS / "raw", "other", far)
    path = f"/deaf?info={constant('GUEST_INFO')}&target={1 if callee == 'near' else 2}"
    with host_setup.start(*apps) as node, start_request(node, path, "deaf"):
        name = callee.rpartition("/")[2]
        wait_for(lambda: (row := instance(node, name)) and row["requests"] == 3200)
        assert has_room(node, "deaf")


def test_an_unanswered_follow_up_does_not_keep_an_instance(host_setup):
    app = variant(APPS / "raw", "lingering", {"f": LARGE | {"route": "/", "timeout": "500ms"}})
    path = f"/linger?info={constant('GUEST_INFO')}"
    with host_setup.start(app) as node, start_request(node, path, "lingering") as client:
        assert b"chunked" in client.recv(1000)
        node.command("scale", "lingering/f", "0").check_returncode()
        wait_for(lambda: not instance(node, "f"), seconds=5)


def test_clients_that_do_not_read_leave_room_for_others(host_setup):
    app = variant(APPS / "raw", "slow", {"near": LARGE | {"route": "/near"}})
    with host_setup.start(app) as node, ExitStack() as clients:
        for _ in range(26):
            client = start_request(node, f"/near/large?size={256 * MIB}", "slow")
            assert b"Content-Length: 268435456" in clients.enter_context(client).recv(1000)
        assert has_room(node, "slow")
