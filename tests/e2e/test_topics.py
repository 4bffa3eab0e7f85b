"""Events between functions, and schedules."""

import time

import pytest
from fleet import succeed
from harness.node import Node
from setups import variant
from support import APPS, MIB, at_once, instance, wait_for, wait_for_log

TOPICS = APPS / "topics"


@pytest.fixture(scope="module")
def node(any_setup):
    other = variant(TOPICS, "other", {"all": {"binary": "all.img", "route": "/", "topics": ["#"]}})
    with any_setup.start(TOPICS, other, options=["--domain", "shared"]) as started:
        yield started


def publish(node, topic, **keys):
    query = "".join(f"&{key}={value}" for key, value in keys.items())
    return node.request(f"/publish?topic={topic}{query}").text


def history(node, function, app=None):
    return [
        line.split() for line in node.request(f"/{function}/history", app=app).text.splitlines()
    ]


def test_each_match_in_the_app_gets_an_event_once_and_starts_from_zero(node):
    assert not instance(node, "rooms")
    topics = ["rooms/a/heat", "rooms/hall/heat", "rooms/hall", "rooms/a/b/heat", "rooms", "nobody"]
    assert [publish(node, topic, size=3) for topic in topics] == ["OK"] * 6
    assert [line[0] for line in history(node, "rooms")] == topics[:3]
    assert [(line[0], *line[2:]) for line in history(node, "all")] == [
        (t, "3", "7") for t in topics[:5]
    ]
    assert history(node, "all", app="other") == []


def test_large_events(node):
    assert publish(node, "large", size=40 * MIB) == publish(node, "rooms/hall", size=MIB) == "OK"
    assert history(node, "large")[-1][2:] == [str(40 * MIB), "7"]
    assert history(node, "rooms")[-1][2:] == history(node, "all")[-1][2:] == [str(MIB), "7"]
    assert publish(node, "slow", size=33 * MIB) == "EMSGSIZE"


def test_a_publisher_learns_of_every_failure(node):
    assert publish(node, "large", status=422) == "EIO"
    assert publish(node, "large", status=1) == "ECONNRESET"
    for topic in ("", "a/%2B", "a/%23", "$schedule", "a%0Ab", "a" * 1024):
        assert publish(node, topic) == "EINVAL"


def test_subscribing_lets_in_only_matching_events(node):
    assert node.request("/call?to=rooms").text == "EACCES"
    assert node.request("/forge?to=rooms&topic=rooms/hall").text == "OK"
    assert node.request("/forge?to=rooms&topic=large").text == "EACCES"
    assert node.request("/forge?to=keeper&topic=large").text == "EACCES"


def test_a_full_subscriber_pushes_back_and_keeps_the_order(host_setup):
    """The bodies come to twenty rings, and more instances would be quicker."""
    with host_setup.start(TOPICS) as node:
        succeed(node, "scale", "topics/front", "1")
        assert at_once(100, lambda _: publish(node, "slow", size=50000, ms=5)) == ["OK"] * 100
        assert [line[1] for line in history(node, "slow")] == [f"{i:06}" for i in range(100)]


def test_a_subscriber_that_keeps_stopping_loses_none(host_setup):
    def spaced(index):
        time.sleep(index / 300)
        return publish(node, "fickle")

    with host_setup.start(TOPICS) as node:
        succeed(node, "scale", "topics/front", "1")
        assert at_once(100, spaced) == ["OK"] * 100
        assert node.request("/keeper/keys").text.count("\0") == 100


def test_events_that_a_dead_instance_never_saw_go_on_in_order(host_setup):
    def send(index):
        if index == 0:
            return publish(node, "slow", ms=1000, status=1)
        wait_for(lambda: any(r["function"] == "slow" and r["requests"] for r in node.ask("ps")))
        return publish(node, "slow", size=20000)

    with host_setup.start(TOPICS) as node:
        succeed(node, "scale", "topics/front", "1")
        assert at_once(40, send) == ["ECONNRESET"] + ["OK"] * 39
        assert [line[1] for line in history(node, "slow")] == [f"{i:06}" for i in range(1, 40)]


def test_a_schedule_starts_its_function_and_stops_with_its_version(tmp_path):
    def app(**keys):
        return variant(TOPICS, "clock", {"tick": {"binary": "all.img", "route": "/", **keys}})

    with Node(app(schedule="20ms")) as node:
        wait_for(lambda: len(history(node, "x")) >= 3)
        assert history(node, "x")[0] == ["$schedule", "-", "0", "0"]
        succeed(node, "deploy", app(schedule="0 0 29 feb *"))
        time.sleep(0.3)
        assert len(history(node, "x")) <= 2  # runs that were on their way at the switch


def test_a_scheduled_run_that_fails_is_logged_and_none_overlap():
    stuck = {
        "binary": "faults.img",
        "schedule": "20ms",
        "timeout": "200ms",
        "env": {"INIT_MS": "400"},
        "memory": "8MiB",
    }
    with Node(variant(APPS / "faults", "late", {"f": stuck}), options=["--vmm", "native"]) as node:
        wait_for_log(node, "a scheduled run of late/f failed: Connection timed out")
        wait_for_log(node, "were skipped")
