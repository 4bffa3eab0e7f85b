"""Starts an app as one process for each function, with or without a sidecar beside each.

Without: client -> function, and caller -> callee.
With: client -> function's sidecar -> function, and for each call between two functions
caller -> caller's sidecar -> callee's sidecar -> callee. Calls to the store stay in the process.
With start_grpc: as without, but every call between two functions is a unary gRPC call.
Events go through mosquitto, which must have been started first.
"""

import errno
import socket
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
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
    free_port = partial(_free_port, session, [*{h.address: h for h in host_of.values()}.values()])
    own = {function.name: free_port() for function in functions}
    inbound = {name: free_port() for name in own} if meshed else own
    addresses = {
        inbound[each.name]: host_of[each.name].address for each in functions if not each.route
    }
    state.mkdir()

    pids = []
    for function in functions:
        name = function.name
        outbound = {to: free_port() if meshed else own[to] for to in function.calls}
        if meshed:
            hops = {inbound[name]: own[name], **{outbound[to]: inbound[to] for to in outbound}}
            with host_of[name].entered():
                pids.append(nginx.proxy(session, hops, addresses).pid)
        env = {"PROCESS_PORTS": " ".join(map(str, outbound.values()))}
        if broker:
            env["PROCESS_BROKER"] = " ".join([str(broker), str(qos), *function.topics])
        store = state / f"{name if name in own_store else 'store'}.db"
        with host_of[name].entered():
            pids.append(_serve(session, function, programs[name], store, env, own[name]))
        if broker:
            _wait_until_ready(own[name])

    return Services({each.route: inbound[each.name] for each in functions if each.route}, pids)


def start_grpc(
    session: Session,
    functions: Sequence[Function],
    programs: Mapping[str, Path],
    state: Path,
    new_address: Callable[[Session], str],
) -> Services:
    """A function with a route takes HTTP instead, so no other can call it."""
    ports = {each.route: nginx.free_port(session) for each in functions if each.route}
    addresses = {each.name: new_address(session) for each in functions if not each.route}
    state.mkdir()

    pids = []
    for function in functions:
        env = {"PROCESS_CALLEES": "\n".join(addresses[to] for to in function.calls)}
        if not function.route:
            env["PROCESS_ADDRESS"] = addresses[function.name]
        port = ports[function.route] if function.route else None
        program = programs[function.name]
        pids.append(_serve(session, function, program, state / "store.db", env, port))
    for port in ports.values():
        _wait_until_ready(port)
    return Services(ports, pids)


def _free_port(session: Session, hosts: Sequence[Host]) -> int:
    """As nginx.free_port, on all of these hosts, where other programs pick ports too."""
    first, *others = hosts
    while True:
        with first.entered():
            port = nginx.free_port(session)
        try:
            for host in others:
                with host.entered():
                    holder = session.enter_context(socket.socket())
                holder.bind(("", port))
                holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            return port
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise


def _serve(
    session: Session,
    function: Function,
    program: Path,
    store: Path,
    env: Mapping[str, str],
    http_port: int | None,
) -> int:
    env = {**function.env, **env, **({"PROCESS_STORE": str(store)} if function.has_store else {})}
    command: list[str | Path] = [program, *function.calls, STORE_TARGET]
    if not http_port:
        return session.serve(*command, cwd=function.app, env=env).pid
    with socket.create_server((nginx.LOOPBACK, http_port), backlog=nginx.BACKLOG) as listener:
        return session.serve(*command, stdin=listener.fileno(), cwd=function.app, env=env).pid


def _wait_until_ready(port: int) -> None:
    """A process answers once it has subscribed and dialled. What it says does not matter."""
    with socket.create_connection(("127.0.0.1", port), PATIENCE) as probe:
        probe.sendall(b"GET /ready HTTP/1.1\r\n\r\n")
        probe.recv(4096)
