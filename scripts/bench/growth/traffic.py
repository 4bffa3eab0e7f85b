"""The groups whose jobs begin with an HTTP request."""

import os
import shutil
import ssl
import subprocess
import sys
from contextlib import ExitStack
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from harness.node import PATIENCE, ROOT, Node
from harness.session import Session

from .client import MOST, ask, connect, hold_stream, payload, receive, send
from .series import Job, Run, Series, expect, seconds_of
from .workshop import DEPTHS, SUBSCRIBERS, workshop

BODIES = (0, 1009, 70_001, 3_000_017, 41_000_003, MOST)
CLIENTS = (1, 23, 487, 10_000)
AT_ONCE = (1, 17, 263, 4001)
PARTS = (1, 59, 3001, 100_003)
LANGUAGES = {"c": "C", "cpp": "C++", "rust": "Rust", "python": "Python", "wsgi": "WSGI"}


def inside(node: Node, path: str) -> Job:
    """A job that jobs.c does and checks. The size goes in place of the path's {}."""

    def job(size: int, stack: ExitStack) -> Run:
        peer = connect(stack, node.port)
        return lambda: expect(bytes(ask(peer, path.format(size))), b"done")

    return job


def _over(scheme: str, port: int, tls: ssl.SSLContext | None) -> list[Series]:
    def upload(size: int, stack: ExitStack) -> Run:
        peer, body = connect(stack, port, tls), payload(size)
        return lambda: expect(bytes(ask(peer, "/weigh", body)), b"%d" % size)

    def download(size: int, stack: ExitStack) -> Run:
        peer = connect(stack, port, tls)
        return lambda: expect(len(ask(peer, f"/make?size={size}")), size)

    def arrive(count: int, _: ExitStack) -> Run:
        def run() -> None:
            with ExitStack() as stack:
                for _ in range(count):
                    expect(bytes(ask(connect(stack, port, tls), "/weigh")), b"0")

        return run

    def all_ask(count: int, stack: ExitStack, asking: int | None = None) -> Run:
        peers = [connect(stack, port, tls) for _ in range(count)][:asking]

        def run() -> None:
            for peer in peers:
                send(peer, "/weigh")
            for peer in peers:
                expect(bytes(receive(peer)), b"0")

        return run

    clients = (*CLIENTS[:-1], 2003) if tls else CLIENTS  # a handshake takes a millisecond
    return [
        Series(f"{scheme} upload", "byte", BODIES, upload),
        Series(f"{scheme} download", "byte", BODIES, download),
        Series(f"{scheme} connect and stay", "client", clients, arrive, warms_up=False),
        Series(f"{scheme} request from each", "client", clients, all_ask),
        Series(f"{scheme} request from one", "client", clients, partial(all_ask, asking=1), True),
    ]


def http(session: Session) -> list[Series]:
    shop = workshop(session)
    return _over("HTTP", shop.node.port, None) + _over("HTTPS", shop.node.tls_port, shop.tls)


def calls(session: Session) -> list[Series]:
    job = partial(inside, workshop(session).node)
    return [
        Series("chain", "call", DEPTHS, job("/relay?count={}")),
        Series("call", "byte", BODIES, job("/call?to=echo&count=1&size={}")),
        Series("call to another app", "byte", BODIES, job("/call?to=other/echo&count=1&size={}")),
        Series("calls at once", "call", AT_ONCE, job("/call?to=echo&count={}")),
        Series(
            "calls at once to another app", "call", AT_ONCE, job("/call?to=other/echo&count={}")
        ),
    ]


def streams(session: Session) -> list[Series]:
    node = workshop(session).node
    job = partial(inside, node)

    def read(count: int, size: int, stack: ExitStack) -> Run:
        client = HTTPConnection(node.host, node.port, timeout=PATIENCE)
        stack.callback(client.close)

        def run() -> None:
            client.request("GET", f"/stream?count={count}&size={size}")
            reply = client.getresponse()
            expect(sum(map(len, iter(partial(reply.read1, 1 << 20), b""))), count * size)
            reply.close()

        return run

    def beside(count: int, stack: ExitStack) -> Run:
        for _ in range(count):
            hold_stream(stack, node.port)
        return job("/relay")(count, stack)

    return [
        Series("request beside idle ones", "stream", AT_ONCE, beside, is_flat=True),
        Series("stream to a client", "part", PARTS, lambda count, stack: read(count, 101, stack)),
        Series("stream to a client", "byte", BODIES, partial(read, 1)),
        Series("stream to a caller", "part", PARTS, job("/gather?to=echo&count={}&size=101")),
        Series("connection", "byte", BODIES, job("/talk?to=echo&count=1&size={}")),
        Series("connections at once", "connection", AT_ONCE, job("/talk?to=echo&count={}&size=9")),
    ]


def topics(session: Session) -> list[Series]:
    job = partial(inside, workshop(session).node)
    return [
        Series("publish", "byte", BODIES, job("/publish?to=large&size={}")),
        Series("publish", "subscriber", SUBSCRIBERS, job("/publish?to=to/{}&size=101")),
    ]


def outbound(session: Session) -> list[Series]:
    job = partial(inside, workshop(session).node)
    return [
        Series("outbound call", "byte", BODIES, job("/call?to=outside&count=1&size={}")),
        Series("outbound calls at once", "call", AT_ONCE, job("/call?to=outside&count={}")),
    ]


def languages(session: Session) -> list[Series]:
    folder = session.scratch / "languages"
    shutil.copytree(Path(__file__).with_name("languages"), folder)
    names = ["c"] if session.quick else list(LANGUAGES)
    if session.quick:
        lines = (folder / "sure.yaml").read_text().splitlines(keepends=True)
        (folder / "sure.yaml").write_text("".join(lines[: 1 - len(LANGUAGES)]))
    elif "SURE_BUILD" not in os.environ:
        make = ("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "--silent", "python")
        subprocess.run(make, cwd=ROOT, stdout=sys.stderr, check=True)
    # Cargo's cache for so short-lived an app should go with it.
    node = session.node(folder, env={"XDG_CACHE_HOME": str(session.scratch)})

    def copy(name: str, size: int, stack: ExitStack) -> Run:
        peer, body = connect(stack, node.port), payload(size)

        def run() -> float:
            replies: list[memoryview] = []
            seconds = seconds_of(lambda: replies.append(ask(peer, f"/{name}", body, "languages")))
            expect((len(replies[0]), body.startswith(replies[0])), (size, True))
            return seconds

        return run

    return [Series(f"copy in {LANGUAGES[n]}", "byte", BODIES, partial(copy, n)) for n in names]
