"""A node's processes and pools, as /proc shows them."""

import os
import signal
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from .node import PATIENCE, Node
from .rows import BenchError


def children(pid: int) -> list[int]:
    return [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def cpu_seconds(pids: Iterable[int]) -> float:
    """What these processes and all their descendants, living or reaped, have used so far."""
    total = 0.0
    for pid in pids:
        with suppress(OSError):  # it has just ended
            # clock_getcpuclockid's number. Unlike /proc, that clock is finer than a tick.
            total += time.clock_gettime(~pid << 3 | 2)
            fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
            total += (int(fields[13]) + int(fields[14])) / os.sysconf("SC_CLK_TCK")
            total += cpu_seconds(children(pid))
    return total


def name_of(pid: int) -> str:
    """Empty if the process has gone."""
    try:
        return Path(f"/proc/{pid}/comm").read_text().strip()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def gateway_of(node: Node) -> int:
    """Raises StopIteration between one gateway and the next."""
    return next(pid for pid in children(node.process.pid) if name_of(pid) == "sure-gateway")


def descriptors_of(pid: int) -> dict[Path, str]:
    """What each one is open on, bar those that close meanwhile."""
    found = {}
    for descriptor in Path(f"/proc/{pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found[descriptor] = os.readlink(descriptor).removesuffix(" (deleted)")
    return found


def memfds_of(pid: int, prefix: str = "") -> list[Path]:
    return [fd for fd, name in descriptors_of(pid).items() if name.startswith(f"/memfd:{prefix}")]


def pool_of(node: Node, domain: str) -> Path:
    held = descriptors_of(node.process.pid)
    return next(fd for fd in held if held[fd] == f"/memfd:sure-pool.{domain}")


def end_instances(node: Node, app: str | None = None) -> None:
    """Kills them all, or those of one app, and any that their peers start meanwhile."""
    killed: set[int] = set()
    deadline = time.monotonic() + PATIENCE
    while pids := {row["pid"] for row in node.ps() if row["pid"] and app in (None, row["app"])}:
        if time.monotonic() > deadline:
            raise BenchError("a killed instance is still listed")
        for pid in pids - killed:
            os.kill(pid, signal.SIGKILL)
        killed |= pids
