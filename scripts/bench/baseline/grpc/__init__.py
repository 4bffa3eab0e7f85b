"""Where a gRPC server may listen. The rest of this folder is gRPC for programs in C."""

import tempfile

from harness import nginx
from harness.session import Session


def _on_loopback(session: Session) -> str:
    return f"{nginx.LOOPBACK}:{nginx.free_port(session)}"


def _in_a_folder(session: Session) -> str:
    return f"unix:{tempfile.mkdtemp(dir=session.scratch)}/socket"


# Each gives a new address. The one that is usually faster comes first.
SOCKETS = (("gRPC on a Unix socket", _in_a_folder), ("gRPC on TCP", _on_loopback))
