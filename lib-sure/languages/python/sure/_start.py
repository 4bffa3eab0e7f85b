"""Imports the function, and finds what handles its requests. interpreter/start.c calls these."""

import gc
import importlib
import os
import select
import sys
import time
import types

import sure

# tools/stage.py leaves these.
PACKAGES = "site-packages"
ENTRY = f"{PACKAGES}/sure-entry.txt"

CONVENTIONAL = ("handle", "application", "app", "create_app()", "make_app()")

_module = None


def _fit_standard_library():
    sys.stdout.reconfigure(line_buffering=True, errors="backslashreplace")
    time.sleep = sure.sleep
    # There are no sockets, and importing selectors would try these.
    del select.epoll, select.poll


def _stream(parts):
    stream = None
    for part in parts:
        if stream is None:
            stream = sure.stream(part)
            continue
        try:
            stream.send(part)
        except BrokenPipeError:  # the client has gone
            parts.close()
    return sure.Message() if stream is None else None


def _adapt(function):
    def handle(request):
        result = function(request)
        if result is None:
            return sure.Message(status=204)
        if type(result) is types.GeneratorType:
            return _stream(result)
        return sure._message(result)

    return handle


def _is_wsgi(entry):
    import inspect

    try:
        inspect.signature(entry).bind("request")
    except TypeError:
        return True
    return False


def _find_handler(module, named):
    for spelling in [named] if named else CONVENTIONAL:
        entry = getattr(module, spelling.removesuffix("()"), None)
        if not callable(entry):
            continue
        if spelling.endswith("()"):
            entry = entry()
        if spelling == "handle" or (named and not _is_wsgi(entry)):
            return _adapt(entry)
        from sure import _wsgi

        return _wsgi.adapt(entry)
    wanted = repr(named) if named else "handle(request), and no WSGI application called app"
    raise LookupError(
        f"{os.path.relpath(module.__file__)} has no {wanted}; "
        "define it, or name another with `entry` in sure.yaml"
    )


def load():
    global _module
    _fit_standard_library()
    with open(ENTRY, encoding="utf-8") as file:
        root, name, entry, framework = file.read().split("\n")
    sys.path[:] = [os.path.abspath(root), os.path.abspath(PACKAGES)]
    if framework == "flask":
        importlib.import_module("sure._rehearsal").run()
    _module = importlib.import_module(name)
    handler = _find_handler(_module, entry)
    # The collector would otherwise write to every object, and so copy the whole snapshot.
    gc.collect()
    gc.freeze()
    return handler


def reseed():
    if random := sys.modules.get("random"):
        random.seed()
    if own := vars(_module).get("reseed"):
        own()


def serve(port, connection):
    sure._listeners[port](connection)
