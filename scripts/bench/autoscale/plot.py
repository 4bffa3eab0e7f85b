"""Draws one run against time."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from harness.session import output_of

STEP = 0.5  # seconds
SCRIPT = """
set terminal svg size 1100,620 dynamic font "sans-serif,13" background "white"
set output '{output}'
$load << e
{load}
e
$fleet << e
{fleet}
e
set multiplot layout 3,1
set lmargin 9
set xrange [0:{seconds}]
set yrange [0:*]
set border 3 linecolor "#555555"
set tics nomirror
set grid ytics linetype 1 linecolor "#e4e4e4"
set key outside top center horizontal
set style data steps
set ytics 1000
plot $load using 1:2 linecolor "#555555" title "requests a second"
set ytics 4
plot $fleet linecolor "#0072b2" title "instances", \
    {fixed} dashtype 2 linecolor "#d55e00" title "fixed fleet"
set ytics 25
set xlabel "seconds"
plot $load using 1:3 linecolor "#0072b2" title "p99 latency (ms)", \
    {slo} dashtype 2 linecolor "#d55e00" title "SLO"
"""


def draw(
    output: Path,
    scratch: Path,
    requests: Sequence[tuple[float, float]],
    fleet: Sequence[tuple[float, int]],
    *,
    fixed: int,
    slo: float,
) -> None:
    steps = defaultdict(list)
    for due, latency in requests:
        steps[due // STEP].append(latency)
    load = (
        f"{step * STEP} {len(each) / STEP} {1e3 * sorted(each)[math.ceil(0.99 * len(each)) - 1]}"
        for step, each in sorted(steps.items())
    )
    changes = [
        now for now, before in zip(fleet, [(0, -1), *fleet], strict=False) if now[1] != before[1]
    ]
    script = scratch / "autoscale.gnuplot"
    script.write_text(
        SCRIPT.format(
            output=str(output).replace("'", "''"),
            load="\n".join(load),
            fleet="\n".join(f"{when} {count}" for when, count in [*changes, fleet[-1]]),
            seconds=math.ceil(requests[-1][0]),
            fixed=fixed,
            slo=1e3 * slo,
        )
    )
    output_of("gnuplot", script)
