"""stage.py ROOT OUTPUT ENTRY SOURCE...: lays out a function's modules and bytecode under ROOT.

It runs in the sandbox, in the app's folder. OUTPUT is the build's own folder, to stay out of.
"""

import os
import py_compile
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

# sure/_start.py reads these.
PACKAGES = "site-packages"
ENTRY = "sure-entry.txt"

USES_FLASK = re.compile(rb"^(from|import) flask\b", re.MULTILINE)
NOT_MODULES = {"__pycache__", "node_modules", PACKAGES}


def locate(source: Path) -> tuple[Path, str]:
    """The folder that it is imported from, and its name there."""
    names = [] if source.stem == "__init__" and source.parent != Path() else [source.stem]
    folder = source.parent
    while folder != Path() and (folder / "__init__.py").exists():
        names.insert(0, folder.name)
        folder = folder.parent
    if any("." in name for name in names):
        sys.exit(f"sure: {str(source)!r} cannot be imported, for the dot in its name; rename it")
    if names[0] in {*sys.stdlib_module_names, "sure"}:
        sys.exit(f"sure: {str(source)!r} would be hidden by the module {names[0]}; rename it")
    return folder, ".".join(names)


def modules_below(top: Path, output: str) -> Iterator[Path]:
    for folder, folders, files in os.walk(top):
        folders[:] = [
            name
            for name in folders
            if name not in NOT_MODULES
            and not name.startswith(".")
            and not os.path.exists(f"{folder}/{name}/pyvenv.cfg")
            and os.path.abspath(f"{folder}/{name}") != output
        ]
        paths = (Path(folder, name) for name in files if name.endswith(".py"))
        yield from (path for path in paths if path.is_file())


def add(source: Path, root: Path, is_listed: bool) -> None:
    copy = root / source
    copy.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, copy)
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    try:
        py_compile.compile(str(copy), dfile=str(source), doraise=True, invalidation_mode=unchecked)
    except py_compile.PyCompileError as error:
        # Any other may be a stray script. If it is imported, that says what is wrong.
        if is_listed:
            sys.exit(error.msg.rstrip())


def main(root: Path, output: str, entry: str, sources: list[Path]) -> None:
    for source in sources:
        if ".." in source.parts:
            sys.exit(f"sure: {str(source)!r} has a '..'; give its path from the app's folder")
    top, module = locate(sources[0])
    modules = sorted({*sources, *modules_below(top, output)})
    for source in modules:
        add(source, root, source in sources)
    packages = root / PACKAGES
    packages.mkdir(exist_ok=True)
    has_flask = (packages / "flask").exists() and any(
        USES_FLASK.search(source.read_bytes()) for source in modules
    )
    lines = (str(top), module, entry, "flask" if has_flask else "")
    (packages / ENTRY).write_text("\n".join(lines), encoding="utf-8")


main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], [Path(name) for name in sys.argv[4:]])
