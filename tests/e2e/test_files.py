"""The manifest's `files` and `libs`."""

import json
import os
import random
import shutil
import sqlite3
import subprocess
import zlib
from contextlib import closing
from urllib.parse import urlencode

import pytest
from harness.node import BUILD, PATIENCE, Node
from support import APPS, MIB

LARGE = random.Random(1).randbytes(5 * MIB + 7)  # more than the function's `memory`
FILES = {
    "data/one.txt": b"0123456789",
    "static/empty": b"",
    "static/large": LARGE,
    'static/sub/café "au\\ lait".txt': b"odd",
    **{f"static/many/{n}": str(n).encode() for n in range(1500)},
}


@pytest.fixture(scope="module")
def bundled(tmp_path_factory):
    folder = shutil.copytree(APPS / "files", tmp_path_factory.mktemp("apps") / "files")
    for name, content in (FILES | {"data/unlisted": b"no"}).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)
    (folder / "static/link").symlink_to("../data/one.txt")
    with closing(sqlite3.connect(folder / "data/shop.db")) as database:
        database.executescript("create table t(a); insert into t values ('tea'), ('café')")
    return folder


@pytest.fixture(scope="module")
def node(any_setup, bundled):
    with any_setup.start(bundled) as running:
        yield running


def ask(node, action, path, body=None, **more):
    return node.request(f"/{action}?{urlencode({'path': path, **more})}", body).body


def test_files_come_back_whole(node):
    for name in [*list(FILES)[:5], "static/many/1499", "static/many/999"]:
        assert ask(node, "cat", name) == FILES[name]
        assert ask(node, "status", name) == str(len(FILES[name])).encode()
    assert ask(node, "cat", "./static//sub/../link") == FILES["data/one.txt"]
    assert ask(node, "seek", "data/one.txt") == b"8 3 189 -1 -1"


def test_wrong_paths(node):
    for path in ["data/unlisted", "data/one", "data/one.txt2", "sure.yaml", "no/../static", ""]:
        assert ask(node, "cat", path) == b"ENOENT"
    assert ask(node, "cat", "static") == b"EISDIR"
    assert ask(node, "cat", "data/one.txt/") == ask(node, "list", "data/one.txt") == b"ENOTDIR"


def test_folders(node):
    assert ask(node, "status", "static/sub") == b"folder"
    assert sorted(ask(node, "list", ".").split()) == [b"../", b"./", b"data/", b"static/"]
    assert len(set(ask(node, "list", "static/many").split())) == 1502


def test_mmap(node):
    assert ask(node, "mapped", "static/large", size=len(LARGE) + 9) == LARGE + bytes(9)
    assert (
        ask(node, "mapped", "static/large", size=2, offset=4096, writes=1)
        == b"!" + LARGE[4097:4098]
    )
    assert ask(node, "mapped", "static/large", size=2, offset=4096) == LARGE[4096:4098]
    assert ask(node, "mapped", "data/one.txt", size=12) == b"0123456789\0\0"
    assert ask(node, "mapped", "static/large", size=1, offset=1) == b"EINVAL"


def test_a_vm_changes_nothing_and_reaches_nothing_else(vm_setup, bundled):
    with vm_setup.start(bundled) as node:
        for path in [
            "/etc/passwd",
            "../../../etc/passwd",
            "../files/sure.yaml",
            f"{bundled}/static",
        ]:
            assert ask(node, "cat", path) == b"ENOENT"
        assert ask(node, "change", "data/one.txt") == ask(node, "change", "new") == b"EROFS EROFS"
        assert ask(node, "exhaust", "data") == b"EMFILE"
        assert ask(node, "cat", "/../data/one.txt") == FILES["data/one.txt"]
        assert b"readonly" in ask(node, "libs/sql", "data/shop.db", b"delete from t")
        assert "not available" not in node.log


def test_a_node_leaves_no_copy_of_the_files(any_setup, bundled, tmp_path):
    with any_setup.start(bundled, state=tmp_path / "state") as node:
        assert ask(node, "cat", "data/one.txt") == FILES["data/one.txt"]
    assert not list(tmp_path.rglob("one.txt"))


def test_libraries(node):
    assert node.request("/libs/sorted", b'{"b": 1, "a": [2]}').text == '{"a":[2],"b":1}'
    assert zlib.decompress(node.request("/libs/compressed", LARGE[:MIB]).body) == LARGE[:MIB]
    assert node.request("/libs/pixel").body.startswith(b"\x89PNG")


