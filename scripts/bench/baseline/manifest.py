"""What the baselines need to know from an app's own manifest."""

from dataclasses import dataclass
from pathlib import Path

import yaml  # type: ignore[import]


@dataclass(frozen=True)
class Function:
    app: Path
    name: str
    sources: list[str]
    libs: list[str]
    calls: list[str]
    env: dict[str, str]
    has_store: bool
    route: str | None
    topics: list[str]


def functions(app: Path) -> list[Function]:
    manifest = yaml.safe_load((app / "sure.yaml").read_text())
    return [
        Function(
            app,
            name,
            sources=_as_list(keys["source"]),
            libs=_as_list(keys.get("libs", [])),
            calls=_as_list(keys.get("calls", [])),
            env={key: str(value) for key, value in keys.get("env", {}).items()},
            has_store=keys.get("store", False),
            route=keys.get("route"),
            topics=_as_list(keys.get("topics", [])),
        )
        for name, keys in manifest["functions"].items()
    ]


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
