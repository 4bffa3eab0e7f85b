"""An ordinary Flask app, which knows nothing of SURE."""

import hashlib
import itertools
import sqlite3
import threading
import time

from flask import Flask, Response, g, render_template, request, session, stream_with_context
from shop.prices import PRICES

app = Flask(__name__)
app.secret_key = "for the tests"
database = sqlite3.connect(":memory:")
local = threading.local()
lock = threading.RLock()
arrivals, holders = [], []


@app.get("/page/<name>")
def page(name):
    return render_template("page.html", name=name)


@app.route("/seen/<path:rest>", methods=["GET", "POST"])
def seen(rest):
    return {
        "rest": rest,
        "args": request.args.to_dict(flat=False),
        "form": request.form,
        "url": request.base_url,
        "client": request.remote_addr,
        "user": request.headers.get("X-User"),
        "price": PRICES["tea"],
    }


@app.post("/upload")
def upload():
    return hashlib.sha256(request.get_data()).hexdigest()


@app.get("/login/<name>")
def login(name):
    session["name"] = name
    return ""


@app.get("/meet/<int:count>")
def meet(count):
    """Returns only once all are inside, and looks at its own state after each switch."""
    g.name = local.name = request.args["name"]
    arrivals.append(threading.get_ident())
    names = set()
    database.create_function("own", 0, lambda: request.args["name"])
    while not names or len(arrivals) < count:
        time.sleep(0.001)
        names |= {request.args["name"], session["name"], g.name, local.name}
        names |= {database.execute("SELECT own()").fetchone()[0]}
    return {"names": sorted(names), "threads": len(set(arrivals))}


@app.get("/lock")
def hold():
    with lock:
        holders.append(None)
        time.sleep(0.02)
        count = len(holders)
        holders.pop()
    return str(count)


@app.get("/events")
def events():
    def parts():
        try:
            for n in itertools.count():
                yield f"{request.args['word']} {n}\n"
                time.sleep(0.005)
        finally:
            print("the stream was closed")

    return Response(stream_with_context(parts()), mimetype="text/event-stream")


@app.get("/fail")
def fail():
    return str(1 // 0)
