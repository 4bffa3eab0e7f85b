"""Starts an app as one process for each function, with or without a sidecar beside each.

Without: client -> function, and caller -> callee.
With: client -> function's sidecar -> function, and for each call between two functions
caller -> caller's sidecar -> callee's sidecar -> callee. Calls to the store stay in the process.
Events go through mosquitto, which must have been started first.
"""

import socket
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from harness import nginx
from harness.cluster import HERE, Host
from harness.node import PATIENCE
from harness.session import Session

from .manifest import Function

STORE_TARGET = ":store"  # as in abi/store.h


@dataclass(frozen=True)
class Services:
    ports: Mapping[str, int]  # by route
    pids: Sequence[int]


def start(
    session: Session,
    functions: Sequence[Function],
    programs: Mapping[str, Path],
    state: Path,
    *,
    meshed: bool = False,
    broker: int | None = None,
    qos: int = 0,
    own_store: Collection[str] = (),
    hosts: Mapping[str, Host] | None = None,  # by function. Only sidecars speak between hosts
) -> Services:
    """`broker` is a port. `own_store` names functions whose keys no other uses."""
    host_of = hosts or {function.name: HERE for function in functions}
    own = {function.name: nginx.free_port(session) for function in functions}
    inbound = {name: nginx.free_port(session) for name in own} if meshed else own
    addresses = {
        inbound[each.name]: host_of[each.name].address for each in functions if not each.route
    }
    state.mkdir()

    pids = []
    for function in functions:
        name = function.name
        outbound = {to: nginx.free_port(session) if meshed else own[to] for to in function.calls}
        if meshed:
            hops = {inbound[name]: own[name], **{outbound[to]: inbound[to] for to in outbound}}
            with host_of[name].entered():
                pids.append(nginx.proxy(session, hops, addresses).pid)
        env = {**function.env, "PROCESS_PORTS": " ".join(map(str, outbound.values()))}
        if function.has_store:
            env["PROCESS_STORE"] = str(state / f"{name if name in own_store else 'store'}.db")
        if broker:
            env["PROCESS_BROKER"] = " ".join([str(broker), str(qos), *function.topics])
        with host_of[name].entered(), socket.create_server(
            (nginx.LOOPBACK, own[name]), backlog=nginx.BACKLOG
        ) as listener:
            command: list[str | Path] = [programs[name], *outbound, STORE_TARGET]
            server = session.serve(*command, stdin=listener.fileno(), cwd=function.app, env=env)
        pids.append(server.pid)
        if broker:
            _wait_until_subscribed(own[name])

    return Services({each.route: inbound[each.name] for each in functions if each.route}, pids)


def _wait_until_subscribed(port: int) -> None:
    """A process answers HTTP only after that. What it says does not matter."""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as probe:
        probe.sendall(b"GET /ready HTTP/1.1\r\n\r\n")
        probe.recv(4096)
