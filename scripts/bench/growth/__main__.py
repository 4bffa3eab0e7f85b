"""The growth benchmark."""

import argparse
import resource
import tempfile
from pathlib import Path

from harness import apps, runner
from harness.node import BUILD
from harness.rows import MICROSECONDS, Contender, Row
from harness.session import Session, output_of

from . import devices, fleet, traffic
from .series import seconds_of
from .workshop import SOURCE

GROUPS = {
    "http": traffic.http,
    "calls": traffic.calls,
    "streams": traffic.streams,
    "topics": traffic.topics,
    "outbound": traffic.outbound,
    "mqtt": devices.mqtt,
    "coap": devices.coap,
    "languages": traffic.languages,
    "apps": fleet.apps,
}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--group", choices=GROUPS, action="append", help="only this; may repeat")


def commands_without_a_size(session: Session) -> list[Row]:
    def command(*words: str | Path) -> Contender:
        def measure() -> float:
            sure = ("env", "-C", tempfile.mkdtemp(dir=session.scratch), BUILD / "sure")
            return 1e6 * seconds_of(lambda: output_of(*sure, *words))

        return Contender(f"sure {words[0]}", measure)

    [app] = apps.lay_out(Path(tempfile.mkdtemp(dir=session.scratch)), SOURCE, apps.WITNESS)
    state = ("--state", session.scratch / "state")
    floor = command("--version")
    commands = [command("new", "app"), command("inspect", app), command("doctor", *state)]
    return [Row(each.name, MICROSECONDS, each, [floor]) for each in commands]


def declare(session: Session) -> list[Row]:
    """Each feature's time per unit of work, beside the same at the next smaller size.

    A ratio near or above 1 means that it grows no faster than its job.
    """
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    rows = []
    for name in dict.fromkeys(session.options.group or GROUPS):
        for series in GROUPS[name](session):
            rows += series.rows(session.quick)
    return rows if session.options.group else rows + commands_without_a_size(session)


runner.run("growth", declare, add_options, most_rounds=2)
