"""extensions.py PACKAGES: refuses the packages that cannot do without their native extensions.

fetch.py has removed those. No metadata says whether one is only an accelerator, so this imports the
package and watches. That runs its code, and so happens in the sandbox.
"""

import contextlib
import csv
import importlib
import io
import re
import signal
import sys
from pathlib import Path, PurePosixPath

PATIENCE = 120  # seconds


class Witness:
    """The last finder of all, which so hears of each module that is missing."""

    def __init__(self) -> None:
        self.missed: set[str] = set()

    def find_spec(self, name: str, *_: object) -> None:
        self.missed.add(name)


def module_of(path: PurePosixPath) -> str:
    return ".".join((*path.parent.parts, path.name.partition(".")[0])).removesuffix(".__init__")


def missed_by(module: str) -> set[str] | None:
    """What a module looked for and did without; None if it could not be imported."""
    witness = Witness()
    sys.meta_path.append(witness)
    try:
        with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
            importlib.import_module(module)
    except BaseException:
        return None
    finally:
        sys.meta_path.remove(witness)
    return witness.missed


def needed_extension(packages: Path, files: list[PurePosixPath]) -> str | None:
    sources = {module_of(path): path for path in files if path.suffix == ".py"}
    # Cython and mypyc leave the source beside what they have made of it.
    extensions = {module_of(path) for path in files if path.suffix == ".so"} - sources.keys()
    extensions = {name for name in extensions if not name.endswith("__mypyc")}
    if not extensions:
        return None
    short = "|".join(re.escape(name.rpartition(".")[2]) for name in extensions)
    mention = re.compile(rf"^.*\b(import|from)\b.*\b({short})\b".encode(), re.MULTILINE)
    tops = sorted(name for name in sources if "." not in name and not name.startswith("_"))
    users = (
        name for name, path in sources.items() if mention.search((packages / path).read_bytes())
    )

    outcomes = [missed_by(name) for name in tops]
    if None not in outcomes and (
        any(extensions & (missed or set()) for missed in outcomes)
        or any(extensions & (missed_by(name) or set()) for name in users)
    ):
        return None
    return min(extensions, key=len)


def main(packages: Path) -> None:
    signal.alarm(PATIENCE)
    sys.path.append(str(packages))
    complaints = []
    for record in sorted(packages.glob("*.dist-info/RECORD")):
        with record.open(encoding="utf-8", newline="") as rows:
            files = [PurePosixPath(row[0]) for row in csv.reader(rows) if row and row[0][0] != "."]
        # Another package may have imported this one already, out of the witness's sight.
        for name in {module_of(path) for path in files} & (sys.modules.keys() - STANDARD):
            del sys.modules[name]
        if extension := needed_extension(packages, files):
            name = record.parent.name.partition("-")[0]
            complaints.append(
                f"sure: the package {name!r} needs the native extension {extension!r}, which an "
                "image cannot load; use a pure-Python package instead"
            )
    sys.exit("\n".join(complaints) or None)


STANDARD = set(sys.modules)
main(Path(sys.argv[1]))
