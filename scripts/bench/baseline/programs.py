"""Builds a load generator, and each of an app's functions as an ordinary program."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.node import BUILD, ROOT
from harness.session import output_of

from .manifest import Function

RULES = Path(__file__).with_suffix(".mk")
OUT = BUILD / "baseline"
PLATFORM = OUT / "platform.o"


def load_generator(benchmark: str) -> Path:
    """From the benchmark's folder `load`."""
    _make(program := OUT / f"{benchmark}-load")
    return program


def build(functions: Sequence[Function], folder: Path) -> dict[str, Path]:
    """Returns each function's program."""
    objects = {
        function.name: [
            OUT / "handlers" / function.app.relative_to(ROOT) / f"{source}.o"
            for source in function.sources
        ]
        for function in functions
    }
    _make(PLATFORM, *sum(objects.values(), []))
    folder.mkdir()
    for function in functions:
        libs = [f"-l{name}" for name in (*function.libs, "z", "sqlite3", "m")]  # png needs z
        program = folder / function.name
        output_of("gcc", "-static", "-o", program, *objects[function.name], PLATFORM, *libs)
    return {function.name: folder / function.name for function in functions}


def _make(*targets: Path) -> None:
    # Under `make bench`, the outer make's job server is closed to us.
    make = ("env", "-u", "MAKEFLAGS", "make", "--silent", "--no-builtin-rules")
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    output_of(*make, jobs, "-C", ROOT, "-f", RULES, f"O={BUILD}", *targets)
