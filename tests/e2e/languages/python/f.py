"""What test_languages.py asks of every language."""

import itertools
import os
from pathlib import Path

import sure
from sure import Message, store

counter = itertools.count(1)
inits, reseeds, arrived = 1, 0, 0


def reseed():
    global reseeds
    reseeds += 1


def shout(message):
    message.body[:] = bytes(message.body).upper()
    return message


@sure.listen(7)
def serve(connection):
    for word in connection:
        connection.send(shout(word))


def show(request):
    text = f"{request.method} {request.query('q')} {request.header('x-in')}"
    return Message(text, status=201, headers=[("X-Out", "a"), ("X-Out", "b")])


def call(request):
    request.path = "/shout"
    try:
        return sure.call(request.query("to"), request)
    except OSError as error:
        return f"error {error.errno}"


def call_all(request):
    request.path = "/shout"
    reply, error = sure.call_all([("back", request.copy()), ("nobody", request)])
    return f"{reply.text} error {error.errno}"


def use_store(request):
    store.put("k/1", request)
    old = store.get("k/1")
    assert store.swap("k/1", old, "new")
    assert not store.swap("k/1", old, "newer")
    value, (key,) = store.get("k/1"), store.keys("k/")
    store.delete("k/1")
    assert store.get("k/1") is None
    return b" ".join([old, value, key.encode()])


def publish(request):
    sure.publish("news/today", request)
    return store.get("heard")


def stream(request):
    with sure.stream("a") as parts:
        parts.send("b")
        if request.query("fail"):
            fail(request)
        parts.send("c")


def connect(request):
    with sure.connect("back", 7) as connection:
        connection.send(request)
        return connection.receive()


def meet(request):
    global arrived
    arrived += 1
    while arrived < 4:
        sure.sleep(0.001)
    return request


def surroundings(request):
    print("a printed line")
    return f"{inits} {reseeds} {os.environ['GREETING']} {Path('note.txt').read_text()}"


def count(request):
    return str(next(counter))


def fail(request):
    raise RuntimeError("failed on purpose")


def handle(request):
    if request.topic:
        return store.put("heard", f"{request.text} on {request.topic}")
    return (use_store if request.path == "/store" else globals()[request.path[1:]])(request)
