"""Calls from VM to VM."""

import errno
import os
import random
import signal
from concurrent.futures import ThreadPoolExecutor

import pytest
from calling import INVERT, call, stats
from harness.node import ROOT
from support import APPS, KIB, MIB, at_once, instance, wait_for, wait_for_log


@pytest.fixture(scope="module")
def node(any_setup):
    with any_setup.start(APPS / "calls") as running:
        yield running


@pytest.fixture
def fresh_node(any_setup):
    with any_setup.start(APPS / "calls") as running:
        yield running


def test_the_chain_example_crosses_two_vms(any_setup):
    with any_setup.start(ROOT / "unikraft-apps/chain") as node:
        assert node.ps() == []
        assert node.request("/?name=ada").text == "front asked shout, which said: HELLO, ADA\n"
        rows = node.ps()
    assert [(row["function"], row["requests"], row["calls"]) for row in rows] == [
        ("front", 1, 1),
        ("shout", 1, 0),
    ]
    assert rows[0]["pid"] != rows[1]["pid"]


@pytest.mark.parametrize("size", [0, 1, 64 * KIB, 64 * KIB + 1, 2 * MIB, 7 * MIB + 5])
def test_a_body_goes_there_and_back(node, size):
    body = random.randbytes(size)
    assert call(node, "back", body=body).body == body.translate(INVERT)


def test_the_largest_body(node):
    body = random.randbytes(MIB) * 256
    assert call(node, "back", "dawdle", body).body == body


def test_a_message_passed_on_keeps_its_body_and_status_only(node):
    response = call(node, "back", "describe", headers={"Secret": "cookie"}, method="PUT")
    assert (response.status, response.text) == (418, "POST / (absent)")
    assert "Inner" not in response.headers


def test_a_caller_sees_the_status_and_headers_of_its_reply(node):
    assert node.request("/inspect").text == "418 yes"
    assert call(node, "back", "nothing").status == 500


@pytest.mark.parametrize(
    ("to", "size", "error"),
    [
        ("nobody", 0, "ENOENT"),
        ("calls/nobody", 0, "ENOENT"),
        ("unlisted", 0, "EACCES"),
        ("unlisted", MIB, "EACCES"),
        ("other/back", 0, "EACCES"),
        ("tiny", KIB + 1, "EMSGSIZE"),
    ],
)
def test_the_sidecar_refuses(node, to, size, error):
    assert call(node, to, body=bytes(size)).text == error
    assert not instance(node, "unlisted")
    if error == "EACCES":
        wait_for_log(node, f"call to {'another app' if '/' in to else to} was refused")
    if error == "ENOENT":
        wait_for_log(node, "this app has no function of that name")


def test_what_is_just_allowed(node):
    assert call(node, "tiny", body=bytes(KIB)).body == b"\xff" * KIB
    assert call(node, "calls/back", body=b"\0").body == b"\xff"


def test_a_cycle_ends_at_the_hop_limit(node):
    assert node.request("/recurse").text == "ELOOP at 64"


def test_many_callers_fill_the_rings_and_lose_nothing(node):
    answers = at_once(200, lambda i: node.request(f"/burst?to=back&seed={i}&count=30").text)
    assert answers == ["30"] * 200


def test_a_full_ring_blocks_its_senders(fresh_node):
    """The bodies come to ten rings, and the callee takes one at a time."""
    bodies = [random.randbytes(60 * KIB) for _ in range(45)]
    answers = at_once(45, lambda i: call(fresh_node, "single", "dawdle", bodies[i], ms=10).body)
    assert answers == bodies
    assert stats(fresh_node, "single") == {
        "handled": 45,
        "inside": 0,
        "most_inside": 1,
        "last_sleep": 0,
    }


def test_concurrency_is_reached_and_not_passed(fresh_node):
    statuses = at_once(160, lambda _: fresh_node.request("/back/dawdle?ms=2000").status)
    assert statuses == [200] * 160
    assert stats(fresh_node, "back")["most_inside"] == 128


def test_a_callee_that_crashes_is_replaced(node):
    assert call(node, "back", "crash", bytes(MIB)).text == "ECONNRESET"
    assert call(node, "back", body=b"\0").body == b"\xff"


def test_a_callee_that_spins_times_out_and_is_replaced(node):
    call(node, "hasty")
    pid = instance(node, "hasty")["pid"]
    assert call(node, "hasty", "spin").text == "ETIMEDOUT"
    wait_for(lambda: not instance(node, "hasty"))
    assert call(node, "hasty", body=b"\0").body == b"\xff"
    assert instance(node, "hasty")["pid"] != pid


def test_a_deadline_is_inherited_and_kills_nobody(fresh_node):
    node = fresh_node
    call(node, "back")
    pid = instance(node, "back")["pid"]
    assert node.request("/impatient/forward?to=back&action=dawdle&ms=20000").status == 504
    wait_for(lambda: stats(node, "back")["last_sleep"] == -errno.ETIMEDOUT, seconds=10)
    assert instance(node, "back")["pid"] == pid


@pytest.mark.parametrize("size", [10, MIB])
@pytest.mark.parametrize("through", ["gateway", "function"])
def test_only_unseen_requests_are_dispatched_again(fresh_node, through, size):
    node = fresh_node
    body = random.randbytes(size)

    def send(ms):
        if through == "gateway":
            return node.request(f"/single/dawdle?ms={ms}", body)
        return call(node, "single", "dawdle", body, ms)

    with ThreadPoolExecutor(6) as threads:
        seen = threads.submit(send, 20000)
        victim = wait_for(lambda: (row := instance(node, "single")) and row["requests"] and row)
        unseen = [threads.submit(send, 0) for _ in range(5)]
        if through == "function":
            wait_for(lambda: instance(node, "front")["calls"] == 6)
        else:
            node.request("/back/stats")  # The gateway has had the time to start a whole VM.
        os.kill(victim["pid"], signal.SIGKILL)

        assert [reply.result().body for reply in unseen] == [body] * 5
        assert seen.result().status == 502 or seen.result().text == "ECONNRESET"
    assert stats(node, "single")["handled"] == 5


def test_a_callee_outlives_its_caller(fresh_node):
    node = fresh_node
    call(node, "nobody")
    caller = instance(node, "front")
    with ThreadPoolExecutor(1) as threads:
        orphan = threads.submit(call, node, "back", "dawdle", bytes(MIB), 2000)
        callee = wait_for(lambda: (row := instance(node, "back")) and row["requests"] and row)
        os.kill(caller["pid"], signal.SIGKILL)
        assert orphan.result().status == 502
    wait_for(lambda: stats(node, "back")["inside"] == 0)
    assert call(node, "back", body=b"\0").body == b"\xff"
    assert instance(node, "back")["pid"] == callee["pid"]
