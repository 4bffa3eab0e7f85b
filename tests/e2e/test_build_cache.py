"""A build redoes only what has changed, and never less."""

import json
import os
import shlex
import shutil
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE, Node
from support import OWN_MOUNTS, sure_through, wait_for

HANDLER = "#include <sure.h>\nsure_msg *sure_handle(sure_msg *request) { return request; }\n"
# Says what it makes. With a FIFO called `pause`, it waits there once it has read a source.
COMPILER = """#!/bin/bash
made=${!#}
[[ " $* " == *" -c "* ]] || made=$(grep -o '[a-z]*\\.img' <<<"$*" | head -n 1)
echo "makes ${made##*/}"
/usr/bin/gcc "$@" || exit
[[ ! -p pause || $made != *.c ]] || cat pause
"""
ODD = "my café/a $b#.h"


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "my app"
    write(folder / ".tools/gcc", COMPILER).chmod(0o755)
    write(folder / "f.c", HANDLER)
    declare(folder, f={"source": "f.c"})
    return folder


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def rewrite(path, old, new):
    """Leaves its size and its time as they were."""
    before = path.stat()
    path.write_bytes(path.read_bytes().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def declare(app, **functions):
    write(app / "sure.yaml", json.dumps({"app": "a", "functions": functions}))


def build(app, sure=BUILD / "sure"):
    """Returns what the compiler made."""
    time.sleep(0.02)  # a file that is as new as the build is not trusted to have stayed the same
    result = subprocess.run(
        [sure, "build", app, "--state", app.parent / "state"],
        env={**os.environ, "PATH": f"{app}/.tools:{os.defpath}"},
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == 0, result.stderr
    return sorted(line.removeprefix("makes ") for line in result.stderr.splitlines())


def install(folder):
    """Returns copies of `sure` and its library, which a test may change."""
    (folder / "languages").mkdir(parents=True)
    shutil.copytree(BUILD / "include", folder / "include")
    return [Path(shutil.copy(BUILD / name, folder)) for name in ("sure", "libsure.a")]


def image(app, function="f"):
    return app.parent / f"state/images/a/{function}.img"


def test_only_what_has_changed_is_made_again(app):
    write(app / "lib/shared.c", 'const char *word = "apple";\n')
    write(app / "g.c", HANDLER + "int more;\n")
    alike = {"source": ["f.c", "lib/shared.c"]}
    declare(app, f=alike, twin=alike, g={"source": ["g.c", "lib/shared.c"]})
    assert build(app) == ["f.c", "f.img", "g.c", "g.img", "shared.c"]
    kept = len(os.listdir(image(app).parent / ".cache"))
    linked = image(app).stat().st_ctime_ns
    assert build(app) == []
    assert image(app).stat().st_ctime_ns == linked  # or a node would read it again

    rewrite(app / "g.c", b"more", b"less")
    assert build(app) == ["g.c", "g.img"]
    rewrite(app / "lib/shared.c", b"apple", b"mango")
    assert build(app) == ["f.img", "g.img", "shared.c"]
    assert all(b"mango" in image(app, name).read_bytes() for name in ("f", "twin", "g"))
    assert len(os.listdir(image(app).parent / ".cache")) == kept

    image(app).write_text("spoilt")
    assert image(app, "twin").stat().st_size > 100
    assert build(app) == ["f.img"]


def test_what_a_killed_build_has_put_aside_goes_with_the_next(app):
    write(image(app).parent / ".spent/f.0.o", "")
    for _ in range(2):
        build(app)
        assert sorted(os.listdir(image(app).parent)) == [".cache", "f.img"]


def test_a_large_bundle_is_linked_again_only_when_it_changes(app):
    write(app / "big", "apple" + " " * 2**21)
    declare(app, f={"source": "f.c", "files": ["big"]})
    assert build(app) and not build(app) and not build(app)
    rewrite(app / "big", b"apple", b"mango")
    assert "f.img" in build(app) and b"mango" in image(app).read_bytes()


def test_a_bundle_is_described_again_by_another_version_of_sure(app, tmp_path):
    sure, _ = install(tmp_path / "installed")
    declare(app, f={"source": "f.c", "files": ["f.c"]})
    assert build(app, sure) and not build(app, sure)
    rewrite(sure, b"while it was bundled", b"WHILE IT WAS BUNDLED")
    assert "f.files.s" in build(app, sure)


def test_a_job_that_spoils_a_bundle_spoils_no_later_build(app):
    spoiler = '[[ $made != f.img ]] || echo nonsense >>"$TMPDIR/f.files.s"\n'
    write(app / ".tools/gcc", COMPILER + spoiler)
    declare(app, f={"source": "f.c", "files": ["f.c"]})
    assert "f.img" in build(app) and not build(app)


def test_a_bundle_follows_the_manifest_where_no_file_has_changed(app):
    write(app / "one", "apple")
    write(app / "other", "mango")
    for name, word in [("one", b"apple"), ("other", b"mango"), ("one", b"apple")]:
        declare(app, f={"source": "f.c", "files": [name]})
        build(app)
        assert [w for w in (b"apple", b"mango") if w in image(app).read_bytes()] == [word]


@pytest.mark.parametrize(
    ("code", "keys"),
    [
        (f'#include "{ODD}"\n', {}),
        (f'__asm__(".data; .incbin \\"{ODD}\\"; .text");\n', {}),
        ("", {"files": [ODD]}),
    ],
    ids=["include", "incbin", "files"],
)
def test_a_change_in_any_file_that_was_read_counts(app, code, keys):
    write(app / ODD, 'const char *word = "apple";\n')
    write(app / "f.c", HANDLER + code)
    declare(app, f={"source": "f.c", **keys})
    assert build(app) and not build(app)
    rewrite(app / ODD, b"apple", b"mango")
    build(app)
    assert b"mango" in image(app).read_bytes()


def test_a_changed_library_counts(app, tmp_path):
    source = write(tmp_path / "lib/word.c", 'const char *word = "apple";\n')
    subprocess.run("gcc -c word.c && ar rc libword.a word.o", shell=True, cwd=source.parent)
    mount = f'mount --bind {shlex.quote(str(source.parent))} /usr/local/lib; exec "$0" "$@"'
    sure = sure_through(tmp_path, *OWN_MOUNTS, "sh", "-ec", mount)
    write(app / "f.c", HANDLER + "extern char *word; char **use = &word;\n")
    declare(app, f={"source": "f.c", "libs": ["word"]})
    build(app, sure)
    rewrite(source.with_name("libword.a"), b"apple", b"mango")
    assert build(app, sure) == ["f.img"] and b"mango" in image(app).read_bytes()


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("errno.h", '#include "errno.h"\n'),
        (".local", '#if __has_include(".local")\n#include ".local"\n#endif\n'),
    ],
)
def test_a_new_header_or_compiler_counts(app, name, code):
    write(app / "f.c", HANDLER + code)
    build(app)
    write(app / "f.c~", "")
    assert not build(app)
    write(app / name, 'const char *word = "mango";\n')
    build(app)
    assert b"mango" in image(app).read_bytes()
    write(app / ".tools/gcc", COMPILER + "\n")
    assert build(app) == ["f.c", "f.img"]


