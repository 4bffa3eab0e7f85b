"""What a node remembers, and what it makes of a state folder that is not as it left it."""

import gzip
import os
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from fleet import app, fail, load, pair, rows, succeed, version
from harness.node import BUILD, Node
from harness.processes import gateway_of
from support import has_ended, wait_for


def sure(*words, stdin=b""):
    return subprocess.run([BUILD / "sure", *words], input=stdin, capture_output=True, timeout=60)


@pytest.fixture
def state(tmp_path):
    """Of a node that was killed. Its apps' folders have gone."""
    folder = tmp_path / "état 1"
    with Node(state=folder) as node:
        succeed(node, "secret", "set", "fleet", "token", stdin=b"hunter2")
        succeed(node, "deploy", app(tmp_path, "named", "n", {"hosts": ["n.example"]}), "--trusted")
        for name in "ab":
            front = {"route": "/", "store": True, "secrets": ["token"]}
            succeed(node, "deploy", app(tmp_path, version=name, front=front))
        succeed(node, "deploy", app(tmp_path, "alpha", "later"), "--domain", "ours")
        succeed(node, "scale", "alpha/front", "2")
        assert node.request("/note", b"kept").text == "OK"
        pids = [row["pid"] for row in rows(node)]
        node.process.kill()
        wait_for(lambda: all(has_ended(pid) for pid in pids))
    subprocess.run(f"rm -r {tmp_path}/tmp*", shell=True, check=True)
    return folder


def assert_whole(state):
    with Node(state=state) as node:
        assert (version(node), version(node, host="n.example")) == ("b", "n")
        assert (node.request("/token").text, node.request("/note").text) == ("hunter2", "kept")
        wait_for(
            lambda: [row["domain"] for row in rows(node, state="running") if row["app"] == "alpha"]
            == ["ours"] * 2
        )
        assert [row["gate"] for row in rows(node) if row["app"] == "named"] == ["none"]
        succeed(node, "rollback", "fleet")
        assert version(node) == "a"


def test_a_killed_node_comes_back_whole(state):
    assert_whole(state)
    with Node(state=state) as node:
        assert version(node) == "a"


def test_a_new_gateway_knows_what_was_deployed(state):
    with Node(state=state) as node:
        succeed(node, "rm", "alpha")
        os.kill(gateway_of(node), signal.SIGKILL)
        wait_for(lambda: "gateway has ended" in node.log)
        assert (version(node, "alpha"), version(node, host="n.example")) == ("b", "n")
        assert node.request("/note").text == "kept"


def test_up_serves_only_its_own_apps_and_changes_no_deployment(state, tmp_path):
    with Node(app(tmp_path, version="draft"), app(tmp_path, "toy"), state=state) as node:
        assert version(node) == version(node, host="n.example") == "draft"
        time.sleep(0.3)  # for unused images to be collected
    assert_whole(state)


def test_a_backup_of_a_busy_node_brings_it_back(state, tmp_path):
    backup, other = tmp_path / "back up", tmp_path / "other"
    with Node(state=state) as node, load(node, "/note", clients=2):
        succeed(node, "backup", backup)
        assert "not empty" in fail(node, "backup", backup)
        assert "already running" in fail(node, "restore", backup)
        node.request("/note", b"after")
    assert all(path.stat().st_mode & 0o077 == 0 for path in [backup, *backup.rglob("*")])
    assert b"not empty" in sure("restore", backup, "--state", state).stderr
    assert b"No such file" in sure("restore", tmp_path / "nothing", "--state", other).stderr
    assert sure("restore", backup, "--state", other).returncode == 0
    assert_whole(other)


def set_version(path):
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA user_version = 99")


DAMAGE = {
    "newer": (set_version, "newer SURE"),
    "empty": (lambda path: path.write_bytes(b""), "damaged"),
    "cut": (lambda path: os.truncate(path, 6000), "damaged"),
    "garbled": (lambda path: path.write_bytes(path.read_bytes()[:4096] + b"x" * 40960), "damaged"),
}


def test_a_state_file_that_cannot_be_used_is_refused_and_untouched(state, tmp_path):
    path = state / "state.db"
    whole, images = path.read_bytes(), list((state / "objects").iterdir())
    for damage, phrase in DAMAGE.values():
        damage(path)
        before = path.read_bytes()
        for words in (
            ["serve", "--listen", "127.0.0.1:0"],
            ["secret", "list", "a"],
            ["backup", tmp_path / "b"],
        ):
            result = sure(*words, "--state", state)
            assert result.returncode == 1 and phrase in result.stderr.decode()
        assert (path.read_bytes(), list((state / "objects").iterdir())) == (before, images)
        path.write_bytes(whole)


def test_a_damaged_image_keeps_only_its_own_app_down(tmp_path):
    other = app(tmp_path, "other", "o")
    with (other / "worker.img").open("ab") as image:
        image.write(b"padding")
    with Node(state=tmp_path / "state") as node:
        succeed(node, "deploy", app(tmp_path))
        succeed(node, "deploy", other)
    damaged = max((tmp_path / "state/objects").iterdir(), key=lambda path: path.stat().st_size)
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"!")
    with Node(state=tmp_path / "state") as node:
        assert "it is damaged" in node.log and "other is not being served" in node.log
        assert version(node) == "1"
        succeed(node, "deploy", other)
        assert version(node, "other") == "o"


def test_a_kill_in_mid_deploy_leaves_one_version_whole(tmp_path):
    state, allowed = tmp_path / "state", {"0"}
    with Node(state=state) as node:
        began = time.monotonic()
        succeed(node, "deploy", pair(tmp_path, "0"))
        duration = time.monotonic() - began
    for step in range(1, 14):
        with Node(state=state) as node, ThreadPoolExecutor(1) as threads:
            front, back, _ = node.request("/relay?to=back").text.split()
            assert front == back and front in allowed
            deploy = threads.submit(node.command, "deploy", pair(tmp_path, str(step)))
            time.sleep(duration * step / 10)
            node.process.kill()
            allowed = {str(step)} if deploy.result().returncode == 0 else {front, str(step)}


def test_the_first_format_still_opens(tmp_path):
    """The fixture has an app with an outside service alone, so it needs no image."""
    fixture = Path(__file__).parent / "fixtures/state-v1.db.gz"
    (tmp_path / "state.db").write_bytes(gzip.decompress(fixture.read_bytes()))
    with Node(state=tmp_path) as node:
        assert "not being served" not in node.log
        assert succeed(node, "secret", "list", "old") == "token\n"
        assert "version 1 is serving" in succeed(node, "rollback", "old")
