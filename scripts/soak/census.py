"""What a node holds: read from /proc, from the pools themselves, and from the agent."""

import os
import re
import struct
from contextlib import suppress
from pathlib import Path

from harness.node import Node
from harness.processes import children, gateway_of, pool_of

Census = dict[str, int]

# The layout of abi/wire.h.
WORDS_OFFSET = 4096
STEP = 2 * 1024 * 1024

# Every other count has to return exactly. malloc keeps some of what it once needed, and a look at
# the seat of a peer that has just died brings one page of it back.
SLACK = {"agent's memory, KiB": 256, "gateway's memory, KiB": 2048, "pools' memory, KiB": 64}


def buffers_owned(pool: int) -> int:
    steps = os.fstat(pool).st_size * 3 // 4 // STEP
    words = struct.unpack(f"{steps}Q", os.pread(pool, 8 * steps, WORDS_OFFSET))
    return sum(word >> 32 != 0 for word in words)


def _buffers_kib(pool: int) -> int:
    total, end = 0, os.fstat(pool).st_size // 4
    with suppress(OSError):  # there is no more data
        while True:
            start = os.lseek(pool, end, os.SEEK_DATA)
            end = os.lseek(pool, start, os.SEEK_HOLE)
            total += end - start
    return total // 1024


def _of_process(name: str, pid: int) -> Census:
    memory = re.findall(r"RssAnon:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return {
        f"{name}'s descriptors": len(os.listdir(f"/proc/{pid}/fd")),
        f"{name}'s memory, KiB": int(memory[0]),
    }


def take(node: Node) -> Census:
    domains = node.ask("domains")
    instances = len(node.ask("ps"))
    pools = [os.open(pool_of(node, domain["domain"]), os.O_RDONLY) for domain in domains]
    try:
        census = {
            "instances": instances,
            "agent's children": len(children(node.process.pid)),
            "cells": sum(domain["cells"] for domain in domains),
            "buffer steps owned": sum(map(buffers_owned, pools)),
            "buffers' memory, KiB": sum(map(_buffers_kib, pools)),
        }
        if not instances:  # a ring keeps the pages that it has used for as long as it lasts
            census["pools' memory, KiB"] = sum(os.fstat(pool).st_blocks for pool in pools) // 2
    finally:
        for pool in pools:
            os.close(pool)
    gateway = gateway_of(node)
    census |= _of_process("agent", node.process.pid) | _of_process("gateway", gateway)
    # A seat keeps its doorbell for the next instance, so those follow the most there have been.
    census["agent's descriptors"] -= sum(domain["doorbells"] for domain in domains)
    census["gateway's descriptors"] -= sum(domain["lent"] for domain in domains)
    return census


def differences(before: Census, after: Census) -> list[str]:
    return [
        f"{name} went from {count} to {after.get(name)}"
        for name, count in before.items()
        if name not in after or abs(after[name] - count) > SLACK.get(name, 0)
    ]
