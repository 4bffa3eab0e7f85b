"""The sidecar benchmark. passages.c times the filters alone; the calls benchmark's app, in VMs."""

import json
import re
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from harness import hello, nginx, runner, wrk
from harness.node import BUILD, ROOT, Node
from harness.rows import BenchError, Contender, Row, Unit
from harness.session import Session, output_of

HERE = Path(__file__).parent
CORE = ROOT / "lib-sure/core"
NANOSECONDS = Unit("ns", more_is_better=False)
KIB = Unit("KiB", more_is_better=False)
CONNECTIONS = 64
IN_FLIGHT = 64
USUAL = ("access", "rate", "counters", "metrics")
ALL = ("access", "deny", "rate", "counters", "metrics", "journal")
COMPILER = ("gcc", "-std=gnu11", "-O2", "-flto", "-D_GNU_SOURCE", f"-I{ROOT}/lib-sure")


def build(session: Session, filters: Sequence[str]) -> Path:
    folder = session.scratch / "-".join(("chain", *filters))
    folder.mkdir()
    (folder / "filters.h").write_text("".join(f"FILTER({name})\n" for name in filters))
    sources = [CORE / f"sidecar/{name}.c" for name in ("chain", *filters)]
    sources += [CORE / "tally.c", HERE / "passages.c"]
    output_of(*COMPILER, f"-I{folder}", f"-I{BUILD}", *sources, "-o", folder / "passages")
    return folder / "passages"


def timed(program: Path, ms: int, size: int = 64) -> Contender:
    return Contender("SURE", lambda: float(output_of(program, ms, size).split()[0]))


def weighed(program: Path) -> Contender:
    """The whole program's code and data, and the pages that its calls touch."""
    text, data = map(int, output_of("size", program).splitlines()[1].split()[:2])
    return Contender(
        "SURE", lambda: (text + data + int(output_of(program, 1, 64).split()[1])) / 1024
    )


def in_vms(node: Node, callee: str, ms: int) -> Contender:
    path = f"/calls?ms={ms}&to={callee}&size=64&callers={IN_FLIGHT}"

    def measure() -> float:
        with ThreadPoolExecutor(IN_FLIGHT) as pool:
            replies = list(pool.map(node.request, [path] * IN_FLIGHT))
        if any(reply.status != 200 for reply in replies):
            raise BenchError(f"{path} failed: {replies[0].text.strip()}")
        return 1000 * float(replies[0].text)

    return Contender("SURE", measure)


def start_node(session: Session) -> Node:
    app = shutil.copytree(HERE.parent / "calls", session.scratch / "calls")
    single = {"max": 1}
    callees = ["plain", "limited"]
    functions = {
        "driver": {"source": "driver.c", "scale": single, "route": "/", "calls": callees},
        "plain": {"source": "echo.c", "scale": single},
        "limited": {"source": "echo.c", "scale": single, "rate": "1000000000/s"},
    }
    manifest = {"app": "calls", "functions": functions}
    (app / "sure.yaml").write_text(json.dumps(manifest))
    return session.node(app)


def family(master: int) -> list[str]:
    return [str(master), *Path(f"/proc/{master}/task/{master}/children").read_text().split()]


def hop_nanoseconds(port: int, master: int, seconds: int) -> float:
    """The CPU time that the proxy alone spends on a request and its reply, when it is busy."""

    def used() -> int:
        return sum(int(Path(f"/proc/{p}/schedstat").read_text().split()[0]) for p in family(master))

    before = used()
    rate = wrk.requests_per_second(port, hello.BODY, connections=CONNECTIONS, seconds=seconds)
    return (used() - before) / (rate * seconds)


def proportional_kib(master: int) -> float:
    rollups = "".join(Path(f"/proc/{pid}/smaps_rollup").read_text() for pid in family(master))
    return sum(map(int, re.findall(r"^Pss:\s*(\d+)", rollups, re.MULTILINE)))


def declare(session: Session) -> list[Row]:
    """CPU time for a request and its reply in each filter, and memory, beside an nginx sidecar."""
    ms, seconds = (50, 1) if session.quick else (300, 3)
    port = nginx.free_port(session)
    proxy = nginx.proxy(session, {port: nginx.origin(session, hello.BODY, 1)}, connections=1000)
    hop = [Contender("a hop through nginx", partial(hop_nanoseconds, port, proxy.pid, seconds))]
    weight = [Contender("nginx, 1 worker", partial(proportional_kib, proxy.pid))]

    chains = [USUAL, ALL, *((name,) for name in ALL)]
    with ThreadPoolExecutor(2) as pool:
        programs = dict(zip(chains, pool.map(partial(build, session), chains), strict=True))
    node = start_node(session)

    def row(name: str, sure: Contender, target: float | None = None) -> Row:
        return Row(name, NANOSECONDS, sure, hop, target)

    return [
        row("access, rate, counters and metrics", timed(programs[USUAL], ms), target=200),
        *(row(f"{name} alone", timed(programs[name,], ms)) for name in ALL),
        row("deny alone, 4 KiB", timed(programs["deny",], ms, 4096)),
        row(f"a whole call between VMs, {IN_FLIGHT} in flight", in_vms(node, "plain", 4 * ms)),
        row("the same with a rate limit", in_vms(node, "limited", 4 * ms)),
        Row("memory, as usual", KIB, weighed(programs[USUAL]), weight),
        Row("memory, all filters", KIB, weighed(programs[ALL]), weight),
    ]


runner.run("sidecar", declare)
