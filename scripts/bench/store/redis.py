"""Debian's Redis, as durable as the store and otherwise set up for speed."""

import re
import time
from pathlib import Path

from harness.node import PATIENCE
from harness.rows import BenchError
from harness.session import Session, output_of

# One program, which acts by the name that it is run under.
PROGRAM = Path("/usr/bin/redis-check-rdb")
# It never stops to compact its log while it is timed, though the store does.
SETTINGS = """
port 0
unixsocket "{socket}"
dir "{folder}"
appendonly yes
appendfsync always
auto-aof-rewrite-percentage 0
save ""
rdbcompression no
latency-tracking no
slowlog-log-slower-than -1
"""
LOG_SLACK = 512 << 20  # bytes


class Redis:
    def __init__(self, session: Session, folder: Path) -> None:
        folder.mkdir()
        self.socket = session.scratch / f"{folder.name}.sock"
        program, settings = folder / "redis-server", folder / "redis.conf"
        program.symlink_to(PROGRAM)
        settings.write_text(SETTINGS.format(socket=self.socket, folder=folder))
        server = session.serve(program, settings)
        deadline = time.monotonic() + PATIENCE
        while not self.socket.exists():
            if server.poll() is not None or time.monotonic() > deadline:
                raise BenchError("Redis did not start")
            time.sleep(0.01)

    def compact(self) -> None:
        """Between runs, so that its log does not fill the disk."""
        state = self._persistence()
        if state["aof_current_size"] > state["aof_base_size"] + LOG_SLACK:
            self._ask("BGREWRITEAOF")
            while self._persistence()["aof_rewrite_in_progress"]:
                time.sleep(0.05)

    def _ask(self, *words: str) -> str:
        return output_of("redis-cli", "-s", self.socket, *words)

    def _persistence(self) -> dict[str, int]:
        fields = re.findall(r"^(\w+):(\d+)$", self._ask("INFO", "persistence"), re.MULTILINE)
        return {name: int(value) for name, value in fields}
