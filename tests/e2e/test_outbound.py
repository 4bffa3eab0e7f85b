"""`url:` functions. Every address here is that of a loopback server which these tests start."""

import os
import shlex
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest
from harness.node import BUILD, Node
from harness.processes import descriptors_of, gateway_of
from outside import Server, certify
from setups import variant
from support import APPS, KIB, MIB, OWN_MOUNTS, at_once, sure_through, wait_for, wait_for_log

OK = b"HTTP/1.1 200 OK\r\n"

BROKEN_REPLIES = {
    "none": (b"", "ECONNRESET"),
    "cut-head": (OK + b"A: b\r\n", "ECONNRESET"),
    "cut-body": (OK + b"Content-Length: 9\r\n\r\nx", "ECONNRESET"),
    "not-http": (b"SSH-2.0-other\r\n\r\n", "EPROTO"),
    "status": (b"HTTP/1.1 600 Odd\r\n\r\n", "EPROTO"),
    "field": (OK + b":stream: x\r\n\r\n", "EPROTO"),
    "control": (OK + b"A: b\x1bc\r\n\r\n", "EPROTO"),
    "large-head": (OK + b"A: %s\r\n\r\n" % (b"a" * 33 * KIB), "EMSGSIZE"),
    "endless-head": (b"HTTP/1.1 103 Hints\r\n\r\n" * 4000, "EMSGSIZE"),
}


def app_of(name, services, calls=()):
    front = {"binary": "front.img", "route": "/", "calls": [*services, *calls]}
    return variant(APPS / "outbound", name, {"front": front, **services}, f"outbound-{name}")


def call(node, to, path=None, body=b"", *, method=None, fields=(), app=None):
    """Through a function that puts just these fields in its request, whatever they hold."""
    fields = [(":method", method), (":path", path), *fields]
    head = "".join(f"{name}\0{value}\0" for name, value in fields if value is not None)
    return node.request(f"/raw?to={to}&head={head.encode().hex()}", body, app=app)


def error_of(reply):
    return reply.text if reply.status == 599 else None


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    folder = tmp_path_factory.mktemp("certificates")
    ours, other = certify(folder / "ours.pem"), certify(folder / "other.pem")
    with ExitStack() as stack:

        def tls(name, names, issuer):
            return stack.enter_context(Server(certify(folder / f"{name}.pem", names, issuer)))

        closed = stack.enter_context(socket.socket())  # bound, so the port is ours, but deaf
        closed.bind(("127.0.0.1", 0))
        yield SimpleNamespace(
            ours=ours,
            other=other,
            closed=f"http://127.0.0.1:{closed.getsockname()[1]}",
            plain=stack.enter_context(Server()),
            slow=stack.enter_context(Server()),
            bystander=stack.enter_context(Server()),
            barred=stack.enter_context(Server(host="127.0.0.2")),
            secure=tls("secure", "IP:127.0.0.1", ours),
            misnamed=tls("misnamed", "DNS:elsewhere.test", ours),
            unknown=tls("unknown", "IP:127.0.0.1", other),
        )


@pytest.fixture(scope="module")
def node(host_setup, world):
    names = ["barred", "secure", "misnamed", "unknown"]
    services = {name: {"url": getattr(world, name).url} for name in names} | {
        "api": {"url": f"{world.plain.url}/v1"},
        "shared": {"url": world.plain.url, "accepts": ["second/front"]},
        "small": {"url": world.plain.url, "max_body": "100KiB"},
        "hasty": {"url": world.slow.url, "timeout": "200ms", "concurrency": 1},
        "narrow": {"url": world.slow.url, "concurrency": 2},
        "mapped": {"url": f"http://[::ffff:127.0.0.2]:{world.barred.server_port}"},
        "closed": {"url": world.closed},
        "noisy": {"url": world.closed},
    }
    first = app_of("first", services)
    second = app_of("second", {"api": services["api"]}, ["first/shared", "first/api"])
    options = ["--allow-outbound", "127.0.0.1/32", "--allow-outbound", "127.0.0.4/30"]
    with pytest.MonkeyPatch.context() as patch:
        for name in ("http_proxy", "https_proxy", "all_proxy"):
            patch.setenv(name, world.bystander.url)
        patch.setenv("no_proxy", "")
        started = host_setup.start(first, second, options=[*options, "--outbound-ca", world.ours])
    with started:
        yield started
        assert "gateway has ended" not in started.log
    assert not world.bystander.connections


