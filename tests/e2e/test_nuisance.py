"""Functions that keep the gate's rules, and still try to cost others dear."""

import re
import time
from pathlib import Path

import pytest
from harness.processes import gateway_of
from setups import variant
from support import APPS, MIB, at_once, constant, instance, wait_for, wait_for_log

INFO = constant("GUEST_INFO")


def hostile(name, **functions):
    specs = {function: {"binary": "hostile.img", **more} for function, more in functions.items()}
    return variant(APPS / "hostile", name, specs)


def test_short_lines_are_charged_and_a_domain_has_one_quota(host_setup):
    functions = {f"f{i}": {"binary": "api.img", "route": f"/{i}"} for i in range(4)}
    with host_setup.start(variant(APPS / "api", "noisy", functions)) as node:
        began = time.monotonic()
        statuses = at_once(4, lambda i: node.request(f"/{i}/print", b"\n" * MIB).status)
        assert statuses == [200] * 4
        wait_for_log(node, "lines were dropped")
        assert node.log.count("\n") < (time.monotonic() - began + 1.1) * MIB / 128


@pytest.mark.parametrize("action", ["loiter", "cling"])
def test_crossing_the_gate_for_nothing_does_not_feed_the_watchdog(host_setup, action):
    with host_setup.start(hostile("idler", f={"route": "/", "timeout": "1s"})) as node:
        assert node.request(f"/{action}?info={INFO}").status == 200
        wait_for_log(node, "idler/f was killed: it ran past its timeout")


def test_never_asking_for_a_request_does_not_escape_the_watchdog(host_setup):
    sulky = {"route": "/", "timeout": "200ms", "env": {"SULK_AT_INFO": str(INFO)}}
    with host_setup.start(hostile("sulker", f=sulky)) as node:
        assert node.request("/fine").status in (502, 504)
        wait_for_log(node, "sulker/f was killed: it ran past its timeout")


def test_dying_before_each_request_is_failing_to_start(host_setup):
    app = hostile("tripper", f={"route": "/", "env": {"TRIP_AT_INFO": str(INFO)}})
    with host_setup.start(app) as node:
        assert node.request("/fine").status == 502
        wait_for_log(node, "is failing to start")
        assert node.log.count("crashed") == 2


def test_a_caller_that_reads_no_replies_holds_its_callee_only_for_the_timeout(host_setup):
    """Its replies fill the ring exactly, so that not even an error fits."""
    victim = {"route": "/peer", "timeout": "1s", "concurrency": 4}
    app = hostile("deaf", f={"route": "/", "calls": ["peer"]}, peer=victim)
    with host_setup.start(app) as node:
        node.request("/peer/fine")
        pid = instance(node, "peer")["pid"]
        assert node.request(f"/pester?info={INFO}&target=1&count=1000&size=976").status == 200
        assert wait_for(lambda: node.request("/peer/fine").status == 200, seconds=10)
        assert instance(node, "peer")["pid"] == pid


def test_the_gateway_holds_only_so_much_for_a_domain(host_setup):
    names = [f"f{i}" for i in range(6)]
    callers = {name: {"route": f"/{name}", "calls": ["target/peer"]} for name in names}
    target = hostile("target", peer={"accepts": [f"deaf/{name}" for name in names]})
    with host_setup.start(hostile("deaf", **callers), target) as node:
        for name in names:
            node.request(f"/{name}/pester?info={INFO}&target=6&count=1000&size=60000")
        assert instance(node, "peer")["requests"] > 1000
        status = Path(f"/proc/{gateway_of(node)}/status").read_text()
        assert int(re.search(r"RssAnon:\s*(\d+)", status)[1]) * 1024 < 100 * MIB