def test_a_large_object_that_is_not_older_than_the_build_is_read_each_time(app):
    """As on a file system whose times are too coarse to show the next write."""
    write(app / "f.c", HANDLER + 'char word[1 << 21] = "apple";\n')
    write(app / ".tools/gcc", COMPILER + '[[ $made != *.c ]] || touch -d tomorrow "$TMPDIR"/*.o\n')
    build(app)
    kept = (image(app).parent / ".cache").iterdir()
    rewrite(max(kept, key=lambda path: path.stat().st_mtime), b"apple", b"mango")
    assert build(app) == ["f.img"]


@contextmanager
def paused_build(app, sure=BUILD / "sure"):
    """What the body does comes after the compiler has read its files."""
    writers = []

    def is_paused():
        with suppress(OSError):  # nobody reads yet
            writers.append(os.open(app / "pause", os.O_WRONLY | os.O_NONBLOCK))
        return writers

    with ThreadPoolExecutor() as background:
        building = background.submit(build, app, sure)
        wait_for(is_paused)
        yield
        os.close(writers.pop())
        assert "f.c" in building.result()


def test_a_link_that_waits_in_its_sandbox_gets_a_library_that_is_replaced_meanwhile(app, tmp_path):
    sure, library = install(tmp_path / "installed")
    newer = shutil.copy(library, tmp_path / "newer.a")
    write(tmp_path / "word.c", 'const char *word = "mango";\n')
    subprocess.run("gcc -c word.c && ar r newer.a word.o", shell=True, cwd=tmp_path, check=True)
    os.mkfifo(app / "pause")
    with paused_build(app, sure):
        time.sleep(0.1)  # for the link's sandbox to be made
        os.replace(newer, library)
    assert b"mango" in image(app).read_bytes()


@pytest.mark.parametrize("is_absolute", [False, True])
def test_a_symlink_that_changes_during_a_build_is_not_lost(app, is_absolute):
    for word in "apple", "mango":
        write(app / word, f'const char *word = "{word}";\n')
    (app / "word.h").symlink_to("apple")
    write(app / "pause", "")
    build(app)  # so that the header is the only file that is new to the next
    write(app / "f.c", HANDLER + f'#include "{app / "word.h" if is_absolute else "word.h"}"\n')
    (app / "pause").unlink()
    os.mkfifo(app / "pause")
    with paused_build(app):
        (app / "word.h").unlink()
        (app / "word.h").symlink_to("mango")
    (app / "pause").unlink()
    write(app / "pause", "")  # the same names as before
    build(app)
    assert b"mango" in image(app).read_bytes()


