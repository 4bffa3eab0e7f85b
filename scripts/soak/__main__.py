"""Kills monitors and the gateway at random under checked load, then counts what the node holds."""

import argparse
import random
import sys
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from harness.node import PATIENCE, Node
from harness.processes import end_instances
from harness.rows import BenchError
from harness.session import Session, describe

from . import census, chains, ledger
from .census import Census
from .client import Clients
from .killer import Killer

CLIENTS = 12


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="soak.sh", description=__doc__)
    parser.add_argument("--kills", type=int, default=1000, help="how many; 1000 by default")
    parser.add_argument(
        "--seed",
        type=int,
        default=random.randrange(10**6),
        help="repeats the random choices, though not the timing",
    )
    parser.add_argument("--vmm", default="auto", help="the back end, as for `sure up`")
    parser.add_argument("--gate", default="auto", help="the gate, as for `sure up`")
    return parser.parse_args()


def await_none(faults: Callable[[], list[str]]) -> None:
    """For what takes time: a pause after failed starts, or free buffers giving memory back."""
    deadline = time.monotonic() + PATIENCE
    while found := faults():
        if time.monotonic() > deadline:
            raise BenchError("; ".join(found))
        time.sleep(0.1)


def await_service(clients: Clients, size: int) -> None:
    await_none(lambda: [] if clients.try_every_chain(size) else ["a chain keeps failing"])


def steady_census(node: Node) -> Census:
    before, now = None, census.take(node)
    while now != before:
        time.sleep(0.2)
        before, now = now, census.take(node)
    return now


def await_return(node: Node, start: Census, title: str) -> None:
    await_none(lambda: census.differences(start, census.take(node)))
    print(f"\n{title:<28}{'before':>8}{'after':>8}")
    for name, count in census.take(node).items():
        print(f"  {name:<26}{start[name]:>8}{count:>8}")


def kill_under_load(clients: Clients, killer: Killer, kills: int, seed: int) -> None:
    with ThreadPoolExecutor(CLIENTS) as threads:
        chances = (random.Random(f"{seed}/{index}") for index in range(CLIENTS))
        jobs = [threads.submit(clients.keep_busy, chance) for chance in chances]
        try:
            while killer.kills.total() < kills and not clients.stop.is_set():
                # The last gateway lives long enough for its leaks to show.
                killer.strike(spare_gateway=killer.kills.total() > kills * 2 / 3)
        finally:
            clients.stop.set()
    for job in jobs:
        job.result()


def print_counts(title: str, counts: Counter[str]) -> None:
    print(f"{counts.total()} {title}: " + ", ".join(f"{n} {of}" for of, n in counts.most_common()))


def soak(node: Node, kills: int, seed: int) -> None:
    notices = len(node.log)  # from its start
    killer = Killer(node, random.Random(seed))
    clients = Clients(node.port, killer)
    await_service(clients, size=0)
    print(f"seed {seed}, back end {describe(node)}", flush=True)
    running = steady_census(node)
    end_instances(node)
    empty = steady_census(node)

    kill_under_load(clients, killer, kills, seed)
    print_counts("kills", killer.kills)
    print_counts("requests", clients.tally())

    await_service(clients, size=100 * chains.KIB)
    # First with the survivors, since the death of an instance frees whatever it has leaked.
    await_return(node, running, "With every function running")
    end_instances(node)
    await_return(node, empty, "With none")
    ledger.check(node.log[notices:], clients.outcomes, killer.kills["gateways"])
    print("\nNo request hung, got a wrong or second reply, or was handled twice.")


def main() -> None:
    options = parse_options()
    with Session(quick=False, vmms=[options.vmm], gate=options.gate) as session:
        try:
            soak(session.node(chains.lay_out(session.scratch)), options.kills, options.seed)
        except (BenchError, RuntimeError, OSError) as error:
            lines = (line for node in session.nodes for line in node.log.splitlines(keepends=True))
            events = [line for line in lines if not ledger.HANDLED.match(line)]
            sys.exit(f"{''.join(events[-10:])}soak.sh: seed {options.seed}: {error}")


main()
