"""The noisy-neighbour benchmark."""

import select
import socket
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path

from harness import apps, hello, runner, wrk
from harness.node import PATIENCE, Node
from harness.processes import end_instances
from harness.rows import BenchError, Contender, Row
from harness.session import Session

CONNECTIONS = 64
TARGET = 0.4
INSTANCES = 16
LARGE = 4 * 1024 * 1024
SETTLE_SECONDS = 0.5  # for busy instances to reach their cgroup

# The requests that set the neighbour to work.
NOISES = {
    "1 spinning instance": ["/0?do=spin"],
    f"{INSTANCES} spinning instances": [f"/{index}?do=spin" for index in range(INSTANCES)],
    "a flood of calls": ["/0?do=call&to=f1&size=64"] * 64,
    "a flood of 4 MiB calls between domains": [
        f"/{index}?do=call&to=third/echo&size={LARGE}" for index in range(INSTANCES)
    ],
    "a flood of log lines": ["/0?do=print"],
}


def lay_out_neighbours(scratch: Path) -> list[Path]:
    calls = ["f1", "third/echo"]
    noisy = {f"f{i}": {"route": f"/{i}", "calls": calls} for i in range(INSTANCES)}
    third = {"echo": {"accepts": [f"noisy/{name}" for name in noisy]}}
    source = Path(__file__).with_name("noise.c")
    return apps.lay_out(scratch, source, {"noisy": noisy, "third": third})


def await_handlers(node: Node, paths: Sequence[str]) -> None:
    wanted = Counter(f"f{path[1:].partition('?')[0]}" for path in paths)
    deadline = time.monotonic() + PATIENCE
    while wanted - Counter({row["function"]: row.get("requests", 0) for row in node.ask("ps")}):
        if time.monotonic() > deadline:
            raise BenchError("the neighbour did not start")
        time.sleep(0.01)


@contextmanager
def noise(node: Node, paths: Sequence[str]) -> Iterator[None]:
    with ExitStack() as stack:
        clients = []
        for path in paths:
            client = stack.enter_context(socket.create_connection(("127.0.0.1", node.port)))
            client.sendall(f"GET {path} HTTP/1.1\r\nHost: noisy.localhost\r\n\r\n".encode())
            clients.append(client)
        await_handlers(node, paths)
        time.sleep(SETTLE_SECONDS)
        yield
        for client in select.select(clients, [], [], 0)[0]:
            raise BenchError(f"the neighbour gave up: {client.recv(4096)!r}")
        # The caller first, or it would start its callee again.
        end_instances(node, "noisy")
        end_instances(node, "third")


def declare(session: Session) -> list[Row]:
    """Requests a second of the hello example under wrk, while another domain spins or floods."""
    seconds = 1 if session.quick else 3
    node = session.node([hello.APP, *lay_out_neighbours(session.scratch)])
    node.request()  # starts the instance

    def beside(paths: Sequence[str], name: str = "SURE") -> Contender:
        def measure() -> float:
            with noise(node, paths):
                return wrk.requests_per_second(
                    node.port, hello.BODY, connections=CONNECTIONS, seconds=seconds
                )

        return Contender(name, measure)

    alone = beside([], "hello alone")
    return [
        Row(f"hello, beside {name}", wrk.RATE, beside(paths), [alone], target=TARGET)
        for name, paths in NOISES.items()
    ]


runner.run("neighbours", declare)
