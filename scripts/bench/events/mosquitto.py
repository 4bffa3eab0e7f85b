"""Debian's broker, set up for speed."""

import socket
import time

from harness import nginx
from harness.node import PATIENCE
from harness.rows import BenchError
from harness.session import Session

SETTINGS = """
listener {port} 127.0.0.1
allow_anonymous true
persistence false
log_type error
set_tcp_nodelay {no_delay}
max_inflight_messages 0
max_queued_messages 0
sys_interval 0
"""


def start(session: Session, *, no_delay: bool) -> tuple[int, int]:
    """Returns its port and its process."""
    port = nginx.free_port(session)
    settings = session.scratch / f"mosquitto-{port}.conf"
    settings.write_text(SETTINGS.format(port=port, no_delay=str(no_delay).lower()))
    broker = session.serve("/usr/sbin/mosquitto", "-c", settings)
    deadline = time.monotonic() + PATIENCE
    while broker.poll() is None and time.monotonic() < deadline:
        with socket.socket() as probe:
            if not probe.connect_ex(("127.0.0.1", port)):
                return port, broker.pid
        time.sleep(0.01)
    raise BenchError("mosquitto did not start")
