"""Draws throughput and latency against the number of clients."""

from collections.abc import Sequence
from pathlib import Path

from harness.session import output_of

from .trials import Trial

COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7")  # distinct to colour-blind readers too
POINTS = (7, 5, 9, 13)
PANELS = (  # a figure, its title, and what to multiply it by
    ("throughput", "Throughput (requests/s)", 1),
    ("p50", "Median latency (ms)", 1e-3),
    ("p99", "99th percentile (ms)", 1e-3),
)
SCRIPT = """
set terminal svg size 1260,400 dynamic font "sans-serif,13" background "white"
set output '{output}'
set multiplot layout 1,{panel_count}
set logscale x 2
set xrange [{fewest}/1.3:{most}*1.3]
set xtics nomirror font ",11" ({ticks})
set ytics nomirror
set xlabel "clients"
set border 3 linecolor "#555555"
set grid ytics linetype 1 linecolor "#e4e4e4"
set errorbars small
{panels}
"""


def draw(trials: Sequence[Trial], output: Path, scratch: Path) -> None:
    """A point is the median of its runs, and its bar goes from the lowest to the highest."""
    counts = sorted({trial.clients for trial in trials})
    script = scratch / "curve.gnuplot"
    script.write_text(
        SCRIPT.format(
            output=str(output).replace("'", "''"),
            panel_count=len(PANELS),
            fewest=counts[0],
            most=counts[-1],
            ticks=", ".join(map(str, counts)),
            panels="\n".join(_panel(trials, *panel) for panel in PANELS),
        )
    )
    output_of("gnuplot", script)


def _panel(trials: Sequence[Trial], figure: str, title: str, scale: float) -> str:
    plots, data = [], []
    shops = dict.fromkeys(trial.shop for trial in trials)
    for shop, colour, point in zip(shops, COLOURS, POINTS, strict=True):
        style = f"linecolor '{colour}' linewidth 2 pointtype {point} pointsize 0.5"
        plots.append(f"'-' with yerrorlines {style} title '{shop.name}'")
        for trial in sorted(trials, key=lambda trial: trial.clients):
            if trial.shop is shop:
                each = trial.figures[figure]
                values = (each.median, min(each.samples), max(each.samples))
                data.append(f"{trial.clients} {' '.join(str(v * scale) for v in values)}")
        data.append("e")
    if figure == "throughput":
        axis = "set yrange [0:*]; set key top left reverse Left samplen 2"
    else:
        axis = "set yrange [*:*]; set logscale y; unset key"
    return "\n".join([f"set title '{title}'", axis, f"plot {', '.join(plots)}", *data])
