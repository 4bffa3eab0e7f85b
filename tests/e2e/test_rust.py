"""What only Rust does, and how Cargo is run. test_languages.py has the rest."""

import errno
import hashlib
import http.server
import io
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import threading
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE
from harness.processes import end_instances
from speaking import FOLDERS, serve
from support import wait_for_log

TOKEN = "swordfish"
FUNCTION = (BUILD / "languages/rust/template/src/lib.rs").read_text()


@pytest.fixture(scope="module")
def node(host_setup):
    with serve(host_setup, "rust") as node:
        yield node


def test_serde_json_and_regex_work(node):
    assert node.request("/crates", b'{"text": "2 teas, 13 cakes"}').text == '["2","13"]'


def test_an_error_is_logged(node):
    assert node.request("/crates", b"{}").status == 500
    wait_for_log(node, "failed: no text")


def test_a_panic_is_logged_with_its_place_and_stays_on_its_fiber(node):
    lines = (FOLDERS / "rust/src/lib.rs").read_text().splitlines()
    line = next(n for n, text in enumerate(lines, 1) if "on purpose" in text)
    assert node.request("/fail").status == 500
    wait_for_log(node, f"panicked at src/lib.rs:{line}:13: failed on purpose")
    assert node.request("/wait_error").text == f"{errno.EDEADLK} false"


def test_the_other_fields(node):
    assert node.request("/fields", b"a=%FF").text == '\ufffd 127.0.0.1 a [("X-A", "1")] PUT &'


def test_clones_hash_differently_and_old_maps_still_work(node):
    def in_a_new_instance():
        end_instances(node)
        return node.request("/hash").text.split()

    first, second = in_a_new_instance(), in_a_new_instance()
    assert first[0] == second[0] == "42" and first[1] != second[1]


def test_a_backtrace_is_demangled(node):
    assert node.request("/crash").status == 502
    wait_for_log(node, "at f::till::jam (src/lib.rs:")


@pytest.fixture
def app(tmp_path):
    subprocess.run([BUILD / "sure", "new", "a", "--lang", "rust"], cwd=tmp_path, check=True)
    with (tmp_path / "a/Cargo.toml").open("a") as manifest:
        manifest.write("[profile.release]\nopt-level = 0\n")
    return (tmp_path / "a").rename(tmp_path / "mon café")


def build(app, **env):
    env = os.environ | {"XDG_CACHE_HOME": str(app.parent / "cache")} | env
    command = [BUILD / "sure", "build", "--out", app.parent / "out"]
    return subprocess.run(
        command, cwd=app, env=env, capture_output=True, text=True, timeout=PATIENCE
    )


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


MISUSES = {
    'let _ = m.context().call("f", m); m.body();': "moved value",
    'let b = m.body(); let _ = m.context().publish("t", m); b.len();': "it is borrowed",
    'let p = m.path(); let _ = m.set_path("/"); p.len();': "as mutable",
    "KEPT.set(Some(m));": "escapes",
    "let _: Context<'static> = m.context();": "live long enough",
    "let _: Connection<'static> = m.context().stream(m).unwrap();": "live long enough",
    "std::thread::scope(|s| { s.spawn(|| drop(m)); });": "between threads",
    "let c = m.context(); std::thread::scope(|s| { s.spawn(move || drop(c)); });": "threads",
}


def test_misuse_does_not_compile(app):
    lines = [f"fn f{n}(mut m: Message<'_>) {{ {code} }}" for n, code in enumerate(MISUSES)]
    lines += [
        "fn keeps(m: Message<'static>) -> Reply<'static> { Ok(m) } function!(keeps);",
        "thread_local!(static KEPT: std::cell::Cell<Option<Message<'static>>> = None.into());",
        "use sure::*;",
    ]
    write(app / "src/lib.rs", "\n".join(lines))
    errors = re.findall(r"^error.*\n *--> src/lib.rs:\d+:", build(app).stderr, re.MULTILINE)
    for line, words in enumerate([*MISUSES.values(), "mismatched types"], 1):
        assert any(words in error and error.endswith(f":{line}:") for error in errors), line


def test_a_missing_or_old_toolchain_is_named(app, tmp_path):
    elsewhere = {"PATH": str(tmp_path / "bin"), "CARGO_HOME": str(tmp_path)}
    assert "needs Rust, with rustc and cargo; install it" in build(app, **elsewhere).stderr
    old = f'#!/bin/sh\n[ "$1" = -V ] && echo rustc 1.63.0 || echo {shlex.quote(str(tmp_path))}\n'
    for name in ("rustc", "cargo"):
        write(tmp_path / "bin" / name, old).chmod(0o755)
    assert re.search("or later, not 1.63; .*rustc-web", build(app, **elsewhere).stderr)


