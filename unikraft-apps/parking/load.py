#!/usr/bin/python3
"""Sends bursts of seeded pictures to a new car park, and compares its bills with its own."""

import argparse
import random
import struct
import time
import urllib.request
import zlib
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

SPOTS = 164
SIDE = 150
NAMES, *ROWS = Path(__file__).with_name("font.txt").read_text().splitlines()
FONT = {
    name: [row[x : x + 6].ljust(6) for row in ROWS] for x, name in enumerate(NAMES) if name != " "
}


@dataclass
class Picture:
    topic: str
    plate: str | None
    png: bytes


def tariff(plate: str) -> int:
    return 10 if plate[0] in "ACE" else 25


def encode_png(pixels: bytes | bytearray, side: int = SIDE) -> bytes:
    def chunk(content: bytes) -> bytes:
        return (
            struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))
        )

    rows = b"".join(b"\0" + pixels[y * side : (y + 1) * side] for y in range(side))
    header = struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0)
    parts = (b"IHDR" + header, b"IDAT" + zlib.compress(rows), b"IEND")
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, parts))


def draw(plate: str | None, chance: random.Random) -> bytearray:
    """A spot from above, in gray. The car's place and paint vary, as do the light and the noise."""
    pixels = bytearray([chance.randrange(50, 90)]) * (SIDE * SIDE)

    def box(left: int, top: int, width: int, height: int, gray: int) -> None:
        for y in range(top, top + height):
            pixels[y * SIDE + left : y * SIDE + left + width] = bytes([gray]) * width

    for left in (2, SIDE - 5):
        box(left, 0, 3, SIDE, 230)
    if plate:
        x, y = chance.randrange(20, 42), chance.randrange(70, 115)
        box(x - 12, y - 65, 112, 95, chance.randrange(30, 170))
        box(x - 2, y - 55, 92, 30, 25)
        box(x, y, 88, 20, chance.randrange(222, 235))
        for row in range(7):
            for column, dot in enumerate("".join(FONT[each][row] for each in plate)):
                if dot == "#":
                    box(x + 3 + 2 * column, y + 3 + 2 * row, 2, 2, 30)
    for place in chance.sample(range(len(pixels)), 1000):
        pixels[place] += chance.randrange(-20, 21)
    return pixels


def bursts(seed: int) -> Iterator[list[Picture]]:
    """A picture of each spot for each period, while cars come, go and come back."""
    chance = random.Random(seed)
    letters = [name for name in FONT if name.isalpha()]
    plates = (
        "".join(chance.choices(letters, k=3)) + f"{number:04}"
        for number in chance.sample(range(10_000), 2 * SPOTS)
    )
    cars = [*plates, *[None] * (SPOTS // 4)]  # the first SPOTS are parked; None is a vacancy
    chance.shuffle(cars)
    for period in range(1, 10**9):
        yield [
            Picture(f"cameras/{spot}/{period}", plate, encode_png(draw(plate, chance)))
            for spot, plate in enumerate(cars[:SPOTS])
        ]
        for spot in chance.sample(range(SPOTS), SPOTS // 4):
            other = chance.randrange(SPOTS, len(cars))
            cars[spot], cars[other] = cars[other], cars[spot]


def bills_for(pictures: list[Picture]) -> dict[str, int]:
    periods = Counter(picture.plate for picture in pictures if picture.plate)
    return {plate: count * tariff(plate) for plate, count in periods.items()}


def fetch(port: int, path: str, body: bytes | None = None) -> str:
    request = urllib.request.Request(
        f"http://127.0.0.1:{port}/{path}", body, {"Host": "parking.localhost"}
    )
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
        return str(reply.read().decode())


def send(port: int, picture: Picture) -> None:
    read = fetch(port, picture.topic, picture.png).strip()
    if read != (picture.plate or "vacant"):
        raise RuntimeError(f"{picture.topic} shows {picture.plate}, but was read as {read}")


def fetch_bills(port: int) -> dict[str, int]:
    return {plate: int(cents) for plate, cents in map(str.split, fetch(port, "bills").splitlines())}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8080)
    parser.add_argument("--bursts", type=int, default=3)
    parser.add_argument("--pause", type=float, default=0, help="seconds; the paper's is 240")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    sent: list[Picture] = []
    for number, burst in zip(range(options.bursts), bursts(options.seed), strict=False):
        time.sleep(options.pause if number else 0)
        with ThreadPoolExecutor(SPOTS) as cameras:
            list(cameras.map(partial(send, options.port), burst))
        sent += burst
    bills = fetch_bills(options.port)
    if bills != bills_for(sent):
        raise SystemExit(
            "the bills differ; if other pictures came before, `sure rm parking --purge`"
        )
    print(f"{len(sent)} pictures; all {len(bills)} bills match, {sum(bills.values())} cents in all")


if __name__ == "__main__":
    main()
