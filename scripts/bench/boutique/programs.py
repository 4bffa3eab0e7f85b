"""Builds the load generator, and each of the shop's functions as an ordinary program."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.node import BUILD, ROOT
from harness.session import output_of

from .manifest import APP, Function

RULES = Path(__file__).with_suffix(".mk")
OUT = BUILD / "boutique"
LOAD = OUT / "load"
PLATFORM = OUT / "platform.o"


def build(functions: Sequence[Function], folder: Path) -> dict[str, Path]:
    """Makes LOAD, and returns each function's program."""
    objects = {
        function.name: [
            OUT / "handlers" / APP.relative_to(ROOT) / f"{source}.o" for source in function.sources
        ]
        for function in functions
    }
    _make(LOAD, PLATFORM, *sum(objects.values(), []))
    for function in functions:
        libs = [f"-l{name}" for name in (*function.libs, "sqlite3", "m")]
        program = folder / function.name
        output_of("gcc", "-static", "-o", program, *objects[function.name], PLATFORM, *libs)
    return {function.name: folder / function.name for function in functions}


def _make(*targets: Path) -> None:
    # Under `make bench`, the outer make's job server is closed to us.
    make = ("env", "-u", "MAKEFLAGS", "make", "--silent", "--no-builtin-rules")
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    output_of(*make, jobs, "-C", ROOT, "-f", RULES, f"O={BUILD}", *targets)
