"""The calls benchmark. driver.c and the peers do the timing; this file says what to time."""

import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from pathlib import Path

from harness import runner
from harness.node import BUILD, Node
from harness.rows import MICROSECONDS, BenchError, Contender, Row, Unit
from harness.session import Session, describe, output_of

from ..baseline import programs
from . import peers
from .loads import MANY, ONE, Load

HERE = Path(__file__).parent
KIB = 1 << 10
MIB = 1 << 20
INSTRUCTIONS = Unit("instructions", more_is_better=False)
MPK_BUDGET = 100
PAGES = 1024
LINES = 5000  # within what a log takes at once

Rivals = Callable[[Load], Sequence[Contender]]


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


def spell(size: int) -> str:
    return f"{size // MIB} MiB" if size >= MIB else f"{size // KIB} KiB"


def beside(row: Row, name: str, rivals: Sequence[Contender], target: float | None = None) -> Row:
    """The same figure of SURE's, and another baseline."""
    return Row(f"{row.name}, beside {name}", row.unit, row.sure, rivals, target)


def sleep_row(session: Session, ms: int, tcp: Rivals) -> Row:
    """On one core spinning never ends in work, so each way of a round trip ends in a sleep."""
    os.sched_setaffinity(0, peers.CPUS[:1])
    node = session.node(HERE, "--trusted")
    os.sched_setaffinity(0, peers.CPUS)

    def one_way(there_and_back: Contender) -> Contender:
        return Contender(there_and_back.name, lambda: there_and_back.measure() / 2)

    sure, rival = one_way(through_sure(node, ONE, ms)), one_way(tcp(ONE)[0])
    return Row("64 B one way, trusted, with a sleep and its doorbell", MICROSECONDS, sure, [rival])


def touch_row(node: Node) -> Row:
    sure = Contender("SURE", lambda: ask_driver(node, f"/touch?pages={PAGES}"))
    return Row("first touch of a page", MICROSECONDS, sure, [peers.touching(PAGES)])


def print_row(node: Node, ms: int) -> Row:
    sure = Contender("SURE", lambda: ask_driver(node, f"/print?lines={LINES}"))
    crossing = Contender("a gate crossing", lambda: ask_driver(node, f"/gate?ms={ms}"))
    return Row(f"each of {LINES} printed lines", MICROSECONDS, sure, [crossing])


def target_rows(session: Session, ms: int, tcp: Rivals) -> list[Row]:
    grpc_program, iceoryx_program = programs.made("calls-grpc", "calls-iceoryx")
    grpc = partial(peers.through_grpc, session, grpc_program, ms=ms)
    iceoryx = peers.through_iceoryx(session, iceoryx_program, ms)
    gated_node = session.node(HERE)
    gated = partial(through_sure, gated_node, ms=ms)
    trusted = partial(through_sure, session.node(HERE, "--trusted"), ms=ms)

    def gated_row(name: str, load: Load, target: float | None = None) -> Row:
        return Row(name, load.unit, gated(load), tcp(load), target)

    latency = gated_row("64 B round trip", ONE)
    trusted_latency = Row("64 B round trip, trusted", ONE.unit, trusted(ONE), tcp(ONE), target=10)
    rate = gated_row("64 B, 256 in flight", MANY, target=10)
    gates = Contender("two gate crossings", lambda: 2 * ask_driver(gated_node, f"/gate?ms={ms}"))
    return [
        trusted_latency,
        *([beside(trusted_latency, "iceoryx2", iceoryx, target=1)] if iceoryx else []),
        latency,
        beside(latency, "its gates", [gates], target=1 / 1.3),
        beside(latency, "gRPC", grpc(ONE)),
        rate,
        beside(rate, "gRPC", grpc(MANY), target=30),
        Row("64 B, 256 in flight, trusted", MANY.unit, trusted(MANY), tcp(MANY), target=20),
        gated_row("64 MiB over and back", Load("echo", 64 * MIB), target=10),
        *(
            gated_row(f"{spell(size)} over, read and back", Load("reader", size))
            for size in (KIB * 4**step for step in range(8))
        ),
        sleep_row(session, ms, tcp),
        touch_row(gated_node),
        print_row(gated_node, ms),
    ]


def side_by_side_rows(session: Session, vmm: str, ms: int, tcp: Rivals) -> list[Row]:
    """A back end without a gate beside TCP, and each gate that it has beside that."""
    rows = []

    def start(*options: str) -> Node:
        node = session.node(HERE, *options, vmm=vmm)
        ask_driver(node, "/gate?ms=1")
        return node

    def add_rows(node: Node, rivals: Rivals) -> dict[Load, Contender]:
        contenders = {load: through_sure(node, load, ms) for load in (ONE, MANY)}
        for load, what in ((ONE, "round trip"), (MANY, "256 in flight")):
            rows.append(Row(f"{what}: {describe(node)}", load.unit, contenders[load], rivals(load)))
        return contenders

    @cache
    def ungated(emulated: bool) -> Rivals:
        contenders = add_rows(start("--trusted", *(["--accel", "tcg"] * emulated)), tcp)
        for contender in contenders.values():
            contender.name = "no gate"
        return lambda load: [contenders[load]]

    for gate in ("paging", "mpk"):
        try:
            node = start("--gate", gate)
        except RuntimeError as refusal:
            if f"--gate {gate} needs" not in str(refusal):
                raise
        else:
            add_rows(node, ungated(node.ps()[0]["emulated"]))
    if not rows:
        ungated(False)
    return rows


def mpk_instructions() -> float:
    """The gate has no loop, so a crossing runs each of its instructions at most once."""
    count = 0
    for function in ("mpk_gate", "mpk_gate_body"):
        listing = output_of(
            "objdump", f"--disassemble={function}", "--no-show-raw-insn", BUILD / "runtime.elf"
        )
        count += len(re.findall(r"^ *\w+:\t", listing, re.MULTILINE))
    return count


def declare(session: Session) -> list[Row]:
    """Calls from one VM to another, beside TCP, gRPC and iceoryx2. With several back ends, those
    side by side."""
    ms = 80 if session.quick else 400
    tcp = cache(partial(peers.through_tcp, session.compile(HERE / "tcp.c"), ms=ms))
    if len(session.vmms) == 1:
        rows = target_rows(session, ms, tcp)
    else:
        rows = [row for vmm in session.vmms for row in side_by_side_rows(session, vmm, ms, tcp)]
    budget = Contender("its budget", lambda: MPK_BUDGET)
    added = Contender("SURE", mpk_instructions)
    return [*rows, Row("added by the mpk gate", INSTRUCTIONS, added, [budget], target=1)]


runner.run("calls", declare)
