"""The calls benchmark. driver.c and tcp.c do the timing; this file says what to time."""

import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from harness import runner
from harness.node import Node
from harness.rows import MICROSECONDS, BenchError, Contender, Row, Unit
from harness.session import Session, output_of

HERE = Path(__file__).parent
KIB = 1 << 10
MIB = 1 << 20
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


def ask_driver(node: Node, path: str, callers: int = 1) -> float:
    """Every caller reports the same window."""
    with ThreadPoolExecutor(callers) as pool:
        replies = list(pool.map(node.request, [path] * callers))
    for reply in replies:
        if reply.status != 200:
            raise BenchError(f"{path} gave {reply.status}: {reply.text.strip()}")
    return float(replies[0].text)


def through_sure(node: Node, load: Load, ms: int) -> Contender:
    path = f"/calls?ms={ms}&to={load.callee}&size={load.size}&callers={load.callers}"
    return Contender("SURE", lambda: load.in_unit(ask_driver(node, path, load.callers)))


def through_tcp(program: Path, load: Load, ms: int) -> list[Contender]:
    cpus = sorted(os.sched_getaffinity(0))

    def measure(server_cpu: int) -> float:
        output = output_of(program, load.callee, load.size, load.callers, ms, cpus[0], server_cpu)
        return load.in_unit(float(output))

    # A machine with one CPU has only the first.
    placements = zip(("TCP, one core", "TCP, two cores"), cpus, strict=False)
    return [Contender(name, partial(measure, cpu)) for name, cpu in placements]


def spell(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"


def declare(session: Session) -> list[Row]:
    """Calls from one VM to another, beside TCP between two processes."""
    ms = 80 if session.quick else 400
    gated_node = session.node(HERE)
    gated = partial(through_sure, gated_node, ms=ms)
    trusted = partial(through_sure, session.node(HERE, "--trusted"), ms=ms)
    tcp = partial(through_tcp, session.compile(HERE / "tcp.c"), ms=ms)

    def gated_row(name: str, load: Load, target: float | None = None) -> Row:
        return Row(name, load.unit, gated(load), tcp(load), target)

    one, many = Load("echo", 64), Load("echo", 64, callers=256)
    latency = gated_row("64 B round trip", one)
    throughput = gated_row("64 B, 256 in flight", many, target=5)
    gates = Contender("two gate crossings", lambda: 2 * ask_driver(gated_node, f"/gate?ms={ms}"))
    return [
        Row("64 B round trip, trusted", one.unit, trusted(one), latency.rivals, target=10),
        latency,
        Row("64 B round trip, beside its gates", one.unit, latency.sure, [gates], target=1 / 1.3),
        throughput,
        Row("64 B, 256 in flight, trusted", many.unit, trusted(many), throughput.rivals, target=20),
        gated_row("64 MiB over and back", Load("echo", 64 * MIB), target=10),
        *(
            gated_row(f"{spell(size)} over, read and back", Load("reader", size))
            for size in (KIB * 4**step for step in range(8))
        ),
    ]


runner.run("calls", declare)
