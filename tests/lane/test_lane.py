"""The lane is the machine that it claims to be."""

from pathlib import Path

from harness.node import ROOT, Node
from setups import CHOSEN, prebuilt


def users_of_kvm_amd():
    return int(Path("/sys/module/kvm_amd/refcnt").read_text())


def test_a_default_node_runs_on_kvm_amd_under_the_mpk_gate():
    before = users_of_kvm_amd()
    with Node(prebuilt(ROOT / "unikraft-apps/hello")) as node:
        assert node.request().status == 200
        (row,) = node.ps()
        assert (row["vmm"], row["gate"]) == ("kvm", "mpk")
        assert users_of_kvm_amd() > before


def test_native_has_keys():
    assert CHOSEN["native"].gate == "mpk"
