"""Runs a real node for a test or a benchmark, the way a user would."""

from __future__ import annotations

import http.client
import json
import os
import re
import select
import signal
import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

ROOT = Path(__file__).resolve().parents[2]
BUILD = ROOT / os.environ.get("SURE_BUILD", "build")
PATIENCE = 60  # seconds; only a hang should ever reach it


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode()


class RunningNode:
    """A node's two doors: its listener and its commands."""

    def __init__(self, state: Path, url: str, sure: Path = BUILD / "sure") -> None:
        self.state, self.url, self.sure = state, url, sure
        self.host = urlsplit(url).hostname or ""
        self.port = urlsplit(url).port or 0

    def request(
        self,
        path: str = "/",
        body: bytes | None = None,
        *,
        app: str | None = None,
        method: str | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Response:
        """One request on a connection of its own."""
        host = {"Host": f"{app}.localhost"} if app else {}
        connection = http.client.HTTPConnection(self.host, self.port, timeout=PATIENCE)
        try:
            verb = method or ("GET" if body is None else "POST")
            connection.request(verb, path, body, {**host, **(headers or {})})
            reply = connection.getresponse()
            return Response(reply.status, reply.headers, reply.read())
        finally:
            connection.close()

    def command(self, *words: str, stdin: bytes = b"") -> subprocess.CompletedProcess[bytes]:
        """Runs a `sure` command against this node."""
        return subprocess.run(
            [self.sure, *words, "--state", self.state],
            input=stdin,
            capture_output=True,
            timeout=PATIENCE,
        )

    def ps(self) -> list[dict[str, Any]]:
        result = self.command("ps", "--json")
        result.check_returncode()
        rows: list[dict[str, Any]] = json.loads(result.stdout)
        return rows

    def ask(self, command: str) -> Any:
        """Straight from the control socket, which is far quicker than running `sure`."""
        with socket.socket(socket.AF_UNIX) as control:
            control.connect(str(self.state / "control.sock"))
            control.settimeout(PATIENCE)
            control.sendall(json.dumps({"command": command}).encode())
            control.shutdown(socket.SHUT_WR)
            with control.makefile("rb") as answer:
                return json.load(answer)["result"]


class Node(RunningNode):
    """`sure up`, or `serve` without apps, on a free port and its own state. Use it in `with`."""

    def __init__(
        self,
        *apps: Path,
        options: Sequence[str] = (),
        sure: Path = BUILD / "sure",
        env: Mapping[str, str] | None = None,  # added to our own
        state: Path | None = None,
    ) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="sure-")
        state = state or Path(self._scratch.name) / "state"
        self._log = Path(self._scratch.name) / "log"
        with self._log.open("wb") as log:
            self.process = subprocess.Popen(
                [
                    sure,
                    "up" if apps else "serve",
                    *apps,
                    "--state",
                    state,
                    "--listen",
                    "127.0.0.1:0",
                    *options,
                ],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                env={**os.environ, **(env or {})},
                start_new_session=True,
            )
        assert self.process.stdout
        spoke = select.select([self.process.stdout], [], [], PATIENCE)[0]
        line = self.process.stdout.readline().decode() if spoke else ""
        if not line.startswith("ready "):
            complaint = self.log
            self.close()
            raise RuntimeError(f"the node did not start:\n{complaint}")
        super().__init__(state, line.split()[1], sure)

    @property
    def log(self) -> str:
        """All that the node has written to standard error."""
        return self._log.read_text(errors="replace")

    @property
    def tls_port(self) -> int:
        return self.port_of("https")

    def port_of(self, scheme: str) -> int:
        """Of a further listener, such as "mqtt". The log may lag behind standard output."""
        deadline = time.monotonic() + PATIENCE
        while not (line := re.search(rf"^ready {scheme}://.*:(\d+)$", self.log, re.MULTILINE)):
            assert time.monotonic() < deadline, f"the node has no {scheme} listener"
            time.sleep(0.01)
        return int(line[1])

    def close(self) -> None:
        self.process.send_signal(signal.SIGINT)
        try:
            self.process.communicate(timeout=PATIENCE)
        finally:
            self.process.kill()
            self._scratch.cleanup()

    def __enter__(self) -> Node:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
