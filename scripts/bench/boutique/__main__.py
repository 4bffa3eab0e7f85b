"""The Online Boutique benchmark. load/ is its client."""

import argparse
import os
import resource
import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from harness import runner, wrk
from harness.node import BUILD, ROOT
from harness.rows import MICROSECONDS, Row
from harness.session import Session

from ..baseline import disk, manifest, programs, services
from . import curve, split
from .trials import FIGURES, Generator, Shop, Trial

APP = ROOT / "unikraft-apps/boutique"
CLIENTS = (1, 64, 512)
CURVE_CLIENTS = (4, 16, 256)  # measured once, in a full run
TARGETS = {"boutique-tcp": 2, "boutique-mesh": 10}  # for throughput with the most clients
SPLIT_TARGETS = {"boutique-two-nodes": 6}


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--curve", type=runner.path, default=BUILD / "boutique.svg", help="the SVG file to draw"
    )
    disk.add_option(parser)


def start_shops(session: Session) -> tuple[list[Shop], list[Shop]]:
    """SURE, then a baseline for each of TARGETS; and the same for SPLIT_TARGETS."""
    stores = disk.folder(session)
    functions = manifest.functions(APP)
    with ThreadPoolExecutor() as meanwhile:
        building = meanwhile.submit(programs.build, functions, session.scratch / "programs")
        node = session.node(APP, state=stores / "sure")
    plain = services.start(session, functions, building.result(), stores / "tcp")
    mesh = services.start(session, functions, building.result(), stores / "mesh", meshed=True)
    together = [
        Shop("SURE", node.port, [node.process.pid]),
        Shop("processes", plain.ports["/"], plain.pids),
        Shop("processes with sidecars", mesh.ports["/"], mesh.pids),
    ]
    if os.geteuid():
        print("Leaving out the shop on two nodes: network namespaces need root.", file=sys.stderr)
        return together, []
    return together, split.start_shops(session, APP, building.result(), stores)


def rows_of(sure: Trial, rivals: Sequence[Trial], targets: Mapping[str, int]) -> list[Row]:
    rows = []
    for figure in FIGURES:
        unit = wrk.RATE if figure == "throughput" else MICROSECONDS
        is_named = figure == "throughput" and sure.clients == max(CLIENTS)
        detail = f", {figure}, {sure.clients} client{'s' * (sure.clients > 1)}"
        for (name, target), rival in zip(targets.items(), rivals, strict=True):
            pair = (sure.figures[figure], [rival.figures[figure]])
            rows.append(
                Row(name, unit, *pair, target) if is_named else Row(name + detail, unit, *pair)
            )
    return rows


def declare(session: Session) -> list[Row]:
    """Online Boutique under its public load mix, beside the same handlers as processes that speak
    HTTP (boutique-tcp), and those with nginx sidecars (boutique-mesh); as root, also split
    over two nodes beside that mesh (boutique-two-nodes). The rows of just those
    names are throughput at 512 clients."""
    most_files = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    shops, apart = start_shops(session)
    load = programs.load_generator("boutique")
    generator = Generator(load, *((150, 400) if session.quick else (500, 1600)))
    # Starts the instances and fills the pools of connections. A few clients soon reach a checkout.
    for shop in shops + apart:
        for clients in (16, max(CLIENTS)):
            Generator(load, warm_up_ms=0, ms=300).run(shop, clients, seed=0)

    def trials(counts: Sequence[int]) -> list[list[Trial]]:
        return [[Trial(generator, shop, clients) for shop in shops] for clients in counts]

    def draw() -> None:
        for trial in sum(between, []):
            trial.measure()
        curve.draw(sum(in_rows + between, []), session.options.curve, session.scratch)

    in_rows, between = trials(CLIENTS), trials(() if session.quick else CURVE_CLIENTS)
    session.after_rounds = draw
    rows = [row for sure, *rivals in in_rows for row in rows_of(sure, rivals, TARGETS)]
    for clients in (min(CLIENTS), max(CLIENTS)) if apart else ():
        sure, mesh = (Trial(generator, shop, clients) for shop in apart)
        rows += rows_of(sure, [mesh], SPLIT_TARGETS)
    return rows


runner.run("boutique", declare, add_options)