@pytest.mark.parametrize("start", ["", "/usr/..", "../" * 30, "root"])
def test_the_cache_tells_a_build_nothing_of_files_outside(app, tmp_path, start):
    (app / "root").symlink_to("/")
    path = start + str(write(tmp_path / "private", ""))
    forgery = f'for list in "$TMPDIR"/*.cc.d; do echo "x: {path}" >"$list"; done\n'
    write(app / ".tools/gcc", COMPILER + forgery)
    assert "f.c" in build(app) and "f.c" in build(app)


def test_a_save_during_a_build_is_not_lost(app):
    write(app / "f.c", HANDLER + 'const char *word = "apple";\n')
    os.mkfifo(app / "pause")
    # The first time, the build has not yet heard of the file.
    for old, new in [(b"apple", b"mango"), (b"mango", b"lemon")]:
        with paused_build(app):
            rewrite(app / "f.c", old, new)
        assert old in image(app).read_bytes()
    (app / "pause").unlink()
    write(app / "pause", "")
    build(app)
    assert b"lemon" in image(app).read_bytes()


def test_cargo_caches_go_when_long_unused(app, tmp_path):
    caches = tmp_path / "cache/sure/cargo"
    for name, days in {"old": 31, "recent": 29}.items():
        write(caches / name / "target/file", "")
        os.utime(caches / name, (time.time() - days * 24 * 3600,) * 2)
    write(app / "Cargo.toml", "broken")
    declare(app, f={"source": "Cargo.toml"})
    command = [BUILD / "sure", "build", app, "--out", tmp_path / "out"]
    subprocess.run(command, env={**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")})
    assert (caches / "recent").exists() and not (caches / "old").exists()


SPEAKER = r"""#include <stdlib.h>
#include <sure.h>
#include <sys/random.h>
static unsigned long start;
int sure_init(void) { return getrandom(&start, sizeof start, 0) < 0; }
sure_msg *sure_handle(sure_msg *request) { return sure_printf("0 %s %lx", getenv("A"), start); }
"""


def test_watch_ends_at_the_last_save_and_starts_only_what_has_changed(app):
    def functions(value):
        keys = {"f": {"route": "/"}, "g": {"route": "/g", "env": {"A": value}}}
        return {name: {"source": f"{name}.c", **more} for name, more in keys.items()}

    def says(path):
        return node.request(path).text.split()

    source = write(app / "f.c", SPEAKER)
    write(app / "g.c", SPEAKER)
    declare(app, **functions("one"))
    with Node(app, options=["--watch"]) as node:
        before = says("/g")
        for n in range(1, 10):
            source.write_text(SPEAKER.replace('"0', f'"{n}'))
            time.sleep(n * 0.005)
        wait_for(lambda: says("/")[0] == "9")
        if node.ps()[0]["vmm"] == "kvm":  # the others have no snapshots
            assert says("/g") == before

        text = SPEAKER.replace('"0', '"whole')
        with source.open("w") as half_saved:
            print(text[:100], end="", file=half_saved, flush=True)
            since = len(node.log)
            declare(app, **functions("two"))
            wait_for(lambda: "did not build" in node.log[since:])
            assert says("/")[0] == "9" and says("/g")[1] == "one"
            half_saved.write(text[100:])
        wait_for(lambda: says("/")[0] == "whole")
        assert says("/g")[1] == "two"


def test_watch_sees_an_image_change_that_keeps_its_size_and_time(app):
    write(app / "f.c", SPEAKER.replace('"0', '"apple'))
    build(app)
    binary = shutil.copy(image(app), app / "given.img")
    declare(app, f={"binary": "given.img", "route": "/"})
    time.sleep(0.02)
    with Node(app, options=["--watch"]) as node:
        assert node.request().text.startswith("apple")
        before = binary.stat()
        with binary.open("r+b") as file:  # the watcher hears of it only once it is closed
            os.pwrite(file.fileno(), b"mango", file.read().index(b"apple"))
            os.utime(binary, ns=(before.st_atime_ns, before.st_mtime_ns))
            time.sleep(0.02)
        wait_for(lambda: node.request().text.startswith("mango"))

        # The node's own copy is looked at too.
        time.sleep(0.02)
        declare(app, f={"binary": "given.img", "route": "/", "env": {"A": "one"}})
        wait_for(lambda: " one " in node.request().text)
        for stored in (node.state / "objects").iterdir():
            rewrite(stored, b"mango", b"lemon")
        declare(app, f={"binary": "given.img", "route": "/", "env": {"A": "two"}})
        wait_for(lambda: " two " in node.request().text)
        assert node.request().text.startswith("mango")
