"""Cloudflare's workerd, serving the folder `workers`."""

import socket
from pathlib import Path

from harness import nginx
from harness.node import ROOT
from harness.session import Session

PROGRAM = ROOT / "build" / "workerd" / "bin" / "workerd"
CONFIG = Path(__file__).with_name("workers") / "config.capnp"
BINDINGS = {"fetch": "fetch", "rpc": "RPC", "stub": "RPC to one stub"}  # by socket
SOCKETS = ("hello", *BINDINGS)


def start(session: Session, processes: int, *options: str) -> dict[str, int]:
    """Returns each socket's port, whose connections the kernel deals out to the processes."""
    ports = dict.fromkeys(SOCKETS, 0)
    for _ in range(processes):
        listeners = {}
        for name, port in ports.items():
            listener = socket.create_server(
                (nginx.LOOPBACK, port), backlog=nginx.BACKLOG, reuse_port=True
            )
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            ports[name] = listener.getsockname()[1]
            listeners[name] = listener.detach()
        inherited = (f"--socket-fd={name}={fd}" for name, fd in listeners.items())
        command: list[str | Path] = [PROGRAM, "serve", CONFIG, *inherited, *options]
        session.serve(*command, cwd=session.scratch, pass_fds=list(listeners.values()))
        for fd in listeners.values():
            socket.close(fd)
    return ports
