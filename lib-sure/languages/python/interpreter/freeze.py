"""freeze.py OUTPUT.c: the standard library and the package `sure`, as a table of bytecode."""

import importlib.util
import marshal
import sys
import sysconfig
from collections.abc import Iterator
from pathlib import Path

STANDARD = Path(sysconfig.get_path("stdlib"))
OWN = Path(__file__).parents[1]
# They need a screen, a compiler or shared libraries.
LEFT_OUT = {
    *("antigravity", "ctypes", "curses", "distutils", "ensurepip", "idlelib", "lib2to3"),
    *("pydoc_data", "ssl", "tkinter", "turtle", "turtledemo", "venv"),
}


def is_wanted(name: str) -> bool:
    return name in sys.stdlib_module_names - LEFT_OUT or name.startswith("_sysconfigdata")


def modules() -> Iterator[tuple[Path, Path]]:
    """Each source, and its path from the top of its library."""
    for path in sorted(STANDARD.rglob("*.py")):
        relative = path.relative_to(STANDARD)
        if is_wanted(relative.parts[0].removesuffix(".py")):
            yield path, relative
    for path in sorted(OWN.glob("sure/*.py")):
        yield path, path.relative_to(OWN)


def main(output: Path) -> None:
    blob, rows = bytearray(), []
    for path, relative in modules():
        is_package = path.stem == "__init__"
        name = ".".join((relative.parent if is_package else relative.with_suffix("")).parts)
        # The interpreter has these already, in a form that needs no loading.
        if sys.modules["_imp"].is_frozen(name):
            continue
        source = importlib.util.decode_source(path.read_bytes())
        code = marshal.dumps(compile(source, f"<frozen {name}>", "exec", dont_inherit=True))
        rows.append(f'{{"{name}", python_bytecode + {len(blob)}, {len(code)}, {is_package:d}}},')
        blob += code
    bytecode = output.with_suffix(".bin")
    bytecode.write_bytes(blob)
    lines = [
        "#include <Python.h>",
        f'__asm__(".pushsection .rodata; python_bytecode: .incbin \\"{bytecode}\\"; .popsection");',
        "extern const unsigned char python_bytecode[];",
        "const struct _frozen python_frozen[] = {",
        *rows,
        "{0}};\n",
    ]
    output.write_text("\n".join(lines))


main(Path(sys.argv[1]))
