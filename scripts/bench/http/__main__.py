"""The HTTP benchmark."""

import os
import socket
import ssl
from pathlib import Path

from harness import hello, nginx, runner, wrk
from harness.rows import BenchError, Contender, Row
from harness.session import Session, output_of

CONNECTIONS = 64


def make_certificate(folder: Path) -> Path:
    """One file, with the key too."""
    folder.mkdir()
    both = folder / "default.pem"
    key = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", "-")
    both.write_text(output_of("openssl", "req", "-x509", "-subj", "/CN=localhost", *key))
    return both


def agreed_with(port: int, certificate: Path) -> object:
    """The cipher and protocol that a client with OpenSSL's defaults gets, as wrk is."""
    context = ssl.create_default_context(cafile=certificate)
    with (
        socket.create_connection(("127.0.0.1", port)) as plain,
        context.wrap_socket(plain, server_hostname="localhost") as client,
    ):
        return client.cipher()


def declare(session: Session) -> list[Row]:
    """Requests a second of the hello example under wrk, beside nginx with and without a sidecar."""
    seconds = 1 if session.quick else 4
    certificate = make_certificate(session.scratch / "certificates")
    node = session.node(
        hello.APP, "--tls", "127.0.0.1:0", "--certificates", str(certificate.parent)
    )
    node.request()  # starts the instance

    def under_load(name: str, port: int, scheme: str = "http") -> Contender:
        if (
            scheme == "https"
            and len({agreed_with(p, certificate) for p in (port, node.tls_port)}) > 1
        ):
            raise BenchError(f"{name} and SURE agree on different ciphers with a client")
        return Contender(
            name,
            lambda: wrk.requests_per_second(
                port, hello.BODY, connections=CONNECTIONS, seconds=seconds, scheme=scheme
            ),
        )

    # wrk needs a CPU too, so more workers are not always faster.
    bare, meshed, bare_tls, meshed_tls = [], [], [], []
    for workers in sorted({1, len(os.sched_getaffinity(0))}):
        size = "1 worker" if workers == 1 else f"{workers} workers"
        alone, behind = f"nginx, {size}", f"nginx behind nginx, {size} each"
        origin = nginx.origin(session, hello.BODY, workers)
        bare.append(under_load(alone, origin))
        meshed.append(under_load(behind, nginx.sidecar(session, origin, workers)))
        tls_origin = nginx.origin(session, hello.BODY, workers, certificate)
        bare_tls.append(under_load(f"{alone}, TLS", tls_origin, "https"))
        if not session.quick:
            tls_sidecar = nginx.sidecar(session, origin, workers, certificate)
            meshed_tls.append(under_load(f"{behind}, TLS", tls_sidecar, "https"))

    sure, sure_tls = under_load("SURE", node.port), under_load("SURE, TLS", node.tls_port, "https")
    rows = [
        Row("hello, beside a sidecar", wrk.RATE, sure, meshed, target=2),
        Row("hello, beside no sidecar", wrk.RATE, sure, bare),
        Row("hello by HTTPS, beside a sidecar", wrk.RATE, sure_tls, meshed_tls),
        Row("hello by HTTPS, beside no sidecar", wrk.RATE, sure_tls, bare_tls),
    ]
    return [row for row in rows if row.rivals]


runner.run("http", declare)
