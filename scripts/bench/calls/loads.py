"""What the callers ask for."""

from dataclasses import dataclass

from harness.rows import MICROSECONDS, Unit

RATE = Unit("calls/s", more_is_better=True)


@dataclass(frozen=True)
class Load:
    callee: str
    size: int
    callers: int = 1

    @property
    def unit(self) -> Unit:
        return RATE if self.callers > 1 else MICROSECONDS

    def in_unit(self, microseconds_each: float) -> float:
        return 1e6 / microseconds_each if self.unit is RATE else microseconds_each


ONE, MANY = Load("echo", 64), Load("echo", 64, callers=256)
