"""Calls between apps, and a domain whose pool is in hostile hands."""

import functools
import mmap
import os
import random
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from calling import INVERT, call, stats
from harness.node import ROOT
from harness.processes import gateway_of, pool_of
from setups import variant
from support import APPS, KIB, MIB, at_once, constant, wait_for, wait_for_log


@functools.cache
def far_app():
    welcoming = {"binary": "back.img", "accepts": ["calls/front"]}
    functions = {
        "back": {**welcoming, "route": "/back", "max_body": "256MiB"},
        "single": {**welcoming, "route": "/single", "concurrency": 1},
        "hasty": {**welcoming, "timeout": "500ms"},
        "tiny": {**welcoming, "max_body": "1KiB"},
        "front": {**welcoming, "calls": ["calls/front"], "env": {"ACROSS": "calls/front"}},
        "shy": {"binary": "back.img", "accepts": ["calls/back"]},
        "unlisted": welcoming,
    }
    return variant(APPS / "calls", "far", functions)


@pytest.fixture(scope="module", params=[[], ["--domain", "one"]], ids=["apart", "together"])
def node(request, host_setup):
    with host_setup.start(APPS / "calls", far_app(), options=request.param) as running:
        yield running


def row_of(node, name):
    rows = (row for row in node.ps() if f"{row['app']}/{row['function']}" == name)
    return next(rows, None)


@pytest.mark.parametrize("size", [0, 1, 64 * KIB, 64 * KIB + 1, 9 * MIB + 5])
def test_a_body_goes_there_and_back(node, size):
    body = random.randbytes(size)
    assert call(node, "far/back", body=body).body == body.translate(INVERT)


def test_status_and_headers_cross_too(node):
    response = call(node, "far/back", "describe", headers={"Secret": "cookie"})
    assert (response.status, response.text) == (418, "POST / (absent)")


@pytest.mark.parametrize(
    ("to", "size", "error"),
    [
        ("far/shy", 0, "EACCES"),
        ("far/unlisted", 0, "EACCES"),
        ("gone/back", 0, "ENOENT"),
        ("far/tiny", KIB + 1, "EMSGSIZE"),
    ],
)
def test_a_call_needs_both_calls_and_accepts(node, to, size, error):
    assert call(node, to, body=bytes(size)).text == error
    assert not row_of(node, to)
    if to == "far/shy":
        wait_for_log(node, "call to far/shy was refused: that does not list it in `accepts`")


def test_many_callers_lose_nothing(node):
    answers = at_once(100, lambda i: node.request(f"/burst?to=far/back&seed={i}&count=30").text)
    assert answers == ["30"] * 100


def test_crashes_timeouts_and_hops_cross_too(node):
    assert call(node, "far/back", "crash", bytes(MIB)).text == "ECONNRESET"
    assert call(node, "far/back", body=b"\0").body == b"\xff"
    assert call(node, "far/hasty", "spin").text == "ETIMEDOUT"
    assert node.request("/recurse", headers={"Across": "yes"}).text == "ELOOP at 64"


def test_only_apps_in_one_domain_call_without_the_gateway(node):
    call(node, "far/single")
    handled = row_of(node, "far/single")["requests"]
    together = row_of(node, "far/single")["domain"] == "one"
    with ThreadPoolExecutor(1) as threads:
        client = threads.submit(call, node, "far/single", "dawdle", bytes(MIB), 1000)
        wait_for(lambda: row_of(node, "far/single")["requests"] > handled)
        errors = row_of(node, "far/single")["errors"]
        os.kill(gateway_of(node), signal.SIGKILL)
        assert client.exception()
    wait_for(lambda: stats(node, "single", app="far")["inside"] == 0)
    # Its reply found its caller gone only if that was the gateway.
    assert row_of(node, "far/single")["errors"] == errors + (not together)
    assert call(node, "far/single", body=b"\0").body == b"\xff"


def vandalise(pool, seed):
    """Writes over every cell in use, the ownership words and the first buffers."""
    chance = random.Random(seed)
    cell, steps = constant("GUEST_CELL_SIZE"), len(pool) // 4
    places = [(steps, 4 * MIB)]
    for start in range(0, 16 * cell, cell):
        places += [(start + 4096, 32 * KIB), (start + 4096 + 256 * KIB, 32 * KIB), (start, 4096)]
    for start, size in places:
        if seed % 4 == 0:
            pool[start : start + size] = chance.randbytes(size)
        elif seed % 4 == 1:
            pool[start : start + size] = chance.choice([b"\0", b"\xff"]) * size
        else:  # Small, plausible numbers get further than noise does.
            for _ in range(64):
                at = start + chance.randrange(min(size, 1024) // 4) * 4
                pool[at : at + 4] = chance.choice([0, 1, 2, 64, 128, 4096]).to_bytes(4, "little")


def test_a_taken_over_guest_harms_only_its_domain(host_setup):
    functions = {"back": {"binary": "back.img", "route": "/", "accepts": ["calls/front"]}}
    functions["back"] |= {"timeout": "200ms", "calls": ["back"]}
    victim = variant(APPS / "calls", "far", functions, folder="victim")
    with host_setup.start(APPS / "calls", victim, ROOT / "unikraft-apps/hello") as node:
        node.request(app="hello")
        node.request("/stats", app="far")
        call(node, "back")
        gateway = gateway_of(node)
        bystanders = [row_of(node, name)["pid"] for name in ("hello/hello", "calls/front")]
        done = threading.Event()

        def keep_up(request):
            while not done.is_set():
                request()

        def bystand():
            assert node.request(app="hello").text == "Hello, world!\n"
            assert call(node, "back", body=bytes(MIB)).body == b"\xff" * MIB

        def involve():
            node.request("/forward?to=back&action=invert", bytes(MIB), app="far")
            node.request("/invert", b"x", app="far")
            call(node, "far/back", body=bytes(100 * KIB))

        with (
            pool_of(node, "far").open("r+b") as file,
            mmap.mmap(file.fileno(), 0) as pool,
            ThreadPoolExecutor(5) as threads,
        ):
            clients = [threads.submit(keep_up, job) for job in (bystand, *[involve] * 4)]
            try:
                for seed in range(200):
                    vandalise(pool, seed)
                    done.wait(0.02)
                    assert node.ps()
            finally:
                done.set()
            for client in clients:
                client.result()

        assert "far/back" in node.log, "the garbage never reached anybody"
        assert gateway_of(node) == gateway
        assert [row_of(node, name)["pid"] for name in ("hello/hello", "calls/front")] == bystanders
