"""Builds a load generator or a peer, and each of an app's functions as an ordinary program."""

import os
from collections.abc import Sequence
from pathlib import Path

from harness.node import BUILD, ROOT
from harness.session import output_of

from .manifest import Function

RULES = Path(__file__).with_suffix(".mk")
OUT = BUILD / "baseline"
GRPC_LINK = OUT / "grpc.link"
BUILD_PATIENCE = 900  # seconds; a first build fetches and compiles crates


def load_generator(benchmark: str) -> Path:
    """From the benchmark's folder `load`."""
    return made(f"{benchmark}-load")[0]


def made(*names: str) -> list[Path]:
    """Programs that programs.mk has rules for."""
    programs = [OUT / name for name in names]
    _make(*programs)
    return programs


def build(functions: Sequence[Function], folder: Path, *, grpc: bool = False) -> dict[str, Path]:
    """Returns each function's program. They call each other by HTTP, or else by gRPC."""
    platform = OUT / f"platform-{'grpc' if grpc else 'http'}.o"
    linker, last = ("g++", f"@{GRPC_LINK}") if grpc else ("gcc", "-static")
    objects = {
        function.name: [
            OUT / "handlers" / function.app.relative_to(ROOT) / f"{source}.o"
            for source in function.sources
        ]
        for function in functions
    }
    _make(platform, *[GRPC_LINK] * grpc, *sum(objects.values(), []))
    folder.mkdir()
    for function in functions:
        libs = [f"-l{name}" for name in (*function.libs, "z", "sqlite3", "m")]  # png needs z
        program = folder / function.name
        output_of(linker, "-o", program, *objects[function.name], platform, *libs, last)
    return {function.name: folder / function.name for function in functions}


def _make(*targets: Path) -> None:
    # Under `make bench`, the outer make's job server is closed to us.
    make = ("env", "-u", "MAKEFLAGS", "make", "--silent", "--no-builtin-rules")
    jobs = f"-j{len(os.sched_getaffinity(0))}"
    output_of(*make, jobs, "-C", ROOT, "-f", RULES, f"O={BUILD}", *targets, timeout=BUILD_PATIENCE)
