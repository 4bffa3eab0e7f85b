"""Where a benchmark's stores go."""

import argparse
import tempfile
from pathlib import Path

from harness import runner
from harness.rows import BenchError
from harness.session import Session, output_of


def add_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--disk", type=runner.path, default="/var/tmp", help="a folder for the stores, on a disk"
    )


def folder(session: Session) -> Path:
    parent = session.options.disk
    if output_of("stat", "--file-system", "--format=%T", parent).strip() in ("tmpfs", "ramfs"):
        raise BenchError(f"{parent} is in memory, where fsync is free; name another with --disk")
    return Path(session.enter_context(tempfile.TemporaryDirectory(prefix="sure-", dir=parent)))
