"""The cold-start benchmark."""

import os
import signal
import socket
import statistics
import time
from pathlib import Path

from harness import hello, runner
from harness.node import PATIENCE, Node
from harness.rows import MICROSECONDS, BenchError, Contender, Row
from harness.session import Session, output_of

HERE = Path(__file__).parent
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
REPLY_END = b"\r\n\r\n" + hello.BODY.encode()


def end_instances(node: Node) -> None:
    for instance in node.ps():
        os.kill(instance["pid"], signal.SIGKILL)
    deadline = time.monotonic() + PATIENCE
    while node.ps():
        if time.monotonic() > deadline:
            raise BenchError("a killed instance is still listed")


def time_cold_request(node: Node) -> float:
    """On a bare socket, because http.client would add its own time."""
    end_instances(node)
    with socket.create_connection(("127.0.0.1", node.port), PATIENCE) as client:
        reply = b""
        start = time.perf_counter()
        client.sendall(REQUEST)
        while not reply.endswith(REPLY_END) and (part := client.recv(4096)):
            reply += part
        end = time.perf_counter()
    if not (reply.startswith(b"HTTP/1.1 200 ") and reply.endswith(REPLY_END)):
        raise BenchError(f"wrong reply: {reply!r}")
    return (end - start) * 1e6


def declare(session: Session) -> list[Row]:
    """First request to first reply with no instance running, beside starting a static process."""
    starts = 15 if session.quick else 50
    node = session.node(hello.APP)
    spawn = session.compile(HERE / "spawn.c")
    greet = session.compile(HERE / "greet.c")

    def cold_requests() -> float:
        return statistics.median(time_cold_request(node) for _ in range(starts))

    def process_starts() -> float:
        return statistics.median(map(float, output_of(spawn, greet, hello.BODY, starts).split()))

    sure = Contender("SURE", cold_requests)
    process = Contender("static C process", process_starts)
    return [Row("cold request to reply, p50", MICROSECONDS, sure, [process])]


runner.run("boot", declare)
