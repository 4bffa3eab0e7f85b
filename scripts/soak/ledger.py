"""Checks the node's log, in which each function has noted each request that it handled."""

import re
from collections import Counter
from collections.abc import Mapping

from harness.rows import BenchError

from .client import RIGHT

HANDLED = re.compile(r"(\S+): handles (\d+)")
GATEWAY_ENDED = "sure: the gateway has ended; starting it again"
# Anything else, such as a crash or dropped lines, is a fault.
EXPECTED = re.compile(
    r"sure: \S+ was ended by a signal: Killed"
    r"|sure: \S+ is failing to start; .*"
    r"|sure: cannot reach \S+: Resource temporarily unavailable"  # between two gateways
)


def check(log: str, outcomes: Mapping[int, tuple[tuple[str, ...], str]], gateways: int) -> None:
    handled: Counter[tuple[str, int]] = Counter()
    lines = log.splitlines()
    for line in lines:
        if match := HANDLED.fullmatch(line):
            handled[match[1], int(match[2])] += 1
        elif line != GATEWAY_ENDED and not EXPECTED.fullmatch(line):
            raise BenchError(f"the log says: {line}")
    if (ended := lines.count(GATEWAY_ENDED)) != gateways:
        raise BenchError(f"{ended} gateways ended, but {gateways} were killed")

    for (function, number), count in handled.items():
        if count > 1:
            raise BenchError(f"{function} handled request {number} {count} times")
        if number not in outcomes or function not in outcomes[number][0]:
            raise BenchError(f"{function} handled request {number}, which was not for it")
    # If notes could get lost, so could the second of a pair.
    for number, (chain, outcome) in outcomes.items():
        if outcome == RIGHT and not all((function, number) in handled for function in chain):
            raise BenchError(f"request {number} was answered, but the log lacks one of its hops")
