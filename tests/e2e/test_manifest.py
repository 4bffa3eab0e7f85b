"""What `sure build` makes of a sure.yaml, and what the node then does with it."""

import os
import subprocess

import pytest
from harness.node import BUILD, PATIENCE, Node

SOURCE = """#include <stdlib.h>
#include <sure.h>
sure_msg *sure_handle(sure_msg *request)
{
    return sure_printf("%s", getenv(sure_query(request, "name")));
}
"""
HEAD = "app: shop\nfunctions:\n  front:\n"
VALID = HEAD + "    source: [f.c]\n"  # four lines


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / "f.c").write_text(SOURCE)
    return folder


def build(app, manifest=None):
    if manifest is not None:
        (app / "sure.yaml").write_bytes(
            manifest if isinstance(manifest, bytes) else manifest.encode()
        )
    return subprocess.run(
        [BUILD / "sure", "build", app.name, "--out", "out"],
        cwd=app.parent,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def assert_refused(result, line, *phrases):
    assert (result.returncode, result.stdout) == (1, "")
    (message,) = result.stderr.splitlines()
    assert message.startswith(f"app/sure.yaml:{line}: ")
    assert "; " in message, "no remedy"
    for phrase in phrases:
        assert phrase in message


def assert_built(app, manifest):
    result = build(app, manifest)
    assert (result.returncode, result.stderr) == (0, "")
    assert (app.parent / "out/front.img").read_bytes().startswith(b"\x7fELF")


@pytest.mark.parametrize(
    ("entry", "phrase"),
    [
        ("rout: /", "nearest valid key is 'route'"),
        ("Timeout: 1s", "nearest valid key is 'timeout'"),
        ("max-body: 1KiB", "nearest valid key is 'max_body'"),
        ("secret: [a]", "nearest valid key is 'secrets'"),
        ("secrets: [a=hunter2]", "name is not valid"),
        ("topics: ['a/#/b']", "not a topic filter"),
        ("topics: [a+]", "not a topic filter"),
        ("schedule: 5", "like 30s"),
        ("schedule: 1ms", "10ms to"),
        ("schedule: '61 * * * *'", "minute"),
        ("schedule: '0 0 30 feb *'", "never"),
        ("schedule: '0 0 * * * *'", "five"),
        ("scale: 3", "NAME: VALUE"),
        ("scale: {mx: 3}", "nearest valid key is 'max'"),
        ("scale: {max: 0}", "1 to 1024"),
        ("scale: {min: 3, max: 2}", "below 'min'"),
        ("scale: {idle: 5}", "like 30s"),
        ("scale: {timeout: 5s}", "fix its indentation"),
        ("hosts: [a]", "fix its indentation"),
        ("source: [f.c]", "repeated key 'source', first on line 4"),
        ("<<: {route: /}", "'<<' is not supported"),
        ("[a]: b", "a key must be text"),
        ("route:", "needs one value"),
        ("route: [/a, /b]", "needs one value"),
        ("route: api", "start it with '/'"),
        ("route: /a/*", "is a pattern"),
        ("route: /a/:id", "is a pattern"),
        ("route: /a?b=c", "query"),
        ("route: /a//b", "segment"),
        ("route: /a/..", "segment"),
        ("route: /a%20b", "write the character itself"),
        ('route: "/a\\tb"', "control character"),
        pytest.param("route: /" + "a" * 1023, "too long", id="long route"),
        ("store: yes", "write true or false"),
        ("calls: ['a/:store']", "is not APP/FUNCTION"),
        ("calls: [frnot]", "the nearest is 'front'"),
        ("calls: [Billing/report]", "is not APP/FUNCTION"),
        ("accepts: [report]", "is not APP/FUNCTION"),
        ("calls: [front, front]", "twice"),
        ("calls: [[front]]", "needs a list"),
        ("calls: {front: yes}", "needs a list"),
        ("calls: *nothing", "undefined alias"),
        ("env: [A=b]", "NAME: VALUE"),
        ("env: {A=b: c}", "not a valid name"),
        ("env: {1A: c}", "not a valid name"),
        ("env: {A: [b]}", "in quotes"),
        ("env: {A: hello, world}", "holds a comma"),
        ("env: {A: b, A: c}", "repeated key 'A'"),
        ("env: {A: !urgent note}", "tags are not supported"),
        ('env: {A: "b\\0c"}', "NUL"),
        ("env: {A: b\0c}", "control characters are not allowed"),
        ("env: &self {A: *self}", "in quotes"),
        pytest.param("env: {A: " + "b" * 131072 + "}", "128KiB", id="large env"),
        ("timeout: 30", "like 30s"),
        ("timeout: -1s", "not a duration"),
        ("timeout: 1e3s", "not a duration"),
        ("timeout: 1,5s", "not a duration"),
        ("timeout: 0s", "1ms to 24h"),
        ("timeout: 18446744073709551617s", "1ms to 24h"),
        ("memory: 128MB", "like 64MiB"),
        ("memory: 128", "4MiB to 16GiB"),
        ("max_body: 268435457", "0 to 256MiB"),
        ("concurrency: 0", "1 to 4096"),
        ("concurrency: 4097", "1 to 4096"),
        ("concurrency: 1.000", "whole number"),
        ("\troute: /", "no tabs"),
        pytest.param("env: " + "[" * 500_000, "nested too deeply", id="deep"),
    ],
)
def test_bad_entry(app, entry, phrase):
    assert_refused(build(app, f"{VALID}    {entry}\n"), 5, phrase)


@pytest.mark.parametrize(
    ("manifest", "line", "phrase"),
    [
        ("", 1, "empty"),
        ("# nothing\n", 1, "empty"),
        ("- a\n", 1, "KEY: VALUE"),
        ("app: shop\n", 1, "needs 'functions'"),
        ("app: shop\nfunctions: {}\n", 2, "'functions' needs"),
        (VALID.removeprefix("app: shop\n"), 1, "needs 'app'"),
        (VALID.replace("functions", "function"), 2, "nearest valid key is 'functions'"),
        (HEAD + "    route: /\n", 3, "needs 'source'"),
        (HEAD + "    source: []\n", 3, "needs 'source'"),
        (VALID + "hosts: ['https://a.example']\n", 5, "only the name"),
        (VALID + "hosts: ['*.example']\n", 5, "is a pattern"),
        (VALID + "hosts: [café.example]\n", 5, "xn--"),
        (VALID + "hosts: [a..example]\n", 5, "empty label"),
        (VALID + "hosts: [Other.LOCALHOST.]\n", 5, "APP.localhost"),
        (VALID + "    secrets: [A]\n    env: {A: b}\n", 5, "in 'env' too"),
        (VALID + "export: {inn: [a]}\n", 5, "nearest valid key is 'in'"),
        (VALID + "export: {secret: a b}\n", 5, "name is not valid"),
        (VALID + "route: /\n", 5, "fix its indentation"),
        (VALID + "  front: {source: f.c}\n", 5, "repeated key 'front'"),
        (VALID + "---\n" + VALID, 5, "second YAML document"),
        (VALID + "    route: /a\n  b: {source: f.c, route: /a/}\n", 6, "taken by 'front'"),
        ((VALID + "    route: /café\n").encode("latin-1"), 5, "UTF-8"),
        pytest.param(
            VALID + "".join(f"  f{i}: {{source: f.c}}\n" for i in range(256)),
            260,
            "at most 256",
            id="many functions",
        ),
    ],
)
def test_bad_manifest(app, manifest, line, phrase):
    assert_refused(build(app, manifest), line, phrase)


@pytest.mark.parametrize("name", ["Shop", "a.b", "../a", "-a", "a-", "é", "a b", "a" * 64])
def test_bad_name(app, name):
    assert_refused(build(app, VALID.replace("shop", name)), 1, "not a valid name")
    assert_refused(build(app, VALID.replace("front", name)), 3, "not a valid name")


@pytest.mark.parametrize(
    ("source", "phrase"),
    [
        ("gone.c", "No such file"),
        ("../app-other/f.c", "outside"),
        ("link.c", "outside"),
        ("linked/f.c", "outside"),
        ("{app}/f.c", "relative"),
        ("fifo.c", "not a file"),
        ("f.java", "not supported"),
    ],
)
def test_bad_source(app, source, phrase):
    other = app.parent / "app-other"
    other.mkdir()
    (other / "f.c").write_text(SOURCE)
    (app / "link.c").symlink_to(other / "f.c")
    (app / "linked").symlink_to(other)
    (app / "f.java").write_text(SOURCE)
    os.mkfifo(app / "fifo.c")
    assert_refused(build(app, f"{HEAD}    source: ['{source.format(app=app)}']\n"), 4, phrase)


def test_alias_bomb_is_never_expanded(app):
    levels = ["&l0 [x]"] + [f"&l{i} [{', '.join([f'*l{i - 1}'] * 9)}]" for i in range(1, 100)]
    assert_refused(build(app, f"{VALID}    calls: [{', '.join(levels)}]\n"), 5, "needs a list")


def test_missing_or_endless_manifest(app):
    assert "cannot read app/sure.yaml" in build(app).stderr
    (app / "sure.yaml").symlink_to("/dev/zero")
    assert "too large" in build(app).stderr


def test_errors_cannot_drive_the_terminal(app):
    result = build(app, VALID + '    "\\e[2J\\n\\u009b\\u202eé": 1\n')
    assert_refused(result, 5, r"'\u001b[2J\u000a\u009b\u202eé'")


@pytest.mark.parametrize(
    "manifest",
    [
        b"\xef\xbb\xbf" + VALID.replace("\n", "\r\n").encode(),
        VALID.encode("utf-16"),
        '{"functions": {"front": {"source": "f.c", "calls": ["shop/front"]}}, "app": "shop"}',
        "---\n" + VALID + "    calls:\n    env:\n...\n",
        VALID + "    env: &shared {A: b}\n  get_cart: {source: f.c, env: *shared}\n",
        VALID + "    timeout: 24h\n    memory: 16GiB\n    max_body: 256MiB\n    concurrency: 4096",
        VALID + "    timeout: 1ms\n    memory: 4MiB\n    max_body: 0\n    concurrency: 1",
        VALID + "    store: True\n    access_log: FALSE",
    ],
    ids=["bom and crlf", "utf-16", "json", "empty keys", "alias", "most", "least", "capitals"],
)
def test_good_manifest(app, manifest):
    assert_built(app, manifest)


def test_awkward_source_names(app):
    (app / "my café").mkdir()
    names = ["-o.c", "@f.c", "my café/@f.c", "$(a); b.c", "target.c"]
    for index, name in enumerate(names):
        (app / name).write_text(f"int variable{index};\n")
    (app / "link.c").symlink_to(names.pop())
    (app / "code.S").write_text("#define NAME label\nNAME: ret\n")
    assert_built(app, f"{HEAD}    source: {[*names, 'link.c', 'code.S', 'f.c']}\n")


def test_env_values_arrive_as_written(app):
    values = ["007", "1.10", "no", "~", "null", "0x1F", "a=b", "$HOME", "café ☕", ""]
    entries = "".join(f"      V{i}: {value}\n" for i, value in enumerate(values))
    (app / "sure.yaml").write_text(f"{VALID}    route: /\n    env:\n{entries}", encoding="utf-8")
    with Node(app) as node:
        assert [node.request(f"/?name=V{i}").text for i in range(len(values))] == values
