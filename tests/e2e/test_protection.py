"""What the gate and the domains keep from a function."""

import re
import struct
import subprocess
from pathlib import Path

import pytest
from harness.node import BUILD, ROOT, Node
from harness.processes import memfds_of
from setups import prebuilt
from support import APPS, KIB, MIB, assert_stopped, constant, instance

LARGE = 100001
CALL, REPLY, ALLOC, FREE, LOG = range(1, 6)


@pytest.fixture(scope="module")
def shared_node(gated_setup):
    with gated_setup.start(APPS / "hostile") as running:
        yield running


@pytest.fixture
def node(shared_node):
    """A neighbour keeps its count through each test, so it is still the same instance."""
    before = int(shared_node.request("/peer/count").text)
    yield shared_node
    assert int(shared_node.request("/peer/count").text) == before + 1


@pytest.mark.parametrize("access", ["peek", "poke"])
@pytest.mark.parametrize(
    "place",
    [
        "GUEST_POOL",
        "GUEST_KERNEL_POOL",
        "GUEST_KERNEL",
        "GUEST_DESCRIPTORS",
        "GUEST_VIEW",
        "GUEST_APIC",
        "GUEST_DEVICE + GUEST_DOORBELL",
        "GUEST_BOOT",
        "GUEST_RUNTIME",
        "GUEST_TABLES",
    ],
)
def test_the_runtime_is_out_of_reach(node, place, access):
    assert_stopped(node, f"/{access}?address={constant(place)}", "which belongs to the runtime")


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("write_code", "it wrote to"),
        ("run_message", "it jumped to"),
        ("port", "general protection fault"),
    ],
)
def test_code_and_data_stay_apart(node, action, reason):
    assert_stopped(node, f"/{action}", reason)


def symbol(name):
    table = subprocess.check_output(["nm", BUILD / "runtime.elf"], text=True)
    return int(re.search(rf"^(\w+) . {name}$", table, re.MULTILINE)[1], 16)


def test_the_inside_of_the_runtime_is_out_of_reach(gated_vm_setup):
    heap_end = constant("GUEST_HEAP") + (128 + 32) * MIB
    with gated_vm_setup.start(APPS / "hostile") as node:
        for action, address in [
            ("peek", symbol("runtime_stack")),
            ("poke", symbol("runtime_stack")),
            ("poke", symbol("runtime")),
            ("jump", symbol("runtime_gate")),
            ("jump", symbol("platform_sleep")),
            ("jump", constant("GUEST_ENTRY")),
        ]:
            assert_stopped(node, f"/{action}?address={address}", "which belongs to the runtime")
        assert_stopped(node, "/doze", "which belongs to the runtime")
        assert_stopped(node, f"/poke?address={heap_end}", f"it wrote to {heap_end:#x}")


def test_mprotect_makes_no_data_executable(vm_setup):
    with vm_setup.start(APPS / "hostile") as node:
        assert_stopped(node, "/run_data", "it jumped to")


@pytest.mark.parametrize("size", [LARGE, 4 * MIB])
@pytest.mark.parametrize("action", ["after_send", "after_free"])
def test_a_message_given_away_is_gone(node, action, size):
    assert_stopped(node, f"/{action}?size={size}", "outside the messages that it owns")


def test_a_function_can_spoil_no_more_than_its_own_console(gated_vm_setup):
    path = f"/deface?console_at={constant('GUEST_INFO') + 88}&offset="
    with gated_vm_setup.start(APPS / "hostile") as node:
        assert_stopped(node, f"{path}0", "it wrote over its console")
        for offset in (-8, 32 * KIB):
            assert_stopped(node, f"{path}{offset}", "outside the messages that it owns")


def test_a_message_ends_with_its_last_page(node):
    assert_stopped(node, "/past_end", "outside the messages that it owns")


def test_recycled_memory_shows_nothing_of_anothers_message(node):
    for action, body, answer in [("tail", b"x" * LARGE, b"0"), ("fresh", b"", bytes(LARGE))]:
        node.request("/peer/tail", b"secret" * LARGE)
        node.request("/peer/fine")
        assert node.request(f"/{action}", body).body == answer


def operation(kind, status=200, target=0, request=0, buffer=0, body=0, body_size=0):
    pending, never = 1, 2**64 - 1
    fields = (kind, pending, status, target, request, buffer, 0, body_size, 0, body, never, 0)
    return struct.pack("<HhhHIIIIQQQQ", *fields)


@pytest.mark.parametrize(
    ("forged", "reason"),
    [
        (operation(99), "an unknown operation"),
        (operation(FREE, buffer=77), "a message that it does not own"),
        (operation(FREE, buffer=2**32 - 1), "a message that it does not own"),
        (operation(REPLY, buffer=77, body_size=1), "a message that it does not own"),
        (operation(REPLY, request=5), "a request that is not open"),
        (operation(REPLY, status=-110), "a status outside"),
        (operation(REPLY, body=0x400000, body_size=MIB), "too large to copy"),
        (operation(LOG, body=constant("GUEST_POOL"), body_size=8), "outside its own memory"),
        (operation(LOG, body=constant("GUEST_RUNTIME"), body_size=8), "outside its own memory"),
        (operation(LOG, body=0x400000, body_size=MIB), "too much log text"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_forged_operation_ends_the_vm(node, forged, reason):
    assert_stopped(node, f"/forge?info={constant('GUEST_INFO')}", reason, forged)


@pytest.mark.parametrize(
    ("action", "reason"),
    [
        ("reuse", "a message that it does not own"),
        ("shared_ops", "outside its own memory"),
        ("aim_events", "outside its own memory"),
    ],
)
def test_a_forged_batch_ends_the_vm(node, action, reason):
    where = f"info={constant('GUEST_INFO')}&address={constant('GUEST_POOL')}"
    assert_stopped(node, f"/{action}?{where}", reason)


@pytest.mark.parametrize(("target", "error"), [(0, "EACCES"), (999, "ENOENT")])
def test_policy_holds_without_the_library(node, target, error):
    path = f"/forge?info={constant('GUEST_INFO')}"
    assert node.request(path, operation(CALL, target=target)).text == error


def test_a_trusted_function_sees_its_pool():
    with Node(prebuilt(APPS / "hostile"), options=["--trusted"]) as node:
        assert node.request(f"/peek?address={constant('GUEST_POOL')}").status == 200
        assert node.request(f"/after_send?size={LARGE}").text == "1"
        assert instance(node, "hostile")["gate"] == "none"


def pools_of(pid):
    maps = Path(f"/proc/{pid}/maps").read_text().splitlines()
    mapped = {int(line.split()[4]) for line in maps if "sure-pool" in line}
    return mapped | {fd.stat().st_ino for fd in memfds_of(pid, "sure-pool")}


@pytest.mark.parametrize("shared", [False, True])
def test_apps_share_memory_only_in_one_domain(shared):
    options = ["--domain", "both"] if shared else []
    apps = map(prebuilt, [ROOT / "unikraft-apps/hello", APPS / "hostile"])
    with Node(*apps, options=options) as node:
        node.request(app="hello")
        node.request("/fine", app="hostile")
        rows = node.ps()
        first, second = (pools_of(row["pid"]) for row in rows)
    assert [row["domain"] for row in rows] == (["both"] * 2 if shared else ["hello", "hostile"])
    assert len(first) == len(second) == 1
    assert (first == second) == shared
