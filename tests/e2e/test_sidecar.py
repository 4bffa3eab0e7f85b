"""Filters and rate limits."""

import os
import random
import signal
import subprocess

import pytest
from harness.node import BUILD
from harness.processes import gateway_of
from outside import Server
from support import MIB, at_once, instance, wait_for, wait_for_log
from watching import LOOPBACK, probes, relay

TEXTS = ["SECRET", "aab", "abcd", "bc", "héé"]
TEN = {"rate": "10/h"}  # nothing is paid back while a test runs


@pytest.fixture(scope="module")
def guarded(any_setup):
    deny = {"filters": {"deny": TEXTS}}
    app = probes("guarded", front={"calls": ["picky"]}, picky={"calls": ["front"], **deny})
    with any_setup.start(app) as node:
        yield node


@pytest.mark.parametrize("padding", [0, 3 * MIB], ids=["copied", "in the pool"])
def test_filter_refuses_at_all_four_points(guarded, padding):
    found, hidden = (b"." * padding + text for text in (b"SECRET", b"TERCES"))

    def to_picky(action, body):
        reply = guarded.request(f"/picky/{action}", body)
        return reply.status, reply.headers["Sure-Error"]

    def from_picky(action, **more):
        return relay(guarded, "guarded", "front", action, hidden, via="picky", **more)

    assert to_picky("length", found) == (403, "filtered")
    assert relay(guarded, "guarded", "picky", "length", found, times=3) == ["EPERM"] * 3
    assert to_picky("reverse", hidden) == (403, "filtered")
    assert from_picky("length", reversed=1) == ["EPERM"]
    assert from_picky("reverse") == ["EPERM"]

    assert from_picky("echo") == ["OK"]
    assert guarded.request("/picky/echo", hidden).body == hidden
    assert guarded.request("/front/echo", found).body == found


def test_filter_finds_just_what_a_plain_search_does(guarded):
    chance = random.Random(1)
    bodies = [bytes(chance.choices(b"aabcd\0", k=chance.randrange(9))) for _ in range(40)]
    for body in [*bodies, b"aaab", b"abc", b"SESECRET", b"SECRE", "hhéé".encode(), "hé".encode()]:
        holds = any(text.encode() in body for text in TEXTS)
        assert guarded.request("/picky/length", body).status == (403 if holds else 200), body


def limits(**changes):
    functions = {
        "front": {
            "calls": ["shared", "bursty", "streams", "outside", "quick"],
            "scale": {"min": 2},
        },
        "shared": {**TEN, "accepts": ["other/front"], "scale": {"min": 3}},
        "bursty": {**TEN, "burst": 2},
        "streams": {"rate": "2/h"},
        "quick": {"rate": "20/s", "burst": 1},
        "lasting": {"rate": "4/h"},
    }
    return probes("limits", **{**functions, **changes})


@pytest.fixture(scope="module")
def server():
    with Server() as started:
        yield started


@pytest.fixture(scope="module")
def limited(host_setup, server):
    apps = (
        limits(outside={"url": server.url, **TEN}),
        probes("other", front={"calls": ["limits/shared"]}),
    )
    with host_setup.start(*apps, options=LOOPBACK) as node:
        yield node


def status_of(node, path):
    return node.request(path, app="limits").status


def test_one_limit_holds_for_all_callers_and_instances(limited):
    def call(n):
        if n % 3 == 0:
            return [{200: "OK", 429: "EAGAIN"}[status_of(limited, "/shared/fine")]]
        app, to = ("limits", "shared") if n % 3 == 1 else ("other", "limits/shared")
        return relay(limited, app, to, times=2)

    words = [word for words in at_once(18, call) for word in words]
    assert sorted(words) == ["EAGAIN"] * 20 + ["OK"] * 10


def test_burst_and_retry_after(limited):
    assert relay(limited, "limits", "bursty", times=3) == ["OK", "OK", "EAGAIN"]
    reply = limited.request("/bursty/fine", app="limits")
    assert (reply.status, reply.headers["Sure-Error"]) == (429, "rate-limited")
    assert 300 < int(reply.headers["Retry-After"]) <= 360


def test_allowance_comes_back_with_time(limited):
    for _ in range(3):
        wait_for(lambda: relay(limited, "limits", "quick", times=2) == ["OK", "EAGAIN"])


def test_pieces_of_a_stream_are_free(limited):
    assert limited.request("/streams/stream?count=30", app="limits").body == b"." * 30
    assert relay(limited, "limits", "streams", "stream", count=30, times=2) == ["OK", "EAGAIN"]


def test_outside_service_is_limited(limited, server):
    assert relay(limited, "limits", "outside", times=12).count("EAGAIN") == 2
    assert len(server.seen) == 10


def test_limit_outlasts_crashes_and_a_deploy(limited, server):
    def deploy(**lasting):
        app = limits(outside={"url": server.url, **TEN}, lasting=lasting)
        limited.command("deploy", app).check_returncode()

    assert status_of(limited, "/lasting/crash") == 502
    assert status_of(limited, "/lasting/fine") == 200
    deploy(rate="4/h", env={"NEW": "version"})
    assert status_of(limited, "/lasting/fine") == 200
    os.kill(gateway_of(limited), signal.SIGKILL)
    wait_for_log(limited, "the gateway has ended")
    assert [status_of(limited, "/lasting/fine") for _ in range(2)] == [200, 429]

    deploy(rate="1000/s")
    assert status_of(limited, "/lasting/fine") == 200
    assert instance(limited, "lasting")


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [
        ({"rate": "1000"}, "is not a rate; write"),
        ({"rate": "1.5/s"}, "is not a rate; write"),
        ({"rate": "0/s"}, "out of range"),
        ({"rate": "99999999999999999999999/s"}, "out of range"),
        ({"burst": 5}, "has no use alone"),
        ({"rate": "5/m", "burst": 0}, "out of range"),
        ({"access_log": "yes"}, "write true or false"),
        ({"filters": {"denny": "a"}}, "the nearest is 'deny'"),
        ({"filters": {"access": "off"}}, "unknown filter 'access'"),
        ({"filters": {"deny": []}}, "needs a text"),
        ({"filters": {"deny": ["a", ""]}}, "none of them empty"),
        ({"filters": {"deny": {"a": "b"}}}, "needs a text"),
        ({"filters": {"deny": "a" * 1024}}, "keep it to 1024 bytes"),
        ({"url": "http://127.0.0.1", "filters": {"deny": "a"}}, "does not apply"),
    ],
)
def test_bad_key_is_refused(keys, phrase, tmp_path):
    result = subprocess.run(
        [BUILD / "sure", "build", probes("bad", front=keys), "--out", tmp_path],
        capture_output=True,
        text=True,
    )
    assert result.returncode == 1
    assert "sure.yaml:1: " in result.stderr and phrase in result.stderr
