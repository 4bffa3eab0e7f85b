"""Changing what a running node serves."""

import itertools
import os
import random
import re
import shutil
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from http.client import HTTPResponse
from pathlib import Path

import pytest
from fleet import app, fail, load, pair, rows, succeed, version
from harness.node import BUILD, Node
from harness.processes import children, descriptors_of, gateway_of
from support import MIB, has_ended, is_refused, wait_for, wait_for_log


@pytest.fixture
def node(host_setup):
    with host_setup.start() as started:
        yield started


def test_deploys_and_a_rollback_under_load_lose_nothing_and_never_mix(gated_setup, tmp_path):
    with gated_setup.start() as node:
        assert "version 1 is serving" in succeed(
            node, "deploy", pair(tmp_path, "a", scale={"max": 2})
        )
        with load(node, "/relay?to=back&pause=3", clients=4) as replies:

            def all_have_seen(name):
                return all(mine and mine[-1].startswith(name) for mine in replies)

            wait_for(lambda: all_have_seen("a"))
            said = succeed(node, "deploy", pair(tmp_path, "b", scale={"max": 2}))
            assert "replaces version 1" in said
            assert version(node) == "b"
            wait_for(lambda: all_have_seen("b"))
            assert "version 1 is serving" in succeed(node, "rollback", "fleet")
            wait_for(lambda: all_have_seen("a"))
        for mine in replies:
            pairs = [tuple(reply.split()[:2]) for reply in mine]
            assert [key for key, _ in itertools.groupby(pairs)] == [
                ("a", "a"),
                ("b", "b"),
                ("a", "a"),
            ]
        wait_for(lambda: {row["version"] for row in rows(node)} == {1})
        assert "no earlier version" in fail(node, "rollback", "fleet")


def test_sigterm_lets_open_requests_finish(node, tmp_path):
    succeed(node, "deploy", pair(tmp_path, "a"))
    address = (node.host, node.port)
    with (
        socket.create_connection(address),  # an idle one is not waited for
        socket.create_connection(address) as upload,
        ThreadPoolExecutor() as threads,
    ):
        upload.sendall(b"POST /echo HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\nh")
        slow = threads.submit(node.request, "/relay?to=back&pause=400")
        wait_for(lambda: any(row["requests"] for row in rows(node, "front")))
        node.process.terminate()
        wait_for(lambda: is_refused(node))
        assert slow.result().text.startswith("a a ")
        upload.sendall(b"i")
        (reply := HTTPResponse(upload)).begin()
        assert (reply.read(), reply.headers["Connection"]) == (b"hi", "close")
        assert node.process.wait(5) == 0


def test_a_second_sigterm_waits_for_nobody(node):
    with socket.create_connection((node.host, node.port)) as client:
        client.sendall(b"GET / HT")
        assert node.request().status == 404
        node.process.terminate()
        wait_for(lambda: is_refused(node))
        assert node.process.poll() is None
        node.process.terminate()
        assert node.process.wait(5) == 0


def test_sigterm_does_not_wait_for_ever(node):
    with socket.create_connection((node.host, node.port)) as client:
        client.sendall(b"GET / HT")
        assert node.request().status == 404
        node.process.terminate()
        assert node.process.wait(20) == 0
        assert "still open 10 s after SIGTERM" in node.log


def holdings(pid):
    """Its pools, doorbells and cgroups."""
    held = descriptors_of(pid).values()
    mapped = Path(f"/proc/{pid}/maps").read_text().count("sure-pool")
    return mapped, sum(bool(re.search("sure-pool|eventfd|cgroup", path)) for path in held)


