"""What a benchmark declares: who is measured, and who is compared with whom."""

from __future__ import annotations

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field


class BenchError(Exception):
    """A wrong reply or a failed step. No figure is printed after one."""


@dataclass(frozen=True)
class Unit:
    name: str
    more_is_better: bool


MICROSECONDS = Unit("us", more_is_better=False)


@dataclass(eq=False)
class Contender:
    """Measured once a round, however many rows show it."""

    name: str
    measure: Callable[[], float]
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)


@dataclass
class Row:
    name: str
    unit: Unit
    sure: Contender
    rivals: Sequence[Contender]  # set-ups of one baseline, of which the best counts
    target: float | None = None  # the least ratio that meets the goal

    @property
    def baseline(self) -> Contender:
        best = max if self.unit.more_is_better else min
        return best(self.rivals, key=lambda rival: rival.median)

    @property
    def ratio(self) -> float:
        """Above 1 where SURE is better."""
        quotient = self.sure.median / self.baseline.median
        return quotient if self.unit.more_is_better else 1 / quotient
