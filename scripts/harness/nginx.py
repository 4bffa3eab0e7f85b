"""nginx as a baseline, set up for speed: no log, and connections that are never closed."""

import socket
import subprocess
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path

from .node import PATIENCE
from .rows import BenchError
from .session import Session

BACKLOG = 4096
LOOPBACK = "127.0.0.1"
CONFIG = """
daemon off;
pid nginx.pid;
worker_processes {workers};
events {{ worker_connections {connections}; }}
http {{
    access_log off;
    server_tokens off;
    keepalive_requests 1000000000;
    keepalive_timeout 1h;
    # The built-in paths need root.
    client_body_temp_path temp;
    proxy_temp_path temp;
    fastcgi_temp_path temp;
    scgi_temp_path temp;
    uwsgi_temp_path temp;
    {servers}
}}
"""
SERVER = """
    server {{
        listen {host}:{port} {ssl} reuseport backlog={backlog};
        location / {{ {location} }}
    }}
"""
UPSTREAM = """
    upstream behind_{port} {{
        server {host}:{behind};
        keepalive 8192;
        keepalive_requests 1000000000;
        keepalive_timeout 1h;
    }}
"""
TLS = """
    ssl_certificate "{both}";
    ssl_certificate_key "{both}";
    ssl_protocols TLSv1.2 TLSv1.3;
"""
PASS = 'proxy_pass http://behind_{port}; proxy_http_version 1.1; proxy_set_header Connection "";'
# A whole page then takes one read and one write.
PAGE_BUFFERS = "proxy_buffer_size 16k; proxy_buffers 8 16k; proxy_max_temp_file_size 0;"


def free_port(session: Session) -> int:
    """nginx can listen on it, and the kernel gives it to nobody else during the session."""
    holder = session.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    port: int = holder.getsockname()[1]
    return port


def origin(session: Session, body: str, workers: int, certificate: Path | None = None) -> int:
    """Answers every request with `body`, from memory. Returns the port.

    Given a file with a certificate and its key, it speaks TLS.
    """
    return origin_and_pid(session, body, workers, certificate)[0]


def origin_and_pid(
    session: Session, body: str, workers: int, certificate: Path | None = None
) -> tuple[int, int]:
    port = free_port(session)
    return port, _start(session, _server(port, f'return 200 "{body}";', certificate), workers).pid


def sidecar(session: Session, behind: int, workers: int, certificate: Path | None = None) -> int:
    """Passes every request on to the port `behind`. Returns its own port."""
    port = free_port(session)
    _start(session, _hop(port, behind, certificate), workers)
    return port


def sidecar_to_tls(session: Session, behind: int, workers: int) -> int:
    """The same for plain clients, where the port `behind` speaks TLS."""
    port = free_port(session)
    hop = _hop(port, behind).replace("proxy_pass http:", "proxy_pass https:")
    # Else each run's end would close the TLS connections, and the next would pay for handshakes.
    _start(session, "proxy_ssl_protocols TLSv1.3; proxy_ignore_client_abort on;" + hop, workers)
    return port


def proxy(
    session: Session,
    hops: Mapping[int, int],
    hosts: Mapping[int, str] | None = None,
    connections: int = 16000,
) -> subprocess.Popen[bytes]:
    """One worker, which passes what comes to each free port in `hops` on to its partner.

    `hosts` has the address of each port that is not on loopback.
    """
    servers = "".join(_hop(port, behind, hosts=hosts) for port, behind in hops.items())
    return _start(session, PAGE_BUFFERS + servers, workers=1, connections=connections)


def _server(port: int, location: str, certificate: Path | None, host: str = LOOPBACK) -> str:
    tls, ssl = (TLS.format(both=certificate), "ssl") if certificate else ("", "")
    return tls + SERVER.format(host=host, port=port, ssl=ssl, backlog=BACKLOG, location=location)


def _hop(
    port: int, behind: int, certificate: Path | None = None, hosts: Mapping[int, str] | None = None
) -> str:
    own, far = ((hosts or {}).get(each, LOOPBACK) for each in (port, behind))
    server = _server(port, PASS.format(port=port), certificate, own)
    return UPSTREAM.format(port=port, host=far, behind=behind) + server


def _start(
    session: Session, servers: str, workers: int, connections: int = 1000
) -> subprocess.Popen[bytes]:
    prefix = Path(tempfile.mkdtemp(prefix="nginx-", dir=session.scratch))
    config = prefix / "nginx.conf"
    config.write_text(CONFIG.format(workers=workers, connections=connections, servers=servers))
    server = session.serve("/usr/sbin/nginx", "-p", prefix, "-c", config, "-e", "stderr")

    # nginx writes this file once it listens.
    deadline = time.monotonic() + PATIENCE
    while not (prefix / "nginx.pid").exists():
        if server.poll() is not None or time.monotonic() > deadline:
            raise BenchError("nginx did not start")
        time.sleep(0.01)
    return server
