"""HTTP and TLS servers on loopback that stand for outside services, and note what they get."""

import ssl
import subprocess
import threading
from dataclasses import dataclass
from http.client import HTTPMessage
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


@dataclass
class Seen:
    line: str
    headers: HTTPMessage
    body: bytes
    port: int  # the client's, which tells connections apart


class Handler(BaseHTTPRequestHandler):
    """Acts on the path's last segment. By default it echoes the body."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def serve(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(Seen(self.requestline, self.headers, body, self.client_address[1]))
        action = self.path.rpartition("/")[2]
        if action == "verbatim":
            self.wfile.write(body)
            self.close_connection = True
            return
        if action == "hold":
            self.server.released.wait(60)
        if action == "greet":
            body = b"Classified"
        if action == "pause":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: 41000\r\n\r\n" + bytes(1000))
            self.server.released.wait(60)
            self.wfile.write(bytes(40000))
            return
        if action == "double":
            body *= 2
        self.send_response(200)
        self.send_header("Content-Length", len(body) if self.command != "HEAD" else 5)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_HEAD = do_POST = do_PUT = do_DELETE = serve

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Use it in `with`. Given a certificate, it speaks TLS."""

    def __init__(self, certificate=None, host="127.0.0.1"):
        super().__init__((host, 0), Handler)
        self.seen = []
        self.connections = 0
        self.released = threading.Event()
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(
                self.socket, server_side=True, do_handshake_on_connect=False
            )
        self.url = f"{'https' if certificate else 'http'}://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def verify_request(self, *_):
        self.connections += 1
        return True

    def handle_error(self, *_):
        """The gateway hangs up on purpose."""

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()


def certify(path, names=None, issuer=None):
    """Makes a certificate, with its key beside it. Without an issuer it is an authority."""
    command = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256"]
    command += ["-noenc", "-subj", f"/CN={path.stem}", "-out", path]
    command += ["-keyout", path.with_suffix(".key")]
    if issuer:
        command += ["-CA", issuer, "-CAkey", issuer.with_suffix(".key")]
        command += ["-addext", f"subjectAltName={names}"]
    subprocess.run(command, check=True, capture_output=True)
    return path
