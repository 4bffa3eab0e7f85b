"""Open-loop load: each request goes at its own time, however many are still waiting."""

import random
import select
import socket
import time
from collections.abc import Sequence

from harness.node import PATIENCE
from harness.rows import BenchError

BASE_RATE, BURST_RATE = 200, 2000
BURST_SHARE = 0.2
SHORTEST_BURST, LONGEST_BURST = 2.0, 10.0
WARM_CONNECTIONS = 256
REQUEST = b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 8\r\n\r\n%08d"


def _bursts(seconds: float, chance: random.Random) -> list[tuple[float, float]]:
    lengths: list[float] = []
    while (left := seconds * BURST_SHARE - sum(lengths)) > 1e-6:
        length = chance.uniform(SHORTEST_BURST, LONGEST_BURST)
        if left - length < SHORTEST_BURST:
            length = left if left <= LONGEST_BURST else left / 2
        lengths.append(length)
    calm_before = sorted(chance.uniform(0, seconds - sum(lengths)) for _ in lengths)
    starts = [calm + sum(lengths[:index]) for index, calm in enumerate(calm_before)]
    return [(start, start + length) for start, length in zip(starts, lengths, strict=True)]


def arrivals(seconds: float, seed: int) -> list[float]:
    """A Poisson process, thinned to the base rate outside the bursts."""
    chance = random.Random(seed)
    bursts = _bursts(seconds, chance)
    times, now = [], 0.0
    while (now := now + chance.expovariate(BURST_RATE)) < seconds:
        if (
            any(start <= now < end for start, end in bursts)
            or chance.random() < BASE_RATE / BURST_RATE
        ):
            times.append(now)
    return times


def play(port: int, times: Sequence[float], start: float) -> list[float]:
    """Each request's latency from when it was due. A 503's is infinite."""
    latencies = [float("inf")] * len(times)
    sockets: dict[int, socket.socket] = {}
    waiting: dict[int, int] = {}
    with select.epoll() as poll:

        def connect() -> int:
            client = socket.create_connection(("127.0.0.1", port))
            sockets[client.fileno()] = client
            poll.register(client, select.EPOLLIN)
            return client.fileno()

        idle = [connect() for _ in range(WARM_CONNECTIONS)]
        sent = 0
        while sent < len(times) or waiting:
            while sent < len(times) and start + times[sent] <= time.monotonic():
                descriptor = idle.pop() if idle else connect()
                sockets[descriptor].sendall(REQUEST % sent)
                waiting[descriptor] = sent
                sent += 1
            patience = start + times[sent] - time.monotonic() if sent < len(times) else PATIENCE
            # Unlike epoll's own, this timeout is finer than a millisecond.
            if not select.select([poll], [], [], max(patience, 0))[0] and patience == PATIENCE:
                raise BenchError("a request got no reply")
            for descriptor, _ in poll.poll(0):
                reply = sockets[descriptor].recv(4096)
                if descriptor not in waiting:  # the gateway closes idle connections
                    idle.remove(descriptor)
                    sockets.pop(descriptor).close()
                    continue
                index = waiting.pop(descriptor)
                idle.append(descriptor)
                if reply.startswith(b"HTTP/1.1 200") and reply.endswith(b"\n%08d" % index):
                    latencies[index] = time.monotonic() - start - times[index]
                elif not reply.startswith(b"HTTP/1.1 503"):
                    raise BenchError(f"wrong reply: {reply!r}")
    for client in sockets.values():
        client.close()
    return latencies