def test_a_plain_call_posts_to_the_url(node, world):
    reply = call(node, "api", body=b"hello")
    assert (reply.status, reply.body) == (200, b"hello")
    assert world.plain.seen[-1].line == "POST /v1 HTTP/1.1"
    assert sorted(world.plain.seen[-1].headers) == ["Accept", "Content-Length", "Host"]
    assert {row["function"] for row in node.ps()} == {"front"}


def test_a_request_has_only_so_many_headers(node):
    assert error_of(call(node, "api", fields=[("a", "")] * 257)) == "EMSGSIZE"


def test_max_body_may_be_lowered_under_a_reply(host_setup):
    def app(limit):
        return app_of("lowered", {"api": {"url": server.url, "max_body": limit}})

    options = ["--allow-outbound", "127.0.0.1/32"]
    with Server() as server, host_setup.start(app("1MiB"), options=options) as node:
        with ThreadPoolExecutor() as threads:
            reply = threads.submit(call, node, "api", "/pause")
            wait_for(lambda: server.seen)
            assert node.command("deploy", app(16)).returncode == 0
            server.released.set()
        assert error_of(reply.result()) == "EMSGSIZE"
        assert "gateway has ended" not in node.log


def test_anothers_deploys_do_not_use_up_a_callers_links(host_setup, world):
    def owner(number):
        service = {"url": f"{world.plain.url}/{number}", "accepts": ["patient/front"]}
        return app_of("restless", {"api": service})

    apps = app_of("patient", {}, ["restless/api"]), owner(0)
    with host_setup.start(*apps, options=["--allow-outbound", "127.0.0.1/32"]) as node:
        callers = set()
        for number in range(1, 80):
            assert call(node, "restless/api", app="patient").status == 200
            callers |= {row["pid"] for row in node.ask("ps") if row["app"] == "patient"}
            node.command("deploy", owner(number)).check_returncode()
        assert len(callers) > 1


def test_a_callers_links_cost_the_gateway_one_descriptor(host_setup, world):
    services = {f"s{i}": {"url": world.closed} for i in range(20)}
    with host_setup.start(app_of("wide", services)) as node:
        for name in services:
            assert error_of(call(node, name)) == "EACCES"
        held = list(descriptors_of(gateway_of(node)).values())
        assert held.count("anon_inode:[eventfd]") < 10


def test_method_path_query_and_headers_go_out(node, world):
    assert node.request("/polite?to=api").status == 200
    seen = world.plain.seen[-1]
    assert seen.line == "GET /v1/caf%C3%A9%201?q=a%26b HTTP/1.1"
    assert seen.headers["Authorization"] == "Bearer x"
    assert "Content-Length" not in seen.headers


def test_head_waits_for_no_body(node):
    reply = call(node, "api", method="HEAD")
    assert (reply.status, reply.body, reply.headers["Got-Content-Length"]) == (200, b"", "5")


@pytest.mark.parametrize("size", [0, 64 * KIB, 64 * KIB + 1, 5 * MIB])
@pytest.mark.parametrize(("app", "to"), [("first", "secure"), ("second", "first/shared")])
def test_bodies_arrive_whole(node, app, to, size):
    body = os.urandom(size)
    reply = call(node, to, body=body, app=app)
    assert (reply.status, reply.body) == (200, body)


def test_policy_applies(node):
    assert error_of(call(node, "first/api", app="second")) == "EACCES"


def test_a_connection_is_refused(node, world):
    before = len(world.plain.seen)
    assert node.request("/connection?to=api").text == "ECONNREFUSED"
    assert len(world.plain.seen) == before


