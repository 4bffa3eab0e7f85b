"""The build benchmark."""

import argparse
import http.client
import shutil
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from harness import runner
from harness.node import BUILD, PATIENCE
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session, output_of

from . import subjects
from .subjects import Subject
from .tools import Tools

MILLISECONDS = Unit("ms", more_is_better=False)
TARGET = 1 / 1.5
POLL_SECONDS = 0.002  # more often would take a core from the compiler
SETTLE_SECONDS = 0.05  # for the old version to end, and the node to have a blank VM again
TIMES = 10

SMALL = {
    "c": subjects.one_function("C", "c", "hello.c"),
    "boutique": subjects.boutique(),
    "cpp": subjects.one_function("C++", "cpp", "hello.cpp"),
    "rust": subjects.one_function("Rust", "rust", "src/lib.rs"),
    "python": subjects.one_function("Python", "python", "hello.py"),
}
LARGE = {
    "functions": (subjects.many_functions, 100),
    "sources": (subjects.many_sources, 1000),
    "files": (subjects.many_files, 10_000),
}


def timed(
    name: str, work: Callable[[], object], before: Callable[[], object], repeats: int = 1
) -> Contender:
    def once() -> float:
        before()
        start = time.perf_counter()
        work()
        return (time.perf_counter() - start) * 1000

    return Contender(name, lambda: statistics.median(once() for _ in range(repeats)))


def copy_of(subject: Subject, home: Path) -> Path:
    home.mkdir(parents=True)
    subject.lay_out(home / "app")
    return home / "app"


def builds(subject: Subject, home: Path, repeats: int) -> list[Contender]:
    """From clean, with nothing changed, and after an edit; the first must be measured first."""
    folder, state = copy_of(subject, home), home / "state"
    marks = [subject.words]

    def build() -> None:
        sure = ("env", f"XDG_CACHE_HOME={state}", BUILD / "sure")
        output_of(*sure, "build", folder, "--state", state)

    def check() -> None:
        (image,) = state.glob(f"images/*/{subject.function}.img")
        if marks[-1].encode() not in image.read_bytes():
            raise BenchError(f"the image of {subject.name} lacks the last edit")

    def checked(contender: Contender) -> Contender:
        def measure() -> float:
            milliseconds = contender.measure()
            check()
            return milliseconds

        return Contender(contender.name, measure)

    return [
        checked(timed("SURE", build, lambda: shutil.rmtree(state, ignore_errors=True))),
        checked(timed("SURE", build, lambda: None, repeats)),
        checked(timed("SURE", build, lambda: marks.append(subject.edit(folder)), repeats)),
    ]


def watching(session: Session, subject: Subject, home: Path, repeats: int) -> Contender:
    folder = copy_of(subject, home)
    node = session.node(folder, "--watch", env={"XDG_CACHE_HOME": str(home)})

    def edit_and_wait() -> None:
        mark, deadline = subject.edit(folder).encode(), time.monotonic() + PATIENCE
        with closing(http.client.HTTPConnection(node.host, node.port, PATIENCE)) as client:
            while True:
                client.request("GET", "/")
                reply = client.getresponse()
                body = reply.read()
                if reply.status != 200 or subject.words.encode() not in body:
                    raise BenchError(f"{subject.name} answered {reply.status}: {body[:100]!r}")
                if mark in body:
                    return
                if time.monotonic() > deadline:
                    raise BenchError(f"{subject.name} never served the edit")
                time.sleep(POLL_SECONDS)

    def settle() -> None:
        node.request()
        time.sleep(SETTLE_SECONDS)

    return timed("SURE", edit_and_wait, settle, repeats)


def rows_of(session: Session, subject: Subject, repeats: int) -> list[Row]:
    home = session.scratch / subject.name.replace(",", "")
    tools = Tools(subject, copy_of(subject, home / "tools"))
    everything = timed("the tools, on every file", tools.build_all, tools.clean)
    one_file = timed(
        "the tools, on one file", tools.build_edit, lambda: subject.edit(tools.folder), repeats
    )
    clean, unchanged, edited = builds(subject, home / "build", repeats)
    reply = watching(session, subject, home / "watch", repeats)
    return [
        Row(f"{subject.name}: build from clean", MILLISECONDS, clean, [everything]),
        Row(f"{subject.name}: nothing changed", MILLISECONDS, unchanged, [one_file]),
        Row(f"{subject.name}: build after an edit", MILLISECONDS, edited, [one_file]),
        Row(f"{subject.name}: edit to new reply", MILLISECONDS, reply, [one_file], TARGET),
    ]


def growth(session: Session, make: Callable[[int], Subject], size: int) -> list[Row]:
    """Growth is linear if the whole takes no longer than ten of a tenth."""
    tenth = make(size // TIMES)
    small, large = rows_of(session, tenth, 1), rows_of(session, make(size), 1)

    def tenfold(part: Contender) -> Contender:
        return Contender(f"{TIMES} times {tenth.name}", lambda: TIMES * part.measure())

    return large + [
        Row(f"{whole.name}, growth", MILLISECONDS, whole.sure, [tenfold(part.sure)], 0.9)
        for whole, part in zip(large, small, strict=True)
    ]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=(*SMALL, *LARGE), nargs="+", help="just these apps")


def declare(session: Session) -> list[Row]:
    """`sure build`, and a saved edit's first reply under --watch, beside the compiler and linker
    alone with the same flags. --quick has only the function in C."""
    rows = []
    for name in session.options.only or (["c"] if session.quick else [*SMALL, *LARGE]):
        if name in SMALL:
            rows += rows_of(session, SMALL[name], 3)
        else:
            rows += growth(session, *LARGE[name])
    return rows


runner.run("build", declare, add_options)
