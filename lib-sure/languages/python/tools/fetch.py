"""fetch.py APP STATE REQUIREMENTS OUTPUT: copies the packages that a function needs into OUTPUT.

This runs outside the sandbox, with the user's network and pip settings, on a tenant's file. So pip
sees only names, versions and hashes, takes only wheels from the index, and can start no program.
"""

import compileall
import hashlib
import os
import py_compile
import re
import shutil
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

MOST_BYTES = 1 << 20
REQUIREMENT = re.compile(
    r"""[A-Z0-9][\w.-]* \s*  (\[[\w\s.,-]*\])?
        [\s(]* ((===?|[<>]=?|[~!]=) \s* [\w.*+!-]+ [\s,)]*)*
        (;([\w\s.,()<>=!~"'*+]|(?<!\s)-)+?)?
        (\s* (?<=\s) --hash[=\s]sha\d+:[0-9A-F]+)*""",
    re.ASCII | re.IGNORECASE | re.VERBOSE,
)
INCLUSION = re.compile(r"(?:-r\s*|--requirement[=\s]\s*)(.+)")
STARTS_A_PROGRAM = {"subprocess.Popen", "os.exec", "os.posix_spawn", "os.system", "os.fork"}


class Refusal(Exception):
    pass


def read_inside(path: Path, app: Path, state: Path) -> str:
    """Holds the file while it checks, so that a link which changes meanwhile is no way out."""
    found = f"/proc/self/fd/{os.open(path, os.O_PATH)}"
    real = Path(os.readlink(found))
    if not real.is_relative_to(app) or (state.is_relative_to(app) and real.is_relative_to(state)):
        raise Refusal(f"{str(path)!r} leads outside the app's own files; copy it in")
    if not os.path.isfile(found):
        raise Refusal(f"{str(path)!r} is not a plain file")
    with open(found, "rb") as file:
        data = file.read(MOST_BYTES + 1)
    if len(data) > MOST_BYTES:
        raise Refusal(f"{str(path)!r} is over 1 MiB")
    # PowerShell's `pip freeze >` writes UTF-16.
    return data.decode(
        "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace"
    )


def requirements_in(path: Path, app: Path, state: Path, seen: set[Path]) -> Iterator[str]:
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    pending = ""
    for number, text in enumerate([*read_inside(path, app, state).splitlines(), ""], 1):
        pending += re.sub(r"(^|\s)#.*", "", text)
        if pending.endswith("\\"):
            pending = pending[:-1]
            continue
        line, pending = " ".join(pending.split()), ""
        if inclusion := INCLUSION.fullmatch(line):
            yield from requirements_in(path.parent / inclusion[1], app, state, seen)
        elif REQUIREMENT.fullmatch(line):
            yield line
        elif line:
            raise Refusal(
                f"{str(path)!r}, line {number}: {line[:100]!r} is not a package's name and "
                "version; paths, URLs and options are refused. Copy such a package into the "
                "app's folder, and choose an index with `pip config`"
            )


def confine_pip() -> None:
    """--only-binary does not stop a wheel that depends on a URL, which pip would read or build."""
    from pip._internal.exceptions import InstallationError
    from pip._internal.req.req_install import InstallRequirement

    create = InstallRequirement.__init__

    def create_unless_url(self: Any, req: Any, *others: Any, **named: Any) -> None:
        create(self, req, *others, **named)
        if req is None or (req.url and self.match_markers(named.get("extras"))):
            raise InstallationError(f"{req} does not come from the index, so it is refused")

    def forbid_programs(event: str, _: object) -> None:
        if event in STARTS_A_PROGRAM:
            raise PermissionError("no program may run while packages are fetched")

    InstallRequirement.__init__ = create_unless_url
    sys.addaudithook(forbid_programs)


def install(requirements: str, work: Path) -> Path:
    try:
        from pip._internal.cli.main import main as pip
    except ImportError:
        raise Refusal("requirements.txt needs pip; 'apt install python3-pip'") from None
    confine_pip()
    os.chdir(work)  # where no name can be taken for a file's
    Path("requirements.txt").write_text(requirements)
    target = work / "packages"
    options = "--quiet --no-input --disable-pip-version-check --root-user-action=ignore --no-user"
    options += " --no-compile --no-warn-conflicts --only-binary=:all: -r requirements.txt"
    if pip(["install", *options.split(), "--target", str(target)]):
        raise Refusal(
            "pip could not fetch requirements.txt. Each package must have a wheel, since no "
            "setup.py is run; copy a pure-Python one that has none into the app's folder"
        )
    target.mkdir(exist_ok=True)
    shutil.rmtree(target / "bin", ignore_errors=True)
    # Their packages' RECORD files still list them, for stage.py.
    for library in (*target.rglob("*.so"), *target.rglob("*.so.[0-9]*")):
        library.unlink()
    unchecked = py_compile.PycInvalidationMode.UNCHECKED_HASH
    compileall.compile_dir(target, quiet=2, stripdir=str(target), invalidation_mode=unchecked)
    return target


def pip_settings() -> list[object]:
    """Read without pip, which is slow to import. Another index may have other packages."""
    own = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "pip/pip.conf")
    files = ("/etc/pip.conf", "/etc/xdg/pip/pip.conf", Path.home() / ".pip/pip.conf", own)
    files += (os.environ.get("PIP_CONFIG_FILE", own),)
    return [
        *sorted(item for item in os.environ.items() if item[0].startswith("PIP_")),
        *(Path(file).read_bytes() for file in files if os.access(file, os.R_OK)),
    ]


def cached(requirements: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "sure", "python")
    key = repr((requirements, pip_settings(), sys.implementation.cache_tag))
    folder = home / hashlib.sha256(key.encode()).hexdigest()[:32]
    if not folder.exists():
        home.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home) as work:
            fresh = install(requirements, Path(work))
            try:
                fresh.rename(folder)
            except OSError:
                if not folder.exists():  # else another build was quicker
                    raise
    return folder


def main(app: str, state: str, path: str, output: str) -> None:
    try:
        lines = list(requirements_in(Path(path), Path(app), Path(state or "/proc"), set()))
        if lines:
            shutil.copytree(cached("\n".join(lines)), output, copy_function=shutil.copyfile)
    except (Refusal, OSError, RecursionError) as error:
        sys.exit(f"sure: {error}")


main(*sys.argv[1:])
