"""Prints measured rows, for people or for programs."""

import json
import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from .rows import Contender, Row

COLUMNS = ("", "unit", "SURE", "spread", "baseline", "", "spread", "ratio", "target")
ALIGNMENT = "<<>><>>><"


def as_json(rows: Sequence[Row]) -> str:
    objects = [
        {
            "name": row.name,
            "unit": row.unit.name,
            "value": row.sure.median,
            "baseline": row.baseline.name,
            "baseline_value": row.baseline.median,
            "ratio": row.ratio,
        }
        for row in rows
    ]
    return json.dumps(objects, indent=2)


def as_table(rows: Sequence[Row], setup: str) -> str:
    table = [COLUMNS, *map(_cells, rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    layout = "  ".join(f"{{:{a}{width}}}" for a, width in zip(ALIGNMENT, widths, strict=True))
    return "\n".join(
        [
            f"{_processor()}; unless a row says otherwise, back end {setup}",
            f"Median of {len(rows[0].sure.samples)} rounds; spread is lowest to highest."
            " A ratio above 1 favours SURE.",
            "",
            *(layout.format(*cells).rstrip() for cells in table),
        ]
    )


def _cells(row: Row) -> tuple[str, ...]:
    return (
        row.name,
        row.unit.name,
        *_median_and_spread(row.sure),
        row.baseline.name,
        *_median_and_spread(row.baseline),
        _figure(row.ratio),
        _verdict(row),
    )


def _median_and_spread(contender: Contender) -> tuple[str, str]:
    low, high = min(contender.samples), max(contender.samples)
    return _figure(contender.median), f"{_figure(low)}-{_figure(high)}"


def _verdict(row: Row) -> str:
    if row.target is None:
        return ""
    return f"{row.target:.3g} {'met' if row.ratio >= row.target else 'MISSED'}"


def _figure(value: float) -> str:
    """Three significant digits, with no exponent."""
    decimals = 2 - math.floor(math.log10(value))
    return f"{round(value, decimals):,.{max(decimals, 0)}f}"


def _processor() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else 'unknown CPU'}, {len(os.sched_getaffinity(0))} CPUs"
