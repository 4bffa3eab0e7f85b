"""How many instances a function has, and which of them gets a request."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import app, fail, load, pair, rows, succeed, version
from harness.node import Node
from support import at_once, has_ended, wait_for


def solo(scratch, **keys):
    return app(scratch, front={"route": "/", **keys})


def names(replies):
    return {reply.text.split()[-1] for reply in replies}


def test_a_burst_at_zero_is_served_by_more_instances_which_then_go(gated_setup, tmp_path):
    folder = solo(tmp_path, concurrency=1, scale={"max": 3, "idle": "200ms"})
    with gated_setup.start() as node:
        succeed(node, "deploy", folder)
        with load(node, "/who?ms=100", clients=12) as replies:
            wait_for(lambda: len({reply for mine in replies for reply in mine}) == 3)
            pids = [row["pid"] for row in rows(node)]
        assert len(pids) == 3
        wait_for(lambda: not rows(node))
        assert all(has_ended(pid) for pid in pids)
        assert node.log.count("fleet/front") == 0
        assert version(node) == "1"


def test_a_long_request_does_not_keep_another_callers_waiting(host_setup, tmp_path):
    front = {"route": "/", "calls": ["back"]}
    folder = app(tmp_path, front=front, back={"route": "/back", "concurrency": 1})
    with Node(folder) as node, ThreadPoolExecutor(1) as threads:
        slow = threads.submit(node.request, "/back/who?ms=1500")
        wait_for(lambda: any(row["requests"] for row in rows(node, "back")))
        assert node.request("/relay?to=back").text.startswith("1 1 ")
        assert not slow.done()


def test_quick_requests_need_no_second_instance(host_setup, tmp_path):
    with Node(solo(tmp_path, concurrency=1)) as node:
        assert len(names(node.request("/who") for _ in range(300))) == 1


def test_spare_instances_go_under_load_without_losing_a_request(host_setup, tmp_path):
    with Node(pair(tmp_path, "a", concurrency=2)) as node, load(
        node, "/relay?to=back&ms=2", clients=1
    ) as steady:
        with load(node, "/relay?to=back&ms=30", clients=16) as burst:
            wait_for(lambda: len(rows(node, "back")) >= 4)
        wait_for(lambda: len(rows(node)) == 2)
    assert all(reply.startswith("a a ") for mine in steady + burst for reply in mine)


def test_instances_that_stop_whenever_they_can_lose_no_request(host_setup, tmp_path):
    with Node(pair(tmp_path, "a", scale={"idle": "1ms"})) as node:
        answers = []
        for step in range(150):
            answers.append(node.request("/relay?to=back"))
            time.sleep(step % 10 / 2000)
        assert all(answer.text.startswith("a a ") for answer in answers)
        assert len(names(answers)) > 1


def test_an_slo_brings_instances_before_any_is_crowded(host_setup, tmp_path):
    folder = solo(tmp_path, concurrency=4, scale={"slo": "10s"})
    with Node(folder) as node, load(node, "/who?ms=50", clients=4):
        wait_for(lambda: len(rows(node)) == 2)


def test_the_slower_instance_gets_less(host_setup, tmp_path):
    with Node(solo(tmp_path, concurrency=4, scale={"min": 2, "max": 2})) as node:
        wait_for(lambda: len(rows(node, state="running")) == 2)
        slow = rows(node)[0]["pid"]
        with load(node, "/who?ms=2", clients=6):
            for _ in range(30):
                os.kill(slow, signal.SIGSTOP)
                time.sleep(0.03)
                os.kill(slow, signal.SIGCONT)
                time.sleep(0.003)
        served = {row["pid"]: row["requests"] for row in rows(node)}
        assert 0 < 2 * served.pop(slow) < served.popitem()[1]


def test_a_request_that_would_miss_its_deadline_is_refused_at_once(host_setup, tmp_path):
    with Node(solo(tmp_path, concurrency=1, timeout="1s", scale={"max": 1})) as node:
        for _ in range(10):
            node.request("/who?ms=50")
        replies = at_once(60, lambda _: node.request("/who?ms=50"))
        statuses = [reply.status for reply in replies]
        assert statuses.count(200) >= 5 and statuses.count(503) >= 20
        wait_for(lambda: rows(node)[0]["requests"] == 70 - statuses.count(503))


@pytest.mark.parametrize("callee", ["back", "far/back"])
def test_connections_stay_with_their_instances_which_drain(host_setup, tmp_path, callee):
    def back():
        return {"concurrency": 1, "accepts": ["fleet/front"], "scale": {"min": 4}}

    near = app(tmp_path, front={"route": "/", "calls": [callee]}, back=back())
    with Node(near, app(tmp_path, "far", back=back())) as node, ThreadPoolExecutor(4) as threads:
        wait_for(lambda: len(rows(node, "back", "running")) == 8)
        path = f"/converse?to={callee}&count=20&ms=120"
        talks = [threads.submit(node.request, path) for _ in range(4)]
        wait_for(lambda: sum(row["requests"] > 0 for row in rows(node, "back")) == 4)
        succeed(node, "scale", callee if "/" in callee else "fleet/back", "0")
        wait_for(lambda: len(rows(node, state="draining")) == 4)
        lines = [talk.result().text.split() for talk in talks]
        assert [(len(talk), len(set(talk))) for talk in lines] == [(20, 1)] * 4
        assert len({talk[0] for talk in lines}) == 4
        wait_for(lambda: len(rows(node, "back")) == 4)


def test_streams_to_clients_stay_with_their_instances(host_setup, tmp_path):
    with Node(solo(tmp_path, concurrency=1)) as node:
        streams = at_once(4, lambda _: node.request("/drip?count=10&ms=30"))
        assert [len(set(stream.text.splitlines())) for stream in streams] == [1] * 4
        assert [len(stream.text.splitlines()) for stream in streams] == [10] * 4
        assert len(names(streams)) > 1


def test_scale_overrides_the_bounds_until_it_is_reset(host_setup, tmp_path):
    with Node(solo(tmp_path, scale={"min": 1})) as node:
        assert succeed(node, "scale", "fleet/front") == "fleet/front: 1 to 8 instances\n"
        succeed(node, "scale", "fleet/front", "--min", "20")
        wait_for(lambda: len(rows(node, state="running")) == 20)
        os.kill(victim := rows(node)[0]["pid"], signal.SIGKILL)
        wait_for(lambda: len({row["pid"] for row in rows(node, state="running")} - {victim}) == 20)
        with load(node, "/who?ms=5"):
            succeed(node, "scale", "fleet/front", "2")
            succeed(node, "deploy", solo(tmp_path))
            wait_for(lambda: [row["version"] for row in rows(node)] == [2, 2])
        succeed(node, "scale", "fleet/front", "0")
        wait_for(lambda: not rows(node))
        assert version(node) == 503
        assert "0 to 8" in succeed(node, "scale", "fleet/front", "--reset")
        assert wait_for(lambda: version(node) == "1")
        assert "no function fleet/nobody" in fail(node, "scale", "fleet/nobody", "1")
        assert "below --min" in fail(node, "scale", "fleet/front", "--min", "3", "--max", "2")
        assert "0 to 1024" in fail(node, "scale", "fleet/front", "2000")


@pytest.mark.parametrize("cap", [("--max-instances", "2"), ("--max-memory", "300MiB")])
def test_a_domain_keeps_to_its_cap_and_idle_instances_make_room(host_setup, tmp_path, cap):
    functions = {name: {"route": f"/{name}", "concurrency": 1} for name in "abc"}
    with Node(app(tmp_path, **functions), options=cap) as node:
        wait_for(lambda: not rows(node))
        with load(node, "/a/who?ms=20") as replies:
            wait_for(lambda: len(rows(node)) == 2 and all(len(mine) > 2 for mine in replies))
            for name in "bcb":
                assert len(rows(node)) <= 2
                assert node.request(f"/{name}/who").status == 200
        assert cap[0] in fail(node, "deploy", solo(tmp_path, scale={"min": 3}))
        assert cap[0] in fail(node, "scale", "fleet/a", "3")
