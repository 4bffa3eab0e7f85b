"""SURE for Python: a layer over sure.h. Its errors are the OSErrors of the same numbers."""

import math
import os

import _sure

_new = _sure.Message.__new__
_listeners = {}


class Message(_sure.Message):
    """A request, a reply or an event.

    The body is text, bytes, a dict or a list for JSON, or a number of zeros to fill in place.
    """

    __slots__ = ()

    def __new__(cls, body=b"", /, *, status=200, headers=(), method=None, path=None, query=()):
        if isinstance(body, dict | list):
            import json

            self = _new(cls, json.dumps(body, separators=(",", ":")))
            self.set_header("Content-Type", "application/json")
        else:
            self = _new(cls, body)
        self.status = status
        if method:
            self.method = method
        if path:
            self.path = path
        if isinstance(headers, dict):
            for name, value in headers.items():
                self.set_header(name, value)
        else:
            for name, value in headers:
                self.add_header(name, value)
        for name, value in dict(query).items():
            self.set_query(name, value)
        return self

    def json(self):
        import json

        return json.loads(self.text.removeprefix("\ufeff"))


def _message(value):
    if isinstance(value, (str, bytes, bytearray, memoryview)):
        return _new(Message, value)
    if isinstance(value, Message):
        return value
    if isinstance(value, (dict, list)):
        return Message(value)
    raise TypeError(
        f"a message is a Message, text, bytes, a dict or a list, not {type(value).__name__}"
    )


def _milliseconds(seconds):
    if seconds < 0:
        raise ValueError("a time must not be negative")
    return math.ceil(seconds * 1000)


def call(function, message=b""):
    """Gives the message away, and returns the reply whatever its status."""
    return _sure.call(function, _message(message))


def call_all(calls, *, timeout=None):
    """Makes (function, message) calls at once. Each result is a reply or an OSError."""
    limit = 0 if timeout is None else max(_milliseconds(timeout), 1)
    tasks = [(function, limit, _message(message)) for function, message in calls]
    return [
        OSError(outcome, os.strerror(outcome), task[0]) if isinstance(outcome, int) else outcome
        for task, outcome in zip(tasks, _sure.call_all(*tasks), strict=True)
    ]


def publish(topic, message=b"", *, retain=False):
    """Gives the message away, and returns once every subscriber has handled it."""
    event = _message(message)
    if retain:
        _sure.retain(event)
    _sure.publish(topic, event)


def sleep(seconds):
    """Lets other requests run. Raises TimeoutError when the request's deadline passes."""
    _sure.sleep_ms(_milliseconds(seconds))


class Connection(_sure.Connection):
    """A connection or a streamed reply. Iterating receives until the peer has closed."""

    __slots__ = ()

    def send(self, message):
        self._send(_message(message))

    def __iter__(self):
        try:
            while True:
                yield self.receive()
        except BrokenPipeError:
            return

    def __enter__(self):
        return self

    def __exit__(self, kind, *_):
        # After an exception the handler's end closes it, and breaks a reply off if that fails.
        if kind is None:
            self.close()


def stream(start=b""):
    """Replies now with `start`, and returns the Connection on which the body goes on."""
    return _sure.stream(_message(start))


def connect(function, port):
    return _sure.connect(function, port)


def listen(port):
    """Decorates a function that serves each Connection to the port. Use it on import."""

    def register(serve):
        _sure.listen(port)
        _listeners[port] = serve
        return serve

    return register


_sure.use_classes(Message, Connection)

from sure import store  # noqa: E402, F401 (it needs _message)
