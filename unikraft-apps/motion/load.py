#!/usr/bin/python3
"""Walks seeded people through a building over MQTT, and checks what the lights do."""

import argparse
import random
import socket
import time
from collections.abc import Iterator
from itertools import islice
from typing import Any

import paho.mqtt.client as mqtt  # type: ignore[import]

LATENESS = 20  # seconds that a command may take, the wait for a sweep included


class Device:
    """An MQTT client at QoS 1 that hears one filter. Its topics leave out the app's `prefix`."""

    def __init__(self, port: int, prefix: str, topics: str) -> None:
        self.prefix = prefix
        self.heard: list[tuple[str, str]] = []
        self.client = mqtt.Client()
        self.client.max_inflight_messages_set(0)
        self.client.on_message = self._on_message
        self.client.on_subscribe = lambda *_: self.heard.append(("", "subscribed"))
        self.client.connect("127.0.0.1", port)
        self.client.socket().setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.client.subscribe(prefix + topics, qos=1)
        self.hear()

    def _on_message(self, _client: Any, _data: Any, message: Any) -> None:
        if not message.retain:
            self.heard.append((message.topic.removeprefix(self.prefix), message.payload.decode()))

    def publish(self, topic: str, payload: str | bytes) -> None:
        self.client.publish(self.prefix + topic, payload, qos=1)

    def hear(self, seconds: float = LATENESS) -> tuple[str, str]:
        """The next topic and payload."""
        deadline = time.monotonic() + seconds
        while not self.heard:
            if self.client.loop(0.1) or time.monotonic() > deadline:
                raise RuntimeError("an MQTT message did not come")
        return self.heard.pop(0)


def walk(seed: int, rooms: int = 12, people: int = 3) -> Iterator[tuple[str, int]]:
    """The room and the sensor of each motion, as people wander round a ring of rooms."""
    chance = random.Random(seed)
    places = [chance.randrange(rooms) for _ in range(people)]
    while True:
        person = chance.randrange(people)
        places[person] = (places[person] + chance.choice((-1, 0, 0, 1))) % rooms
        yield f"room{places[person]}", chance.randrange(4)


def run(device: Device, seed: int, motions: int, pause: float, quiet: float) -> int:
    """Each motion must switch its light on, until the room is quiet. Returns the rooms' count."""
    last_motion: dict[str, float] = {}
    lit: set[str] = set()

    def follow_a_command() -> tuple[str, str]:
        topic, state = device.hear(quiet + LATENESS)
        room = topic.removeprefix("lights/")
        if state == "on":
            lit.add(room)
        elif time.monotonic() < last_motion.get(room, 0) + quiet:
            raise RuntimeError(f"the light in {room} went off early")
        else:
            lit.discard(room)
        return room, state

    for room, sensor in islice(walk(seed), motions):
        sent = time.monotonic()
        device.publish(f"sensors/{room}/{sensor}", "1")
        while follow_a_command() != (room, "on"):
            continue
        last_motion[room] = sent
        device.publish(f"sensors/{room}/{sensor}", "0")
        time.sleep(pause)
    while lit:
        follow_a_command()
    return len(last_motion)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=1883)
    parser.add_argument("--motions", type=int, default=100)
    parser.add_argument("--pause", type=float, default=0.05, help="seconds between motions")
    parser.add_argument("--quiet", type=float, default=60, help="the manifest's QUIET_SECONDS")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()

    device = Device(options.port, "motion/", "lights/#")
    rooms = run(device, options.seed, options.motions, options.pause, options.quiet)
    print(f"{options.motions} motions lit {rooms} rooms, and each went dark after its quiet time")


if __name__ == "__main__":
    main()
