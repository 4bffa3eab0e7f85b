"""Each path is the name of a function here."""

import contextvars
import gc
import importlib
import json
import os
import pickle
import random
import re
import sqlite3
import sys
import threading
import time

import sure
from sure import Message

variable = contextvars.ContextVar("variable")
variable.set("from the import")
database = sqlite3.connect(":memory:")
database.execute("SELECT random()")
imported_at = time.time()
kept = []


def outcome(action):
    try:
        action()
    except Exception as error:
        return type(error).__name__
    return "done"


def echo(request):
    return request


def library(request):
    import datetime
    import decimal
    import hashlib
    import lzma
    import zlib

    for accelerator in ("_json", "_decimal", "_hashlib", "_contextvars", "_datetime"):
        importlib.import_module(accelerator)
    return [
        hashlib.pbkdf2_hmac("sha256", b"password", b"salt", 2).hex(),
        hashlib.scrypt(b"password", salt=b"salt", n=16, r=1, p=1).hex(),
        zlib.decompress(zlib.compress(b"zlib")).decode(),
        lzma.decompress(lzma.compress(b"lzma", preset=0)).decode(),
        str(decimal.Decimal("0.1") + decimal.Decimal("0.2")),
        str(datetime.datetime.strptime("2024-02-28", "%Y-%m-%d") + datetime.timedelta(2)),
        re.sub(r"\w", "x", "café"),
        "テ".encode("shift_jis").hex(),
        database.execute("SELECT upper('sqlite')").fetchone()[0],
    ]


def unimportable(request):
    names = sorted(sys.stdlib_module_names - {"this"})
    return [name for name in names if outcome(lambda n=name: importlib.import_module(n)) != "done"]


def chance(request):
    return [imported_at, random.random(), database.execute("SELECT random()").fetchone()[0]]


def context(request):
    before = variable.get()
    variable.set("from a request")
    return before


def given_away(request):
    request.path = "/echo"
    whole = request.body
    part, cast, steps = whole[1:], whole.cast("b"), iter(whole)
    size = len(sure.call("plain", request).body)
    uses = [
        lambda: whole[0],
        lambda: bytes(part),
        lambda: cast.__setitem__(0, 1),
        lambda: next(steps),
        lambda: request.body,
        lambda: request.header("Host"),
        lambda: sure.call("plain", request),
    ]
    return [size, *{outcome(use) for use in uses}]


def in_place(request):
    """Takes no memory for a body that is larger than half of it."""
    ballast = bytearray(90 << 20)
    request.body[-1:] = b"!"
    del ballast
    return request


def keep(request):
    kept[:] = [request.body[1:], Message("a message of its own")]


def keep_pointer(request):
    """The scanner holds a bare pointer into the body, which is given away."""
    kept[:] = [re.finditer(rb"[a-z]+", request.body)]
    return request


def use_kept(request):
    return [outcome(lambda: bytes(kept[0])), kept[1].text]


def use_pointer(request):
    return [match.span() for match in kept.pop()]


def recurse(request):
    class Endless:
        def __getattr__(self, name):
            return getattr(self, name + "s")

    def plain():
        plain()

    def through_sort(_=None):
        sorted([1, 2], key=through_sort)

    def generator():
        yield from generator()

    nested = []
    for _ in range(10_000):
        nested = [nested]
    ways = [plain, through_sort, lambda: Endless().x, lambda: list(generator())]
    limit = int(request.query("limit"))
    if limit == 1000:
        ways += [lambda: repr(nested), lambda: pickle.dumps(nested)]
        ways += [lambda: json.loads("[" * 10**5), lambda: eval("1+" * 10**4 + "1")]
    sys.setrecursionlimit(limit)
    try:
        return list({outcome(way) for way in ways})
    finally:
        sys.setrecursionlimit(1000)


def wait_deep_down(request):
    def descend(depth):
        if not depth:
            sure.sleep(0.02)
            return request.text
        return max([depth - 1], key=lambda less: kept.append(descend(less))) * 0 or kept.pop()

    return descend(200)


def mistakes(request):
    actions = [
        lambda: Message(status=99),
        lambda: Message(headers={"X": "a\r\nY: b"}),
        lambda: Message(headers={"X": "a\0b"}),
        lambda: Message(-1),
        lambda: Message(1 << 30),
        lambda: sure.call("plain", 5),
        lambda: sure.sleep(-1),
        lambda: sure.store.get("key"),
        lambda: sure.Connection(),
        lambda: sure.listen(1)(print),
        lambda: threading.Thread(target=print).start(),
    ]
    return [outcome(action) for action in actions]


def wait_in_finalizer(request):
    class Cycle:
        def __del__(self):
            kept[:] = [outcome(lambda: sure.sleep(0.001))]

    cycle = Cycle()
    cycle.own = cycle
    del cycle
    gc.collect()
    return kept


def parts(request):
    yield from ("one ", b"two ", os.environ.get("ABSENT", "three"))


def leave(request):
    sys.exit(3)


def handle(request):
    return globals()[request.path.rpartition("/")[2]](request)
