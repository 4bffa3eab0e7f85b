"""The placement benchmark."""

from pathlib import Path

from harness import runner
from harness.node import ROOT
from harness.rows import Contender, Row, Unit
from harness.session import COMPILER, Session, output_of

AGENT = ROOT / "hypervisor-agent"
FIGURES = (
    ("time", Unit("ms", False)),
    ("distance from a fair share", Unit("cores", False)),
    ("utilisation", Unit("%", True)),
)
MU_MILLISECONDS = 500  # as its paper reports for the smaller cluster


def declare(session: Session) -> list[Row]:
    """The node's own placement code, on clusters with less than their functions want."""
    program = session.scratch / "simulate"
    sources = [
        Path(__file__).parent / "simulate.c",
        AGENT / "node/cluster/packing.c",
        ROOT / "lib-host/host/host.c",
    ]
    output_of(*COMPILER, f"-I{AGENT}", f"-I{ROOT}/lib-host", *sources, "-lm", "-o", program)

    def contenders(name: str, *arguments: object) -> list[Contender]:
        latest: list[float] = []

        def figure(index: int) -> Contender:
            def measure() -> float:
                if not index or not latest:
                    latest[:] = map(float, output_of(program, name, *arguments).split())
                return latest[index]

            return Contender(name, measure)

        return [figure(index) for index in range(len(FIGURES))]

    rows = []
    for functions, nodes, cases in ((300, 40, 20 if session.quick else 500), (10_000, 1000, 1)):
        ours, theirs = (contenders(name, functions, nodes, cases) for name in ("drf", "first-fit"))
        for (title, unit), sure, rival in zip(FIGURES, ours, theirs, strict=True):
            rows.append(
                Row(f"{functions:,} functions on {nodes:,} nodes: {title}", unit, sure, [rival])
            )
    published = Contender("Mu, as published", lambda: MU_MILLISECONDS)
    return [Row(f"{rows[0].name}, beside Mu", rows[0].unit, rows[0].sure, [published], 10), *rows]


runner.run("placement", declare)
