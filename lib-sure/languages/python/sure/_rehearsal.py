"""Flask's first requests import modules, fill caches and have their bytecode specialised.

Each clone would do that again, and copy the pages that it touches. So it is done once, on an app of
our own, and before the function's code can have hooked into Flask.
"""

import io

import flask

from sure._wsgi import DEFAULTS

ROUNDS = 16  # CPython specialises a function on its eighth call
ENVIRON = {"REQUEST_METHOD": "GET", "HTTP_HOST": "localhost:80", "QUERY_STRING": "a=b"}


def run():
    app = flask.Flask(__name__, root_path=".", instance_path="/")
    app.add_url_rule("/", "text", lambda: flask.request.args["a"])
    app.add_url_rule("/<int:n>", "json", lambda n: flask.jsonify(n=n))
    for path in ("/", "/1") * ROUNDS:
        environ = {**DEFAULTS, **ENVIRON, "PATH_INFO": path, "wsgi.input": io.BytesIO()}
        parts = app(environ, lambda *_: None)
        b"".join(parts)
        parts.close()
