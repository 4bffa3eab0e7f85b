"""Three nodes on DPDK, and etcd, in network namespaces that have no route out. It needs root.

`up` prints each node's state folder and URL. Reach a URL with `run`, as in
`cluster.sh run curl http://192.0.2.4/`. `down` ends them all and removes their state.
"""

from __future__ import annotations

import argparse
import fcntl
import json
import os
import signal
import sys
from pathlib import Path
from typing import TextIO

from . import runner
from .cluster import Cluster
from .node import BUILD
from .rows import BenchError
from .switch import Switch

NODES = "abc"
ENDINGS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def is_held(record: TextIO) -> bool:
    """The keeper locks its record for as long as it lives, so a stale pid is never used."""
    try:
        fcntl.flock(record, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False


def keep(record: TextIO, ready: int) -> None:
    """Owns the cluster until it is signalled."""
    os.setsid()
    for ending in ENDINGS:
        signal.signal(ending, lambda *_: sys.exit())
    with Switch() as switch:
        client = switch.host("client")
        hosts = {"etcd": switch.host("etcd")} | {name: switch.dpdk_host(name) for name in NODES}
        with Cluster(NODES, hosts=hosts) as cluster:
            assert client.namespace
            nodes = {
                name: {"state": str(node.state), "url": node.url, "pid": node.process.pid}
                for name, node in cluster.nodes.items()
            }
            record.truncate(0)
            json.dump({"pid": os.getpid(), "client": client.namespace.path, "nodes": nodes}, record)
            record.flush()
            for standard in range(3):
                os.dup2(os.open(os.devnull, os.O_RDWR), standard)
            os.write(ready, b"!")
            while True:
                signal.pause()


def up(record: TextIO) -> None:
    heard, ready = os.pipe()
    if os.fork() == 0:
        try:
            keep(record, ready)
        except (BenchError, RuntimeError, OSError) as error:
            sys.exit(f"cluster.sh: {error}")
    os.close(ready)
    if not os.read(heard, 1):
        sys.exit(1)
    record.seek(0)
    for name, node in json.load(record)["nodes"].items():
        print(f"{name}  {node['url']}  --state {node['state']}")


def main() -> None:
    parser = argparse.ArgumentParser(prog="cluster.sh", description=__doc__)
    parser.add_argument(
        "--record", type=runner.path, default=BUILD / "cluster.json", help="names one of several"
    )
    parser.add_argument("action", choices=("up", "run", "down"))
    parser.add_argument("command", nargs=argparse.REMAINDER, help="for run")
    options = parser.parse_args()
    if (options.action == "run") != bool(options.command):
        parser.error("run takes a command, and the others do not")
    with Path(options.record).open("a+") as record:
        is_up = is_held(record)
        if is_up == (options.action == "up"):
            sys.exit(f"cluster.sh: the cluster is {'already' if is_up else 'not'} up")
        if options.action == "up":
            return up(record)
        record.seek(0)
        cluster = json.load(record)
        if options.action == "run":
            os.chdir(runner.path("."))
            os.execvp("nsenter", ["nsenter", f"--net={cluster['client']}", *options.command])
        os.kill(cluster["pid"], signal.SIGTERM)
        fcntl.flock(record, fcntl.LOCK_EX)


main()
