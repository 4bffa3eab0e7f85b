"""Open vSwitch in a network namespace of its own, and hosts that are plugged into it."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from .cluster import Host
from .netns import Namespace
from .node import PATIENCE

NETWORK = "192.0.2"
BRIDGE = "fabric"


class Switch(ExitStack):
    """Use it in `with`. Its datapath is in user space, so it needs no kernel module."""

    def __init__(self) -> None:
        super().__init__()
        self._addresses = (f"{NETWORK}.{number}" for number in range(1, 255))
        with ExitStack() as undo:
            undo.push(self)
            self._namespace = self.enter_context(Namespace())
            folder = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sure-ovs-")))
            self._env = ["env", *(f"OVS_{use}DIR={folder}" for use in ("RUN", "LOG", "DB"))]
            self._run("ovsdb-tool", "create")
            self._serve("/usr/sbin/ovsdb-server", f"--remote=punix:{folder}/db.sock")
            self._run("ovs-vsctl", "--retry", "--no-wait", "init")
            self._serve("/usr/sbin/ovs-vswitchd")
            self._run(
                "ovs-vsctl", "add-br", BRIDGE, "--", "set", "bridge", BRIDGE, "datapath_type=netdev"
            )
            undo.pop_all()

    def host(self, name: str) -> Host:
        """One interface, on the kernel's TCP."""
        namespace = self.enter_context(Namespace())
        address = next(self._addresses)
        self._plug(namespace, name)
        namespace.add_address(name, f"{address}/24", faces_dpdk=True)
        return Host(address, namespace)

    def dpdk_host(self, name: str) -> Host:
        """A second interface, NAME-dpdk, carries its HTTP and its links."""
        namespace, port = self.host(name).namespace, f"{name}-dpdk"
        assert namespace
        address = next(self._addresses)
        self._plug(namespace, port)
        namespace.leave_to_dpdk(port)
        stack = ("--dpdk", f"af_packet:{port}", "--dpdk-address", f"{address}/24")
        return Host(address, namespace, (*stack, "--listen", f"{address}:80"))

    @contextmanager
    def dropping(self, percent: int, *ports: str) -> Iterator[None]:
        """Of the frames that leave the switch by these ports. Some must be dropped."""
        for port in ports:
            hook = f'type filter hook egress device "{port}" priority 0;'
            rule = f"numgen random mod 100 <= {percent - 1} counter drop;"
            self._run("/sbin/nft", f"table netdev loss {{ chain to-{port} {{ {hook} {rule} }}; }}")
        try:
            yield
            counts = self._run("/sbin/nft", "list table netdev loss")
            assert counts.count("packets 0 ") < len(ports), "nothing was dropped"
        finally:
            self._run("/sbin/nft", "delete table netdev loss")

    def _plug(self, namespace: Namespace, name: str) -> None:
        namespace.join(self._namespace, name)
        self._run("ovs-vsctl", "add-port", BRIDGE, name)

    def _run(self, *command: str) -> str:
        return self._namespace.run(*self._env, *command)

    def _serve(self, *command: str) -> None:
        with self._namespace.entered():
            server = subprocess.Popen(
                [*self._env, *command], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
        self.callback(server.wait, PATIENCE)
        self.callback(server.terminate)
