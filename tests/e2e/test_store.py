"""The store's calls, and who may make them. test_store_disk.py has what goes wrong."""

import random
import stat
import struct
from errno import EACCES, EAGAIN, EINVAL, EMSGSIZE, ENAMETOOLONG, ENOENT
from pathlib import Path

import pytest
from harness.processes import gateway_of
from setups import prebuilt, variant
from storing import STORE, ask, keys_with, other_app, pages
from support import KIB, MIB, at_once, wait_for, wait_for_log


@pytest.fixture(scope="module")
def node(host_setup):
    storeless = variant(STORE, "storeless", {"keeper": {"binary": "keeper.img", "route": "/"}})
    # In one domain, where nothing but policy keeps their stores apart.
    with host_setup.start(STORE, other_app(), storeless, options=["--domain", "one"]) as running:
        yield running


@pytest.mark.parametrize("size", [0, 1, 64 * KIB, 64 * KIB + 1, MIB])
def test_put_get_delete(node, size):
    assert ask(node, "get", "thing") == ENOENT
    for value in (b"first", random.randbytes(size)):
        assert ask(node, "put", "thing", value) == b""
        assert ask(node, "get", "thing") == value
    assert ask(node, "delete", "thing") == b""
    assert ask(node, "get", "thing") == ENOENT
    assert ask(node, "delete", "thing") == b""


def test_more_results_than_may_wait_at_once_all_arrive(node):
    value = random.randbytes(MIB)
    assert ask(node, "put", "large", value) == b""
    assert at_once(100, lambda _: ask(node, "get", "large") == value) == [True] * 100


def test_limits(node):
    assert ask(node, "put", "k" * 1024, b"fits") == b""
    assert ask(node, "get", "k" * 1024) == b"fits"
    assert ask(node, "put", "k" * 1025) == ENAMETOOLONG
    assert ask(node, "list", "k", after="k" * 1025) == ENAMETOOLONG
    assert ask(node, "put", "") == EINVAL
    assert ask(node, "put", "large", bytes(MIB + 1)) == EMSGSIZE


def test_swap(node):
    assert ask(node, "swap", "s", b"1", expected="") == EAGAIN
    assert ask(node, "swap", "s", b"") == b""
    assert ask(node, "swap", "s", b"2") == EAGAIN
    assert ask(node, "swap", "s", b"12", expected="") == b""
    assert ask(node, "swap", "s", b"3", expected="1") == EAGAIN
    assert ask(node, "swap-out", "s") == EAGAIN
    assert ask(node, "swap-out", "s", expected="13") == EAGAIN
    assert ask(node, "get", "s") == b"12"
    assert ask(node, "swap-out", "s", expected="12") == b""
    assert ask(node, "get", "s") == ENOENT


def test_contended_swaps_lose_no_update(node):
    def count(n):
        verb = "twin/increment" if n % 2 else "increment"
        return [ask(node, verb, "count", app="other-store") for _ in range(10)]

    counts = [int(count.decode()) for counts in at_once(10, count) for count in counts]
    assert sorted(counts) == list(range(1, 101))


def test_list_by_prefix(node):
    keys = [b"l", b"l/", b"l/%", b"l/a", b"l/a/b", b"l/\xff", b"l/\xff\xff", b"l0"]
    at_once(len(keys), lambda n: ask(node, "put", keys[n]))
    assert keys_with(node, "l/") == keys[1:-1]
    assert keys_with(node, "l/%") == [b"l/%"]
    assert keys_with(node, b"l/\xff") == keys[5:7]
    assert keys_with(node, "l/none") == []
    assert set(keys) <= set(keys_with(node, ""))
    assert ask(node, "list", "l/a", after="a") == b"l/a\0l/a/b\0"
    assert ask(node, "list", "l/a", after="l/a") == b"l/a/b\0"


def test_a_long_list_comes_in_pages(node):
    keys = [f"page/{n:01000}".encode() for n in range(70)]
    at_once(len(keys), lambda n: ask(node, "put", keys[n]))
    assert len(list(pages(node, "page/"))) == 3
    assert keys_with(node, "page/") == keys


