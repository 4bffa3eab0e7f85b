"""The course of every benchmark: options, set-up, interleaved rounds, report."""

import argparse
import os
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from . import report
from .rows import BenchError, Row
from .session import Session, describe

ALL_VMMS = ("kvm", "qemu", "libvirt", "native")
ROUNDS = 7
QUICK_ROUNDS = 3
QUICK_SECONDS = 35  # leaves room, within the promised 45, for a slow round and the clean-up

AddOptions = Callable[[argparse.ArgumentParser], None]


def run(
    name: str,
    declare: Callable[[Session], Sequence[Row]],
    add_options: AddOptions | None = None,
    most_rounds: int = ROUNDS,
) -> None:
    """`declare` starts what the benchmark needs and returns its rows, not yet measured."""
    script = f"bench-{name}.sh"
    options = _parse_options(script, declare.__doc__, add_options)
    deadline = time.monotonic() + QUICK_SECONDS if options.quick else float("inf")
    vmms = ALL_VMMS if options.vmm == "all" else options.vmm.split(",")
    with Session(quick=options.quick, vmms=vmms, gate=options.gate) as session:
        session.options = options
        try:
            rows = declare(session)
            _measure(
                rows,
                min(most_rounds, options.rounds or (QUICK_ROUNDS if options.quick else ROUNDS)),
                deadline,
            )
            session.after_rounds()
        except (BenchError, RuntimeError, OSError) as error:
            logs = "".join(node.log[-500:] for node in session.nodes)
            sys.exit(f"{logs}{script}: {error}")
        if options.json:
            print(report.as_json(rows))
        else:
            busy = next((node for node in session.nodes if node.ps()), None)
            print(report.as_table(rows, describe(busy) if busy else "none"))


def path(text: str) -> Path:
    """The type of an option that names a file. run.sh has left the user's folder."""
    return Path(os.environ.get("SURE_CALLED_FROM", "."), text)


def _parse_options(
    script: str, description: str | None, add_options: AddOptions | None
) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog=script, description=description)
    parser.add_argument("--quick", action="store_true", help="fewer and shorter rounds")
    parser.add_argument("--rounds", type=int, metavar="N", help="measure everything N times")
    parser.add_argument("--json", action="store_true", help="print the rows as JSON")
    parser.add_argument(
        "--vmm", default="auto", help="back ends as for `sure up`, joined by commas; or all"
    )
    parser.add_argument("--gate", default="auto", help="the gate, as for `sure up`")
    if add_options:
        add_options(parser)
    return parser.parse_args()


def _measure(rows: Sequence[Row], rounds: int, deadline: float) -> None:
    """Rivals run next to each other, so that a drifting machine treats them alike."""
    order = list(dict.fromkeys(each for row in rows for each in (row.sure, *row.rivals)))
    for _ in range(rounds):
        start = time.monotonic()
        for contender in order:
            contender.samples.append(contender.measure())
        order.reverse()
        end = time.monotonic()
        if end + (end - start) > deadline:
            break
