"""The Online Boutique benchmark. load/ is its client."""

import argparse
import os
import re
import resource
import shutil
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import chain

from harness import runner, wrk
from harness.node import BUILD, ROOT
from harness.rows import MICROSECONDS, Row
from harness.session import Session

from ..baseline import disk, grpc, manifest, programs, services
from . import curve, split
from .trials import FIGURES, Generator, Shop, Trial

APP = ROOT / "unikraft-apps/boutique"
CLIENTS = (1, 64, 512)
CURVE_CLIENTS = (4, 16, 256)  # measured once, in a full run
# For throughput with the most clients.
TARGETS = {"boutique-tcp": 3, "boutique-mesh": 15, "boutique-two-nodes": 6}

Baselines = Mapping[str, Sequence[Shop]]  # by row, the set-ups of which the best counts


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--curve", type=runner.path, default=BUILD / "boutique.svg", help="the SVG file to draw"
    )
    disk.add_option(parser)


def start_shops(session: Session) -> list[tuple[Shop, Baselines]]:
    """SURE and its baselines on one host and then, as root, on two."""
    stores = disk.folder(session)
    functions = manifest.functions(APP)
    with ThreadPoolExecutor(1) as meanwhile:
        by_http = meanwhile.submit(programs.build, functions, session.scratch / "http")
        by_grpc = meanwhile.submit(programs.build, functions, session.scratch / "grpc", grpc=True)
        node = session.node(APP, state=stores / "sure")

    def shop(name: str, started: services.Services) -> Shop:
        return Shop(name, started.ports["/"], started.pids)

    start = partial(services.start, session, functions, by_http.result())
    start_grpc = partial(services.start_grpc, session, functions, by_grpc.result())
    baselines = {
        "boutique-tcp": [shop("processes", start(stores / "tcp"))],
        "boutique-mesh": [shop("processes with sidecars", start(stores / "mesh", meshed=True))],
        "boutique-grpc": [
            shop(name, start_grpc(stores / name, new_address))
            for name, new_address in (grpc.SOCKETS[:1] if session.quick else grpc.SOCKETS)
        ],
    }
    together = (Shop("SURE", node.port, [node.process.pid]), baselines)
    if os.geteuid():
        print("Leaving out the shop on two nodes: network namespaces need root.", file=sys.stderr)
        return [together]
    sure, mesh = split.start_shops(session, APP, by_http.result(), stores)
    return [together, (sure, {"boutique-two-nodes": [mesh]})]


def start_variants(session: Session) -> dict[str, Shop]:
    """The shop without its manifest's `concurrency`, and without a gate."""
    file = shutil.copytree(APP, session.scratch / "untuned") / "sure.yaml"
    file.write_text(re.sub(r" *concurrency:.*\n", "", file.read_text()))
    states = disk.folder(session)
    nodes = {
        "default concurrency": session.node(file.parent, state=states / "untuned"),
        "trusted": session.node(APP, "--trusted", state=states / "trusted"),
    }
    return {name: Shop("SURE", node.port, [node.process.pid]) for name, node in nodes.items()}


def rows_of(sure: Trial, baselines: Mapping[str, Sequence[Trial]]) -> list[Row]:
    rows = []
    for figure in FIGURES:
        unit = wrk.RATE if figure == "throughput" else MICROSECONDS
        is_named = figure == "throughput" and sure.clients == max(CLIENTS)
        detail = f", {figure}, {sure.clients} client{'s' * (sure.clients > 1)}"
        for name, rivals in baselines.items():
            pair = (sure.figures[figure], [rival.figures[figure] for rival in rivals])
            rows.append(
                Row(name, unit, *pair, TARGETS.get(name))
                if is_named
                else Row(name + detail, unit, *pair)
            )
    return rows


def declare(session: Session) -> list[Row]:
    """Online Boutique under its public load mix, beside the same handlers as processes that speak
    HTTP (boutique-tcp), those with nginx sidecars (boutique-mesh), and processes that speak gRPC
    (boutique-grpc); as root, also split over two nodes beside that mesh (boutique-two-nodes). The
    rows of just those names are throughput at 512 clients."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    together, *apart = start_shops(session)
    load = programs.load_generator("boutique")
    generator = Generator(load, *((150, 400) if session.quick else (500, 1600)))

    def warm_up(shop: Shop) -> None:
        """Starts the instances and fills the pools of connections. A few clients soon check out."""
        for clients in (16, max(CLIENTS)):
            Generator(load, warm_up_ms=0, ms=300).run(shop, clients, seed=0)

    for sure, baselines in (together, *apart):
        for shop in chain([sure], *baselines.values()):
            warm_up(shop)

    trial = cache(partial(Trial, generator))

    def compare(sure: Shop, baselines: Baselines, clients: int) -> list[Row]:
        rivals = {name: [trial(shop, clients) for shop in baselines[name]] for name in baselines}
        return rows_of(trial(sure, clients), rivals)

    def peak(shop: Shop) -> float:
        return trial(shop, max(CLIENTS)).figures["throughput"].median

    def draw() -> None:
        sure, baselines = together
        shops = [sure, *(max(set_ups, key=peak) for set_ups in baselines.values())]
        extra = () if session.quick else CURVE_CLIENTS
        between = [trial(shop, clients) for clients in extra for shop in shops]
        for each in between:
            each.measure()
        in_rows = [trial(shop, clients) for clients in CLIENTS for shop in shops]
        curve.draw(in_rows + between, session.options.curve, session.scratch)

    session.after_rounds = draw
    rows = [row for clients in CLIENTS for row in compare(*together, clients)]
    for shops in apart:
        rows += compare(*shops, min(CLIENTS)) + compare(*shops, max(CLIENTS))
    for name, shop in ({} if session.quick else start_variants(session)).items():
        warm_up(shop)
        rows += compare(shop, {f"boutique-tcp, {name}": together[1]["boutique-tcp"]}, max(CLIENTS))
    return rows


runner.run("boutique", declare, add_options)
