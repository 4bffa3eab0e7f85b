"""nginx as a baseline, set up for speed: no log, and connections that are never closed."""

import socket
import time

from .node import PATIENCE
from .rows import BenchError
from .session import Session

CONFIG = """
daemon off;
pid nginx.pid;
worker_processes {workers};
events {{ worker_connections 1000; }}
http {{
    access_log off;
    server_tokens off;
    keepalive_requests 1000000000;
    # The built-in paths need root.
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    {upstream}
    server {{
        listen 127.0.0.1:{port} reuseport;
        location / {{ {location} }}
    }}
}}
"""


def origin(session: Session, body: str, workers: int) -> int:
    """Answers every request with `body`, from memory. Returns the port."""
    return _start(session, workers, f'return 200 "{body}";')


def sidecar(session: Session, behind: int, workers: int) -> int:
    """Passes every request on to the port `behind`. Returns its own port."""
    return _start(
        session,
        workers,
        'proxy_pass http://behind; proxy_http_version 1.1; proxy_set_header Connection "";',
        f"upstream behind {{ server 127.0.0.1:{behind};"
        " keepalive 512; keepalive_requests 1000000000; }",
    )


def _start(session: Session, workers: int, location: str, upstream: str = "") -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port: int = probe.getsockname()[1]
    prefix = session.scratch / f"nginx-{port}"
    prefix.mkdir()
    config = prefix / "nginx.conf"
    config.write_text(
        CONFIG.format(workers=workers, port=port, location=location, upstream=upstream)
    )
    server = session.serve("/usr/sbin/nginx", "-p", prefix, "-c", config, "-e", "stderr")

    # nginx writes this file once it listens.
    deadline = time.monotonic() + PATIENCE
    while not (prefix / "nginx.pid").exists():
        if server.poll() is not None or time.monotonic() > deadline:
            raise BenchError("nginx did not start")
        time.sleep(0.01)
    return port
