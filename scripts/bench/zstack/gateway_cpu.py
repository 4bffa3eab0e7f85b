"""What the gateway's process spends on the hello example at a steady rate, on each stack."""

import socket
import time
from functools import partial

from harness import hello
from harness.netns import Namespace
from harness.node import PATIENCE
from harness.processes import cpu_seconds, gateway_of
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session

CPU = Unit("millicores", more_is_better=False)
NODE, CLIENT = "192.0.2.1", "192.0.2.2"
CONNECTIONS = 16
REQUEST = b"GET / HTTP/1.1\r\nHost: hello.localhost\r\n\r\n"
IDLE_SECONDS = 1.05  # so that it covers the stack's slowest timer


class Gateway:
    def __init__(self, session: Session, stack: str) -> None:
        host, outside = (session.enter_context(Namespace()) for _ in range(2))
        host.join(outside, "port")
        outside.add_address("port", f"{CLIENT}/24", faces_dpdk=stack != "kernel")
        options = ["--listen", f"{NODE}:80"]
        if stack == "kernel":
            host.add_address("port", f"{NODE}/24")
        else:
            host.leave_to_dpdk("port")
            options += ["--dpdk", f"{stack}:port", "--dpdk-address", f"{NODE}/24"]
        with host.entered():
            self._pid = gateway_of(session.node(hello.APP, *options))
        self._outside = outside
        self.under_load(CONNECTIONS * 100, 0.01)  # starts the instance

    def under_load(self, rate: int, seconds: float) -> float:
        with self._outside.entered():
            clients = [socket.create_connection((NODE, 80), PATIENCE) for _ in range(CONNECTIONS)]
        spent, start = cpu_seconds([self._pid]), time.monotonic()
        count, awaited = int(rate * seconds), set()
        for number in range(count):
            if (early := start + number / rate - time.monotonic()) > 0:
                time.sleep(early)
            client = clients[number % CONNECTIONS]
            if client in awaited:
                _check_reply(client)
            client.sendall(REQUEST)
            awaited.add(client)
        for client in awaited:
            _check_reply(client)
        time.sleep(max(start + seconds - time.monotonic(), 0))
        spent = cpu_seconds([self._pid]) - spent
        for client in clients:
            client.close()
        # By the load that was asked for, in case a busy machine took longer over it.
        return 1000 * spent / seconds


def _check_reply(client: socket.socket) -> None:
    reply = client.recv(4096)
    if not (reply.startswith(b"HTTP/1.1 200") and reply.endswith(hello.BODY.encode())):
        raise BenchError(f"a wrong reply: {reply!r}")


def rows(session: Session) -> list[Row]:
    ports = ("af_packet",) if session.quick else ("af_packet", "af_xdp")
    rates, seconds = ((1000,), 0.1) if session.quick else ((100, 1000, 10_000), 1)
    gateways = {stack: Gateway(session, stack) for stack in ("kernel", *ports)}

    def load(stack: str, rate: int, seconds: float) -> Contender:
        return Contender(f"{stack} TCP", partial(gateways[stack].under_load, rate, seconds))

    limit = Contender("1% of a core", lambda: 10)
    kernel = {rate: load("kernel", rate, seconds) for rate in rates}
    found = []
    for port in ports:
        found.append(Row(f"gateway idle, {port}", CPU, load(port, 0, IDLE_SECONDS), [limit], 1))
        found += [
            Row(f"gateway at {rate:,}/s, {port}", CPU, load(port, rate, seconds), [kernel[rate]])
            for rate in rates
        ]
    return found