def test_a_reply_keeps_only_its_own_headers(node):
    text = b"HTTP/1.1 103 Hints\r\nEarly: 1\r\n\r\nHTTP/1.1 418 Teapot\r\nA: 1\r\nA:  2 \r\n"
    text += b"Connection: close, Hop\r\nHop: 1\r\nSure-Error: x\r\nTransfer-Encoding: chunked\r\n"
    reply = call(node, "api", "/verbatim", text + b"\r\n2\r\nhi\r\n0\r\nLate: 1\r\n\r\n")
    assert (reply.status, reply.body) == (418, b"hi")
    got = [field for field in reply.headers.items() if field[0].startswith("Got-")]
    assert got == [("Got-A", "1"), ("Got-A", "2")]


def test_a_redirect_is_the_reply(node, world):
    text = f"HTTP/1.1 302 Found\r\nLocation: {world.bystander.url}\r\nConnection: close\r\n\r\n"
    reply = call(node, "api", "/verbatim", text.encode())
    assert (reply.status, reply.headers["Got-Location"]) == (302, world.bystander.url)
    assert not world.bystander.connections


def test_connections_are_reused_but_not_between_apps(node, world):
    for app in ("first", "second") * 2:
        assert call(node, "api", app=app).status == 200
    ports = [seen.port for seen in world.plain.seen[-4:]]
    assert ports[0] == ports[2] != ports[1] == ports[3]


@pytest.mark.parametrize(("method", "times"), [("POST", 1), ("GET", 2)])
def test_only_an_idempotent_request_is_sent_again(node, world, method, times):
    assert call(node, "api").status == 200
    before = len(world.plain.seen)
    assert error_of(call(node, "api", "/verbatim", method=method)) == "ECONNRESET"
    assert len(world.plain.seen) == before + times


def test_a_head_cannot_forge_framing_or_a_host(node, world):
    dropped = ["Host", "content-length", "Transfer-Encoding", "Connection", "Upgrade", "Expect"]
    dropped += ["TE", "Proxy-Authorization", ":authority", ":client", "A B", "A\r\nB", ""]
    fields = [(name, "1") for name in dropped] + [("Split", "1\r\nInjected: 1")]
    fields += [("Empty", " "), ("Content-Type", "a/b")]
    assert call(node, "api", body=b"body", fields=fields).body == b"body"
    assert sorted(world.plain.seen[-1].headers.items()) == [
        ("Accept", "*/*"),
        ("Content-Length", "4"),
        ("Content-Type", "a/b"),
        ("Empty", ""),
        ("Host", world.plain.url.removeprefix("http://")),
    ]


def test_a_path_and_query_cannot_end_the_line(node, world):
    assert call(node, "api", "/@%2e%2e/? \r\n", fields=[(":query", "# \r\n")]).status == 200
    assert world.plain.seen[-1].line == "POST /v1/@%252e%252e/%3F%20%0D%0A?%23%20%0D%0A HTTP/1.1"


def test_a_request_cannot_leave_the_url(node, world):
    before = len(world.plain.seen)
    elsewhere = world.bystander.url.removeprefix("http://")
    for path in ["/..", "/a/../../b", "", f"@{elsewhere}", f"//{elsewhere}", world.bystander.url]:
        assert error_of(call(node, "shared", path)) == "EINVAL", path
    for method in ["CONNECT", "GET /other HTTP/1.1\r\nA:", "", "head", "HEAD"]:
        assert error_of(call(node, "shared", body=b"x", method=method)) == "EINVAL", method
    assert len(world.plain.seen) == before
    assert not world.bystander.connections


@pytest.mark.parametrize(
    ("to", "error", "cause"),
    [
        ("barred", "EACCES", "127.0.0.2 is not a public address"),
        ("mapped", "EACCES", "127.0.0.2 is not a public address"),
        ("misnamed", "EKEYREJECTED", "subject name"),
        ("unknown", "EKEYREJECTED", "certificate"),
        ("closed", "ECONNREFUSED", "connect"),
    ],
)
def test_a_failure_has_its_errno_and_its_line(node, world, to, error, cause):
    assert error_of(call(node, to)) == error
    wait_for_log(node, f"first/{to}: ")
    [line] = [line for line in node.log.splitlines() if f"first/{to}: " in line]
    assert cause in line
    assert not (world.barred.connections or world.misnamed.seen or world.unknown.seen)


