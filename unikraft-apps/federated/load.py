#!/usr/bin/python3
"""Runs a round of seeded clients against the app, and compares the model with NumPy's."""

import argparse
import http.client
import time
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

Floats = np.ndarray[Any, np.dtype[np.float32]]
STRETCH = 4096  # parameters that NumPy takes at a time, which keeps it in the cache


@dataclass
class Client:
    name: str
    samples: int
    update: Floats


@dataclass
class Reply:
    status: int
    headers: http.client.HTTPMessage
    body: bytes | memoryview


def make_clients(count: int, parameters: int, seed: int) -> list[Client]:
    random = np.random.default_rng(seed)
    # Each update is another stretch of one array, so many large ones take little memory.
    values = random.random(parameters + 16 * count, np.float32)
    values -= 0.5
    return [
        Client(f"client{i}", int(random.integers(1, 1000)), values[16 * i :][:parameters])
        for i in range(count)
    ]


def fedavg(clients: Sequence[Client]) -> Floats:
    parts = []
    for start in range(0, len(clients[0].update), STRETCH):
        updates = [client.update[start : start + STRETCH] for client in clients]
        mean = np.average(updates, axis=0, weights=[client.samples for client in clients])
        parts.append(mean.astype(np.float32))
    return np.concatenate(parts)


def matches(model: bytes | memoryview, expected: Floats) -> bool:
    """To within the rounding of single precision, for values up to 1."""
    if len(model) != expected.nbytes:
        return False
    parts = 1 + len(expected) // STRETCH
    pairs = zip(
        np.array_split(np.frombuffer(model, "<f4"), parts),
        np.array_split(expected, parts),
        strict=True,
    )
    return all(np.abs(got - wanted).max() < 1e-6 for got, wanted in pairs)


class App:
    """`updates_port` is for a dispatcher that listens apart from the top."""

    def __init__(self, port: int, updates_port: int | None = None) -> None:
        self.ports = {"rounds": port, "updates": updates_port or port}
        self.model = bytearray()  # each round's overwrites the last

    def request(self, method: str, path: str, body: bytes | memoryview = b"") -> Reply:
        port = self.ports[path.split("/")[1]]
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=600)) as connection:
            connection.request(method, path, body, {"Host": "federated.localhost"})
            response = connection.getresponse()
            if "Updates" not in response.headers:
                return Reply(response.status, response.headers, response.read())
            if len(self.model) != response.length:
                self.model = bytearray(response.length or 0)
            size = response.readinto(self.model)
            return Reply(response.status, response.headers, memoryview(self.model)[:size])

    def open_round(
        self, name: str, updates: int, parameters: int, seconds: int = 60
    ) -> Future[Reply]:
        """Returns once clients may upload. The future's reply holds the model."""
        path = f"/rounds/{name}?updates={updates}&parameters={parameters}&seconds={seconds}"
        model = ThreadPoolExecutor(1).submit(self.request, "POST", path)
        while not model.done() and self.request("GET", f"/updates/{name}").status != 200:
            time.sleep(0.002)
        return model

    def upload(self, name: str, client: Client) -> Reply:
        path = f"/updates/{name}/{client.name}?samples={client.samples}"
        return self.request("PUT", path, client.update.data.cast("B"))

    def run_round(self, name: str, clients: Sequence[Client]) -> Reply:
        """All the clients upload at once."""
        model = self.open_round(name, len(clients), len(clients[0].update))
        with ThreadPoolExecutor(len(clients)) as threads:
            for reply in threads.map(lambda client: self.upload(name, client), clients):
                if reply.status != 200:
                    raise RuntimeError(f"an update was refused: {bytes(reply.body).decode()}")
        return model.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--clients", type=int, default=8)
    parser.add_argument("--megabytes", type=int, default=44, help="of a model: 44, 83, 232...")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    clients = make_clients(options.clients, options.megabytes * 1_000_000 // 4, options.seed)
    began = time.monotonic()
    model = App(options.port).run_round(f"seed{options.seed}", clients)
    seconds = time.monotonic() - began
    if not matches(model.body, fedavg(clients)):
        raise SystemExit(f"the model is not NumPy's: {model.status} {bytes(model.body[:80])!r}")
    print(f"{model.headers['Updates']} updates in {seconds:.2f} s; the model matches NumPy's")


if __name__ == "__main__":
    main()
