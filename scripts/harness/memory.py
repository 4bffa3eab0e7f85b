"""What processes cost the host in memory, its kernel's share included."""

import os
import re
import time
from collections.abc import Sequence
from pathlib import Path

from .processes import memfds_of
from .rows import Unit

MIB = Unit("MiB", more_is_better=False)
SETTLE_SECONDS = 0.3  # the kernel frees a dead VM's memory some time after its process


def _kib(path: str, *fields: str) -> int:
    pattern = rf"^(?:{'|'.join(fields)}):\s*(\d+) kB"
    return sum(map(int, re.findall(pattern, Path(path).read_text(), re.MULTILINE)))


def _free_per_cpu_kib() -> int:
    """Free pages that wait on a processor's own lists, which MemFree leaves out."""
    counts = re.findall(r"^\s+count:\s+(\d+)", Path("/proc/zoneinfo").read_text(), re.MULTILINE)
    return sum(map(int, counts)) * os.sysconf("SC_PAGE_SIZE") // 1024


def kernel_mib() -> float:
    """All that is neither free, nor a file's, nor a process's: much of KVM's has no counter."""
    time.sleep(SETTLE_SECONDS)
    others = _kib("/proc/meminfo", "MemFree", "Buffers", "Cached", "SwapCached", "AnonPages")
    return (_kib("/proc/meminfo", "MemTotal") - others - _free_per_cpu_kib()) / 1024


def processes_mib(pids: Sequence[int]) -> float:
    """Their share of what they map, and the whole of the memfds that the first one holds."""
    mapped = sum(_kib(f"/proc/{pid}/smaps_rollup", "Pss_Anon", "Pss_File") for pid in pids)
    blocks = sum(fd.stat().st_blocks for fd in memfds_of(pids[0]))
    return (mapped + blocks / 2) / 1024


def own_mib(pid: int) -> float:
    """What a process has written and shares with no other."""
    return _kib(f"/proc/{pid}/smaps_rollup", "Pss_Anon") / 1024
