"""The events benchmark. chain/ is its app of three functions, and load/ that app's client."""

import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from operator import itemgetter
from pathlib import Path

from harness import memory, processes, runner
from harness.examples import generator_of
from harness.node import ROOT, Node
from harness.rows import MICROSECONDS, BenchError, Contender, Row, Unit
from harness.session import Session, output_of
from harness.shared import sharing_runs

from ..baseline import disk, manifest, programs, services
from ..growth.devices import mqtt_client
from . import mosquitto

CHAIN = Path(__file__).with_name("chain")
MOTION, PARKING = (ROOT / "unikraft-apps" / name for name in ("motion", "parking"))
SENSORS = (1, 64, 1024)  # each has one event under way
TARGET = 3  # with the most sensors, against the baseline at its best
RATE = Unit("events/s", more_is_better=True)
MILLISECONDS = Unit("ms", more_is_better=False)
KIB = Unit("KiB", more_is_better=False)
IDLE_CLIENTS = 900  # within the usual limit on open files
MOTIONS = 20
SETTLE_SECONDS = 0.1  # in which a node replaces the blank VMs that it has used

motion, parking = generator_of(MOTION), generator_of(PARKING)

# An event's topic and payload, and those of what the app must publish for it, if anything.
Exchange = tuple[tuple[str, str | bytes], tuple[str, str] | None]


@dataclass(frozen=True)
class Server:
    name: str
    port: int
    prefix: str  # of its topics
    pids: Sequence[int]
    node: Node | None = None


def start_servers(session: Session, app: Path, setups: Sequence[tuple[int, bool]]) -> list[Server]:
    """SURE, then the baseline with each QoS and choice of TCP_NODELAY."""
    state = disk.folder(session)
    node = session.node(app, "--mqtt", "127.0.0.1:0", state=state / "sure")
    servers = [Server("SURE", node.port_of("mqtt"), f"{app.name}/", [node.process.pid], node)]
    functions = manifest.functions(app)
    built = programs.build(functions, session.scratch / app.name)
    for qos, no_delay in setups:
        port, broker = mosquitto.start(session, no_delay=no_delay)
        # Two processes that write to one file would wait for each other's locks.
        started = services.start(
            session, functions, built, state / str(port), broker=port, qos=qos, own_store=["charge"]
        )
        servers.append(Server("mosquitto", port, "", [broker, *started.pids]))
    return servers


def chain_rows(session: Session) -> Iterator[Row]:
    load = programs.load_generator("events")
    setups = [(qos, no_delay) for qos in (0, 1) for no_delay in (True, False)]
    sure, *brokers = start_servers(session, CHAIN, setups)

    def contenders(server: Server, qos: int, sensors: int) -> list[Contender]:
        """For the rate, and for the CPU of one event."""

        def events_and_seconds(ms: int) -> list[float]:
            words = output_of(load, server.port, server.prefix, qos, sensors, ms).split()
            return list(map(float, words))

        def run() -> tuple[float, float]:
            events_and_seconds(50)  # starts the instances, and touches their stacks
            cpu_before = processes.cpu_seconds(server.pids)
            events, seconds = events_and_seconds(100 if session.quick else 1000)
            cpu = processes.cpu_seconds(server.pids) - cpu_before
            return events / seconds, 1e6 * cpu / events

        return sharing_runs(server.name, run, itemgetter(0), itemgetter(1))

    for qos in (0, 1):
        all_rivals = []
        for sensors in SENSORS[-1:] if session.quick else SENSORS:
            rate, cpu = contenders(sure, qos, sensors)
            rivals = [contenders(broker, qos, sensors) for broker in brokers[2 * qos :][:2]]
            all_rivals += rivals
            name = f"chain, QoS {qos}, {sensors} under way"
            yield Row(name, RATE, rate, [rival[0] for rival in rivals])
        yield Row(f"chain, QoS {qos}", RATE, rate, [each[0] for each in all_rivals], TARGET)
        name = f"chain, QoS {qos}, CPU per event"
        yield Row(name, MICROSECONDS, cpu, [each[1] for each in all_rivals])


