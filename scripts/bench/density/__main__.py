"""The density benchmark. Each round starts its own nodes, since it counts all that they hold."""

import functools
import subprocess
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from operator import itemgetter
from pathlib import Path

from harness import apps, hello, memory, runner
from harness.node import PATIENCE, Node
from harness.processes import children, cpu_seconds
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session, describe
from harness.shared import sharing_runs

HERE = Path(__file__).parent
PER_APP = 50  # instances
CORE_SHARE = Unit("% of a core", more_is_better=False)
SETTLE_SECONDS = 1.5  # a node looks at a function often for a second after its last request


Cost = tuple[float, float]  # MiB for each, and the percentage of a core for all


def processes_of(node: Node) -> list[int]:
    """The agent first. libvirt's QEMU is no child of it."""
    monitors = {row["pid"] for row in node.ask("ps")}
    return [node.process.pid, *monitors.union(children(node.process.pid))]


def idle_percent(node: Node, seconds: float) -> float:
    roots = set(processes_of(node)).difference(children(node.process.pid))
    before, start = cpu_seconds(roots), time.monotonic()
    time.sleep(seconds)
    end = time.monotonic()
    used = cpu_seconds(roots) - before
    return max(used, 1e-6) / (end - start) * 100  # a ratio needs more than nothing


def ask(node: Node, app: str, path: str = "/") -> None:
    if (reply := node.request(path, app=app)).text != hello.BODY:
        raise BenchError(f"wrong reply: {reply.status} {reply.text!r}")


def wait_until(condition: Callable[[], bool], what: str) -> None:
    deadline = time.monotonic() + PATIENCE
    while not condition():
        if time.monotonic() > deadline:
            raise BenchError(f"{what} took too long")
        time.sleep(0.02)


def use_every_instance(node: Node, names: Sequence[str], each: int) -> None:
    """One that has served has touched more pages."""

    def unused_apps() -> set[str]:
        return {row["app"] for row in node.ask("ps") if not row["requests"]}

    def use_some() -> bool:
        with ThreadPoolExecutor(each) as threads:
            for app in unused_apps():
                list(threads.map(functools.partial(ask, node, app), ["/?ms=50"] * each))
        return not unused_apps()

    wait_until(lambda: len(node.ask("ps")) == len(names) * each, "starting the instances")
    wait_until(use_some, "giving each instance a request")
    time.sleep(SETTLE_SECONDS)


def use_every_app(node: Node, names: Sequence[str]) -> None:
    for app in names:
        ask(node, app)
    wait_until(lambda: not node.ask("ps"), "scaling to zero")


def process_mib(program: Path, count: int) -> float:
    before = memory.kernel_mib()
    processes = [subprocess.Popen(program) for _ in range(count)]
    try:
        kernel = max(memory.kernel_mib() - before, 0)
        return (kernel + memory.processes_mib([each.pid for each in processes])) / count
    finally:
        for process in processes:
            process.kill()
            process.wait()


def declare(session: Session) -> list[Row]:
    """All that a node holds and uses, the host kernel's share included, while nothing happens."""
    seconds = 0.5 if session.quick else 10  # a pool is tidied every 10 s
    idle = session.compile(HERE / "idle.c")
    process = Contender("static C process", lambda: process_mib(idle, 200))
    most_mib, most_percent = (
        Contender("the target", lambda: 1.5),
        Contender("the target", lambda: 1),
    )

    (witness,) = apps.lay_out(session.scratch, HERE / "waiter.c", apps.WITNESS)

    def rows(vmm: str) -> list[Row]:
        probe = session.node(witness, vmm=vmm)
        probe.request()
        is_large = probe.ps()[0]["vmm"] in ("qemu", "libvirt")
        instances = 10 if is_large else 100 if session.quick else 1000
        each, app_count = min(instances, PER_APP), instances // 5
        kept = {"route": "/", "concurrency": 1, "scale": {"min": each, "max": each}}
        busy = {f"busy{i}": {"f": kept} for i in range(instances // each)}
        rare = {
            f"rare{i}": {"f": {"route": "/", "scale": {"idle": "100ms"}}} for i in range(app_count)
        }
        (scratch := session.scratch / vmm).mkdir()
        folders = apps.lay_out(scratch, HERE / "waiter.c", {**busy, **rare})

        def cost(chosen: list[Path], use: Callable[[Node], None], count: int) -> Cost:
            before = memory.kernel_mib()
            with session.node(chosen, vmm=vmm) as node:
                session.nodes.remove(node)  # it will be gone by the time of the report
                use(node)
                percent = idle_percent(node, seconds)
                kernel = max(memory.kernel_mib() - before, 0)
                return (kernel + memory.processes_mib(processes_of(node))) / count, percent

        def crowd() -> Cost:
            return cost(
                folders[: len(busy)], lambda n: use_every_instance(n, [*busy], each), instances
            )

        def at_zero() -> Cost:
            return cost(folders[len(busy) :], lambda n: use_every_app(n, [*rare]), app_count)

        setup = describe(probe)
        mib, percent = sharing_runs("SURE", crowd, itemgetter(0), itemgetter(1))
        app_mib, app_percent = sharing_runs("SURE", at_zero, itemgetter(0), itemgetter(1))
        many, few = f"{setup}, {instances} idle instances", f"{setup}, {app_count} apps at zero"
        return [
            Row(f"{many}: memory each", memory.MIB, mib, [most_mib], None if is_large else 1),
            Row(f"{many}: memory each, beside processes", memory.MIB, mib, [process]),
            Row(f"{many}: CPU", CORE_SHARE, percent, [most_percent], 1),
            Row(f"{few}: memory each", memory.MIB, app_mib, [process]),
            Row(f"{few}: CPU", CORE_SHARE, app_percent, [most_percent], 1),
        ]

    return [row for vmm in session.vmms for row in rows(vmm)]


runner.run("density", declare)
