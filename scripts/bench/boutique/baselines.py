"""Starts the shop as one process for each function, with or without a sidecar beside each.

Without: client -> front end, and caller -> callee.
With: client -> front end's sidecar -> front end, and for each call between two functions
caller -> caller's sidecar -> callee's sidecar -> callee. Calls to the store stay in the process.
"""

import socket
from collections.abc import Mapping, Sequence
from pathlib import Path

from harness import nginx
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
) -> Shop:
    listeners = {
        function.name: socket.create_server(("127.0.0.1", 0), backlog=nginx.BACKLOG)
        for function in functions
    }
    own = {name: listener.getsockname()[1] for name, listener in listeners.items()}
    inbound = {name: nginx.free_port(session) for name in own} if meshed else own
    state.mkdir()

    pids = []
    for function in functions:
        name = function.name
        outbound = {to: nginx.free_port(session) if meshed else own[to] for to in function.calls}
        if meshed:
            hops = {inbound[name]: own[name], **{outbound[to]: inbound[to] for to in outbound}}
            pids.append(nginx.proxy(session, hops).pid)
        env = {**function.env, "PROCESS_PORTS": " ".join(map(str, outbound.values()))}
        if function.has_store:
            env["PROCESS_STORE"] = str(state / "store.db")
        with listeners[name] as listener:
            command: list[str | Path] = [programs[name], *outbound, STORE_TARGET]
            pids.append(session.serve(*command, stdin=listener.fileno(), cwd=APP, env=env).pid)

    front = next(function.name for function in functions if function.is_front)
    return Shop("processes with sidecars" if meshed else "processes", inbound[front], pids)
