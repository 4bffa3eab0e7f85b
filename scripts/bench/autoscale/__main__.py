"""The autoscaling benchmark."""

import argparse
import itertools
import math
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

from harness import apps, runner
from harness.rows import Contender, Row, Unit
from harness.session import Session

from . import load, plot

SLO = 0.05
HANDLER_SECONDS = 0.02
CONCURRENCY = 4
# One fewer could never work a queue off.
FIXED_FLEET = math.floor(load.BURST_RATE * HANDLER_SECONDS / CONCURRENCY) + 1
LOOK_SECONDS = 0.05


class Fleet:
    """A node with one function, which is given the same load each time."""

    def __init__(self, session: Session, name: str, scale: dict[str, Any]) -> None:
        function = {"route": "/", "concurrency": CONCURRENCY, "scale": scale}
        (session.scratch / name).mkdir()
        source = Path(__file__).parent / "waiter.c"
        self.node = session.node(
            apps.lay_out(session.scratch / name, source, {name: {"f": function}})
        )
        self.times = load.arrivals(10 if session.quick else 120, session.options.seed)
        self.latencies: list[float] = []
        self.counts: list[tuple[float, int]] = []
        self.inside = Contender(name, self._inside_slo)
        self.used = Contender(name, self._instance_seconds)

    def _run(self) -> None:
        if self.latencies:
            return
        start = time.monotonic() + 0.3
        with ProcessPoolExecutor(1) as apart:
            playing = apart.submit(load.play, self.node.port, self.times, start)
            time.sleep(max(start - time.monotonic(), 0))
            while not playing.done():
                self.counts.append((time.monotonic() - start, len(self.node.ask("ps"))))
                time.sleep(LOOK_SECONDS)
            self.latencies = playing.result()

    def _inside_slo(self) -> float:
        self._run()
        return 100 * sum(latency <= SLO for latency in self.latencies) / len(self.latencies)

    def _instance_seconds(self) -> float:
        self._run()
        return sum(
            (end - begin) * count for (begin, count), (end, _) in itertools.pairwise(self.counts)
        )


def declare(session: Session) -> list[Row]:
    """Poisson arrivals with tenfold bursts, for a handler that waits. A 503 is a miss."""
    scaled = Fleet(session, "scaled", {"max": 32, "slo": f"{SLO}s"})
    fixed = Fleet(session, f"fixed-{FIXED_FLEET}", {"min": FIXED_FLEET, "max": FIXED_FLEET})

    def draw() -> None:
        requests = list(zip(scaled.times, scaled.latencies, strict=True))
        plot.draw(
            session.options.plot,
            session.scratch,
            requests,
            scaled.counts,
            fixed=FIXED_FLEET,
            slo=SLO,
        )

    if session.options.plot:
        session.after_rounds = draw
    goal = Contender("every request", lambda: 100)
    return [
        Row("inside the SLO", Unit("%", True), scaled.inside, [goal], target=0.99),
        Row(
            "inside the SLO, beside the fixed fleet", Unit("%", True), scaled.inside, [fixed.inside]
        ),
        Row("instances used", Unit("instance-s", False), scaled.used, [fixed.used], target=2),
    ]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--seed", type=int, default=1, help="of the arrivals and the bursts")
    parser.add_argument("--plot", type=runner.path, metavar="FILE", help="draw the run, as SVG")


runner.run("autoscale", declare, add_options, most_rounds=1)
