"""Sends requests, and judges how each one ends."""

import http.client
import itertools
import random
import socket
import threading
from collections import Counter
from contextlib import closing

from harness.node import Response
from harness.rows import BenchError

from .chains import CHAINS, TIMEOUT_SECONDS, Request, random_request
from .killer import Killer

RIGHT = "right reply"
CUT_OFF = "cut off with the gateway"
# What a kill may cause: from the gateway with Sure-Error, or from a hop whose call failed.
PLATFORM_ERRORS = {(502, "function-failed"), (503, "overloaded")}
CALL_ERRORS = {b"ECONNRESET", b"EBUSY"}
REQUESTS_PER_CONNECTION = 50


class Connection:
    """Unlike http.client, it drops no byte between replies, so a doubled one shows."""

    def __init__(self, port: int) -> None:
        self.socket = socket.create_connection(("127.0.0.1", port), 2 * TIMEOUT_SECONDS)
        self.reader = self.socket.makefile("rb")

    def exchange(self, request: Request) -> Response:
        self.socket.sendall(request.encode())
        status = self.reader.readline()
        headers = http.client.parse_headers(self.reader)
        size = int(headers.get("Content-Length") or -1)
        body = self.reader.read(max(size, 0))
        if len(body) != size:
            raise ConnectionError(f"the reply to {request} ended early")
        return Response(int(status.split()[1]), headers, body)

    def expect_end(self) -> None:
        self.socket.shutdown(socket.SHUT_WR)
        if extra := self.reader.read():
            raise BenchError(f"a reply that nobody asked for: {extra[:200]!r}")

    def close(self) -> None:
        self.reader.close()
        self.socket.close()


def _judge(request: Request, reply: Response) -> str:
    error = reply.headers["Sure-Error"]
    if (reply.status, error) in PLATFORM_ERRORS:
        return f"{reply.status} {error}"
    if reply.status == 500 and reply.body in CALL_ERRORS:
        return f"{reply.text} from a call"
    is_its_own = reply.status == 200 and reply.headers["Id"] == str(request.id)
    if is_its_own and reply.body == request.right_answer():
        return RIGHT
    verdict = "hung" if reply.status == 504 or reply.body == b"ETIMEDOUT" else "got a wrong reply"
    raise BenchError(
        f"{request} {verdict}: {reply.status}, Id {reply.headers['Id']},"
        f" {len(reply.body)} bytes, {reply.body[:60]!r}"
    )


class Clients:
    def __init__(self, port: int, killer: Killer) -> None:
        self.port = port
        self.killer = killer
        self.stop = threading.Event()
        self.ids = itertools.count(1)
        self.outcomes: dict[int, tuple[tuple[str, ...], str]] = {}  # id: its chain, and its end

    def _send(self, connection: Connection, request: Request) -> str:
        self.outcomes[request.id] = request.chain, CUT_OFF
        try:
            outcome = _judge(request, connection.exchange(request))
        except TimeoutError:
            raise BenchError(f"{request} hung: no reply at all") from None
        self.outcomes[request.id] = request.chain, outcome
        return outcome

    def _use_connection(self, chance: random.Random) -> None:
        with closing(Connection(self.port)) as connection:
            for _ in range(REQUESTS_PER_CONNECTION):
                if self.stop.is_set():
                    break
                outcome = self._send(connection, random_request(next(self.ids), chance))
                if outcome.startswith("503"):  # may have come before the body was read, and close
                    return
                if outcome != RIGHT:
                    self.stop.wait(0.005)  # errors come fast, and would crowd out the real work
            connection.expect_end()

    def keep_busy(self, chance: random.Random) -> None:
        """One client's work, until `stop` is set. It sets that itself if it finds a fault."""
        try:
            while not self.stop.is_set():
                gateways_gone = self.killer.gateways_gone
                try:
                    self._use_connection(chance)
                except OSError as error:
                    if self.killer.gateways_doomed == gateways_gone:
                        raise BenchError(f"a living gateway dropped a client: {error}") from None
        finally:
            self.stop.set()

    def try_every_chain(self, size: int) -> bool:
        """Whether all gave the right reply. If so, every instance and every link now exists."""
        with closing(Connection(self.port)) as connection:
            requests = (Request(next(self.ids), chain, bytes(size)) for chain in CHAINS)
            return all(self._send(connection, request) == RIGHT for request in requests)

    def tally(self) -> Counter[str]:
        return Counter(outcome for _, outcome in self.outcomes.values())
