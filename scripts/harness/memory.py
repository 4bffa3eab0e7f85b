"""What processes cost the host in memory, its kernel's share included."""

import re
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from .rows import Unit

MIB = Unit("MiB", more_is_better=False)
SETTLE_SECONDS = 0.3  # the kernel frees a dead VM's memory some time after its process


def _kib(path: str, *fields: str) -> int:
    pattern = rf"^(?:{'|'.join(fields)}):\s*(\d+) kB"
    return sum(map(int, re.findall(pattern, Path(path).read_text(), re.MULTILINE)))


def _kernel_kib() -> int:
    """KVM's own memory belongs to no process, but it is in these."""
    time.sleep(SETTLE_SECONDS)
    return _kib("/proc/meminfo", "SecPageTables", "KernelStack", "SUnreclaim", "VmallocUsed")


def mib_each(start: Callable[[], Sequence[int]]) -> float:
    """`start` returns the ids of the processes that it started. The caller ends them."""
    before = _kernel_kib()
    pids = start()
    kernel = max(_kernel_kib() - before, 0)  # another program may have freed more meanwhile
    own = sum(
        _kib(f"/proc/{pid}/smaps_rollup", "Pss") + _kib(f"/proc/{pid}/status", "VmPTE")
        for pid in pids
    )
    return (kernel + own) / len(pids) / 1024