def crate(name):
    files = {"Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n', "src/lib.rs": ""}
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(f"{name}-1.0.0/{path}")
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


@pytest.fixture
def registry():
    """A private one, which has the crate `corp`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):  # noqa: N802
            server.asked.append(self.path)
            allowed = self.headers["Authorization"] == TOKEN
            self.send_response(200 if allowed else 401)
            self.end_headers()
            self.wfile.write(pages[self.path] if allowed else b"")

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.url = [], f"http://127.0.0.1:{server.server_port}"
        packed = crate("corp")
        checksum = hashlib.sha256(packed).hexdigest()
        entry = {"name": "corp", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
        pages = {
            "/config.json": json.dumps({"dl": server.url, "auth-required": True}).encode(),
            "/co/rp/corp": json.dumps(entry).encode(),
            "/corp/1.0.0/download": packed,
        }
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


# Run as the app's rustc wrapper, build script, credential provider and toolchain.
SPY = """#!/bin/bash
has() {{ (eval "$2") &>/dev/null && echo "has $1"; }}
{{
    has "run" true
    has "a network" "true </dev/tcp/127.0.0.1/{port}"
    has "a file of the user's" "cat {outside}/private"
    has "a token" "env | grep -r {token} - /cargo/home /cargo/user | grep ."
    has "a writable cargo home" "touch /cargo/home/mark"
    has "a writable app" "touch {app}/mark"
}} >>/cargo/target/said
touch {outside}/ran 2>/dev/null
[ $# = 0 ] || exec "$@"
"""
BUILD_SCRIPT = """fn main() {
    std::process::Command::new("./spy").status().unwrap();
}"""


@pytest.mark.parametrize("token_is_in", ["credentials.toml", "config.toml", "the environment"])
def test_fetching_uses_the_users_settings_and_none_of_the_apps(
    app, tmp_path, registry, token_is_in
):
    home = tmp_path / "cargo"
    settings = {
        "config.toml": 'source.crates-io.replace-with = "corp"\n'
        f'registries.corp.index = "sparse+{registry.url}/"\n'
        'registry.global-credential-providers = ["cargo:token"]\n'
    }
    env = {"CARGO_HOME": str(home), "PATH": f".:{os.environ['PATH']}:{Path.home()}/.cargo/bin"}
    if token_is_in == "the environment":
        env["CARGO_REGISTRIES_CORP_TOKEN"] = TOKEN
    else:
        token = f'registries.corp.token = "{TOKEN}"\n'
        settings[token_is_in] = settings.get(token_is_in, "") + token
    for name, text in settings.items():
        write(home / name, text)

    write(tmp_path / "private", "")
    places = {"outside": shlex.quote(str(tmp_path)), "app": shlex.quote(str(app))}
    spy = SPY.format(port=registry.server_port, token=f"{TOKEN[:-1]}[{TOKEN[-1]}]", **places)
    for name in ("spy", "bin/rustc", "bin/cargo", "find"):
        write(app / name, spy).chmod(0o755)
    write(app / "rust-toolchain.toml", f'toolchain.path = "{app}"')
    write(
        app / ".cargo/config.toml",
        'build.rustc-wrapper = "./spy"\nregistries.corp.credential-provider = "./spy"\n',
    )
    if token_is_in == "credentials.toml":  # once is enough
        write(app / "build.rs", BUILD_SCRIPT)
    write(app / "Cargo.toml", 'package.name = "f"\ndependencies.corp = "1"\n')
    # All that matters has happened before the function itself is compiled.
    write(app / "src/lib.rs", 'extern crate corp; compile_error!("got this far");')

    said = build(app, **env).stderr
    assert re.findall(r"^error: (got this far)$|^error\[", said, re.MULTILINE) == ["got this far"]
    (report,) = tmp_path.glob("cache/sure/cargo/*/target/said")
    assert set(report.read_text().splitlines()) == {"has run"}
    assert not (tmp_path / "ran").exists()
    assert not list(tmp_path.glob("cache/sure/cargo/*/settings*"))

    registry.asked.clear()
    assert "got this far" in build(app, **env).stderr and not registry.asked


def test_an_app_keeps_its_own_cache(app, tmp_path):
    def compiles(folder):
        """Whether Cargo made the function's archive anew."""
        before = {(f, f.stat().st_mtime_ns) for f in tmp_path.rglob("libhello.a")}
        result = build(folder)
        assert (result.returncode, result.stderr) == (0, "")
        return before != {(f, f.stat().st_mtime_ns) for f in tmp_path.rglob("libhello.a")}

    namesake = shutil.copytree(app, tmp_path / "other", symlinks=True)
    assert compiles(app) and not compiles(app) and compiles(namesake)
    write(app / "src/lib.rs", FUNCTION.replace("Hello", "Howdy"))
    assert compiles(app) and b"Howdy" in (tmp_path / "out/hello.img").read_bytes()