def test_the_log_is_rate_limited(node):
    def has_left_some_out():
        assert error_of(call(node, "noisy")) == "ECONNREFUSED"
        return any("/noisy: " in line and "not shown" in line for line in node.log.splitlines())

    wait_for(has_left_some_out)


@pytest.mark.parametrize("name", BROKEN_REPLIES)
def test_a_broken_reply_is_an_error(node, name):
    text, error = BROKEN_REPLIES[name]
    assert error_of(call(node, "api", "/verbatim", text)) == error


def test_max_body_bounds_both_ways(node, world):
    assert len(call(node, "small", body=bytes(100 * KIB)).body) == 100 * KIB
    assert error_of(call(node, "small", body=bytes(100 * KIB + 1))) == "EMSGSIZE"
    assert len(world.plain.seen[-1].body) == 100 * KIB
    assert error_of(call(node, "small", "/double", bytes(50 * KIB + 1))) == "EMSGSIZE"


def test_timeout_ends_the_transfer(node, world):
    world.slow.released.clear()
    assert error_of(call(node, "hasty", "/hold")) == "ETIMEDOUT"
    wait_for_log(node, "failed: the deadline passed")
    wait_for(lambda: call(node, "hasty").status == 200)  # its one place is free again


def test_calls_beyond_concurrency_wait(node, world):
    world.slow.released.clear()
    before = len(world.slow.seen)
    with ThreadPoolExecutor(6) as threads:
        replies = [threads.submit(call, node, "narrow", "/hold") for _ in range(6)]
        wait_for(lambda: len(world.slow.seen) >= before + 2)
        assert call(node, "api").status == 200
        world.slow.released.set()
        assert [reply.result().status for reply in replies] == [200] * 6
    assert len({seen.port for seen in world.slow.seen[before:]}) == 2


def test_a_dead_caller_gives_up_its_places(node, world):
    world.slow.released.clear()
    before = len(world.slow.seen)
    with ThreadPoolExecutor(2) as threads:
        replies = [threads.submit(call, node, "narrow", "/hold") for _ in range(2)]
        wait_for(lambda: len(world.slow.seen) == before + 2)
        [caller] = [row for row in node.ps() if row["app"] == "first"]
        os.kill(caller["pid"], signal.SIGKILL)
        assert [reply.result().status for reply in replies] == [502, 502]
    assert call(node, "narrow").status == 200
    assert "first/narrow: " not in node.log  # so no deadline freed them


def test_loopback_is_refused_by_default(host_setup, world):
    with host_setup.start(app_of("strict", {"api": {"url": world.bystander.url}})) as strict:
        assert error_of(call(strict, "api")) == "EACCES"
    assert not world.bystander.connections


def test_only_a_node_with_a_url_loads_libcurl(host_setup, node):
    with host_setup.start(APPS / "outbound") as other:
        assert other.request("/raw?to=none&head=").text == "ENOENT"
        assert "libcurl" not in Path(f"/proc/{gateway_of(other)}/maps").read_text()
    assert "libcurl" in Path(f"/proc/{gateway_of(node)}/maps").read_text()


def node_with_files(setup, folder, app, files, options=()):
    """A node that sees other files under /etc, and asks no DNS server."""
    (folder / "nsswitch.conf").write_text("hosts: files\n")
    files = {"/etc/nsswitch.conf": folder / "nsswitch.conf", **files}
    mounts = [shlex.join(["mount", "--bind", str(own), path]) for path, own in files.items()]
    sure = sure_through(folder, *OWN_MOUNTS, "sh", "-c", " && ".join([*mounts, 'exec "$@"']), "-")
    options = ["--vmm", setup.vmm, "--allow-outbound", "127.0.0.1", *options]
    return Node(app, options=options, sure=sure)


def test_names_and_the_system_store(host_setup, world, tmp_path):
    (tmp_path / "hosts").write_text("127.0.0.1 elsewhere.test\n127.0.0.2 inside.test\n")
    store = tmp_path / "certs"
    store.mkdir()
    (store / "other.pem").write_bytes(world.other.read_bytes())
    subprocess.run(["openssl", "rehash", store], check=True)
    urls = {
        "named": f"https://elsewhere.test:{world.misnamed.server_port}",
        "inside": f"http://inside.test:{world.barred.server_port}",
        "absent": "http://absent.test",
        "system": world.unknown.url,
    }
    app = app_of("names", {name: {"url": url} for name, url in urls.items()})
    files = {"/etc/hosts": tmp_path / "hosts", "/etc/ssl/certs": store}
    with node_with_files(host_setup, tmp_path, app, files, ["--outbound-ca", world.ours]) as own:
        errors = [error_of(call(own, name)) for name in urls]
    world.misnamed.seen.clear()
    world.unknown.seen.clear()
    assert errors == [None, "EACCES", "EHOSTUNREACH", None]


