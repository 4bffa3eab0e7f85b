"""Instances that start from a snapshot, and the blank VMs that wait for them."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from blanks import BLANKS, blanks_of, ready_blanks
from conftest import setups_where
from harness.node import BUILD, ROOT, Node
from harness.processes import end_instances, memfds_of
from setups import prebuilt
from support import APPS, has_ended, instance, wait_for

APP = APPS / "snapshot"

kvm_setup = setups_where(lambda setup: setup.vmm == "kvm" and setup.build == BUILD)
plain_kvm_setup = setups_where(
    lambda setup: (setup.vmm, setup.gate, setup.build) == ("kvm", "auto", BUILD)
)
other_setup = setups_where(
    lambda setup: (setup.vmm, setup.gate) in (("qemu", "paging"), ("native", "none"))
)


@pytest.fixture(scope="module")
def node(kvm_setup):
    with kvm_setup.start(APP) as started:
        yield started


def state_of_new_instance(node, path="/state"):
    end_instances(node)
    return json.loads(node.request(path).text)


@pytest.mark.parametrize(("path", "marks"), [("/state", 3), ("/sparse/state", 1200)])
def test_each_clone_finds_what_sure_init_left(node, path, marks):
    first, second = (state_of_new_instance(node, path) for _ in range(2))
    assert first["init"] == second["init"]
    assert node.log.count(f"init {first['init']}") == 1
    left = {"per_thread": 42, "marks": marks, "x87_rounds_up": 1, "sse_rounds_up": 1, "visits": 101}
    for state in (first, second):
        assert {key: state[key] for key in left} == left


def test_each_clone_has_its_own_entropy(node):
    first, second = (state_of_new_instance(node) for _ in range(2))
    assert first["reseeds"] == second["reseeds"] == 1
    for source in ("reseed", "getrandom", "arc4random", "at_random"):
        assert first[source] != second[source]


def test_a_clone_s_clocks_have_gone_on(node):
    first = state_of_new_instance(node)
    time.sleep(0.1)
    for _ in range(BLANKS):  # on ordinary KVM, a VM's own clock starts when it is made
        state_of_new_instance(node)
    before = time.time() * 1000
    second = state_of_new_instance(node)
    assert before - 50 < second["wall"] < time.time() * 1000 + 50
    assert first["since_init_ns"] >= 0
    passed = (second["since_init_ns"] - first["since_init_ns"]) / 1e6
    assert passed > 0.9 * (second["wall"] - first["wall"]) - 50 > 0


def test_without_snapshots_each_instance_runs_both_hooks(other_setup):
    with other_setup.start(APP) as started:
        first, second = (state_of_new_instance(started) for _ in range(2))
    assert first["init"] != second["init"]
    assert first["reseeds"] == second["reseeds"] == 1


def test_a_snapshot_is_sealed_and_does_not_grow_with_its_clones(node):
    snapshots = memfds_of(node.process.pid, "sure-snapshot")
    assert len(snapshots) == 2
    state_of_new_instance(node)
    before = [fd.stat().st_blocks for fd in snapshots]
    assert node.request("/fill?mib=100").text == "filled"
    assert [fd.stat().st_blocks for fd in snapshots] == before
    for fd in snapshots:
        with fd.open("r+b", buffering=0) as file, pytest.raises(PermissionError):
            file.write(b"x")


def test_a_function_may_need_more_memory_than_a_blank_vm_has(node):
    end_instances(node)
    ready_blanks(node)
    assert node.request("/sparse/fill?mib=400").text == "filled"


def test_a_blank_vm_has_only_what_all_functions_share(node):
    base, *templates = sorted(
        (fd.read_bytes() for fd in memfds_of(node.process.pid, "sure-template")), key=len
    )
    assert len(templates) == 2
    assert all(template.startswith(base) for template in templates)
    assert any(b"open-sesame" in template for template in templates)
    assert b"open-sesame" not in base


def has_door(pid):
    """Whether the instruction through which a monitor may map memory is there."""
    symbols = subprocess.check_output(["nm", BUILD / "sure-kvm"], text=True).splitlines()
    door = next(int(line.split()[0], 16) for line in symbols if line.endswith(" jail_door"))
    maps = [line.split() for line in Path(f"/proc/{pid}/maps").read_text().splitlines()]
    ranges = [[int(end, 16) for end in m[0].split("-")] for m in maps if m[-1].endswith("sure-kvm")]
    return any(start <= ranges[0][0] + door < end for start, end in ranges)


def test_an_instance_takes_a_blank_vm_which_is_replaced(node):
    end_instances(node)
    blanks = ready_blanks(node)
    assert all(map(has_door, blanks))
    assert node.request("/state").status == 200
    pid = instance(node, "usual")["pid"]
    assert pid in blanks
    assert not has_door(pid)
    assert len(ready_blanks(node) - blanks) == 1


def test_a_request_outlasts_the_blank_vms(node):
    end_instances(node)
    blanks = ready_blanks(node)
    for pid in blanks:
        os.kill(pid, signal.SIGKILL)
    wait_for(lambda: not blanks_of(node) & blanks)
    assert node.request("/state").status == 200
    assert ready_blanks(node)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_blank_vms_end_with_the_node(plain_kvm_setup, ending):
    with plain_kvm_setup.start(APP) as started:
        blanks = ready_blanks(started)
        started.process.send_signal(ending)
        wait_for(lambda: started.process.poll() is not None and all(map(has_ended, blanks)))


def test_the_number_of_blank_vms_can_be_set(plain_kvm_setup):
    def start(count):
        return Node(prebuilt(APP), options=["--vmm", "kvm"], env={"SURE_BLANK_VMS": count})

    with start("0") as started:
        assert state_of_new_instance(started)["init"] == state_of_new_instance(started)["init"]
        assert not blanks_of(started)
    for wrong in ("", "few", "-1", "257"):
        with pytest.raises(RuntimeError, match="SURE_BLANK_VMS is .*use a number from 0 to 256"):
            start(wrong)


def test_a_monitor_maps_memory_only_through_its_door_and_only_until_that_is_shut(tmp_path):
    jail, probe = ROOT / "hypervisor-agent/jail", tmp_path / "probe"
    sources = [jail / name for name in ("privileges.c", "kvm.c", "kvm_filter.S")]
    flags = ["-static", "-D_GNU_SOURCE", f"-I{jail.parent}", f"-I{BUILD}", "-o", probe]
    subprocess.run(["gcc", *flags, Path(__file__).with_name("door_probe.c"), *sources], check=True)
    expected = {
        "through": 0,
        "beside": -signal.SIGSYS,
        "other-call": -signal.SIGSYS,
        "shut": -signal.SIGSYS,
        "shut-and-force": -signal.SIGSEGV,
    }
    assert {each: subprocess.run([probe, each]).returncode for each in expected} == expected