def test_a_removed_app_leaves_nothing_once_its_last_reply_has_been_read(node, tmp_path):
    succeed(node, "deploy", app(tmp_path, "resident"))
    pids = node.process.pid, gateway_of(node)
    assert version(node, "resident") == "1"
    before = [holdings(pid) for pid in pids]

    body = random.randbytes(24 * MIB)
    head = b"POST /echo HTTP/1.1\r\nHost: guest.localhost\r\nContent-Length: %d\r\n\r\n" % len(body)
    succeed(node, "deploy", app(tmp_path, "guest", front={"route": "/", "rate": "99/s"}))
    with ExitStack() as stack:
        reader, small, large = (
            stack.enter_context(socket.create_connection((node.host, node.port))) for _ in range(3)
        )
        small.sendall(head + body[:9])
        large.sendall(head + body[:MIB])
        reader.sendall(head + body)
        (reply := HTTPResponse(reader)).begin()
        succeed(node, "rm", "guest")
        assert [row["domain"] for row in node.ask("domains")] == ["resident"]
        assert version(node, "resident") == "1"
        assert reply.read() == body
        large.close()
        wait_for(lambda: [holdings(pid) for pid in pids] == before)
        small.sendall(body[9:MIB])
        assert small.recv(12) == b"HTTP/1.1 503"

    succeed(node, "deploy", app(tmp_path, "guest", "2"))
    assert (version(node, "guest"), gateway_of(node)) == ("2", pids[1])
    os.kill(pids[1], signal.SIGKILL)  # the next one's numbers have gaps
    assert (version(node, "guest"), version(node, "resident")) == ("2", "1")


def test_a_request_in_the_old_version_can_still_start_its_callee(node, tmp_path):
    succeed(node, "deploy", pair(tmp_path, "a"))
    with ThreadPoolExecutor(2) as threads:
        slow = threads.submit(node.request, "/relay?to=back&pause=700")
        stream = threads.submit(node.request, "/drip?count=10&ms=70")
        wait_for(lambda: sum(row["requests"] for row in rows(node, "front")) >= 2)
        succeed(node, "deploy", pair(tmp_path, "b"))
        assert version(node) == "b"
        assert slow.result().text.startswith("a a ")
        assert [line[0] for line in stream.result().text.splitlines()] == ["a"] * 10


@pytest.mark.parametrize("change", ["renamed", "moved"])
def test_an_upload_that_spans_a_deploy_is_served(node, tmp_path, change):
    succeed(node, "deploy", app(tmp_path, version="a"))
    with socket.create_connection(("127.0.0.1", node.port)) as client:
        client.sendall(
            b"POST /who HTTP/1.1\r\nHost: a\r\nContent-Length: 200000\r\n\r\n" + bytes(100000)
        )
        assert version(node) == "a"
        if change == "renamed":
            succeed(node, "deploy", app(tmp_path, version="b", other={"route": "/"}))
        else:
            succeed(node, "deploy", app(tmp_path, version="b"), "--domain", "elsewhere")
        assert version(node) == "b"
        wait_for(lambda: all(row["version"] == 2 for row in rows(node)))
        client.sendall(bytes(100000))
        assert client.recv(1000).startswith(b"HTTP/1.1 200")


def test_a_deploy_that_fails_leaves_the_old_version_serving(node, tmp_path):
    succeed(node, "deploy", pair(tmp_path, "a"))
    half_broken = app(
        tmp_path, version="b", front={"route": "/"}, back={"env": {"VERSION": "broken"}}
    )
    no_image = app(tmp_path, version="b")
    (no_image / "worker.img").write_bytes(b"#!/bin/sh\n")
    with load(node, "/relay?to=back") as replies:
        said = fail(node, "deploy", half_broken)
        assert "fleet/back did not initialise" in said and "version 1 of fleet goes on" in said
        assert f"{no_image}/worker.img" in fail(node, "deploy", no_image)
        assert "sure secret set fleet token" in fail(
            node, "deploy", app(tmp_path, f={"secrets": ["token"]})
        )
    assert all(reply.startswith("a a ") for mine in replies for reply in mine)
    wait_for(lambda: len(list((node.state / "objects").iterdir())) == 1)
    assert "replaces version 1" in succeed(node, "deploy", pair(tmp_path, "c"))


