"""Runs echo.c at both ends of a veth pair."""

import os
import select
import subprocess
from contextlib import ExitStack

from harness.netns import Namespace
from harness.node import BUILD, PATIENCE
from harness.rows import BenchError

SERVER, CLIENT = "192.0.2.1", "192.0.2.2"
LENDING_PORT, COPYING_PORT = 7, 8


class Echo(ExitStack):
    """Each stack is kernel, af_packet or af_xdp. Between kernels, the veth keeps its offloads."""

    def __init__(self, server_stack: str, client_stack: str) -> None:
        super().__init__()
        self._faces_dpdk = {server_stack, client_stack} != {"kernel"}
        with ExitStack() as self._started:
            server, client = (self._started.enter_context(Namespace()) for _ in range(2))
            server.join(client, "echo")
            self.namespaces = server, client
            self.server = self._start(server, server_stack, SERVER)
            self.client = self._start(client, client_stack, CLIENT, SERVER)
            self.push(self._started.pop_all())

    def _start(self, place: Namespace, stack: str, *addresses: str) -> subprocess.Popen[str]:
        if stack == "kernel":
            place.add_address("echo", f"{addresses[0]}/24", faces_dpdk=self._faces_dpdk)
        elif stack == "af_packet":
            place.leave_to_dpdk("echo")
        command = [str(BUILD / "zstack-echo"), stack, "echo", *addresses]
        with place.entered():
            end = subprocess.Popen(
                command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
            )
        self._started.enter_context(end)
        self._started.callback(end.kill)
        _hear(end)
        return end

    def place_ends(self, *, apart: bool) -> None:
        """Each on a CPU of its own, as on two hosts; or wherever the scheduler likes."""
        cpus = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(self.server.pid, cpus[:1] if apart else cpus)
        os.sched_setaffinity(self.client.pid, cpus[-1:] if apart else cpus)

    def run(self, size: int, seconds: float, *, copying: bool = False) -> tuple[float, float]:
        """Echoes a second, and the bytes that the client's stack copied for each byte echoed."""
        port = COPYING_PORT if copying else LENDING_PORT
        print(port, size, seconds, file=self.client.stdin, flush=True)
        rate, copies = map(float, _hear(self.client).split())
        return rate, copies


def _hear(end: subprocess.Popen[str]) -> str:
    assert end.stdout
    line = end.stdout.readline() if select.select([end.stdout], [], [], PATIENCE)[0] else ""
    if not line:
        raise BenchError("an end of the echo has failed")
    return str(line)
