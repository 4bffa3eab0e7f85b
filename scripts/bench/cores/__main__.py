"""The benchmark of the gateway's crew."""

import argparse
from pathlib import Path

from harness import runner
from harness.rows import Contender, Row, Unit
from harness.session import COMPILER, Session, output_of

HERE = Path(__file__).parent
BODY_MIB = 4
HANDSHAKES = Unit("handshakes/s", more_is_better=True)
THROUGHPUT = Unit("MiB/s", more_is_better=True)


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", metavar="N", help="fix the number, as --gateway-threads does")


def declare(session: Session) -> list[Row]:
    """Loads that the gateway limits, beside a node with --gateway-threads 1."""
    seconds = 0.15 if session.quick else 2
    load = session.scratch / "load"
    flags = [flag for flag in COMPILER if flag != "-static"]
    output_of(*flags, HERE / "load.c", "-o", load, "-lssl", "-lcrypto")
    folder = session.scratch / "certificates"
    folder.mkdir()
    key = ("-newkey", "rsa:3072", "-noenc", "-keyout", "-")
    both = output_of("openssl", "req", "-x509", "-subj", "/CN=localhost", *key)
    (folder / "default.pem").write_text(both)

    tls = ("--tls", "127.0.0.1:0", "--certificates", str(folder))
    threads = session.options.threads
    crew = session.node(HERE, *tls, *(("--gateway-threads", threads) if threads else ()))
    alone = session.node(HERE, *tls, "--gateway-threads", "1")

    def row(name: str, kind: str, unit: Unit, ports: tuple[int, int]) -> Row:
        each = BODY_MIB if unit is THROUGHPUT else 1

        def rate(port: int) -> float:
            return each * float(output_of(load, kind, port, BODY_MIB << 20, seconds))

        baseline = Contender("SURE, one thread", lambda: rate(ports[1]))
        return Row(name, unit, Contender("SURE", lambda: rate(ports[0])), [baseline])

    https, http = (crew.tls_port, alone.tls_port), (crew.port, alone.port)
    return [
        row("full TLS handshakes, RSA 3072", "handshakes", HANDSHAKES, https),
        row(f"{BODY_MIB} MiB replies by HTTPS", "downloads", THROUGHPUT, https),
        row(f"{BODY_MIB} MiB uploads by HTTP", "uploads", THROUGHPUT, http),
    ]


runner.run("cores", declare, add_options)
