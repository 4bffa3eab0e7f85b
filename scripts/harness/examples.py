"""The examples' own load generators, which also check results."""

from pathlib import Path
from types import ModuleType


def generator_of(app: Path) -> ModuleType:
    """An import would leave a cache in the app's folder, which then looks changed."""
    source = app / "load.py"
    module = ModuleType(f"{app.name}_load")
    module.__file__ = str(source)
    exec(compile(source.read_text(), source, "exec"), vars(module))
    return module