def test_one_deploy_of_an_app_at_a_time(node, tmp_path):
    slow = app(tmp_path, front={"route": "/", "env": {"INIT_MS": "2500"}})
    with ThreadPoolExecutor(1) as threads:
        first = threads.submit(succeed, node, "deploy", slow)
        wait_for(lambda: rows(node))
        assert "is being deployed" in fail(node, "rm", "fleet")
        first.result()


def test_a_fix_serves_at_once_however_long_the_pause_had_grown(host_setup, tmp_path):
    with Node(app(tmp_path, version="broken")) as node:
        wait_for(lambda: version(node) == 502 and "next 800 ms" in node.log)
        succeed(node, "deploy", app(tmp_path, version="b"))
        assert version(node) == "b"


@pytest.mark.parametrize("placement", [[], ["--domain", "shared"]], ids=["apart", "together"])
def test_callers_in_other_apps_follow_deploys_and_policy(node, tmp_path, placement):
    def deploy_far(name, accepts=("near/front",), where=placement):
        succeed(node, "deploy", app(tmp_path, "far", name, back={"accepts": accepts}), *where)

    def answer():
        return node.request("/relay?to=far/back").text.split()[:2]

    succeed(
        node,
        "deploy",
        app(tmp_path, "near", "n", front={"route": "/", "calls": ["far/back"]}),
        *placement,
    )
    assert answer() == ["ENOENT"]
    deploy_far("a")
    with load(node, "/relay?to=far/back", clients=4) as replies:
        for name, where in (("b", placement), ("c", ["--domain", "third"]), ("d", placement)):
            deploy_far(name, where=where)
            assert answer() == ["n", name]
    assert all(reply.startswith("n ") for mine in replies for reply in mine)
    deploy_far("e", accepts=[])
    assert answer() == ["EACCES"]
    deploy_far("f")
    assert answer() == ["n", "f"]
    succeed(node, "rm", "far")
    assert answer() == ["ENOENT"]


def test_rm_keeps_the_data_unless_it_purges(node, tmp_path):
    keeper = app(tmp_path, front={"route": "/", "store": True})
    succeed(node, "secret", "set", "fleet", "token", stdin=b"x")
    succeed(node, "deploy", keeper)
    assert node.request("/note", b"kept").text == "OK"
    with ThreadPoolExecutor(1) as threads:
        last = threads.submit(node.request, "/who?ms=300")
        wait_for(lambda: rows(node)[0]["requests"] == 2)
        succeed(node, "rm", "fleet")
        assert last.result().status == 200
    assert (version(node), rows(node)) == (404, [])
    assert "no app fleet" in fail(node, "rm", "fleet")
    wait_for(lambda: not any((node.state / "objects").iterdir()))

    succeed(node, "deploy", keeper)
    assert node.request("/note").text == "kept"
    succeed(node, "rm", "fleet", "--purge")
    assert not any((node.state / "store").iterdir())
    assert succeed(node, "secret", "list", "fleet") == ""
    wait_for(lambda: "fleet.db" not in str(descriptors_of(gateway_of(node))))
    succeed(node, "deploy", keeper)
    assert node.request("/note").text == "ENOENT"
    assert node.request("/note", b"new").text == "OK"


def test_hosts(node, tmp_path):
    def deploy(run, name, route, *options, hosts=("Shop.example.",)):
        folder = app(tmp_path, name, name, {"hosts": hosts}, front={"route": route})
        return run(node, "deploy", folder, *options)

    deploy(succeed, "shop", "/", "--domain", "ours")
    assert version(node, host="shop.example:80") == version(node, "shop") == "shop"
    assert version(node, host="unnamed.example") == 404
    deploy(succeed, "plain", "/", hosts=[])
    deploy(succeed, "later", "/", hosts=[])
    assert version(node, host="unnamed.example") == "plain"

    assert "belongs to shop" in deploy(fail, "thief", "/who")
    assert "taken by shop" in deploy(fail, "twin", "/", "--domain", "ours")
    deploy(succeed, "part", "/who", "--domain", "ours")
    assert version(node, host="shop.example") == "part"
    succeed(node, "rm", "part")
    succeed(node, "rm", "plain")
    assert version(node, host="shop.example") == "shop"
    assert version(node, host="unnamed.example") == "later"


