"""Sends SIGKILL to a node's monitors and its gateway."""

import os
import random
import select
import signal
import time
from collections import Counter
from collections.abc import Callable
from contextlib import suppress

from harness.node import PATIENCE, Node
from harness.processes import gateway_of
from harness.rows import BenchError

MEAN_PAUSE = 0.04  # seconds
GATEWAY_SHARE = 0.1
STARTING_SHARE = 0.25
STARTING_WATCH = 0.05  # how long to look out for an instance that is starting


def _kill(pid: int, candidates: Callable[[], list[int]]) -> bool:
    """Returns once it has exited. False if it had already: its id may be another's by now."""
    try:
        process = os.pidfd_open(pid)
    except ProcessLookupError:
        return False
    try:
        if pid not in candidates():
            return False
        with suppress(ProcessLookupError):
            signal.pidfd_send_signal(process, signal.SIGKILL)
        if not select.select([process], [], [], PATIENCE)[0]:
            raise BenchError(f"process {pid} outlived SIGKILL")
        return True
    finally:
        os.close(process)


class Killer:
    def __init__(self, node: Node, chance: random.Random) -> None:
        self.node = node
        self.chance = chance
        self.kills: Counter[str] = Counter()
        # These differ during a kill. Only one that overlaps a connection excuses its loss.
        self.gateways_doomed = self.gateways_gone = 0
        self._dead: set[int] = set()

    def _monitors(self, *states: str) -> list[int]:
        listed = {row["pid"]: row["state"] for row in self.node.ask("ps") if row["pid"]}
        self._dead &= listed.keys()
        return [pid for pid, state in listed.items() if state in states and pid not in self._dead]

    def _live_monitors(self) -> list[int]:
        return self._monitors("starting", "running")

    def _gateways(self) -> list[int]:
        with suppress(StopIteration):
            return [gateway_of(self.node)]
        return []

    def _kill_monitor(self, state: str, watch: float = 0) -> None:
        deadline = time.monotonic() + watch
        while not (pids := self._monitors(state)) and time.monotonic() < deadline:
            time.sleep(0.001)
        if pids and _kill(pid := self.chance.choice(pids), self._live_monitors):
            self._dead.add(pid)
            self.kills[f"{state} monitors"] += 1

    def _kill_gateway(self) -> None:
        self.gateways_doomed += 1
        self.kills["gateways"] += sum(_kill(pid, self._gateways) for pid in self._gateways())
        self.gateways_gone += 1

    def strike(self, *, spare_gateway: bool) -> None:
        """At most one kill, at a random moment."""
        if self.chance.random() < STARTING_SHARE:
            self._kill_monitor("starting", STARTING_WATCH)
            return
        time.sleep(self.chance.expovariate(1 / MEAN_PAUSE))
        if self.chance.random() < GATEWAY_SHARE and not spare_gateway:
            self._kill_gateway()
        else:
            self._kill_monitor("running")
