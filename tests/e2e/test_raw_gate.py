"""A function that crosses the gate by itself gets no more than the library would."""

import errno

import pytest
from outside import Server
from setups import variant
from support import APPS, constant, wait_for_log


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
