"""One job at several sizes, as rows that compare each size with the one before."""

import statistics
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

from harness.rows import MICROSECONDS, BenchError, Contender, Row, Unit

TARGET = 0.5
SECONDS, QUICK_SECONDS = 0.12, 0.005  # for which a job is repeated
PER_BYTE = Unit("ns/byte", more_is_better=False)

# Does the job once. It returns its own seconds if only a part of it counts.
Run = Callable[[], float | None]
# Sets up for a size, outside the timing, and leaves the clean-up on the stack.
Job = Callable[[int, ExitStack], Run]


def seconds_of(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def expect(got: object, wanted: object) -> None:
    if got != wanted:
        raise BenchError(f"got {repr(got)[:300]} instead of {repr(wanted)[:300]}")


@dataclass
class Series:
    name: str
    noun: str  # what the size counts
    sizes: Sequence[int]  # a quick run takes the first two
    job: Job
    is_flat: bool = False  # the job is the same at every size
    warms_up: bool = True

    def rows(self, quick: bool) -> list[Row]:
        unit = MICROSECONDS
        if not self.is_flat:
            unit = PER_BYTE if self.noun == "byte" else Unit(f"us/{self.noun}", False)
        seconds = QUICK_SECONDS if quick else SECONDS
        contenders = [
            Contender(f"{size:,} {self.noun}{'s' * (size != 1)}", partial(self.cost, size, seconds))
            for size in self.sizes[: 2 if quick else None]
        ]
        return [
            Row(f"{self.name}, {larger.name}", unit, larger, [smaller], TARGET)
            for smaller, larger in pairwise(contenders)
        ]

    def cost(self, size: int, seconds: float) -> float:
        with ExitStack() as stack:
            run = self.job(size, stack)
            if self.warms_up:
                run()  # starts instances, and touches fresh pages
            samples: list[float] = []
            end = time.perf_counter() + seconds
            while not samples or time.perf_counter() < end:
                start = time.perf_counter()
                samples.append(run() or time.perf_counter() - start)
        scale = 1e9 if self.noun == "byte" else 1e6
        return statistics.median(samples) * scale / (1 if self.is_flat else max(size, 1))
