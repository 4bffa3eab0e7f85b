"""Starts the shop as one process for each function, with or without a sidecar beside each.

Without: client -> front end, and caller -> callee.
With: client -> front end's sidecar -> front end, and for each call between two functions
caller -> caller's sidecar -> callee's sidecar -> callee. Calls to the store stay in the process.
"""

import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import nginx
from harness.cluster import HERE, Host
from harness.session import Session

from .manifest import APP, Function
from .trials import Shop

STORE_TARGET = ":store"  # as in abi/store.h


def start(
    session: Session,
    functions: Sequence[Function],
    programs: Mapping[str, Path],
    state: Path,
    *,
    meshed: bool,
    hosts: Mapping[str, Host] | None = None,  # by function. Only sidecars speak between hosts
) -> Shop:
    host_of = hosts or {function.name: HERE for function in functions}
    front = next(function.name for function in functions if function.is_front)
    own = {function.name: nginx.free_port(session) for function in functions}
    inbound = {name: nginx.free_port(session) for name in own} if meshed else own
    addresses = {inbound[name]: host_of[name].address for name in own if name != front}
    state.mkdir()

    pids = []
    for function in functions:
        name = function.name
        outbound = {to: nginx.free_port(session) if meshed else own[to] for to in function.calls}
        env = {**function.env, "PROCESS_PORTS": " ".join(map(str, outbound.values()))}
        if function.has_store:
            env["PROCESS_STORE"] = str(state / "store.db")
        command: list[str | Path] = [programs[name], *outbound, STORE_TARGET]
        with host_of[name].entered():
            if meshed:
                hops = {inbound[name]: own[name], **{outbound[to]: inbound[to] for to in outbound}}
                pids.append(nginx.proxy(session, hops, addresses).pid)
            with socket.create_server(
                (nginx.LOOPBACK, own[name]), backlog=nginx.BACKLOG
            ) as listener:
                pids.append(session.serve(*command, stdin=listener.fileno(), cwd=APP, env=env).pid)

    title = "processes with sidecars" if meshed else "processes"
    return Shop(title, inbound[front], pids, host_of[front])
