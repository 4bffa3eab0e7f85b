"""Serves a WSGI application (PEP 3333)."""

import io
import sys

import _sure

from sure import Message, _new

# A longer body is streamed even if its length is known, so that it need not fit in `memory`.
MOST_GATHERED = 8 << 20
MOST_BODY = 256 << 20

DEFAULTS = {
    "REQUEST_METHOD": "",
    "SCRIPT_NAME": "",
    "PATH_INFO": "",
    "QUERY_STRING": "",
    "SERVER_NAME": "localhost",
    "SERVER_PORT": "80",
    "SERVER_PROTOCOL": "HTTP/1.1",
    "wsgi.version": (1, 0),
    "wsgi.url_scheme": "http",
    "wsgi.input": None,
    "wsgi.input_terminated": True,
    "wsgi.errors": sys.stderr,
    "wsgi.multithread": True,
    "wsgi.multiprocess": True,
    "wsgi.run_once": False,
    "sure.request": None,
}


class Input(io.RawIOBase):
    """Reads a body where it lies."""

    def __init__(self, body):
        self.rest = body

    def readable(self):
        return True

    def readinto(self, buffer):
        part, self.rest = self.rest[: len(buffer)], self.rest[len(buffer) :]
        buffer[: len(part)] = part
        return len(part)

    def readall(self):
        part, self.rest = self.rest, self.rest[:0]
        return part.tobytes()


class Response:
    """A reply is streamed unless the application has given its length or all of its body."""

    status = headers = stream = None

    def start(self, status, headers, exc_info=None):
        if exc_info and self.stream:
            raise exc_info[1].with_traceback(exc_info[2])
        if self.status and not exc_info:
            raise RuntimeError("start_response was called twice")
        self.status, self.headers = status, headers
        return self.write

    def message(self, body):
        if not self.status:
            raise RuntimeError("the application did not call start_response")
        message = _new(Message, body)
        message.status = int(self.status[:3])
        message._add_wsgi_headers(self.headers)
        return message

    def write(self, data):
        if not self.stream:
            self.stream = _sure.stream(self.message(data))
        elif data:
            self.stream.send(data)

    def length(self):
        for name, value in self.headers or ():
            if name.lower() == "content-length":
                return int(value)
        return None

    def finish(self, parts, is_head):
        """Returns the reply, or None if it has been streamed."""
        if not self.stream and not is_head and isinstance(parts, (list, tuple)):
            return self.message(b"".join(parts))
        parts = iter(parts)
        first = next(filter(None, parts), b"")  # it may call start_response only now
        if not self.stream:
            length = self.length()
            if is_head and not first and length and length <= MOST_BODY:
                return self.message(length)  # the gateway sends a body's own length
            if not first or (length is not None and length <= max(MOST_GATHERED, len(first))):
                return self.message(b"".join((first, *parts)))
        self.write(first)
        for part in parts:
            try:
                self.write(part)
            except BrokenPipeError:  # the client has gone
                break
        return None


def adapt(application):
    def handle(request):
        environ = _sure.environ(request, DEFAULTS)
        has_body = "CONTENT_LENGTH" in environ
        environ["wsgi.input"] = io.BufferedReader(Input(request.body)) if has_body else io.BytesIO()
        environ["sure.request"] = request
        if environ.get("HTTP_SURE_SCHEME") == "https":
            environ["wsgi.url_scheme"] = "https"
            if ":" not in environ.get("HTTP_HOST", "").rpartition("]")[2]:
                environ["SERVER_PORT"] = "443"
        is_head = environ["REQUEST_METHOD"] == "HEAD"
        response = Response()
        parts = application(environ, response.start)
        try:
            return response.finish(parts, is_head)
        finally:
            if hasattr(parts, "close"):
                parts.close()

    return handle
