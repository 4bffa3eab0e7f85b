"""Busy instances are in their domain's cgroup. How the kernel then shares is not judged here."""

import os
import signal
import socket
from contextlib import ExitStack
from pathlib import Path

import pytest
from harness.node import ROOT, Node
from harness.processes import gateway_of
from setups import prebuilt, variant
from support import APPS, OWN_MOUNTS, has_ended, sure_through, wait_for

HELLO = ROOT / "unikraft-apps/hello"
COMPLAINT = "CPU is not shared by domain"


def group_of(pid):
    lines = (line.split(":", 2) for line in Path(f"/proc/{pid}/cgroup").read_text().splitlines())
    paths = {name: path for _, names, path in lines for name in names.split(",")}
    return Path(
        f"/sys/fs/cgroup/cpu{paths['cpu']}" if "cpu" in paths else f"/sys/fs/cgroup{paths['']}"
    )


OWN = group_of("self")


def may_make_groups():
    controllers = OWN / "cgroup.controllers"
    has_cpu = not controllers.exists() or "cpu" in controllers.read_text().split()
    return has_cpu and os.access(OWN / "cgroup.procs", os.W_OK)


def groups_of_node(node):
    return list(OWN.glob(f"sure-{node.process.pid}-*"))


def spinners(name):
    functions = {f"f{i}": {"binary": "back.img", "route": f"/{i}"} for i in range(2)}
    return variant(APPS / "calls", name, functions)


@pytest.fixture
def node(host_setup):
    """Two domains, each with two instances that spin."""
    with host_setup.start(spinners("left"), spinners("right")) as node, ExitStack() as clients:
        for app in ("left", "right"):
            for i in range(2):
                client = clients.enter_context(socket.create_connection(("127.0.0.1", node.port)))
                client.sendall(f"GET /{i}/spin HTTP/1.1\r\nHost: {app}.localhost\r\n\r\n".encode())
        wait_for(lambda: [row["requests"] for row in node.ps()] == [1] * 4)
        yield node


def await_groups(node):
    homes = {row["pid"]: OWN / f"sure-{node.process.pid}-{row['domain']}" for row in node.ps()}
    wait_for(lambda: {pid: group_of(pid) for pid in homes} == homes)
    return homes


def test_busy_instances_join_their_domains_group_which_goes_with_the_node(node):
    # Both outcomes are right, each on its own machines. tests/lane always has the first.
    if may_make_groups():
        assert len(set(await_groups(node).values())) == 2
    assert node.log.count(COMPLAINT) == (not may_make_groups())
    assert group_of(node.process.pid) == group_of(gateway_of(node)) == OWN
    node.process.send_signal(signal.SIGINT)
    assert node.process.wait() == 0
    assert not groups_of_node(node)


def test_the_next_node_removes_the_groups_of_a_killed_one_only(host_setup, node):
    monitors = await_groups(node) if may_make_groups() else []
    with host_setup.start(HELLO) as living:
        node.process.kill()
        node.process.wait()
        wait_for(lambda: all(map(has_ended, monitors)))
        host_setup.start(HELLO).close()
        assert not groups_of_node(node)
        assert bool(groups_of_node(living)) == may_make_groups()


@pytest.mark.parametrize("domains", [1, 2])
def test_without_cgroups_it_serves_and_says_so_if_that_matters(tmp_path, domains):
    hide = 'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"'
    sure = sure_through(tmp_path, *OWN_MOUNTS, "sh", "-c", hide, "sh")
    apps = [prebuilt(HELLO), spinners("left")][:domains]
    with Node(*apps, sure=sure) as node:
        assert node.request(app="hello").status == 200
        assert node.log.count(COMPLAINT) == domains - 1
