"""Several nodes and etcd, on loopback."""

import json
import os
import secrets
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest
from fleet import app, fail, load, pair, rows, succeed, version
from harness.cluster import Cluster, Etcd, free_port
from harness.node import BUILD, Node
from outside import certify
from support import wait_for


@pytest.fixture
def cluster():
    with Cluster("abc") as started:
        yield started


def where(node, function):
    return {row["node"] for row in rows(node, function, "running")}


def states(node):
    return {row["node"]: row["state"] for row in json.loads(succeed(node, "nodes", "--json"))}


def etcdctl(etcd, *words):
    command = ["etcdctl", "--endpoints", etcd.url, *map(str, words)]
    return subprocess.run(
        command, check=True, capture_output=True, stdin=subprocess.DEVNULL, timeout=10
    ).stdout


def test_one_app_through_any_node(cluster, tmp_path):
    a, b, c = (cluster[name] for name in "abc")
    succeed(c, "secret", "set", "fleet", "token", stdin=b"hunter2")
    front = {"route": "/", "store": True, "secrets": ["token"], "calls": ["back"]}
    succeed(a, "deploy", app(tmp_path, front=front, back={}))
    assert [version(node) for node in (a, b, c)] == ["1"] * 3
    assert b.request("/relay?to=back").text.startswith("1 1 ")
    assert where(c, None) == {"a"}, "functions that talk stay together, and by their store"

    assert succeed(b, "place", "fleet/front", "b") == "fleet/front: on b\n"
    assert c.request("/note", b"kept").text == "OK"
    assert a.request("/token").text == "hunter2"
    succeed(b, "place", "fleet/front", "c")
    assert (a.request("/note").text, b.request("/token").text) == ("kept", "hunter2")
    assert [name for name in "abc" if (cluster[name].state / "store/fleet.db").exists()] == ["a"]
    assert succeed(a, "invoke", "fleet/back", "/who").startswith("1 ")
    wait_for(lambda: succeed(a, "logs", "fleet").count("the token is [secret]") == 2)
    assert "NODE" in succeed(a, "ps") and "fleet" in succeed(b, "nodes")
    stored = etcdctl(cluster.etcd, "get", "--prefix", "/sure/")
    assert b"/sure/apps/fleet" in stored and b"hunter2" not in stored and b"token" not in stored

    assert "no node 'z'" in fail(a, "place", "fleet/front", "z")
    succeed(b, "rm", "fleet", "--purge")
    assert [version(node) for node in (a, b, c)] == [404] * 3
    assert not any((a.state / "store").iterdir())


def test_deploys_across_nodes_lose_nothing_and_never_mix(cluster, tmp_path):
    a, b, c = (cluster[name] for name in "abc")
    succeed(a, "deploy", pair(tmp_path, "v1"))
    succeed(a, "place", "fleet/front", "b")
    succeed(a, "place", "fleet/back", "c", "a")
    with load(a, "/relay?to=back&pause=3", clients=4) as replies:
        for through, name in ((c, "v2"), (b, "v3"), (a, "v4")):
            succeed(through, "deploy", pair(tmp_path, name))
            assert [version(node) for node in (a, b, c)] == [name] * 3
        assert "did not initialise" in fail(b, "deploy", pair(tmp_path, "broken"))
        succeed(c, "rollback", "fleet")
        assert version(a) == "v3"
    assert all(reply.split()[0] == reply.split()[1] for mine in replies for reply in mine)


def test_of_two_deploys_at_once_all_nodes_end_with_the_same(cluster, tmp_path):
    folders = {name: pair(tmp_path, name, env={"INIT_MS": "100"}) for name in "ab"}
    with ThreadPoolExecutor(2) as threads:
        results = list(threads.map(lambda n: cluster[n].command("deploy", folders[n]), "ab"))
    winners = {name for name, result in zip("ab", results, strict=True) if not result.returncode}
    (served,) = {version(cluster[name]) for name in "abc"}
    assert served in (winners or {404})
    succeed(cluster["c"], "deploy", folders["a"])


def test_a_node_that_cannot_run_a_version_stops_its_deploy(cluster, tmp_path):
    cluster.start("small", "--max-memory", "64MiB")
    assert "on node small: the `memory` of" in fail(cluster["a"], "deploy", app(tmp_path))
    assert [version(cluster[name]) for name in "abc"] == [404] * 3


def test_a_lost_nodes_functions_run_elsewhere_and_it_catches_up(cluster, tmp_path):
    a, b = cluster["a"], cluster["b"]
    succeed(a, "deploy", pair(tmp_path, "v1", scale={"min": 1}))
    succeed(a, "deploy", app(tmp_path, "gone", "g"))
    succeed(a, "place", "fleet/back", "b")
    wait_for(lambda: where(a, "back") == {"b"})
    b.process.kill()
    wait_for(lambda: a.request("/relay?to=back").text.startswith("v1 v1 "))
    assert states(a) == {"a": "ready", "c": "ready"}

    newer = pair(tmp_path, "v2")
    with (newer / "worker.img").open("ab") as image:
        image.write(bytes(7 << 20))  # it travels in several pieces
    succeed(a, "deploy", newer)
    succeed(a, "rm", "gone")
    b = cluster.start("b")
    wait_for(lambda: version(b) == version(b, "gone") == "v2")
    wait_for(lambda: a.request("/relay?to=back").status == 200 and "b" in where(a, "back"))


