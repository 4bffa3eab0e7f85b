"""etcd and the nodes of a cluster, on loopback or on hosts of their own."""

from __future__ import annotations

import secrets
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from .netns import Namespace
from .node import BUILD, PATIENCE, Node


@dataclass(frozen=True)
class Host:
    """Where etcd or a node runs."""

    address: str = "127.0.0.1"
    namespace: Namespace | None = None
    options: Sequence[str] = ()  # that a node needs there

    def entered(self) -> AbstractContextManager[None]:
        return self.namespace.entered() if self.namespace else nullcontext()


HERE = Host()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
        return port


class Etcd:
    """One member. It can be stopped and started again, with its data."""

    def __init__(
        self,
        folder: Path,
        options: Sequence[str | Path] = (),
        scheme: str = "http",
        host: Host = HERE,
    ) -> None:
        self.host, self.port = host, free_port()
        self.url = f"{scheme}://{host.address}:{self.port}"
        own = f"http://127.0.0.1:{free_port()}"
        self.data = folder / "etcd"
        self._command: list[str | Path] = [
            *("etcd", "--data-dir", self.data, "--initial-cluster", f"default={own}"),
            *("--listen-client-urls", self.url, "--advertise-client-urls", self.url),
            *("--listen-peer-urls", own, "--initial-advertise-peer-urls", own),
            *("--heartbeat-interval", "10", "--election-timeout", "100", *options),
        ]
        self.start()

    def start(self) -> None:
        with self.host.entered():
            self.process = subprocess.Popen(
                self._command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            deadline = time.monotonic() + PATIENCE
            while self.process.poll() is None and time.monotonic() < deadline:
                with suppress(ConnectionError):
                    return socket.create_connection((self.host.address, self.port)).close()
                time.sleep(0.01)
        raise RuntimeError("etcd did not start")

    def stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Cluster(ExitStack):
    """Use it in `with`. cluster["a"] is the node named a."""

    def __init__(
        self,
        names: str | Sequence[str] = (),
        options: Sequence[str] = (),
        sure: Path = BUILD / "sure",
        hosts: Mapping[str, Host] | None = None,  # by node, and "etcd"
        disk: Path | None = None,  # a folder to hold its own
    ) -> None:
        super().__init__()
        self.options, self.sure, self.hosts = options, sure, hosts or {}
        self.nodes: dict[str, Node] = {}
        self.peer_ports: dict[str, int] = {}
        with ExitStack() as undo:
            undo.push(self)
            self.folder = Path(
                self.enter_context(tempfile.TemporaryDirectory(prefix="sure-", dir=disk))
            )
            self.key = self.folder / "key"
            self.key.write_text(secrets.token_hex(32) + "\n")
            self.etcd = Etcd(self.folder, host=self.hosts.get("etcd", HERE))
            self.callback(self.etcd.stop)
            for name in names:
                self.start(name)
            undo.pop_all()

    def __getitem__(self, name: str) -> Node:
        return self.nodes[name]

    def start(self, name: str, *options: str | Path) -> Node:
        """A new node, or one that has been here before, with its state. Later options win."""
        port = self.peer_ports.setdefault(name, free_port())
        host = self.hosts.get(name, HERE)
        membership = [
            *("--etcd", self.etcd.url, "--cluster-key", self.key, "--node", name),
            *("--peer-listen", f"{host.address}:{port}", *host.options),
        ]
        words = [str(word) for word in (*membership, *self.options, *options)]
        with host.entered():
            node = Node(options=words, state=self.folder / name, sure=self.sure)
        self.nodes[name] = self.enter_context(node)
        return node
