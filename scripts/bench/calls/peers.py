"""The set-ups of each peer: a client and a server, as two processes."""

import mmap
import os
import tempfile
import time
from pathlib import Path

from harness.rows import Contender
from harness.session import Session, output_of

from ..baseline import grpc
from .loads import ONE, Load

CPUS = sorted(os.sched_getaffinity(0))
# The server's CPU. A machine with one has only the first.
PLACEMENTS = dict(zip(("one core", "two cores"), CPUS, strict=False))


def _pair(name: str, load: Load, server_cpu: int, *command: object) -> Contender:
    return Contender(name, lambda: load.in_unit(float(output_of(*command, CPUS[0], server_cpu))))


def through_tcp(program: Path, load: Load, ms: int) -> list[Contender]:
    return [
        _pair(f"TCP, {cores}", load, cpu, program, load.callee, load.size, load.callers, ms)
        for cores, cpu in PLACEMENTS.items()
    ]


def through_grpc(session: Session, program: Path, load: Load, ms: int) -> list[Contender]:
    """On cores of their own they poll, which is faster than sleeping."""
    contenders = []
    for name, new_address in grpc.SOCKETS:
        for cores, cpu in PLACEMENTS.items():
            waiting = "sleep" if cpu == CPUS[0] else "spin"
            command = (program, new_address(session), waiting, load.callers, ms)
            contenders.append(_pair(f"{name}, {cores}", load, cpu, *command))
    return contenders


def touching(pages: int) -> Contender:
    """Microseconds for this process's first write to a page."""

    def measure() -> float:
        with mmap.mmap(-1, pages * mmap.PAGESIZE, mmap.MAP_PRIVATE) as fresh:
            fresh.madvise(mmap.MADV_NOHUGEPAGE)
            start = time.perf_counter()
            fresh[:: mmap.PAGESIZE] = bytes(pages)
            return 1e6 * (time.perf_counter() - start) / pages

    return Contender("a process", measure)


def through_iceoryx(session: Session, program: Path, ms: int) -> list[Contender]:
    """Both sides poll, so there is no set-up for a machine with one CPU."""
    folder = Path(tempfile.mkdtemp(prefix="sure-iceoryx-", dir=session.scratch))

    @session.callback
    def remove_shared_memory() -> None:
        """One segment outlives even a clean exit."""
        for segment in Path("/dev/shm").glob(f"{folder.name}*"):
            segment.unlink()

    return [_pair("iceoryx2", ONE, cpu, program, folder, ms) for cpu in CPUS[1:2]]