def test_expiry(node):
    ask(node, "put", "e/renewed", b"old", ttl=1)
    ask(node, "put", "e/renewed", b"new")
    ask(node, "put", "e/later", b"x", ttl=2**32 - 1)
    ask(node, "put", "e/put", b"x", ttl=1)
    assert ask(node, "get", "e/swapped") == ENOENT  # so that the write goes to the cache too
    ask(node, "swap", "e/swapped", b"x", ttl=1)
    ask(node, "get", "e/put")
    wait_for(lambda: ask(node, "get", "e/swapped") == ENOENT)
    assert ask(node, "get", "e/put") == ENOENT
    assert keys_with(node, "e/") == [b"e/later", b"e/renewed"]
    assert ask(node, "swap", "e/put", b"y", expected="x") == EAGAIN
    assert ask(node, "swap", "e/put", b"y") == b""


def test_each_app_has_its_own(node):
    ask(node, "put", "own", b"mine")
    assert ask(node, "get", "own", app="other-store") == ENOENT
    assert ask(node, "call", "", app="other-store", target="store/:store") == EACCES
    ask(node, "put", "own", b"theirs", app="other-store")
    assert ask(node, "get", "own") == b"mine"


@pytest.mark.parametrize("verb", ["get", "put", "delete", "swap", "list"])
def test_it_needs_the_manifest_key(node, verb):
    assert ask(node, verb, "own", app="storeless") == EACCES
    assert ask(node, f"stranger/{verb}", "own", app="other-store") == EACCES
    wait_for_log(node, "it does not have `store: true`")
    assert not (node.state / "store/storeless.db").exists()


def raw_call(operation=2, condition=0, key_size=1, operand_size=0, rest=b"k"):
    return struct.pack("<BBHII", operation, condition, key_size, operand_size, 0) + rest


@pytest.mark.parametrize(
    ("call", "error"),
    [
        (b"", EINVAL),
        (raw_call()[:11], EINVAL),
        (raw_call(operation=4), EINVAL),
        (raw_call(condition=3), EINVAL),
        (raw_call(key_size=2), EINVAL),
        (raw_call(operand_size=2**32 - 1), EINVAL),
        (raw_call(key_size=2, rest=b"k\0"), EINVAL),
        (raw_call(key_size=2000, rest=b"k" * 2000), ENAMETOOLONG),
        (raw_call(rest=b"k" * (MIB + 2)), EMSGSIZE),
    ],
    ids=lambda value: "call" if isinstance(value, bytes) else None,
)
def test_a_malformed_call_is_refused(node, call, error):
    assert node.request("/call?target=:store", call).status == 400 + error
    assert ask(node, "get", "k") == ENOENT


def test_the_log_does_not_grow_under_constant_reads(node):
    def work(n):
        return {
            ask(node, "get" if n else "put", "big", random.randbytes(0 if n else MIB))
            for _ in range(20)
        }

    ask(node, "put", "big", bytes(MIB))
    assert all(len(value) == MIB for values in at_once(3, work)[1:] for value in values)
    assert (node.state / "store/store.db-wal").stat().st_size <= 8 * MIB


def test_its_files_are_private(node):
    ask(node, "put", "private", b"x")
    paths = [node.state / "store", *(node.state / "store").iterdir()]
    assert [path for path in paths if path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO)] == []


def test_an_app_that_changes_domain_reads_its_latest_write(host_setup):
    with host_setup.start(STORE, options=["--domain", "first"]) as node:
        assert ask(node, "get", "k") == ENOENT
        node.command("deploy", prebuilt(STORE), "--domain", "second").check_returncode()
        assert ask(node, "put", "k", b"moved") == b""
        node.command("deploy", prebuilt(STORE), "--domain", "first").check_returncode()
        assert ask(node, "get", "k") == b"moved"


def test_stores_share_threads(host_setup):
    function = {"binary": "keeper.img", "route": "/", "store": True}
    apps = [variant(STORE, f"idle-{n}", {"keeper": function}) for n in range(25)]
    with host_setup.start(*apps) as node:
        assert ask(node, "put", "k", b"v", app="idle-24") == b""
        assert len(list(Path(f"/proc/{gateway_of(node)}/task").iterdir())) < 10
