"""The apps that get built, and the edit that each one gets."""

import json
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from harness.node import BUILD, ROOT
from harness.session import output_of

_editions = count()


@dataclass
class Subject:
    name: str
    lay_out: Callable[[Path], object]  # creates the folder
    source: str  # the file to edit, which only one function uses
    function: str = "hello"
    words: str = "Hello"  # in that file, and in the reply to /

    def edit(self, folder: Path) -> str:
        """Saves the file, and returns what only the new version's reply holds."""
        path, mark = folder / self.source, f"{self.words} #{next(_editions)}#"
        path.write_text(re.sub(rf"{self.words}( #\d+#)?", mark, path.read_text(), count=1))
        return mark


def _new(folder: Path, language: str = "c") -> None:
    output_of("env", "-C", folder.parent, BUILD / "sure", "new", folder.name, "--lang", language)


def one_function(name: str, language: str, source: str) -> Subject:
    return Subject(name, lambda folder: _new(folder, language), source)


def boutique() -> Subject:
    def lay_out(folder: Path) -> None:
        shutil.copytree(ROOT / "unikraft-apps/boutique", folder)

    return Subject("Boutique", lay_out, "frontend/layout.c", "frontend", "A demonstration shop")


def _write_manifest(folder: Path, hello: Mapping[str, Any], others: Mapping[str, Any]) -> None:
    functions = {"hello": {"source": "hello.c", "route": "/", **hello}, **others}
    (folder / "sure.yaml").write_text(json.dumps({"app": folder.name, "functions": functions}))


def many_functions(size: int) -> Subject:
    def lay_out(folder: Path) -> None:
        _new(folder)
        for n in range(1, size):
            text = (folder / "hello.c").read_text().replace("Hello", f"Number {n}")
            (folder / f"f{n}.c").write_text(text)
        _write_manifest(folder, {}, {f"f{n}": {"source": f"f{n}.c"} for n in range(1, size)})

    return Subject(f"{size:,} functions", lay_out, "hello.c")


def many_sources(size: int) -> Subject:
    def lay_out(folder: Path) -> None:
        _new(folder)
        for n in range(1, size):
            (folder / f"s{n}.c").write_text(f"int add{n}(int a) {{ return a + {n}; }}\n")
        _write_manifest(folder, {"source": ["hello.c", *(f"s{n}.c" for n in range(1, size))]}, {})

    return Subject(f"{size:,} sources", lay_out, "hello.c")


def many_files(size: int) -> Subject:
    def lay_out(folder: Path) -> None:
        _new(folder)
        for n in range(size):
            path = folder / f"static/{n // 100}/{n}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{n:1000}")
        _write_manifest(folder, {"files": ["static"]}, {})

    return Subject(f"{size:,} bundled files", lay_out, "hello.c")