def test_a_stuck_look_up_holds_up_nobody(host_setup, world, tmp_path):
    os.mkfifo(tmp_path / "hosts")  # the resolver waits for ever to open it
    stuck = {"url": "http://stuck.test", "timeout": "50ms", "concurrency": 2}
    app = app_of("stuck", {"stuck": stuck, "api": {"url": world.plain.url}})
    with node_with_files(host_setup, tmp_path, app, {"/etc/hosts": tmp_path / "hosts"}) as own:
        for _ in range(5):
            assert error_of(call(own, "stuck")) == "ETIMEDOUT"
            assert call(own, "api").status == 200
        wait_for_log(own, "while its name was being looked up")
        assert (
            len(list(Path(f"/proc/{gateway_of(own)}/task").iterdir())) <= 1 + stuck["concurrency"]
        )


def test_one_app_cannot_take_all_of_the_gateways_threads(host_setup, world, tmp_path):
    os.mkfifo(tmp_path / "hosts")
    stuck = {"url": "http://stuck.test", "timeout": "200ms", "concurrency": 4096}
    app = app_of("greedy", {"stuck": stuck})
    with node_with_files(host_setup, tmp_path, app, {"/etc/hosts": tmp_path / "hosts"}) as own:
        for _ in range(12):
            assert set(at_once(100, lambda _: error_of(call(own, "stuck")))) == {"ETIMEDOUT"}
        assert len(list(Path(f"/proc/{gateway_of(own)}/task").iterdir())) <= 1 + 1024


def sure(folder, function, *words):
    (folder / "sure.yaml").write_text(f"app: a\nfunctions:\n  f: {function}\n")
    command = [BUILD / "sure", *words, folder, "--state", folder / "state"]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


@pytest.mark.parametrize("command", ["build", "inspect"])
def test_a_url_has_no_image(tmp_path, command):
    result = sure(tmp_path, "{url: 'https://a.test'}", command)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


@pytest.mark.parametrize(
    ("function", "complaint"),
    [
        ("{url: 'ftp://a.test'}", "must start with https://"),
        ("{url: a.test}", "must start with https://"),
        ("{url: 'http://me:hunter2@a.test'}", "holds credentials"),
        ("{url: 'http://a.test/?a'}", "has a query"),
        ("{url: 'http://a.test/a b'}", "holds a space"),
        ("{url: 'http://a.test:99999'}", "is malformed"),
        (f"{{url: 'http://a.test/{'a' * 1024}'}}", "is too long"),
        *[
            (f"{{url: 'http://a.test', {key}}}", "does not apply to an outside service")
            for key in ["route: /", "memory: 8MiB", "env: {A: b}", "calls: f", "binary: sure.yaml"]
        ],
    ],
    ids=lambda text: text[:40],
)
def test_a_bad_manifest_is_refused(tmp_path, function, complaint):
    result = sure(tmp_path, function, "build")
    assert result.returncode == 1
    assert "sure.yaml:3: " in result.stderr
    assert complaint in result.stderr
    assert "hunter2" not in result.stderr


@pytest.mark.parametrize(
    ("option", "value", "complaint"),
    [
        ("--allow-outbound", "127.0.0.1/8", "is not a range"),
        ("--outbound-ca", "/absent", "cannot read"),
        ("--outbound-ca", __file__, "holds no certificate"),
    ],
    ids=["range", "absent", "not-pem"],
)
def test_a_bad_option_is_refused(tmp_path, option, value, complaint):
    result = sure(tmp_path, "{url: 'http://a.test'}", "up", "--listen=127.0.0.1:0", option, value)
    assert result.returncode
    assert complaint in result.stderr
