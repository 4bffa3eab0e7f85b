"""The app's durable store. Keys are text. Values go in as messages do, and come out as bytes."""

import math

import _sure

from sure import _message


def _seconds(ttl):
    if ttl is not None and ttl <= 0:
        raise ValueError("ttl must be above 0, or None for never")
    return math.ceil(ttl or 0)


def _optional(value):
    return None if value is None else _message(value)


def get(key, default=None):
    try:
        return _sure.store_get(key).body.tobytes()
    except FileNotFoundError:
        return default


def put(key, value, *, ttl=None):
    _sure.store_put(key, _seconds(ttl), _message(value))


def delete(key):
    _sure.store_delete(key)


def swap(key, expected, value, *, ttl=None):
    """Puts the value only if the key holds `expected`, and says whether it did. None is absent."""
    try:
        _sure.store_swap(key, _seconds(ttl), _optional(expected), _optional(value))
    except BlockingIOError:
        return False
    return True


def keys(prefix="", after=""):
    """In order, a page at a time."""
    while page := _sure.store_list(prefix, after).text.split("\0")[:-1]:
        yield from page
        after = page[-1]
