"""The store's promises when processes die, disks stall, fail or fill, and files are bad."""

import gzip
import http.client
import itertools
import os
import shutil
import signal
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from errno import EIO, ENOENT, ENOSPC, ETIMEDOUT
from pathlib import Path

import pytest
from harness.node import BUILD, Node
from harness.processes import gateway_of
from setups import prebuilt
from storing import STORE, ask, keys_with, other_app
from support import KIB, MIB, OWN_MOUNTS, at_once, instance, sure_through, wait_for

HERE = Path(__file__).parent
VERSION_1 = gzip.decompress((HERE / "fixtures/store-v1.db.gz").read_bytes())
QUOTA = 1024 * MIB


@pytest.fixture
def start(host_setup, tmp_path):
    """Starts one node after another on the same state."""
    options = ["--vmm", host_setup.vmm]
    apps = [prebuilt(STORE), other_app()]
    return lambda **more: Node(*apps, options=options, state=tmp_path / "state", **more)


@pytest.fixture
def database(tmp_path):
    path = tmp_path / "state/store/store.db"
    path.parent.mkdir(parents=True)
    path.write_bytes(VERSION_1)
    return path


def sql(database, statement):
    with closing(sqlite3.connect(database, isolation_level=None)) as connection:
        return connection.execute(statement).fetchall()


@pytest.mark.parametrize("victim", ["instance", "gateway", "node"])
def test_acknowledged_writes_survive_a_kill(start, victim):
    acknowledged, numbers, stop = [], itertools.count(), []

    def write():
        with suppress(OSError, http.client.HTTPException, AssertionError):
            while not stop and (n := next(numbers)) < 20000:
                if ask(node, "put", f"n/{n}", b"%d" % n) == b"":
                    acknowledged.append(n)

    def assert_all_there():
        assert {b"n/%d" % n for n in acknowledged} <= set(keys_with(node, "n/"))
        assert all(ask(node, "get", f"n/{n}") == b"%d" % n for n in acknowledged[-20:])

    with start() as node:
        with ThreadPoolExecutor(8) as threads:
            for _ in range(8):
                threads.submit(write)
            wait_for(lambda: len(acknowledged) > 50)
            pids = {"gateway": gateway_of(node), "node": node.process.pid}
            os.kill(pids.get(victim) or instance(node, "keeper")["pid"], signal.SIGKILL)
            stop.append(True)
        if victim != "node":
            wait_for(lambda: node.request("/put?key=again").status == 200)
            assert_all_there()
    with start() as node:
        assert_all_there()


@pytest.fixture(scope="module")
def sure_on_slow_disk(tmp_path_factory):
    """An installation whose gateway has slow_disk.c preloaded."""
    folder = tmp_path_factory.mktemp("sure")
    for part in BUILD.iterdir():
        if part.name not in ("sure", "sure-gateway"):
            (folder / part.name).symlink_to(part)
    library, gateway = folder / "slow_disk.so", folder / "sure-gateway"
    subprocess.run(["gcc", "-shared", "-fpic", HERE / "slow_disk.c", "-o", library], check=True)
    gateway.write_text(f"#!/bin/sh\nLD_PRELOAD='{library}' exec '{BUILD}/sure-gateway'\n")
    gateway.chmod(0o755)
    return shutil.copy(BUILD / "sure", folder)


def switch(node, name, app="store"):
    return node.state / f"store/{app}.db-wal.{name}"


def test_a_write_is_synced_before_anyone_hears_of_it(start, sure_on_slow_disk):
    with ThreadPoolExecutor(21) as threads, start(sure=sure_on_slow_disk) as node:
        ask(node, "put", "k", b"old")
        switch(node, "hold").touch()
        first = threads.submit(ask, node, "put", "k", b"new")
        wait_for(switch(node, "held").exists)
        syncs = switch(node, "syncs").stat().st_size
        rest = [threads.submit(ask, node, "put", f"k{n}") for n in range(20)]
        wait_for(lambda: instance(node, "keeper")["calls"] == 22)

        assert ask(node, "get", "k") == b"old"
        assert ask(node, "put", "k", b"not held up", app="other-store") == b""
        assert not any(write.done() for write in [first, *rest])
        switch(node, "hold").unlink()
        assert [write.result() for write in [first, *rest]] == [b""] * 21
        assert switch(node, "syncs").stat().st_size == syncs + 1
        assert ask(node, "get", "k") == b"new"


def test_a_batch_larger_than_the_page_cache_is_logged_whole(start, sure_on_slow_disk, database):
    """SQLite then logs pages before the commit, and writes some of them again."""
    values = [os.urandom(MIB - n % 2 * 5000) for n in range(9)]
    with ThreadPoolExecutor(10) as threads, start(sure=sure_on_slow_disk) as node:
        switch(node, "hold").touch()
        writes = [threads.submit(ask, node, "put", "first")]
        wait_for(switch(node, "held").exists)
        for n, value in enumerate(values):
            writes.append(threads.submit(ask, node, "put", f"k{n % 4}", value))
            wait_for(lambda: instance(node, "keeper")["calls"] == len(writes))
        switch(node, "hold").unlink()
        assert {write.result() for write in writes} == {b""}
    stored = sql(database, "SELECT value FROM entries WHERE CAST(key AS TEXT) LIKE 'k_'")
    assert sorted(value for (value,) in stored) == sorted(values[-4:])
    assert sql(database, "PRAGMA integrity_check") == [("ok",)]


