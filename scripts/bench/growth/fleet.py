"""The `apps` group: what a node's size does to a request and to each command."""

import itertools
import re
import shutil
import tempfile
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.request import urlopen

from harness import apps as layout
from harness.node import PATIENCE, Node
from harness.rows import BenchError
from harness.session import Session

from .client import ask, connect, hold_stream
from .series import Job, Run, Series, expect, seconds_of
from .workshop import SOURCE

SIZES, QUICK_SIZES = (1, 37, 1000), (1, 3)
APP, FUNCTION = "app0", "app0/f"


class Fleet:
    """A `sure serve` with so many apps, each deployed under a name of its own."""

    def __init__(self, session: Session, folder: Path, count: int) -> None:
        self.session, self.folder, self.count = session, folder, count
        self.home = Path(tempfile.mkdtemp(dir=session.scratch))
        self.start()
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(self.deploy, (f"app{n}" for n in range(count))))
        self.sure("secret", "set", APP, "token", stdin=b"first")
        expect(self.node.request("/print?count=99", app=APP).body, b"done")

    def start(self) -> None:
        options = ("--metrics", "127.0.0.1:0")
        self.node: Node = self.session.node([], *options, state=self.home / "state")

    def sure(self, *words: str, stdin: bytes = b"") -> bytes:
        result = self.node.command(*words, stdin=stdin)
        if result.returncode:
            raise BenchError(f"`sure {' '.join(words)}` failed:\n{result.stderr.decode()}")
        return result.stdout

    def deploy(self, app: str = APP) -> None:
        self.sure("deploy", str(self.folder), "--app", app)

    def greet(self, stack: ExitStack, count: int) -> Run:
        """A request to each of the first apps."""
        peer = connect(stack, self.node.port)

        def run() -> None:
            for n in range(count):
                expect(bytes(ask(peer, "/relay", app=f"app{n}")), b"done")

        return run

    def greet_beside_streams(self, stack: ExitStack) -> Run:
        for n in range(self.count):
            hold_stream(stack, self.node.port, f"app{n}")
        return self.greet(stack, 1)

    def rollback(self) -> float:
        self.deploy()
        return seconds_of(lambda: self.sure("rollback", APP))

    def remove(self) -> float:
        self.deploy("guest")
        return seconds_of(lambda: self.sure("rm", "guest", "--purge"))

    def backup(self) -> float:
        seconds = seconds_of(lambda: self.sure("backup", str(self.home / "copy")))
        shutil.rmtree(self.home / "copy")
        return seconds

    def top(self) -> float:
        """Less the interval that it waits for."""
        return seconds_of(lambda: self.sure("top", "--json", "--interval", "100ms")) - 0.1

    def metrics(self) -> None:
        [url] = re.findall(r"metrics are at (\S+)", self.node.log)
        with urlopen(url, timeout=PATIENCE) as page:
            expect(page.read().count(b"\nsure_version{"), self.count)

    def restart(self) -> None:
        """Until the last app answers."""
        self.node.process.terminate()
        self.node.process.wait(PATIENCE)
        self.session.nodes.remove(self.node)
        self.start()
        expect(self.node.request("/", b"hi", app=f"app{self.count - 1}").body, b"hi")


def apps(session: Session) -> list[Series]:
    scratch = Path(tempfile.mkdtemp(dir=session.scratch))
    [folder] = layout.lay_out(scratch, SOURCE, {"app": {"f": {"route": "/"}}})
    sizes = QUICK_SIZES if session.quick else SIZES
    fleets = {count: Fleet(session, folder, count) for count in sizes}
    turns = itertools.count()

    def action(do: Callable[[Fleet], float | None]) -> Job:
        def job(count: int, stack: ExitStack) -> Run:
            fleets[count].greet(stack, count)()  # so that every app has an instance
            return lambda: do(fleets[count])

        return job

    def command(*words: str, says: bytes = b"") -> Job:
        """With {} for a number that is 1 and 2 by turns, so that each run changes something."""

        def do(fleet: Fleet) -> None:
            turn = next(turns) % 2 + 1
            said = fleet.sure(*(word.format(turn) for word in words), stdin=b"%d" % turn)
            expect(says in said, True)

        return action(do)

    def tail(count: int, _: ExitStack) -> Run:
        """The log is a file that is written here, since a node takes only so much in a second."""
        line = b"2030-01-01T00:00:00.000Z past/f: %s\n" % (b"x" * 20)
        (fleets[1].node.state / "logs" / "past.log").write_bytes(line * count)
        return lambda: expect(fleets[1].sure("logs", "past", "--tail", "9"), line * 9)

    for_one_app = {
        "request": lambda count, stack: fleets[count].greet(stack, 1),
        "request beside streams": lambda count, stack: fleets[count].greet_beside_streams(stack),
        "sure invoke": command("invoke", FUNCTION, "--data", "hi", says=b"hi"),
        "sure logs": command("logs", APP, "--tail", "999", says=b"line 98"),
        "sure scale": command("scale", FUNCTION, "--max", "{}"),
        "sure secret": command("secret", "set", APP, "token"),
        "sure deploy": action(Fleet.deploy),
        "sure rollback": action(Fleet.rollback),
        "sure rm": action(Fleet.remove),
    }
    for_all_apps = {
        "request to each": lambda count, stack: fleets[count].greet(stack, count),
        "sure ps": command("ps", says=APP.encode()),
        "sure top": action(Fleet.top),
        "metrics page": action(Fleet.metrics),
        "sure backup": action(Fleet.backup),
    }
    return [
        *(Series(name, "app", sizes, job, is_flat=True) for name, job in for_one_app.items()),
        *(Series(name, "app", sizes, job) for name, job in for_all_apps.items()),
        Series("restart", "app", sizes, lambda count, _: fleets[count].restart, warms_up=False),
        Series("sure logs --tail", "line", (1009, 50_021, 150_001), tail, is_flat=True),
    ]
