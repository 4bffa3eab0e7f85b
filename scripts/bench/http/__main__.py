"""The HTTP benchmark."""

import os
import socket
import ssl
import time
from operator import itemgetter
from pathlib import Path

from harness import hello, nginx, runner, wrk
from harness.certificate import make_certificate
from harness.node import Node
from harness.processes import cpu_seconds
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session
from harness.shared import sharing_runs

from . import workerd

CONNECTIONS = 64
CPUS = len(os.sched_getaffinity(0))
PER_CPU = Unit("requests/CPU/s", more_is_better=True)
TALLY, TALLY_BODY = Path(__file__).with_name("tally"), "10"


def agreed_with(port: int, certificate: Path) -> object:
    """The cipher and protocol that a client with OpenSSL's defaults gets, as wrk is."""
    context = ssl.create_default_context(cafile=certificate)
    with (
        socket.create_connection(("127.0.0.1", port)) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as client,
    ):
        return client.cipher()


def rate(session: Session, port: int, body: str = hello.BODY, scheme: str = "http") -> float:
    seconds = 1 if session.quick else 4
    return wrk.requests_per_second(
        port, body, connections=CONNECTIONS, seconds=seconds, scheme=scheme
    )


def rate_and_thrift(session: Session, name: str, port: int, pid: int) -> list[Contender]:
    """Requests a second, and for each CPU-second of the process and all its descendants."""

    def run() -> tuple[float, float]:
        used, began = cpu_seconds([pid]), time.monotonic()
        each_second = rate(session, port)
        busy_cpus = (cpu_seconds([pid]) - used) / (time.monotonic() - began)
        return each_second, each_second / busy_cpus

    return sharing_runs(name, run, itemgetter(0), itemgetter(1))


def beside_nginx(
    session: Session, node: Node, certificate: Path, sure: Contender, sure_thrift: Contender
) -> list[Row]:
    def under_load(name: str, port: int, scheme: str = "http") -> Contender:
        if (
            scheme == "https"
            and len({agreed_with(p, certificate) for p in (port, node.tls_port)}) > 1
        ):
            raise BenchError(f"{name} and SURE agree on different ciphers with a client")
        return Contender(name, lambda: rate(session, port, scheme=scheme))

    # wrk needs a CPU too, so more workers are not always faster.
    bare, bare_thrift, meshed, bare_tls, meshed_tls = [], [], [], [], []
    for workers in sorted({1, CPUS}):
        size = "1 worker" if workers == 1 else f"{workers} workers"
        alone, behind = f"nginx, {size}", f"nginx behind nginx, {size} each"
        origin, pid = nginx.origin_and_pid(session, hello.BODY, workers)
        speed, thrift = rate_and_thrift(session, alone, origin, pid)
        bare.append(speed)
        bare_thrift.append(thrift)
        meshed.append(under_load(behind, nginx.sidecar(session, origin, workers)))
        tls_origin = nginx.origin(session, hello.BODY, workers, certificate)
        bare_tls.append(under_load(f"{alone}, TLS", tls_origin, "https"))
        if not session.quick:
            tls_sidecar = nginx.sidecar(session, origin, workers, certificate)
            meshed_tls.append(under_load(f"{behind}, TLS", tls_sidecar, "https"))

    sure_tls = under_load("SURE, TLS", node.tls_port, "https")
    rows = [
        Row("hello, beside a sidecar", wrk.RATE, sure, meshed, target=2),
        Row("hello, beside no sidecar", wrk.RATE, sure, bare),
        Row("hello, for the servers' CPU", PER_CPU, sure_thrift, bare_thrift, target=1),
        Row("hello by HTTPS, beside a sidecar", wrk.RATE, sure_tls, meshed_tls),
        Row("hello by HTTPS, beside no sidecar", wrk.RATE, sure_tls, bare_tls),
    ]
    return [row for row in rows if row.rivals]


def beside_workerd(session: Session, sure: Contender) -> list[Row]:
    """A quick run tries only the set-up that full runs find best."""

    def under_load(name: str, port: int, body: str) -> Contender:
        return Contender(name, lambda: rate(session, port, body))

    servers = {
        f"workerd, {count} process{'es' * (count > 1)}": workerd.start(session, count)
        for count in ([CPUS] if session.quick else sorted({1, CPUS}))
    }
    if not session.quick:
        servers["workerd, multithreaded"] = workerd.start(session, 1, "--multithreaded")
    hellos = [under_load(name, ports["hello"], hello.BODY) for name, ports in servers.items()]
    tallies = [
        under_load(f"{name}, {workerd.BINDINGS[binding]}", ports[binding], TALLY_BODY)
        for name, ports in servers.items()
        for binding in (["stub"] if session.quick else workerd.BINDINGS)
    ]
    node = session.node(TALLY)
    node.request()
    return [
        Row("hello, beside workerd", wrk.RATE, sure, hellos, target=5),
        Row("10 calls", wrk.RATE, under_load("SURE", node.port, TALLY_BODY), tallies, target=10),
    ]


def declare(session: Session) -> list[Row]:
    """Requests a second under wrk: the hello example beside nginx, with and without a sidecar, and
    beside workerd; and a request that makes ten calls, beside workerd's service bindings."""
    certificate = make_certificate(session.scratch / "certificates")
    node = session.node(
        hello.APP, "--tls", "127.0.0.1:0", "--certificates", str(certificate.parent)
    )
    node.request()  # starts the instance
    sure, thrift = rate_and_thrift(session, "SURE", node.port, node.process.pid)
    return beside_nginx(session, node, certificate, sure, thrift) + beside_workerd(session, sure)


runner.run("http", declare)
