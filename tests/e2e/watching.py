"""Apps made of the sidecar's probe, and what a node says of them."""

import re
import urllib.request
from urllib.parse import urlencode

from harness.node import PATIENCE
from setups import variant
from support import APPS, wait_for

METRICS = ("--metrics", "127.0.0.1:0")
LOOPBACK = ("--allow-outbound", "127.0.0.1/32")
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def probes(app, **functions):
    """Each that is not a `url` runs probe.c, at /NAME."""
    code = {"binary": "probe.img"}
    return variant(
        APPS / "sidecar",
        app,
        {
            name: keys if "url" in keys else {**code, "route": f"/{name}", **keys}
            for name, keys in functions.items()
        },
        folder=f"sidecar-{app}",
    )


def relay(node, app, to, do="fine", body=b"", via="front", **more):
    """How each call from `via` ended."""
    reply = node.request(f"/{via}/relay?{urlencode({'to': to, 'do': do, **more})}", body, app=app)
    assert reply.status == 200
    return reply.text.split()


def get(url):
    with DIRECT.open(url, timeout=PATIENCE) as reply:
        return reply.read().decode()


def metrics_url(node):
    return wait_for(lambda: re.search(r"metrics are at (\S+)", node.log))[1]


class Scrape:
    def __init__(self, node):
        self.text = get(metrics_url(node))
        self.samples = [
            (name, dict(re.findall(r'(\w+)="([^"]*)"', labels)), float(value))
            for name, labels, value in re.findall(r"^(\w+)(\S*) (\S+)$", self.text, re.MULTILINE)
        ]

    def by(self, label, metric, **labels):
        """The sums of a metric's samples that have these labels, bar those of 0."""
        sums = {}
        for name, own, value in self.samples:
            if name == f"sure_{metric}" and labels.items() <= own.items() and value:
                sums[own.get(label)] = sums.get(own.get(label), 0) + value
        return sums

    def sum(self, metric, **labels):
        return sum(self.by(None, metric, **labels).values())