def test_sqlite(node):
    script = b"create table n(a); insert into n values (2), (40); select sum(a) from n"
    assert ask(node, "libs/sql", ":memory:", script) == b"42;"
    assert (
        ask(node, "libs/sql", "data/shop.db", b"select a from t order by a") == "café;tea;".encode()
    )


def test_sqlite_is_seeded_afresh_in_each_instance(host_setup, bundled):
    numbers = set()
    for _ in range(3):
        with host_setup.start(bundled) as node:
            numbers.add(ask(node, "libs/sql", ":memory:", b"select random()"))
    assert len(numbers) == 3


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "app"
    (folder / "static").mkdir(parents=True)
    (folder / "f.c").write_text("void *sure_handle(void *request) { return request; }\n")
    return folder


def build(app, *words, **keys):
    function = keys if "binary" in keys else {"source": "f.c", **keys}
    (app / "sure.yaml").write_text(json.dumps({"app": "a", "functions": {"f": function}}))
    return subprocess.run(
        [BUILD / "sure", "build", app, *words],
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        env={**os.environ, "SURE_STATE": str(app.parent / "state")},
    )


def assert_refused(result, phrase):
    assert result.returncode == 1
    assert phrase in result.stderr


@pytest.mark.parametrize(
    ("keys", "phrase"),
    [
        ({"libs": ["absent"]}, "apt install libabsent-dev"),
        *[
            ({"libs": [n]}, "not a library's name")
            for n in ["-Wl,-T", ":z", "@z", "z z", "../z", "*"]
        ],
        ({"files": ["absent"]}, "cannot find 'absent'"),
        ({"files": [".."]}, "leads outside"),
        ({"files": ["static/../f.c"]}, "has a '..'"),
        ({"binary": "f.c", "files": ["static"]}, "needs 'source'"),
        ({"binary": "f.c", "libs": ["z"]}, "needs 'source'"),
    ],
)
def test_bad_keys(app, keys, phrase):
    assert_refused(build(app, **keys), phrase)


def make_huge(path):
    path.touch()
    os.truncate(path, 256 * MIB + 1)


def make_many(path):
    """Each level holds the next one 16 times."""
    path.symlink_to("../0")
    for level in range(5):
        (path.parent.parent / str(level)).mkdir()
    for link in range(4 * 16):
        (path.parent.parent / f"{link // 16}/{link}").symlink_to(f"../{link // 16 + 1}")


@pytest.mark.parametrize(
    ("make", "phrase"),
    [
        (lambda path: path.symlink_to("../.."), "'static/x' with a/f: it leads outside"),
        (lambda path: path.symlink_to("."), "leads back"),
        (lambda path: path.symlink_to("absent"), "broken link"),
        (os.mkfifo, "neither a file nor a folder"),
        (lambda path: (path / ("d/" * 32)).mkdir(parents=True), "32 folders deep"),
        (make_huge, "more than 256MiB"),
        (make_many, "more than 65536 files"),
    ],
)
def test_what_cannot_be_bundled(app, make, phrase):
    make(app / "static/x")
    assert_refused(build(app, files=["static"]), phrase)


def test_the_state_is_never_bundled(app):
    assert_refused(build(app, "--state", app / "state", files=["."]), "the node's state")


def test_an_image_does_not_hold_the_one_before(app):
    sizes = []
    for _ in range(2):
        assert build(app, "--out", app / "out", files=["."]).returncode == 0
        sizes.append((app / "out/f.img").stat().st_size)
    assert sizes[1] < 1.5 * sizes[0]


def test_a_file_has_its_time(app):
    """A web framework makes its ETag of that."""
    (app / "f.c").write_text(
        "#include <sure.h>\n#include <sys/stat.h>\n"
        'sure_msg *sure_handle(sure_msg *request) { struct stat s; stat("static/a", &s);\n'
        'return sure_printf("%ld %ld", s.st_mtim.tv_sec, s.st_mtim.tv_nsec); }\n'
    )
    (app / "static/a").touch()
    os.utime(app / "static/a", ns=(0, 1_700_000_000_000_000_500))
    assert build(app, "--out", app.parent / "out", files=["static"], route="/").returncode == 0
    with Node(app) as node:
        assert node.request().text == "1700000000 500"
