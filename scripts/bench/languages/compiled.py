"""The rows of C++ and Rust: what `sure new` makes in each, beside what it makes in C."""

import functools
import json
import os
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path

from harness import apps, hello, memory, wrk
from harness.node import BUILD, Node
from harness.processes import end_instances
from harness.rows import MICROSECONDS, Contender, Row, Unit
from harness.session import Session, output_of
from harness.shared import sharing_runs

LANGUAGES = {"c": "C", "cpp": "C++", "rust": "Rust"}
TARGET = 1 / 1.1
CONNECTIONS = 64
PAUSE_US = 8000  # for the node to replace the blank VM that the last request took

Figures = list[float]  # one for each language


def build_images(folder: Path) -> list[Path]:
    folder.mkdir()
    # Cargo's cache for so short-lived an app should go with it.
    sure = ("env", "-C", folder, f"XDG_CACHE_HOME={folder}", BUILD / "sure")
    for language in LANGUAGES:
        output_of(*sure, "new", language, "--lang", language)
        output_of(*sure, "build", language, "--out", language)
    return [folder / language / "hello.img" for language in LANGUAGES]


def serve(session: Session, name: str, images: Sequence[Path], functions: apps.Functions) -> Node:
    """The functions take the images in turn."""
    folder = session.scratch / name
    folder.mkdir()
    for n, image in enumerate(images):
        os.link(image, folder / f"{n}.img")
    manifest = {
        function: {"binary": f"{n % len(images)}.img", **keys}
        for n, (function, keys) in enumerate(functions.items())
    }
    (folder / "sure.yaml").write_text(json.dumps({"app": name, "functions": manifest}))
    return session.node(folder)


def percentiles(in_turn: Sequence[float], percent: int = 50) -> Figures:
    apart = [sorted(in_turn[n :: len(LANGUAGES)]) for n in range(len(LANGUAGES))]
    return [samples[len(samples) * percent // 100] for samples in apart]


def start_all(node: Node, knock: Path, count: int) -> Figures:
    """The cold starts, and then the memory that is each instance's own."""
    output = output_of(knock, node.port, hello.BODY, count, 1, PAUSE_US)
    times = [float(time) for time in output.split()]
    pids = {row["function"]: row["pid"] for row in node.ask("ps")}
    sizes = [memory.own_mib(pids[f"f{n}"]) for n in range(count)]
    end_instances(node)
    # On a busy machine, the median shows more of the scheduler than of the language.
    return percentiles(times) + percentiles(times, 10) + percentiles(sizes)


def rates(nodes: Sequence[Node], turns: int) -> Figures:
    load = functools.partial(wrk.requests_per_second, connections=CONNECTIONS, seconds=1)
    return percentiles([load(node.port, hello.BODY) for _ in range(turns) for node in nodes])


def contenders(run: Callable[[], Figures], count: int) -> list[Contender]:
    return sharing_runs("", run, *(itemgetter(n) for n in range(count)))


def beside_c(what: str, unit: Unit, all_three: Sequence[Contender]) -> list[Row]:
    for contender, name in zip(all_three, LANGUAGES.values(), strict=True):
        contender.name = name
    c, *others = all_three
    return [Row(f"{other.name}, {what}", unit, other, [c], TARGET) for other in others]


def rows(session: Session) -> list[Row]:
    images = build_images(session.scratch / "compiled")
    each = len(LANGUAGES)
    is_quick = session.quick or session.vmms[0] in ("qemu", "libvirt")
    count = each * (5 if is_quick else 80)
    cold = serve(session, "cold", images, {f"f{n}": {"route": f"/{n}"} for n in range(count)})
    knock = session.compile(Path(__file__).parents[1] / "boot" / "knock.c")
    one = {"f": {"route": "/", "scale": {"min": 1, "max": 1}}}
    busy = [serve(session, f"busy-{image.parent.name}", [image], one) for image in images]

    starts = contenders(lambda: start_all(cold, knock, count), 3 * each)
    loads = contenders(lambda: rates(busy, 1 if session.quick else 3), each)
    return [
        *beside_c("cold start, p50", MICROSECONDS, starts[:each]),
        *beside_c("cold start, p10", MICROSECONDS, starts[each:-each]),
        *beside_c("an instance's own memory", memory.MIB, starts[-each:]),
        *beside_c("one instance", wrk.RATE, loads),
    ]
