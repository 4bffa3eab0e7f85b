"""The two apps under soak, and the requests that go through them."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import apps

KIB = 1024
MIB = 1024 * KIB
TIMEOUT_SECONDS = 30  # no request needs nearly so long, so one that times out has hung

# Each app is a domain, so a call to the other goes through the gateway.
CALLS: dict[str, list[str]] = {
    "near/front": ["near/middle", "near/back", "far/front"],
    "near/middle": ["near/back", "far/back"],
    "near/back": [],
    "far/front": ["far/back", "near/back"],
    "far/back": [],
}
KEYS = {name: 1 << index for index, name in enumerate(CALLS)}


def _as_called(callee: str, caller: str) -> str:
    return callee.removeprefix(caller.split("/")[0] + "/")


def _chains_from(name: str) -> Iterator[tuple[str, ...]]:
    yield (name,)
    for callee in CALLS[name]:
        yield from ((name, *rest) for rest in _chains_from(callee))


CHAINS = [chain for name in CALLS for chain in _chains_from(name)]


def lay_out(scratch: Path) -> list[Path]:
    manifests: dict[str, dict[str, Any]] = {}
    for name, callees in CALLS.items():
        app, function = name.split("/")
        manifests.setdefault(app, {})[function] = {
            "route": f"/{function}",
            "calls": [_as_called(callee, name) for callee in callees],
            "accepts": [caller for caller in CALLS if not caller.startswith(f"{app}/")],
            "env": {"KEY": str(KEYS[name])},
            "timeout": f"{TIMEOUT_SECONDS}s",
            # Requests queue up before these, so that kills find unseen ones.
            "concurrency": 128 if callees else 2,
        }
    return apps.lay_out(scratch, Path(__file__).with_name("hop.c"), manifests)


@dataclass(frozen=True)
class Request:
    id: int
    chain: tuple[str, ...]
    body: bytes
    nap: int = 0

    def __str__(self) -> str:
        return f"request {self.id} ({' > '.join(self.chain)}, {len(self.body)} bytes)"

    def encode(self) -> bytes:
        app, function = self.chain[0].split("/")
        head = (
            f"POST /{function} HTTP/1.1\r\nHost: {app}.localhost\r\nId: {self.id}\r\n"
            f"Chain: {' '.join(map(_as_called, self.chain[1:], self.chain))}\r\n"
            f"Nap: {self.nap or ''}\r\nContent-Length: {len(self.body)}\r\n\r\n"
        )
        return head.encode() + self.body

    def right_answer(self) -> bytes:
        key = sum(KEYS[name] for name in self.chain)
        return self.body.translate(bytes((byte + key) % 256 for byte in range(256)))


def random_request(number: int, chance: random.Random) -> Request:
    copied, moved = chance.randrange(64 * KIB), chance.randrange(64 * KIB, 256 * KIB)
    sizes = {0: 10, chance.randrange(1, 256): 50, copied: 20, moved: 15}
    sizes |= {64 * KIB + chance.randrange(2): 3, chance.randrange(MIB, 5 * MIB): 2}
    size = chance.choices(list(sizes), list(sizes.values()))[0]
    nap = chance.randrange(1, 20) if chance.random() < 0.2 else 0
    return Request(number, chance.choice(CHAINS), chance.randbytes(size), nap)
