"""What the baselines need to know from the shop's own manifest."""

from dataclasses import dataclass

import yaml  # type: ignore[import]
from harness.node import ROOT

APP = ROOT / "unikraft-apps/boutique"


@dataclass(frozen=True)
class Function:
    name: str
    sources: list[str]
    libs: list[str]
    calls: list[str]
    env: dict[str, str]
    has_store: bool
    is_front: bool


def functions() -> list[Function]:
    manifest = yaml.safe_load((APP / "sure.yaml").read_text())
    return [
        Function(
            name,
            sources=_as_list(keys["source"]),
            libs=_as_list(keys.get("libs", [])),
            calls=_as_list(keys.get("calls", [])),
            env={key: str(value) for key, value in keys.get("env", {}).items()},
            has_store=keys.get("store", False),
            is_front=keys.get("route") == "/",
        )
        for name, keys in manifest["functions"].items()
    ]


def _as_list(value: str | list[str]) -> list[str]:
    return [value] if isinstance(value, str) else value