def test_a_drained_node_hands_over_without_losing_a_request(cluster, tmp_path):
    a = cluster["a"]
    succeed(a, "deploy", pair(tmp_path, "v1"))
    with load(a, "/relay?to=back&ms=2", clients=4) as replies:
        for _ in range(2):
            busy = wait_for(lambda: where(a, "front")).pop()
            succeed(a, "drain", busy)
            wait_for(lambda busy=busy: all(row["node"] != busy for row in rows(a)))
    assert all(reply.startswith("v1 v1 ") for mine in replies for reply in mine)
    (last,) = (name for name, state in states(a).items() if state == "ready")
    assert "last node" in fail(a, "drain", last)
    succeed(a, "drain", busy, "--undo")
    wait_for(lambda: states(a)[busy] == "ready")


def test_bounds_hold_for_the_whole_cluster_and_instances_go_where_they_fit(tmp_path):
    with Cluster("abc", options=["--node-memory", "300MiB"]) as cluster:
        a = cluster["a"]
        succeed(
            a,
            "deploy",
            app(tmp_path, front={"route": "/", "concurrency": 1, "scale": {"min": 5, "max": 5}}),
        )
        wait_for(lambda: len(rows(a, state="running")) == 5 and len(where(a, "front")) == 3)
        succeed(a, "scale", "fleet/front", "1")
        wait_for(lambda: len(rows(a)) == 1)
        assert len({cluster[name].request("/who").text for name in "abcabc"}) == 1


def test_without_etcd_what_runs_keeps_serving(cluster, tmp_path):
    a, b = cluster["a"], cluster["b"]
    succeed(a, "deploy", pair(tmp_path, "v1"))
    succeed(a, "place", "fleet/back", "c")
    with load(b, "/relay?to=back", clients=2):
        cluster.etcd.stop()
        wait_for(lambda: "etcd is away" in a.log)
        assert "etcd did not confirm" in fail(a, "deploy", pair(tmp_path, "v2"))
        assert version(b) == "v1"
    b.close()
    b = cluster.start("b")
    assert b.request("/relay?to=back").text.startswith("v1 v1 ")

    shutil.rmtree(cluster.etcd.data)
    cluster.etcd.start()
    wait_for(lambda: list(states(b).values()) == ["ready"] * 3)
    wait_for(lambda: b"apps/fleet" in etcdctl(cluster.etcd, "get", "--prefix", "/sure/"))
    wait_for(lambda: b.command("deploy", pair(tmp_path, "v3")).returncode == 0)
    wait_for(lambda: [version(cluster[name]) for name in "abc"] == ["v3"] * 3)


def test_a_node_that_stalled_past_its_lease_comes_back(cluster):
    os.kill(cluster["c"].process.pid, signal.SIGSTOP)
    try:
        wait_for(lambda: "c" not in states(cluster["a"]))
    finally:
        os.kill(cluster["c"].process.pid, signal.SIGCONT)
    wait_for(lambda: states(cluster["a"]).get("c") == "ready")


def test_who_may_join(tmp_path):
    def refusal(name, *options):
        with pytest.raises(RuntimeError) as error:
            cluster.start(name, *options)
        return str(error.value)

    with Cluster("a") as cluster:
        for name, folder in (("mine", "m"), ("fleet", "x")):
            with Node(state=cluster.folder / folder) as alone:
                succeed(alone, "deploy", app(tmp_path, name, folder))
        succeed(cluster["a"], "deploy", app(tmp_path))
        assert "each have an app fleet" in refusal("x")
        cluster.start("m")
        wait_for(lambda: version(cluster["a"], "mine") == "m")

        (tmp_path / "other").write_text(secrets.token_hex(32))
        (tmp_path / "short").write_text("hunter2")
        assert "another key" in refusal("b", "--cluster-key", tmp_path / "other")
        assert "too short" in refusal("b", "--cluster-key", tmp_path / "short")
        assert "has a node a" in refusal("b", "--node", "a")
        assert "own addresses" in refusal("b", "--peer-listen", "0.0.0.0:0")
        (tmp_path / "saved").write_bytes(
            b"\xef\xbb\xbf" + cluster.key.read_bytes().strip() + b"\r\n"
        )
        cluster.start("b", "--cluster-key", tmp_path / "saved").close()
        alone = subprocess.run(
            [BUILD / "sure", "serve", "--state", cluster.folder / "b"],
            capture_output=True,
            timeout=60,
        )
        assert b"belongs to a cluster" in alone.stderr


def test_etcd_with_tls_and_a_password(tmp_path):
    authority, other = certify(tmp_path / "ca.pem"), certify(tmp_path / "other.pem")
    server = certify(tmp_path / "server.pem", "IP:127.0.0.1", authority)
    etcd = Etcd(
        tmp_path,
        ["--cert-file", server, "--key-file", server.with_suffix(".key"), "--bcrypt-cost", "4"],
        "https",
    )
    try:
        for words in ("user add root:hunter2", "user grant-role root root", "auth enable"):
            etcdctl(etcd, "--cacert", authority, *words.split())
        (tmp_path / "right").write_text("hunter2\n")
        (tmp_path / "wrong").write_text("guess\n")
        with Cluster(
            options=["--etcd", f"https://127.0.0.1:{free_port()},{etcd.url}", "--etcd-user", "root"]
        ) as cluster:
            for trusted, password, phrase in (
                (other, "right", "certificate"),
                (authority, "wrong", "authentication failed"),
            ):
                with pytest.raises(RuntimeError, match=phrase):
                    cluster.start("a", "--etcd-ca", trusted, "--etcd-password", tmp_path / password)
            a, b = (
                cluster.start(name, "--etcd-ca", authority, "--etcd-password", tmp_path / "right")
                for name in "ab"
            )
            succeed(a, "deploy", app(tmp_path))
            assert version(b) == "1"
    finally:
        etcd.stop()
