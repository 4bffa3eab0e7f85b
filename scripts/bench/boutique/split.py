"""The shop over two hosts, as in the paper: namespaces that a veth pair joins."""

from collections.abc import Mapping
from pathlib import Path

from harness.cluster import Cluster, Host
from harness.netns import Namespace
from harness.session import Session, output_of

from ..baseline import manifest, services
from .trials import Shop


def _two_hosts(session: Session) -> list[Host]:
    near, far = (session.enter_context(Namespace()) for _ in range(2))
    near.join(far, "wire")
    near.add_address("wire", "192.0.2.1/24")
    far.add_address("wire", "192.0.2.2/24")
    return [Host("192.0.2.1", near), Host("192.0.2.2", far)]


def start_shops(
    session: Session, app: Path, programs: Mapping[str, Path], disk: Path
) -> list[Shop]:
    """SURE, with its link encrypted, and the mesh, without TLS. Leaf functions are on b."""
    functions = manifest.functions(app)
    hosts = dict(zip("ab", _two_hosts(session), strict=True))
    places = {function.name: "a" if function.calls else "b" for function in functions}

    chosen = ["--vmm", session.vmms[0], "--gate", session.gate]
    cluster = Cluster("ab", chosen, hosts=hosts | {"etcd": hosts["a"]}, disk=disk)
    front, home = session.enter_context(cluster)["a"], cluster["b"]
    session.nodes += [front, home]
    output_of(home.sure, "deploy", app, "--state", home.state)
    for name, node in places.items():
        output_of(home.sure, "place", f"{app.name}/{name}", node, "--state", home.state)

    by_function = {name: hosts[node] for name, node in places.items()}
    mesh = services.start(
        session, functions, programs, disk / "split", meshed=True, hosts=by_function
    )
    return [
        Shop("SURE", front.port, [front.process.pid, home.process.pid], hosts["a"]),
        Shop("processes with sidecars", mesh.ports["/"], mesh.pids, hosts["a"]),
    ]
