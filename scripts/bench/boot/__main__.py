"""The cold-start benchmark."""

import json
import socket
import statistics
import subprocess
import time
from pathlib import Path

from harness import hello, memory, runner
from harness.node import BUILD, PATIENCE, Node
from harness.processes import end_instances
from harness.rows import MICROSECONDS, BenchError, Contender, Row
from harness.session import Session, describe, output_of

HERE = Path(__file__).parent
MOST_INSTANCES = 100
SLOW_START = 25_000  # microseconds
REQUEST = b"GET / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n\r\n"
REPLY_END = b"\r\n\r\n" + hello.BODY.encode()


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


def memory_of_instances(node: Node, count: int) -> float:
    def start() -> list[int]:
        if any(node.request(f"/{index}").text != hello.BODY for index in range(count)):
            raise BenchError("wrong reply")
        return [instance["pid"] for instance in node.ps()]

    try:
        return memory.mib_each(start)
    finally:
        end_instances(node)


def memory_of_processes(program: Path, count: int) -> float:
    processes: list[subprocess.Popen[bytes]] = []

    def start() -> list[int]:
        processes.extend(subprocess.Popen(program) for _ in range(count))
        return [process.pid for process in processes]

    try:
        return memory.mib_each(start)
    finally:
        for process in processes:
            process.kill()
            process.wait()


def many_hellos(session: Session, count: int) -> Path:
    """An app with `count` functions, at /0 and up."""
    app = session.scratch / "many"
    output_of(BUILD / "sure", "build", hello.APP, "--out", app)
    functions = {f"f{i}": {"binary": "hello.img", "route": f"/{i}"} for i in range(count)}
    (app / "sure.yaml").write_text(json.dumps({"app": "many", "functions": functions}))
    return app


def declare(session: Session) -> list[Row]:
    """First request to first reply with no instance running, and what an instance then holds."""
    starts = 15 if session.quick else 50
    many = many_hellos(session, MOST_INSTANCES)
    spawn, greet, idle = (
        session.compile(HERE / f"{name}.c") for name in ("spawn", "greet", "idle")
    )

    def process_starts() -> float:
        return statistics.median(map(float, output_of(spawn, greet, hello.BODY, starts).split()))

    process_time = Contender("static C process", process_starts)
    process_memory = Contender(
        "static C process", lambda: memory_of_processes(idle, MOST_INSTANCES)
    )

    def rows_of(vmm: str) -> list[Row]:
        node, crowded = session.node(hello.APP, vmm=vmm), session.node(many, vmm=vmm)
        # A slow back end is also a large one, and needs fewer samples of either.
        scale = 5 if time_cold_request(node) > SLOW_START else 1
        cold = Contender(
            "SURE",
            lambda: statistics.median(time_cold_request(node) for _ in range(starts // scale)),
        )
        held = Contender("SURE", lambda: memory_of_instances(crowded, MOST_INSTANCES // scale**2))
        return [
            Row(
                f"cold request to reply, p50: {describe(node)}", MICROSECONDS, cold, [process_time]
            ),
            Row(f"memory per instance: {describe(node)}", memory.MIB, held, [process_memory]),
        ]

    return [row for vmm in session.vmms for row in rows_of(vmm)]


runner.run("boot", declare)
