"""The stack alone: 64 connections that each echo one message at a time."""

from functools import cache, partial

from harness.rows import Contender, Row, Unit
from harness.session import Session

from .echo import Echo

RATE = Unit("echoes/s", more_is_better=True)
COPIES = Unit("bytes copied a byte", more_is_better=False)
PORTS = ("af_xdp", "af_packet")
SIZES = {"64 B": 64, "1 KiB": 1024, "8 KiB": 8192, "64 KiB": 65536}


def rows(session: Session) -> list[Row]:
    seconds = 0.05 if session.quick else 0.25
    labels = ["64 B", "64 KiB"] if session.quick else list(SIZES)
    echoes = {stack: session.enter_context(Echo(stack, stack)) for stack in ("kernel", *PORTS)}
    copies: dict[tuple[str, int, bool], float] = {}

    def measure(stack: str, size: int, copying: bool) -> float:
        """Which placement is better depends on what else runs, so every stack gets both."""
        runs = []
        for apart in (True, False):
            echoes[stack].place_ends(apart=apart)
            runs.append(echoes[stack].run(size, seconds, copying=copying))
        rate, copies[stack, size, copying] = max(runs)
        return rate

    @cache
    def rate(stack: str, size: int, copying: bool = False) -> Contender:
        name = "itself, copying" if copying else f"{stack} TCP"
        return Contender(name, partial(measure, stack, size, copying))

    def copied(stack: str, size: int, copying: bool) -> Contender:
        """From the latest run of that contender, which an earlier row has."""
        return Contender("itself, copying", lambda: copies[stack, size, copying])

    found = []
    for port in PORTS:
        for label in labels:
            size = SIZES[label]
            kernel = [rate("kernel", size)]
            name = "zstack-echo" if (port, size) == (PORTS[0], 64) else f"echo {label}, {port}"
            found.append(Row(name, RATE, rate(port, size), kernel, 2 if size == 64 else None))
    for port in PORTS:
        for label in labels[1:]:
            size, name = SIZES[label], f"echo {label}, {port}, by reference"
            found += [
                Row(name, RATE, rate(port, size), [rate(port, size, True)]),
                Row(
                    f"{name}: copies", COPIES, copied(port, size, False), [copied(port, size, True)]
                ),
            ]
    return found
