"""The client's side of apps/store."""

import functools
from urllib.parse import urlencode

from setups import variant
from support import APPS

STORE = APPS / "store"


@functools.cache
def other_app():
    functions = {
        "keeper": {"binary": "keeper.img", "route": "/", "store": True},
        "twin": {"binary": "keeper.img", "route": "/twin", "store": True},
        "hasty": {"binary": "keeper.img", "route": "/hasty", "store": True, "timeout": "1s"},
        "stranger": {"binary": "keeper.img", "route": "/stranger", "store": False},
    }
    return variant(STORE, "other-store", functions)


def ask(node, verb, key, body=b"", app=None, **query):
    """The reply's body, or an errno."""
    reply = node.request(f"/{verb}?{urlencode({'key': key, **query})}", body, app=app)
    assert reply.status in (200, 409), reply
    return reply.body if reply.status == 200 else int(reply.body)


def pages(node, prefix):
    after = b""
    while page := ask(node, "list", prefix, after=after):
        *keys, rest = page.split(b"\0")
        assert rest == b""
        yield keys
        after = keys[-1]


def keys_with(node, prefix):
    return [key for page in pages(node, prefix) for key in page]