def test_a_manifest_cannot_choose_its_domain_or_its_trust(node, tmp_path):
    succeed(node, "deploy", app(tmp_path, "member"), "--domain", "team")
    assert "the domain team holds member" in fail(node, "deploy", app(tmp_path, "team"))
    assert "not --trusted" in fail(
        node, "deploy", app(tmp_path, "other"), "--domain", "team", "--trusted"
    )
    for options, is_gated in ((["--trusted"], False), ([], True)):
        succeed(node, "deploy", app(tmp_path, "alone"), *options)
        version(node, "alone")
        newest = max(
            (row for row in rows(node) if row["app"] == "alone"), key=lambda row: row["version"]
        )
        assert (newest["gate"] != "none") == is_gated


def test_a_secret_reaches_its_function_and_nothing_else(gated_setup, tmp_path):
    with gated_setup.start() as node:
        succeed(node, "secret", "set", "fleet", "token", stdin="\ufeffhunter2é\r\n".encode())
        succeed(node, "deploy", app(tmp_path, front={"route": "/", "secrets": ["token"]}))
        assert node.request("/token").text == "hunter2é"
        wait_for_log(node, "the token is")
        shown = [node.log.encode(), node.command("ps", "--json").stdout]
        pids = [*children(node.process.pid), rows(node)[0]["pid"]]
        shown += [Path(f"/proc/{pid}/cmdline").read_bytes() for pid in pids]
        shown += [path.read_bytes() for path in node.state.glob("*/**/*") if path.is_file()]
        assert not any(b"hunter2" in text for text in shown)


def test_a_changed_secret_is_a_deploy_of_its_own(node, tmp_path):
    succeed(node, "secret", "set", "fleet", "token", stdin=b"first")
    succeed(node, "deploy", app(tmp_path, front={"route": "/", "secrets": ["token"]}))
    with load(node, "/who"):
        succeed(node, "secret", "set", "fleet", "token", stdin=b"\xffsecond")
        assert node.request("/token").body == b"\xffsecond"
        assert "did not initialise" in fail(
            node, "secret", "set", "fleet", "token", stdin=b"broken"
        )
        assert node.request("/token").body == b"\xffsecond"
    assert not any(b"first" in path.read_bytes() for path in node.state.glob("state.db*"))
    assert succeed(node, "secret", "list", "fleet") == "token\n"
    assert "could not start again" in fail(node, "secret", "rm", "fleet", "token")
    assert "hunter2" not in fail(node, "secret", "set", "fleet", "token", "hunter2")
    assert "empty" in fail(node, "secret", "set", "fleet", "token", stdin=b"\n")
    assert "NUL" in fail(node, "secret", "set", "fleet", "token", stdin=b"a\0b")
    assert "too large" in fail(node, "secret", "set", "fleet", "token", stdin=b"a" * 70000)


def test_watch_deploys_each_save_and_outlasts_a_bad_one(tmp_path):
    home = tmp_path / "my café"
    home.mkdir()
    subprocess.run([BUILD / "sure", "new", "shop"], cwd=home, check=True, capture_output=True)
    source = home / "shop/hello.c"
    text = source.read_text()
    with Node(home / "shop", options=["--watch"], state=home / "shop/state") as node:
        with load(node, "/", clients=2):
            source.write_text("not C")
            wait_for_log(node, "did not build")
            (home / "shop/new").mkdir()
            (home / "shop/new/word.h").write_text('#define WORD "Salut"')
            (home / "draft").write_text(
                '#include "new/word.h"\n' + text.replace('"Hello', 'WORD "')
            )
            shutil.move(home / "draft", source)
            wait_for(lambda: node.request().text == "Salut, world!\n")
            (home / "shop/new/word.h").write_text('#define WORD "Hej"')
            wait_for(lambda: node.request().text == "Hej, world!\n")
        started = children(node.process.pid)
    assert all(has_ended(pid) for pid in started)
