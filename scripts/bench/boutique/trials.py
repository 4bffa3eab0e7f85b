"""Runs the load generator against a shop. One run gives all four figures."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import processes
from harness.cluster import HERE, Host
from harness.rows import BenchError, Contender

FIGURES = ("throughput", "p50", "p99", "CPU per request")


@dataclass(frozen=True, eq=False)
class Shop:
    name: str
    port: int
    pids: Sequence[int]  # these and their descendants are its servers
    host: Host = HERE  # of its front end, and of its clients


@dataclass(frozen=True)
class Generator:
    program: Path
    warm_up_ms: int
    ms: int

    def run(self, shop: Shop, clients: int, seed: int) -> dict[str, float]:
        words = (self.program, shop.port, clients, self.warm_up_ms, self.ms, seed)
        with shop.host.entered():
            load = subprocess.Popen(list(map(str, words)), stdout=subprocess.PIPE, text=True)
        with load:
            assert load.stdout
            load.stdout.readline()
            cpu_before = processes.cpu_seconds(shop.pids)
            result = load.stdout.readline()
            cpu = processes.cpu_seconds(shop.pids) - cpu_before
        if load.returncode:
            raise BenchError(f"the load failed on {shop.name}, with {clients} clients")
        replies, seconds, p50, p99 = map(float, result.split())
        return dict(zip(FIGURES, (replies / seconds, p50, p99, 1e6 * cpu / replies), strict=True))


class Trial:
    """One shop under one number of clients. Its nth run has the same seed as any other's."""

    def __init__(self, generator: Generator, shop: Shop, clients: int) -> None:
        self.shop = shop
        self.clients = clients
        self.figures = {name: Contender(shop.name, partial(self._next, name)) for name in FIGURES}
        self._generator = generator
        self._runs: list[dict[str, float]] = []

    def measure(self) -> None:
        """For a trial that is in no row."""
        for contender in self.figures.values():
            contender.samples.append(contender.measure())

    def _next(self, figure: str) -> float:
        """The first figure to be asked for in a round starts that round's run."""
        round_ = len(self.figures[figure].samples)
        if round_ == len(self._runs):
            self._runs.append(self._generator.run(self.shop, self.clients, seed=round_ + 1))
        return self._runs[round_][figure]