def test_a_write_that_is_late_does_not_start(start, sure_on_slow_disk):
    app = "other-store"
    with ThreadPoolExecutor(1) as threads, start(sure=sure_on_slow_disk) as node:
        switch(node, "hold", app).touch()
        threads.submit(ask, node, "put", "first", app=app)
        wait_for(switch(node, "held", app).exists)
        reply = node.request("/hasty/put?key=late", app=app)
        assert reply.status == 504 or int(reply.body) == ETIMEDOUT
        switch(node, "hold", app).unlink()
        assert ask(node, "put", "last", app=app) == b""
        assert ask(node, "list", "", app=app) == b"first\0last\0"


def test_a_failed_sync_is_an_error(start, sure_on_slow_disk):
    with start(sure=sure_on_slow_disk) as node:
        ask(node, "put", "k", b"kept")
        assert ask(node, "get", "k") == b"kept"
        switch(node, "fail").touch()
        assert ask(node, "put", "k", b"lost") == EIO
        assert ask(node, "get", "k") == b"kept"
        assert at_once(4, lambda _: ask(node, "put", "k", b"lost")) == [EIO] * 4
        assert ask(node, "get", "k") == b"kept"
        assert node.log.count("cannot use the store") == 1
        switch(node, "fail").unlink()
        assert ask(node, "put", "later", b"too") == b""
    with start() as node:
        assert (ask(node, "get", "k"), ask(node, "get", "later")) == (b"kept", b"too")


def test_a_full_disk(start, tmp_path):
    folder = tmp_path / "state/store"
    folder.mkdir(parents=True)
    script = f"mount -t tmpfs -o size=2m none '{folder}' && exec \"$@\""
    with start(sure=sure_through(tmp_path, *OWN_MOUNTS, "sh", "-c", script, "sh")) as node:
        filler = Path(f"/proc/{node.process.pid}/root{folder}/filler")
        filler.write_bytes(bytes(MIB))
        value = os.urandom(100 * KIB)
        results = [ask(node, "put", f"k{n}", value) for n in range(15)]
        assert set(results) == {b"", ENOSPC}
        expected = [value if result == b"" else ENOENT for result in results]
        assert [ask(node, "get", f"k{n}") for n in range(15)] == expected
        filler.unlink()
        assert ask(node, "put", "again", value) == b""
        assert [ask(node, "get", f"k{n}") for n in range(15)] == expected


def test_quota(start, database):
    sql(database, "DELETE FROM entries")
    sql(database, f"UPDATE usage SET bytes = {QUOTA - 2 * (1 + 1000 + 64)}")
    with start() as node:
        assert ask(node, "put", "a", bytes(1000)) == b""
        assert ask(node, "put", "b", bytes(1001)) == ENOSPC
        assert ask(node, "put", "b", bytes(1000)) == b""
    with start() as node:
        assert ask(node, "put", "c") == ENOSPC
        assert ask(node, "put", "c", app="other-store") == b""
        assert ask(node, "put", "a", b"x" * 1000) == b""
        assert ask(node, "delete", "a") == b""
        assert ask(node, "put", "c", bytes(1000), ttl=1) == b""
        wait_for(lambda: ask(node, "put", "d", bytes(1000)) == b"")
        assert keys_with(node, "") == [b"b", b"d"]


def test_a_list_has_the_expired_entries_that_it_passes_removed(start, database):
    sql(
        database,
        "WITH RECURSIVE numbers(n) AS (SELECT 1 UNION SELECT n + 1 FROM numbers WHERE n < 9000) "
        "INSERT INTO entries SELECT CAST('gone/' || n AS BLOB), 1, x'' FROM numbers",
    )
    with start() as node:
        assert ask(node, "list", "gone/") == b""
        wait_for(lambda: sql(database, "SELECT count(*) FROM entries") == [(4,)])


def test_version_1_still_opens(start, database):
    with start() as node:
        assert keys_with(node, "") == [b"empty", b"large", b"lasting", b"plain"]
        assert ask(node, "get", "plain") == b"hello"
        assert ask(node, "get", "large") == bytes(range(256)) * 40
        assert ask(node, "swap", "plain", b"bye", expected="hello") == b""
    # That write swept the expired entry away.
    counted = sql(database, "SELECT count(*), sum(length(key) + length(value) + 64) FROM entries")
    assert counted == [(4, *sql(database, "SELECT bytes FROM usage")[0])]


def overwrite_page(database, number):
    with database.open("r+b") as file:
        file.seek(number * 4096)
        file.write(b"\xa5" * 4096)


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda path: sql(path, "PRAGMA user_version = 2"), "version 2"),
        (lambda path: sql(path, "PRAGMA application_id = 7"), "not a SURE store"),
        (lambda path: sql(path, "DROP TABLE entries"), "damaged"),
        (lambda path: sql(path, "DELETE FROM usage"), "damaged"),
        (lambda path: overwrite_page(path, 0), "damaged"),
        (lambda path: overwrite_page(path, 2), "damaged"),
        (lambda path: os.truncate(path, 3 * 4096), "damaged"),
        (lambda path: os.truncate(path, 0), "damaged"),
        (lambda path: path.rename(f"{path}-wal"), "missing"),
    ],
    ids=["newer", "foreign", "table", "usage", "header", "page", "short", "empty", "log-alone"],
)
def test_a_bad_file_is_refused_and_left_alone(start, database, spoil, reason):
    spoil(database)
    before = {path: path.read_bytes() for path in database.parent.iterdir()}
    with pytest.raises(RuntimeError, match=f"store.db as the store of store: .*{reason}"):
        start().close()
    assert {path: path.read_bytes() for path in before} == before