def idle_client_row(outer: Session) -> Row:
    """Each round has new servers, since a used heap has room to spare."""

    def gateway(session: Session) -> tuple[int, int]:
        node = session.node(CHAIN, "--mqtt", "127.0.0.1:0")
        return node.port_of("mqtt"), processes.gateway_of(node)

    def weigh(start: Callable[[Session], tuple[int, int]]) -> float:
        with Session(quick=outer.quick, vmms=outer.vmms, gate=outer.gate) as session:
            port, pid = start(session)
            mqtt_client(port, session, "chain/out")
            before = memory.own_mib(pid)
            for _ in range(IDLE_CLIENTS):
                mqtt_client(port, session, "chain/out")
            grown = memory.own_mib(pid) - before
        return 1024 * grown / IDLE_CLIENTS

    sure = Contender("SURE", partial(weigh, gateway))
    broker = Contender("mosquitto", partial(weigh, partial(mosquitto.start, no_delay=True)))
    return Row("memory of an idle client with one subscription", KIB, sure, [broker])


def motion_episodes() -> Iterator[list[list[Exchange]]]:
    """Motions, one at a time."""
    walk = motion.walk(seed=1)
    while True:
        yield [
            [((f"sensors/{room}/{sensor}", "1"), (f"lights/{room}", "on"))]
            for room, sensor in islice(walk, 1 + MOTIONS)
        ]


def parking_episodes() -> Iterator[list[list[Exchange]]]:
    """One car's picture, then the rest of its burst at once."""
    for period, burst in enumerate(parking.bursts(seed=1), start=1):
        exchanges: list[Exchange] = [
            (
                (each.topic, each.png),
                each.plate and (f"charges/{each.plate}/{period}", str(parking.tariff(each.plate))),
            )
            for each in sorted(burst, key=lambda each: not each.plate)
        ]
        yield [exchanges[:1], exchanges[1:]]


def play(
    server: Server, topics: str, episodes: Iterator[list[list[Exchange]]]
) -> tuple[float, ...]:
    """How long an episode's first step takes, the mean of the others, and the CPU for all."""
    steps = next(episodes)
    device = motion.Device(server.port, server.prefix, topics)
    if server.node:
        processes.end_instances(server.node)
    time.sleep(SETTLE_SECONDS)
    cpu_before = processes.cpu_seconds(server.pids)
    seconds = []
    for step in steps:
        awaited = {result for _, result in step if result}
        began = time.monotonic()
        for event, _ in step:
            device.publish(*event)
        while awaited:
            heard = device.hear()
            if heard not in awaited and heard[1] != "off":  # a sweep may come at any time
                raise BenchError(f"{server.name} published {heard}, which is wrong")
            awaited.discard(heard)
        seconds.append(time.monotonic() - began)
    time.sleep(SETTLE_SECONDS)
    cpu = processes.cpu_seconds(server.pids) - cpu_before
    device.client.disconnect()
    return 1000 * seconds[0], 1000 * sum(seconds[1:]) / len(seconds[1:]), 1000 * cpu


def app_rows(
    session: Session,
    app: Path,
    topics: str,
    episodes: Callable[[], Iterator[list[list[Exchange]]]],
    rest: str,
) -> Iterator[Row]:
    figures = ("first event from zero", rest, "CPU for all that")
    getters = [itemgetter(i) for i in range(len(figures))]
    sure, rival = (
        sharing_runs(server.name, partial(play, server, topics, episodes()), *getters)
        for server in start_servers(session, app, [(1, True)])
    )
    for figure, own, other in zip(figures, sure, rival, strict=True):
        yield Row(f"{app.name}, {figure}", MILLISECONDS, own, [other])


def declare(session: Session) -> list[Row]:
    """Events over MQTT, beside the same handlers as processes around mosquitto: through a chain of
    three functions, and to `motion` and `parking`. For those two SURE starts with no instance,
    while the processes are always on. CPU is the servers' alone."""
    return [
        *chain_rows(session),
        *app_rows(session, MOTION, "lights/#", motion_episodes, f"each of {MOTIONS} more"),
        *app_rows(session, PARKING, "charges/#", parking_episodes, "the rest of the burst"),
        idle_client_row(session),
    ]


runner.run("events", declare, disk.add_option)
