"""The federated learning benchmark. The example's own load.py plays the clients."""

import argparse
import os
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
from harness import memory, processes, runner
from harness.examples import generator_of
from harness.node import ROOT
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session
from harness.shared import sharing_runs

from ..baseline import manifest, programs, services

APP = ROOT / "unikraft-apps/federated"
MEGABYTES = (44, 83, 232)  # ResNet-18, -34 and -152
CLIENTS, LEAVES = 8, 4
TARGET = 2
MILLISECONDS = Unit("ms", more_is_better=False)
FIGURES = {
    "time": MILLISECONDS,
    "CPU": MILLISECONDS,
    "peak memory": memory.MIB,
    "time from zero": MILLISECONDS,
}
# How many times the model's size a round reads or writes. An update is read by its client, written
# on arrival, and read by its leaf. Each but a leaf's first is averaged with the mean, and written.
# The top clears the model, and merges each leaf's mean into it. Then that goes to the client.
PASSES = 3 * CLIENTS + 2 * (CLIENTS - LEAVES) + 1 + 3 * LEAVES + 2

load = generator_of(APP)

# Starts the aggregators. Returns load.App's ports, and the processes that they descend from.
Start = Callable[[Session], tuple[list[int], list[int]]]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--megabytes", type=int, nargs="+", metavar="N", help="the models' sizes")


def start_node(session: Session) -> tuple[list[int], list[int]]:
    node = session.node(APP)
    return [node.port], [node.process.pid]


def start_processes(built: dict[str, Path], session: Session) -> tuple[list[int], list[int]]:
    started = services.start(session, manifest.functions(APP), built, session.scratch / "state")
    return [started.ports["/rounds"], started.ports["/updates"]], list(started.pids)


def family(pids: Iterable[int]) -> list[int]:
    return [each for pid in pids for each in (pid, *family(processes.children(pid)))]


class Workload:
    def __init__(self, megabytes: int) -> None:
        self.clients = load.make_clients(CLIENTS, megabytes * 1_000_000 // 4, seed=megabytes)
        self.expected = load.fedavg(self.clients)
        self.model = bytearray(self.expected.nbytes)

    def run(self, outer: Session, start: Start) -> dict[str, float]:
        """A round on servers that have just started, then the mean of a few more."""
        with Session(quick=outer.quick, vmms=outer.vmms, gate=outer.gate) as session:
            ports, pids = start(session)
            app = load.App(*ports)
            app.model = self.model
            first = self._round(app, pids)
            later = [self._round(app, pids) for _ in range(1 if outer.quick else 3)]
            # Neither side has given any memory back yet.
            peak = memory.processes_mib(family(pids))
        return dict(zip(FIGURES, (*np.mean(later, axis=0), peak, first[0]), strict=True))

    def _round(self, app: Any, pids: list[int]) -> tuple[float, float]:
        np.frombuffer(self.model, np.uint8).fill(0)
        cpu_before, began = processes.cpu_seconds(pids), time.monotonic()
        model = app.run_round("bench", self.clients)
        seconds, cpu = time.monotonic() - began, processes.cpu_seconds(pids) - cpu_before
        if not load.matches(model.body, self.expected):
            raise BenchError(f"the model is not NumPy's; its status was {model.status}")
        return 1000 * seconds, 1000 * cpu

    def copy(self) -> float:
        """How long all the cores take to move a round's bytes, at two passes a copy."""
        cores, copies = len(os.sched_getaffinity(0)), 8

        def copy_part(target: Any, source: Any) -> None:
            for _ in range(copies):
                np.copyto(target, source)

        arrays = (np.frombuffer(self.model, np.float32), self.expected)
        began = time.monotonic()
        with ThreadPoolExecutor(cores) as threads:
            list(threads.map(copy_part, *(np.array_split(array, cores) for array in arrays)))
        return 1000 * (time.monotonic() - began) / copies * PASSES / 2


def declare(session: Session) -> list[Row]:
    """A round of 8 clients that upload at once, beside the same aggregators as processes over TCP,
    and beside the time that memory takes to move the round's bytes. CPU is the servers' alone."""
    built = programs.build(manifest.functions(APP), session.scratch / "programs")
    starts: dict[str, Start] = {"SURE": start_node, "processes": partial(start_processes, built)}
    if not session.options.json:  # the table's heading describes an instance
        session.node(APP).command("scale", "federated/top", "1").check_returncode()

    figures = [itemgetter(name) for name in FIGURES]
    rows = []
    for megabytes in session.options.megabytes or MEGABYTES[: 1 if session.quick else None]:
        workload = Workload(megabytes)
        sure, rival = (
            sharing_runs(name, partial(workload.run, session, start), *figures)
            for name, start in starts.items()
        )
        for (figure, unit), own, other in zip(FIGURES.items(), sure, rival, strict=True):
            target = TARGET if figure in ("time", "CPU", "peak memory") else None
            rows.append(Row(f"{megabytes} MB, {figure}", unit, own, [other], target))
        copying = Contender("memcpy", workload.copy)
        rows.append(Row(f"{megabytes} MB, time beside memory's", MILLISECONDS, sure[0], [copying]))
    return rows


runner.run("federated", declare, add_options, most_rounds=5)
