"""The HTTP benchmark."""

import os

from harness import hello, nginx, runner, wrk
from harness.rows import Contender, Row
from harness.session import Session

CONNECTIONS = 64


def declare(session: Session) -> list[Row]:
    """Requests a second of the hello example under wrk, beside nginx with and without a sidecar."""
    seconds = 1 if session.quick else 4

    def under_load(name: str, port: int) -> Contender:
        return Contender(
            name,
            lambda: wrk.requests_per_second(
                port, hello.BODY, connections=CONNECTIONS, seconds=seconds
            ),
        )

    node = session.node(hello.APP)
    node.request()  # starts the instance
    sure = under_load("SURE", node.port)

    # wrk needs a CPU too, so more workers are not always faster.
    bare, meshed = [], []
    for workers in sorted({1, len(os.sched_getaffinity(0))}):
        origin = nginx.origin(session, hello.BODY, workers)
        sidecar = nginx.sidecar(session, origin, workers)
        size = "1 worker" if workers == 1 else f"{workers} workers"
        bare.append(under_load(f"nginx, {size}", origin))
        meshed.append(under_load(f"nginx behind nginx, {size} each", sidecar))

    return [
        Row("hello, beside a sidecar", wrk.RATE, sure, meshed, target=2),
        Row("hello, beside no sidecar", wrk.RATE, sure, bare),
    ]


runner.run("http", declare)
