"""The store's benchmark."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from harness import apps, runner
from harness.node import Node
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import COMPILER, Session, output_of

from ..baseline import disk
from .redis import Redis

HERE = Path(__file__).parent
HEADERS = [HERE / "workload.h", HERE / "window.h"]
RATE = Unit("operations/s", more_is_better=True)
KIB, MIB = 1 << 10, 1 << 20
MOST_CALLERS = 512
DRIVER = {
    "route": "/",
    "store": True,
    "scale": {"max": 1, "idle": "3600s"},
    "concurrency": MOST_CALLERS,
    "memory": "256MiB",
    "timeout": "60s",
}
TITLES = {"expiring": "put with expiry", "swap": "get and swap", "churn": "add and delete"}


@dataclass(frozen=True)
class Contents:
    keys: int
    size: int  # of each value

    @property
    def app(self) -> str:
        return f"s{self.keys}x{self.size}"

    def __str__(self) -> str:
        units = ((MIB, "MiB"), (KIB, "KiB"), (1, "B"))
        size = next(f"{self.size // unit} {name}" for unit, name in units if self.size >= unit)
        return f"{self.keys:,} x {size}"


@dataclass(frozen=True)
class Load:
    job: str  # as workload.h names it
    contents: Contents
    callers: int

    def __str__(self) -> str:
        return f"{TITLES.get(self.job, self.job)}, {self.contents}, {self.callers} in flight"


def choose_loads(quick: bool) -> list[Load]:
    small, many = Contents(1000, 16), Contents(1_000_000, 16)
    sized = [Contents(1000, KIB), Contents(1000, 64 * KIB), Contents(64, MIB)]
    others = ("expiring", "swap", "churn")
    if quick:
        largest = Contents(4, MIB)
        return [
            *(Load(job, small, callers) for job in ("get", "put") for callers in (1, 64)),
            *(Load(job, small, 64) for job in others),
            Load("list", small, 1),
            *(Load(job, largest, 1) for job in ("get", "put")),
        ]
    return [
        *(
            Load(job, contents, callers)
            for job in ("get", "put")
            for contents in (small, many, *sized)
            for callers in ((1, 64) if contents in sized else (1, 64, MOST_CALLERS))
        ),
        *(Load(job, contents, 64) for job in others for contents in (small, many)),
        *(Load("list", contents, 1) for contents in (small, many)),
    ]


def run_on_sure(node: Node, load: Load, ms: int) -> float:
    """Returns the microseconds for an operation."""
    contents = load.contents
    path = f"/{load.job}?ms={ms}&keys={contents.keys}&size={contents.size}&callers={load.callers}"
    with ThreadPoolExecutor(load.callers) as threads:
        paths = [path] * load.callers
        replies = list(threads.map(lambda each: node.request(each, app=contents.app), paths))
    for reply in replies:
        if reply.status != 200:
            raise BenchError(f"{load}: {reply.status} {reply.text}")
    return float(replies[0].text)


def run_on_redis(client: Path, server: Redis, load: Load, ms: int, connections: int) -> float:
    """Returns the microseconds for an operation."""
    shape = (load.contents.keys, load.contents.size, load.callers, connections)
    output = output_of(client, server.socket, load.job, ms, *shape)
    server.compact()
    return float(output)


def declare(session: Session) -> list[Row]:
    """Operations a second on the key-value store from inside a function, beside a C client of
    Redis with `appendfsync always` on the same disk."""
    ms = 40 if session.quick else 500  # long enough to take in the store's checkpoints
    loads = [load for load in choose_loads(session.quick) if session.options.only in str(load)]
    if not loads:
        raise BenchError(f"no row's name holds {session.options.only!r}")
    stores = list(dict.fromkeys(load.contents for load in loads))
    folder = disk.folder(session)
    functions = {contents.app: {"driver": DRIVER} for contents in stores}
    folders = apps.lay_out(session.scratch, HERE / "driver.c", functions, beside=HEADERS)
    node = session.node(folders, state=folder / "state")
    client = session.scratch / "redis_client"
    output_of(*COMPILER, HERE / "redis_client.c", "-lhiredis", "-o", client)
    servers = {contents: Redis(session, folder / contents.app) for contents in stores}
    for contents, server in servers.items():
        fill = Load("fill", contents, min(contents.keys, MOST_CALLERS))
        run_on_sure(node, fill, ms)
        run_on_redis(client, server, fill, ms, connections=1)

    def redis(load: Load, connections: int) -> Contender:
        return Contender(
            f"Redis, {connections} connection{'s' * (connections > 1)}",
            lambda: 1e6 / run_on_redis(client, servers[load.contents], load, ms, connections),
        )

    def row(load: Load) -> Row:
        sure = Contender("SURE", lambda: 1e6 / run_on_sure(node, load, ms))
        # One pipeline batches best, two overlap client and server, and many share an fsync best.
        counts = sorted({min(load.callers, count) for count in (1, 2, 64)})
        return Row(str(load), RATE, sure, [redis(load, count) for count in counts])

    return [row(load) for load in loads]


def add_options(parser: argparse.ArgumentParser) -> None:
    disk.add_option(parser)
    parser.add_argument("--only", default="", metavar="TEXT", help="rows with this in their name")


runner.run("store", declare, add_options)
