"""Calls between functions on two nodes, beside HTTP between two nginx sidecars with TLS."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from harness import nginx, wrk
from harness.cluster import Cluster
from harness.node import Node
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session, output_of

APP = Path(__file__).parents[1] / "calls"
RATE = Unit("calls/s", more_is_better=True)
SIZE = 64
IN_FLIGHT = 256
BODY = "x" * SIZE


def _two_nodes(session: Session) -> Node:
    """Returns the driver's node. Its callee is on the other."""
    chosen = ["--vmm", session.vmms[0], "--gate", session.gate]
    cluster = session.enter_context(Cluster("ab", chosen))
    node = cluster["a"]
    session.nodes.append(node)
    for words in (("deploy", APP), ("place", "calls/driver", "a"), ("place", "calls/echo", "b")):
        output_of(node.sure, *words, "--state", node.state)
    return node


def _through_sure(node: Node, ms: int) -> Contender:
    def measure() -> float:
        path = f"/calls?ms={ms}&to=echo&size={SIZE}&callers={IN_FLIGHT}"
        with ThreadPoolExecutor(IN_FLIGHT) as callers:
            replies = list(callers.map(node.request, [path] * IN_FLIGHT))
        for reply in replies:
            if reply.status != 200:
                raise BenchError(f"{path} gave {reply.status}: {reply.text.strip()}")
        places = {(row["function"], row["node"]) for row in node.ps() if row["requests"]}
        if places != {("driver", "a"), ("echo", "b")}:
            raise BenchError(f"the calls did not cross between the nodes: {places}")
        return 1e6 / float(replies[0].text)  # every caller reports the same window

    return Contender("SURE", measure)


def _through_nginx(session: Session, certificate: Path, workers: int, seconds: int) -> Contender:
    far = nginx.sidecar(session, nginx.origin(session, BODY, workers), workers, certificate)
    port = nginx.sidecar_to_tls(session, far, workers)
    load = partial(wrk.requests_per_second, port, BODY, connections=IN_FLIGHT)
    # Until its handshakes are over, which on a busy machine takes seconds.
    for _ in range(10):
        with suppress(BenchError):
            if load(seconds=1) > 4 * IN_FLIGHT:
                break
    measure = partial(load, seconds=seconds)
    return Contender(f"two nginx sidecars with TLS, {workers} worker{'s' * (workers > 1)}", measure)


def rows(session: Session) -> list[Row]:
    ms, seconds = (300, 1) if session.quick else (1500, 2)
    certificate = session.scratch / "sidecar.pem"
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "-")
    certificate.write_text(output_of("openssl", "req", "-x509", "-subj", "/CN=localhost", *key))
    rivals = [
        _through_nginx(session, certificate, workers, seconds)
        for workers in sorted({1, len(os.sched_getaffinity(0))})
    ]
    encrypted = _through_sure(_two_nodes(session), ms)
    return [Row("calls between two nodes, 256 in flight", RATE, encrypted, rivals, target=5)]
