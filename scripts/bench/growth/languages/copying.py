from typing import Any


def handle(request: Any) -> bytes:
    return bytes(request.body)


def application(environ: Any, start_response: Any) -> list[bytes]:
    start_response("200 OK", [])
    return [environ["wsgi.input"].read()]
