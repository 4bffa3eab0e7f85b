"""Functions that go wrong, and nodes that end."""

import os
import re
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from blanks import ready_blanks
from harness.node import Node
from harness.processes import children, gateway_of, name_of
from setups import prebuilt, variant
from support import (
    APPS,
    MIB,
    has_ended,
    holds_barring_a_stall,
    instance,
    is_refused,
    wait_for,
    wait_for_log,
)


@pytest.fixture
def node(any_setup):
    with any_setup.start(APPS / "faults") as running:
        yield running


def processes_of(node):
    """Under libvirt the monitors are not the agent's children."""
    return {*children(node.process.pid), *(row["pid"] for row in node.ps())}


def monitor_of(node, function):
    """Until libvirt has made a domain, `sure ps` names its keeper."""
    row = instance(node, function)
    return row and name_of(row["pid"]) != "sure-libvirt" and row["pid"]


def test_a_crash_is_a_502_with_its_reason_and_the_next_request_works(node):
    for path, reason in [
        (
            "/wild?address=0x10",
            "faults/patient: last words\nsure: faults/patient crashed: it wrote",
        ),
        ("/divide?a=1&b=0", "crashed: division by zero"),
        ("/trap", "crashed: invalid instruction"),
        ("/asserts", "Assertion `!request' failed"),
        ("/exits", "exit status 3"),
        ("/overflow", "past the end of a stack"),
        ("/twice", "sure_handle returned a message that had already been sent or freed"),
    ]:
        response = node.request(f"/patient{path}")
        assert (response.status, bool(response.headers["Sure-Error"])) == (502, True), path
        assert node.request("/patient/fine", b"alive").body == b"alive"
        wait_for_log(node, reason)


def test_a_spin_is_a_504_and_the_next_request_works(node):
    def recovers():
        # A cold start would put the kill off, and so use up the next request's time.
        wait_for(lambda: node.request("/fine").status == 200)
        assert node.request("/spin").status == 504
        reply = node.request("/fine", b"alive")
        assert reply.body == b"alive" or reply.status == 504
        return reply.status == 200

    assert holds_barring_a_stall(recovers)
    wait_for_log(node, "faults/faults was killed: it ran past its timeout")


def test_a_sleep_past_the_timeout_is_a_504_and_the_instance_lives(any_setup, node):
    def lives():
        wait_for(lambda: node.request("/fine").status == 200)
        pid = instance(node, "faults")["pid"]
        assert node.request("/fine?ms=60000").status == 504
        status = node.request(f"/fine?ms={400 * any_setup.slowness}").status
        return status == 200 and instance(node, "faults")["pid"] == pid

    assert holds_barring_a_stall(lives)


def test_a_function_that_cannot_start_is_failing_and_is_retried_less_and_less(node):
    def has_failed_often():
        assert node.request("/stillborn/fine").status == 502
        return node.log.count("is failing to start") >= 3

    wait_for(has_failed_often, seconds=60)
    assert re.findall(r"the next (\d+) ms", node.log)[:3] == ["100", "200", "400"]
    assert 4 <= node.log.count("faults/stillborn: sure_init returned 7") <= 5
    row = wait_for(lambda: (row := instance(node, "stillborn")) and not row["pid"] and row)
    assert row["state"] == "failing"


def test_a_kill_during_the_start_loses_no_request(any_setup):
    drowsy = {"binary": "faults.img", "route": "/", "env": {"INIT_MS": "1000"}}
    app = variant(APPS / "faults", "drowsy", {"f": drowsy})
    with any_setup.start(app) as node, ThreadPoolExecutor(1) as threads:
        # A clone of a snapshot skips sure_init, so only a stopped blank VM holds its start up.
        blanks = ready_blanks(node) if any_setup.vmm == "kvm" else set()
        for blank in blanks:
            os.kill(blank, signal.SIGSTOP)
        waiting = threads.submit(node.request, "/fine", b"alive")
        pid = wait_for(lambda: monitor_of(node, "f"))
        for blank in blanks - {pid}:
            os.kill(blank, signal.SIGCONT)
        os.kill(pid, signal.SIGKILL)
        assert waiting.result().body == b"alive"


@pytest.mark.bulk
def test_the_buffers_of_the_dead_return_to_the_pool():
    """Together they held more than the pool has."""
    with Node(prebuilt(APPS / "faults")) as node:
        assert [node.request("/patient/greedy", bytes(MIB)).status for _ in range(9)] == [502] * 9


def test_the_gateway_is_restarted(node):
    node.request("/patient/fine")
    vm = instance(node, "patient")["pid"]
    os.kill(gateway_of(node), signal.SIGKILL)
    wait_for_log(node, "the gateway has ended")
    assert node.request("/patient/fine", b"alive").body == b"alive"
    assert instance(node, "patient")["pid"] == vm


def test_an_idle_node_does_not_run(node):
    node.request("/patient/fine")
    processes = processes_of(node)

    def ticks():
        stats = [Path(f"/proc/{pid}/stat").read_text() for pid in processes]
        return sum(int(field) for stat in stats for field in stat.split(")")[1].split()[11:13])

    def is_still():
        before = ticks()
        time.sleep(0.5)
        return ticks() == before

    assert wait_for(is_still, seconds=5)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_no_process_outlives_the_agent(node, ending):
    node.request("/fine")
    with ThreadPoolExecutor(1) as threads:
        spinning = threads.submit(node.request, "/patient/spin")
        wait_for(lambda: (row := instance(node, "patient")) and row["requests"])
        processes = processes_of(node)
        assert len(children(node.process.pid)) >= 3  # and any blank VMs

        os.killpg(node.process.pid, ending)
        if ending == signal.SIGTERM:  # the first would wait for the request
            wait_for(lambda: is_refused(node))
            os.killpg(node.process.pid, ending)
        assert node.process.wait() == (-ending if ending == signal.SIGKILL else 0)
        wait_for(lambda: all(map(has_ended, processes)), 20 if ending == signal.SIGKILL else 0)
        assert isinstance(spinning.exception(), ConnectionError)
