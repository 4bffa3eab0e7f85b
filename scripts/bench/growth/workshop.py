"""The node that every group but `apps` and `languages` sends its traffic to."""

import functools
import json
import ssl
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness import apps
from harness.certificate import make_certificate
from harness.node import Node
from harness.session import Session

SOURCE = Path(__file__).with_name("jobs.c")
DEPTHS = (1, 4, 13, 30)
SUBSCRIBERS = (1, 5, 41, 203)
ROOMY: dict[str, Any] = {
    "max_body": "256MiB",
    "concurrency": 4096,
    "memory": "2GiB",
    "scale": {"max": 1},
}
EXPORT = {"in": ["#"], "out": ["out/#"]}


@dataclass
class Workshop:
    node: Node
    tls: ssl.SSLContext


def _functions(quick: bool) -> dict[str, dict[str, Any]]:
    depth, sizes = (DEPTHS[1], SUBSCRIBERS[:2]) if quick else (DEPTHS[-1], SUBSCRIBERS)
    callees = ["echo", "other/echo", "outside", "link0"]
    functions: dict[str, dict[str, Any]] = {
        "front": {**ROOMY, "route": "/", "calls": callees, "env": {"NEXT": "link0"}},
        "echo": {**ROOMY, "topics": ["large"]},
    }
    for n in range(depth):
        onward: dict[str, Any] = {"calls": [f"link{n + 1}"], "env": {"NEXT": f"link{n + 1}"}}
        functions[f"link{n}"] = onward if n + 1 < depth else {}
    for n in range(sizes[-1]):
        functions[f"hearer{n}"] = {"topics": [f"to/{size}" for size in sizes if n < size]}
    return functions


@functools.cache
def workshop(session: Session) -> Workshop:
    """A second node stands for the service outside."""
    far, near = (Path(tempfile.mkdtemp(dir=session.scratch)) for _ in range(2))
    server = session.node(apps.lay_out(far, SOURCE, {"far": {"echo": {**ROOMY, "route": "/"}}}))
    plans: dict[str, apps.Functions] = {
        "work": _functions(session.quick),
        "other": {"echo": {**ROOMY, "accepts": ["work/front"]}},
    }
    folders = apps.lay_out(near, SOURCE, plans)
    manifest = json.loads((folders[0] / "sure.yaml").read_text())
    manifest["functions"]["outside"] = {"url": server.url, "max_body": "256MiB"}
    (folders[0] / "sure.yaml").write_text(json.dumps({**manifest, "export": EXPORT}))
    certificate = make_certificate(session.scratch / "certificates")
    node = session.node(
        folders,
        *(word for door in ("--tls", "--mqtt", "--coap") for word in (door, "127.0.0.1:0")),
        *("--certificates", str(certificate.parent), "--allow-outbound", "127.0.0.1/32"),
    )
    tls = ssl.create_default_context(cafile=certificate)
    tls.set_ecdh_curve("prime256v1")  # a system's own choice may take ten times as long
    return Workshop(node, tls)
