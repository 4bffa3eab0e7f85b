"""The Python rows: one Flask app, on SURE and on Debian's Python with the same packages."""

import os
import shutil
import socket
import subprocess
import sys
from operator import itemgetter
from pathlib import Path
from statistics import median
from urllib.request import urlopen

from harness import apps, hello, memory, wrk
from harness.node import BUILD, PATIENCE, ROOT
from harness.processes import children, end_instances
from harness.rows import MICROSECONDS, BenchError, Contender, Row
from harness.session import Session, output_of
from harness.shared import sharing_runs

APP = Path(__file__).with_name("flask_app")
BOOT = Path(__file__).parents[1] / "boot"
PYTHON = "/usr/bin/python3"
GUNICORN = "gunicorn[fast]==27.0.1"  # with its parser in C
WORKERS = {
    "sync": ("--worker-class", "sync"),
    "keep-alive": ("--worker-class", "gthread", "--threads", "1"),
    "4 threads": ("--worker-class", "gthread", "--threads", "4"),
}
STARTS, CONNECTIONS = 9, 32
PAUSE_US = 20_000  # for the node to replace the blank VM that the last request took
COLD_TARGET, RATE_TARGET = 20, 1.5


def rivals_packages() -> Path:
    """With their bytecode and their native accelerators."""
    folder = BUILD / "bench-python"
    if not folder.exists():
        fresh = folder.with_suffix(".new")
        wanted = ("-r", APP / "requirements.txt", GUNICORN)
        output_of(PYTHON, "-m", "pip", "install", "--upgrade", "--target", fresh, *wanted)
        fresh.rename(folder)
    return folder


class Bench:
    def __init__(self, session: Session) -> None:
        self.session = session
        self.scratch = session.scratch / "python"
        self.folder = Path(shutil.copytree(APP, self.scratch / "rival"))
        output_of(PYTHON, "-m", "compileall", self.folder)
        self.env = {"PYTHONPATH": f"{self.folder}:{rivals_packages()}"}
        self.cold, self.busy = apps.lay_out(
            self.scratch,
            APP / "app.py",
            {
                "cold": {f"f{i}": {"route": f"/{i}"} for i in range(STARTS)},
                "busy": {"f": {"route": "/", "scale": {"min": 1, "max": 1}}},
            },
            beside=[APP / "requirements.txt"],
        )

    def cold_start(self) -> list[Row]:
        """Ours is from a request to its reply. Python only has to import the app."""
        node = self.session.node(self.cold)
        knock, spawn = (self.session.compile(BOOT / f"{name}.c") for name in ("knock", "spawn"))
        importer = self.scratch / "importer"
        importer.write_text(
            f"#!{PYTHON} -IS\nimport sys\nsys.path[:0] = {self.env['PYTHONPATH'].split(':')}\n"
            f"import app\nprint(end={hello.BODY!r}, flush=True)\n"
        )
        importer.chmod(0o755)

        def ours() -> tuple[float, float]:
            times = output_of(knock, node.port, hello.BODY, STARTS, 1, PAUSE_US)
            mib = median(written_mib(row["pid"], "Anonymous") for row in node.ask("ps"))
            end_instances(node)
            return median(map(float, times.split())), mib

        def importing() -> float:
            return median(map(float, output_of(spawn, importer, hello.BODY, 3, 1, 0).split()))

        def forked() -> float:
            server, port = self.gunicorn("--preload")
            greet(port)
            mib = written_mib(children(server.pid)[0], "Private_Dirty")
            server.terminate()
            server.wait(PATIENCE)
            return mib

        start, size = sharing_runs("SURE", ours, itemgetter(0), itemgetter(1))
        python = Contender("starting Python and importing it", importing)
        worker = Contender("a gunicorn worker, forked after the imports", forked)
        return [
            Row("Flask, cold start", MICROSECONDS, start, [python], COLD_TARGET),
            Row("Flask, an instance's own memory", memory.MIB, size, [worker]),
        ]

    def gunicorn(self, *options: str) -> tuple[subprocess.Popen[bytes], int]:
        with socket.create_server(("127.0.0.1", 0), backlog=1024) as listener:
            command = (PYTHON, "-m", "gunicorn", "--bind", "fd://0", "--log-level", "error")
            options += ("--no-control-socket",)
            server = self.session.serve(
                *command, *options, "app:app", stdin=listener.fileno(), env=self.env
            )
            return server, listener.getsockname()[1]

    def load(self, port: int) -> float:
        seconds = 1 if self.session.quick else 3
        return wrk.requests_per_second(port, hello.BODY, connections=CONNECTIONS, seconds=seconds)

    def throughput(self) -> Row:
        def contender(name: str, port: int) -> Contender:
            greet(port)
            return Contender(name, lambda: self.load(port))

        sure = contender("SURE", self.session.node(self.busy).port)
        rivals = [
            contender(f"gunicorn, one worker, {name}", self.gunicorn(*options)[1])
            for name, options in WORKERS.items()
        ]
        return Row("Flask, one instance", wrk.RATE, sure, rivals, RATE_TARGET)


def written_mib(pid: int, field: str) -> float:
    """What an instance has copied is anonymous. A fork's share of its parent's memory is too."""
    text = Path(f"/proc/{pid}/smaps_rollup").read_text()
    return int(text.partition(f"{field}:")[2].split()[0]) / 1024


def greet(port: int) -> None:
    with urlopen(f"http://127.0.0.1:{port}/", timeout=PATIENCE) as reply:
        if reply.read().decode() != hello.BODY:
            raise BenchError("a wrong reply from the Flask app")


def rows(session: Session) -> list[Row]:
    if "SURE_BUILD" not in os.environ:
        make = ("env", "-u", "MAKEFLAGS", "-u", "MAKELEVEL", "make", "--silent", "python")
        subprocess.run(make, cwd=ROOT, stdout=sys.stderr, check=True)
    bench = Bench(session)
    return [*bench.cold_start(), bench.throughput()]
