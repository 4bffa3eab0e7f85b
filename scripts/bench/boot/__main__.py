"""The cold-start benchmark."""

import math
import time
from collections.abc import Callable
from pathlib import Path

from harness import apps, hello, runner
from harness.node import PATIENCE, Node
from harness.processes import children, end_instances, name_of
from harness.rows import MICROSECONDS, BenchError, Contender, Row
from harness.session import Session, describe, output_of
from harness.shared import sharing_runs

HERE = Path(__file__).parent
CROWD, FEW = 100, 5
PAUSE_US = 8000  # before each request: time for the node to replace the blank VM that the last took
WITH_BLANK, WITHOUT = 1 / 2, 1 / 1.5  # the targets

Run = Callable[[], list[float]]


def percentiles(name: str, run: Run) -> dict[int, Contender]:
    def percentile(percent: int) -> Callable[[list[float]], float]:
        return lambda times: sorted(times)[math.ceil(len(times) * percent / 100) - 1]

    p50, p99 = sharing_runs(name, run, percentile(50), percentile(99))
    return {50: p50, 99: p99}


def routed(count: int, **keys: object) -> apps.Functions:
    return {f"f{i}": {"route": f"/{i}", **keys} for i in range(count)}


def wait_for_blanks(node: Node, count: int) -> None:
    deadline = time.monotonic() + PATIENCE
    while sum(name_of(pid) == "sure-kvm" for pid in children(node.process.pid)) < count:
        if time.monotonic() > deadline:
            raise BenchError("the node does not make its blank VMs")
        time.sleep(0.01)


class Bench:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.starts = 20 if session.quick else CROWD
        self.spawn, self.knock, self.greet, self.bare_vm = (
            session.compile(HERE / f"{name}.c") for name in ("spawn", "knock", "greet", "bare_vm")
        )
        slow = routed(self.starts, env={"INIT_MS": "1000"})
        self.witness, self.crowd, self.few, self.slow = apps.lay_out(
            session.scratch,
            HERE / "hello.c",
            {**apps.WITNESS, "crowd": routed(CROWD), "few": routed(FEW), "slow": slow},
        )

    def programs(self, program: Path, rounds: int, at_once: int = 1, pause: int = 0) -> Run:
        words = (self.spawn, program, hello.BODY, rounds, at_once, pause)
        return lambda: [float(line) for line in output_of(*words).split()]

    def requests(self, node: Node, rounds: int, at_once: int = 1, blanks: int = 0) -> Run:
        """Each goes to another function, which has no instance."""

        def run() -> list[float]:
            wait_for_blanks(node, blanks)
            if any(row["pid"] for row in node.ask("ps")):
                raise BenchError("an instance is running before its first request")
            times = output_of(self.knock, node.port, hello.BODY, rounds, at_once, PAUSE_US)
            end_instances(node)
            wait_for_blanks(node, blanks)
            return [float(line) for line in times.split()]

        return run

    def node(self, app: Path, vmm: str, blanks: int | None = None) -> Node:
        env = {} if blanks is None else {"SURE_BLANK_VMS": str(blanks)}
        return self.session.node(app, vmm=vmm, env=env)

    def kvm_rows(self, case: str, rival: str, program: Path, blanks: int | None) -> list[Row]:
        target = WITHOUT if blanks == 0 else WITH_BLANK
        node, slow_node = (self.node(app, "kvm", blanks) for app in (self.crowd, self.slow))
        quick = percentiles("SURE", self.requests(node, self.starts))
        slow = percentiles("SURE", self.requests(slow_node, self.starts))
        warm = percentiles(rival, self.programs(program, self.starts))
        paused = percentiles(f"{rival}, paused", self.programs(program, self.starts, 1, PAUSE_US))

        crowd_blanks = 0 if blanks == 0 else CROWD
        crowded = node if blanks == 0 else self.node(self.crowd, "kvm", CROWD)
        burst = self.requests(crowded, 1, CROWD, crowd_blanks)
        rival_burst = self.programs(program, 1, CROWD)
        return [
            *(
                Row(f"{case}{init}, p{p}", MICROSECONDS, sure[p], [warm[p], paused[p]], target)
                for init, sure in (("", quick), (", sure_init of 1 s", slow))
                for p in sure
            ),
            Row(f"{case}, p50, both after a pause", MICROSECONDS, quick[50], [paused[50]]),
            Row(
                f"{case}, the last of {CROWD} at once",
                MICROSECONDS,
                Contender("SURE", lambda: burst()[0]),
                [Contender(rival, lambda: rival_burst()[0])],
                target,
            ),
        ]

    def rows(self, vmm: str) -> list[Row]:
        probe = self.session.node(self.witness, vmm=vmm)
        probe.request()
        if probe.ps()[0]["vmm"] == "kvm":
            return [
                *self.kvm_rows("blank VM ready", "static C process", self.greet, None),
                *self.kvm_rows("no blank VM", "bare VM", self.bare_vm, 0),
            ]
        # The others run sure_init in each instance, and take too long for many samples.
        cold = percentiles("SURE", self.requests(self.node(self.few, vmm), FEW))
        process = percentiles("static C process", self.programs(self.greet, self.starts))
        return [Row(f"{describe(probe)}, p50", MICROSECONDS, cold[50], [process[50]])]


def declare(session: Session) -> list[Row]:
    """From a request to its reply, for a function with no instance."""
    bench = Bench(session)
    return [row for vmm in session.vmms for row in bench.rows(vmm)]


runner.run("boot", declare)
