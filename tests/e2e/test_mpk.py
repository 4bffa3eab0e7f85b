"""The mpk gate, and the inspection that decides who may have it."""

import re
import subprocess

import pytest
from conftest import setups_where
from harness.node import BUILD
from setups import prebuilt
from support import APPS, assert_stopped, constant, instance

WHERE = f"info={constant('GUEST_INFO')}&address={constant('GUEST_POOL')}"

mpk_setup = setups_where(lambda setup: setup.gate == "mpk" and setup.vmm != "native")


@pytest.fixture(scope="module")
def node(mpk_setup):
    with mpk_setup.start(APPS / "keys") as running:
        yield running


def test_the_gate_is_chosen_by_itself(mpk_setup):
    with mpk_setup.start(APPS / "keys", options=["--gate", "auto"]) as node:
        node.request("/fine")
        assert instance(node, "clean")["gate"] == "mpk"


@pytest.mark.parametrize("function", ["immediate", "straddling"])
def test_a_function_that_hides_wrpkru_gets_the_paging_gate(node, function):
    assert node.request(f"/{function}/fine").status == 200
    assert instance(node, function)["gate"] == "paging"
    assert f"keys/{function} holds wrpkru at 0x" in node.log
    assert_stopped(node, f"/{function}/own_wrpkru?{WHERE}", f"keys/{function} crashed")


@pytest.mark.parametrize(
    ("nth", "rights", "reason"),
    [
        (0, 0, "which belongs to the runtime"),  # That is just a crossing.
        (0, 0x30, "invalid instruction"),
        (1, 0, "invalid instruction"),
    ],
)
def test_a_jump_into_the_gate_gains_nothing(node, nth, rights, reason):
    assert_stopped(node, f"/gates_wrpkru?nth={nth}&rights={rights}&{WHERE}", reason)


def test_neither_xrstor_nor_single_stepping_helps_under_any_gate(gated_vm_setup):
    with gated_vm_setup.start(APPS / "keys") as node:
        assert_stopped(node, f"/xrstor?{WHERE}", "which belongs to the runtime")
        assert_stopped(node, f"/single_step?{WHERE}", "vector 1,")


def test_the_gate_leaves_nothing_in_registers(node):
    assert node.request(f"/leftovers?{WHERE}").text == "0 0"


def test_inspect_says_where(tmp_path):
    app = prebuilt(APPS / "keys")
    report = subprocess.run(
        [BUILD / "sure", "inspect", app, "--state", tmp_path],
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    clean, immediate, straddling = re.split(r"\n(?=\w)", report)
    assert "gate: mpk or paging" in clean and "wrpkru" not in clean
    assert "paging only" in immediate and ", in innocent+0x1" in immediate
    assert re.search(r"wrpkru at 0x\w+fff, in innocent\+0xfff", straddling)
