"""A build runs what a tenant wrote, so it sees only the toolchain and the app."""

import os
import pty
import shlex
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE
from harness.processes import children, name_of
from support import OWN_MOUNTS, has_ended, sure_through, wait_for

HANDLER = "#include <sure.h>\nsure_msg *sure_handle(sure_msg *request) { return request; }\n"
SECRET = 'const char *secret = "swordfish";\n'
READERS = {"include": '#include "{}"\n', "incbin": '__asm__(".data; .incbin \\"{}\\"; .text");\n'}
each_reader = pytest.mark.parametrize("reader", READERS.values(), ids=READERS)


@pytest.fixture
def app(tmp_path):
    folder = tmp_path / "app"
    folder.mkdir()
    (folder / "sure.yaml").write_text("{app: a, functions: {f: {source: f.c}}}")
    (folder / "f.c").write_text(HANDLER)
    return folder


def build(app, *words, state=None, sure=BUILD / "sure", **options):
    command = [sure, "build", app, "--state", state or app.parent / "state", *words]
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **options)


def plant(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(SECRET)
    return path


def can_read(app, reader, path, *words, **options):
    (app / "f.c").write_text(HANDLER + reader.format(path))
    result = build(app, *words, **options)
    if result.returncode:
        assert "No such file" in result.stderr or "not found" in result.stderr
        return False
    return b"swordfish" in Path(result.stdout.strip()).read_bytes()


def with_compiler(app, script):
    """The environment in which a script stands in for a gcc that has been taken over."""
    (app / "gcc").write_text(f"#!/bin/bash\n{script}\n")
    (app / "gcc").chmod(0o755)
    return {**os.environ, "PATH": f"{app}:{os.defpath}"}


def after(tmp_path, preparation):
    """A `sure` in a mount namespace of its own, which a shell command has prepared."""
    return sure_through(tmp_path, *OWN_MOUNTS, "sh", "-ec", f'{preparation}; exec "$0" "$@"')


@each_reader
def test_a_source_reads_its_own_folder_and_no_other(app, tmp_path, reader):
    (app / "inward").symlink_to(plant(app / "own/secret"))
    (app / "outward").symlink_to(plant(tmp_path / "secret"))
    assert can_read(app, reader, "inward")
    for path in [tmp_path / "secret", "../secret", "outward", plant(tmp_path / "state/secret")]:
        assert not can_read(app, reader, path)


@each_reader
def test_a_state_folder_in_the_app_is_hidden(app, tmp_path, reader):
    secret = plant(app / "state/secret")
    (tmp_path / "alias").symlink_to(secret.parent)
    assert can_read(app, reader, secret)
    assert not can_read(app, reader, secret, state=secret.parent)
    assert not can_read(app, reader, secret, "--out", tmp_path / "out", state=tmp_path / "alias")


def test_a_state_folder_under_usr_is_hidden(app, tmp_path):
    state = Path("/usr/local/share")
    sure = after(
        tmp_path, f"mount --bind {shlex.quote(str(plant(tmp_path / 'a/b').parent))} {state}"
    )
    assert can_read(app, READERS["include"], state / "b", sure=sure)
    assert not can_read(app, READERS["include"], state / "b", sure=sure, state=state)


def test_an_app_in_the_state_folder_sees_only_itself(app, tmp_path):
    assert can_read(app, READERS["include"], plant(app / "secret"), state=tmp_path)
    assert not can_read(app, READERS["include"], plant(tmp_path / "secret"), state=tmp_path)


def test_a_manifest_cannot_take_an_image_from_the_state_folder(app):
    assert "both the app's folder and the state folder" in build(app, state=app).stderr
    assert build(app, state=app / "state").returncode == 0
    (app / "sure.yaml").write_text("{app: b, functions: {f: {binary: state/images/a/f.img}}}")
    result = build(app, state=app / "state")
    assert result.returncode == 1 and "lies in the state folder" in result.stderr


def test_nor_by_a_way_round_that_is_too_long_for_realpath(app):
    assert build(app, state=app / "state").returncode == 0
    down, up = "/".join(["d" * 200] * 15), "../" * 30
    for folder in (app, app / down):
        subprocess.run(["mkdir", "-p", down], check=True, cwd=folder)
        (folder / "next").symlink_to(f"{down}/next")
    last = ["ln", "-s", f"{up}state/images/a/f.img", f"{down}/next"]
    subprocess.run(last, check=True, cwd=app / down)
    (app / "sure.yaml").write_text("{app: b, functions: {f: {binary: next}}}")
    result = build(app, state=app / "state")
    assert result.returncode == 1 and "too long" in result.stderr


def test_the_link_waits_for_the_compiler_without_standard_input(app, tmp_path):
    result = build(app, "--out", tmp_path / "out", preexec_fn=lambda: os.close(0))
    assert (result.returncode, result.stderr) == (0, "")


def test_the_compiler_has_nothing_of_ours(app):
    terminal, ours = pty.openpty()
    checks = {
        "a secret": '[ -n "$TOKEN" ]',
        "a descriptor": f"true >&{ours}",
        "a terminal": "[ -t 0 -o -t 1 -o -t 2 ] || true </dev/tty",
        "a process": f"kill -0 {os.getpid()}",
        "a writable app": "touch mark",
        "a writable system": "[ -w /usr/bin -o -w / ]",
        "a capability": "/usr/sbin/chroot / true",
        "a network": "python3 -c 'import socket; exit(len(socket.if_nameindex()) < 2)'",
        "a scratch folder": 'touch "$TMPDIR/mark"',
    }
    script = "".join(f"({test}) 2>/dev/null && echo has {name}\n" for name, test in checks.items())
    env = with_compiler(app, f"{script}exit 1") | {"TOKEN": "swordfish"}
    result = build(app, env=env, stdin=ours, pass_fds=[ours])
    os.close(terminal)
    os.close(ours)
    assert [line for line in result.stderr.splitlines() if line.startswith("has ")] == [
        "has a scratch folder"
    ]


@pytest.mark.parametrize("maker", ["ln -s {}", "mkfifo", "mkdir", "install -m 4755 /dev/null"])
def test_only_a_plain_file_becomes_an_image(app, tmp_path, maker):
    make = maker.format(shlex.quote(str(plant(tmp_path / "secret"))))
    env = with_compiler(app, f'while [ "$1" != -o ]; do shift; done; {make} "$2"')
    result = build(app, "--out", tmp_path / "out", env=env)
    assert result.returncode == 1 and "not a plain file" in result.stderr
    assert list((tmp_path / "out").iterdir()) == []


def test_diagnostics_are_the_compilers_own(app):
    (app / "f.c").write_text(HANDLER + "int broken(void) { int unused; return missing; }\n")
    gcc = ["gcc", "-c", "-O2", "-o", "/dev/null", "-Wall", "-I", BUILD / "include", "f.c"]
    expected = subprocess.run(gcc, cwd=app, capture_output=True, text=True).stderr
    said, _, verdict = build(app).stderr.rpartition("sure: ")
    assert "missing" in said and said == expected
    assert verdict.startswith("a/f did not build")


def descendants(pid):
    return [each for child in children(pid) for each in [child, *descendants(child)]]


@pytest.mark.parametrize(("stage", "count"), [("bwrap", 2), ("cc1", 1)])
def test_no_compiler_outlives_a_killed_build(app, tmp_path, stage, count):
    os.mkfifo(app / "fifo")
    (app / "f.c").write_text('#include "fifo"\n')
    with subprocess.Popen([BUILD / "sure", "build", app, "--state", tmp_path / "state"]) as sure:
        try:
            # No pause, so that the kill comes while the sandbox is being made.
            deadline = time.monotonic() + PATIENCE
            while list(map(name_of, started := descendants(sure.pid))).count(stage) < count:
                assert time.monotonic() < deadline
        finally:
            sure.kill()
    wait_for(lambda: all(map(has_ended, started)))


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="no core is free for the link")
def test_a_build_ends_if_its_link_dies_before_its_turn(app, tmp_path):
    def waiting_link():
        for pid in descendants(sure.pid):
            with suppress(OSError):
                if b"/f.img" in Path(f"/proc/{pid}/cmdline").read_bytes():
                    return pid

    os.mkfifo(app / "fifo")
    (app / "f.c").write_text((app / "f.c").read_text() + '#include "fifo"\n')
    command = [BUILD / "sure", "build", app, "--state", tmp_path / "state"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as sure:
        try:
            link = wait_for(waiting_link)
            os.kill(link, signal.SIGKILL)
            wait_for(lambda: has_ended(link))
            (app / "fifo").write_text("")
            assert "ended by a signal" in sure.communicate(timeout=PATIENCE)[1]
        finally:
            sure.kill()


def test_a_missing_bubblewrap_is_named(app, tmp_path):
    result = build(app, sure=after(tmp_path, "mount --bind /dev/null /usr/bin/bwrap"))
    assert result.returncode == 1 and "apt install bubblewrap" in result.stderr


def test_a_bubblewrap_without_namespaces_is_explained(app, tmp_path):
    # The limit is this user namespace's own.
    forbid = 'echo 0 >/proc/sys/user/max_mnt_namespaces; exec "$0" "$@"'
    sure = sure_through(tmp_path, "unshare", "--map-root-user", "sh", "-ec", forbid)
    result = build(app, sure=sure)
    assert result.returncode == 1 and "allow user namespaces" in result.stderr
    assert "fix the errors" not in result.stderr
