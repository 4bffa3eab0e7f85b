"""Network namespaces with no route out. They have no names, and end with their last process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from .session import output_of

CLONE_NEWNET = 0x40000000
OWN = "/proc/thread-self/ns/net"
_libc = ctypes.CDLL(None, use_errno=True)


def _check(result: int) -> None:
    if result:
        error = ctypes.get_errno()
        raise OSError(error, f"{os.strerror(error)}: network namespaces need root")


@contextmanager
def _returning() -> Iterator[None]:
    with open(OWN) as before:
        try:
            yield
        finally:
            _check(_libc.setns(before.fileno(), CLONE_NEWNET))


@contextmanager
def entering(path: str) -> Iterator[None]:
    """For this thread, and the sockets, threads and processes that it makes meanwhile."""
    with _returning(), open(path) as namespace:
        _check(_libc.setns(namespace.fileno(), CLONE_NEWNET))
        yield


class Namespace:
    """Use it in `with`."""

    def __init__(self) -> None:
        with _returning():
            _check(_libc.unshare(CLONE_NEWNET))
            self._fd = os.open(OWN, os.O_RDONLY)
            # So that no frame passes but those that were meant to.
            Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
        self.run("ip", "link", "set", "lo", "up")

    @property
    def path(self) -> str:
        """By which other processes can name it."""
        return f"/proc/{os.getpid()}/fd/{self._fd}"

    def entered(self) -> AbstractContextManager[None]:
        return entering(self.path)

    def run(self, *command: object) -> str:
        with self.entered():
            return output_of(*command)

    def join(self, other: Namespace, name: str) -> None:
        """By a veth pair, whose ends both have this name."""
        self.run(
            "ip",
            "link",
            "add",
            "name",
            name,
            "type",
            "veth",
            "peer",
            "name",
            name,
            "netns",
            other.path,
        )
        for end in (self, other):
            end.run("ip", "link", "set", "dev", name, "up")

    def add_address(self, name: str, cidr: str, *, faces_dpdk: bool = False) -> None:
        self.run("ip", "address", "add", cidr, "dev", name)
        if faces_dpdk:  # a veth leaves checksums and segmentation to a kernel at its other end
            self.run("/sbin/ethtool", "--offload", name, "tx", "off")

    def leave_to_dpdk(self, name: str) -> None:
        """As docs/zstack.md advises: the kernel drops the frames once af_packet has seen them."""
        hook = f'type filter hook ingress device "{name}" priority 0; policy drop;'
        self.run("/sbin/nft", f"table netdev {name} {{ chain port {{ {hook} }}; }}")

    def __enter__(self) -> Namespace:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._fd)
