"""The languages benchmark."""

import argparse

from harness import runner
from harness.rows import Row
from harness.session import Session

from . import compiled, python


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--only", choices=("compiled", "python"), help="leave the other rows out")


def declare(session: Session) -> list[Row]:
    """C++ and Rust beside C, and a Flask app beside Python and gunicorn."""
    parts = {"compiled": compiled.rows, "python": python.rows}
    chosen = [rows for name, rows in parts.items() if session.options.only in (None, name)]
    return [row for rows in chosen for row in rows(session)]


runner.run("languages", declare, add_options)
