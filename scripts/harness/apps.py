"""Apps that a script lays out as it runs: many functions, all made of one source file."""

import json
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .node import BUILD
from .session import output_of

Functions = Mapping[str, Mapping[str, Any]]  # each one's manifest keys, bar its code
# An app that always has an instance, which shows how a node runs them.
WITNESS: Mapping[str, Functions] = {"witness": {"f": {"route": "/", "scale": {"min": 1}}}}


def _write_manifest(folder: Path, functions: Functions) -> None:
    (folder / "sure.yaml").write_text(json.dumps({"app": folder.name, "functions": functions}))


def lay_out(
    scratch: Path, source: Path, apps: Mapping[str, Functions], beside: Sequence[Path] = ()
) -> list[Path]:
    """Returns the apps' folders. The source is compiled only once."""
    built = scratch / source.stem
    built.mkdir()
    for file in (source, *beside):
        shutil.copy(file, built)
    _write_manifest(built, {"only": {"source": source.name}})
    output_of(BUILD / "sure", "build", built, "--out", built)
    for app, functions in apps.items():
        (scratch / app).mkdir()
        shutil.copy(built / "only.img", scratch / app)
        _write_manifest(
            scratch / app,
            {name: {"binary": "only.img", **keys} for name, keys in functions.items()},
        )
    return [scratch / app for app in apps]
