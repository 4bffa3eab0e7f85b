"""`sure logs`, the files behind it, and backtraces. tests/unit/test_log.c has more on secrets."""

import contextlib
import fcntl
import os
import random
import re
import shutil
import signal
import socket
import struct
import subprocess
import time
from dataclasses import replace
from pathlib import Path

import pytest
from harness.node import BUILD, ROOT, Node
from harness.processes import descriptors_of
from setups import prebuilt, variant
from support import APPS, KIB, MIB, OWN_MOUNTS, sure_through, wait_for, wait_for_log

APP = APPS / "logs"
SOURCE = (APP / "logs.c").read_text().splitlines()
STAMP = r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z"
HALF = int(re.search(r"SURE_LOG_MIB (\d+)", (BUILD / "config.h").read_text())[1]) * MIB // 2


def run_logs(state, *words):
    return subprocess.run(
        [BUILD / "sure", "logs", *words, "--state", state], capture_output=True, text=True
    )


def logs(state, *words):
    """The lines, without their times."""
    lines = run_logs(state, *words).stdout.splitlines()
    assert all(re.match(f"{STAMP} ", line) for line in lines)
    return [line.partition(" ")[2] for line in lines]


def wait_for_line(state, part):
    return wait_for(lambda: [line for line in logs(state, "logs", "-n", "50") if part in line])


def holds_no_log(node):
    return not any(name.endswith(".log") for name in descriptors_of(node.process.pid).values())


def say(node, text, function=""):
    assert node.request(f"{function}/print", text.encode()).status == 200


@contextlib.contextmanager
def following(state, output, *words):
    with output.open("w") as file:
        command = [BUILD / "sure", "logs", "-f", *words, "--state", state]
        process = subprocess.Popen(command, stdout=file, stderr=subprocess.STDOUT)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def test_logs_outlast_the_node(host_setup, tmp_path):
    with host_setup.start(APP, state=tmp_path) as node:
        wait_for(lambda: run_logs(tmp_path, "logs").returncode == 0)
        say(node, "é one\r\n\x1b[2J\n")
        say(node, "two\n", "/too")
        wait_for_line(tmp_path, "two")
        wait_for(lambda: holds_no_log(node))
    with host_setup.start(APP, state=tmp_path) as node:
        say(node, "unfinished")

    lines = ["logs/logs: é one", r"logs/logs: \u001b[2J", "logs/logs-too: two"]
    lines.append("logs/logs: unfinished")
    assert logs(tmp_path, "logs") == lines
    assert logs(tmp_path, "logs/logs") == [*lines[:2], lines[3]]
    assert logs(tmp_path, "logs", "--tail", "2") == lines[2:]
    assert logs(tmp_path, "logs/logs-too", "-n1") == [lines[2]]
    assert (tmp_path / "logs/logs.log").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "logs").stat().st_mode & 0o777 == 0o700


def test_a_function_that_prints_all_the_time_loses_no_line(any_setup):
    """More than its console holds, and so often that it no longer wakes the agent for each."""
    count = 1500
    lines = [f"logs/logs: line {n} of some chatter" for n in range(count)]

    def printed(since, last):
        wait_for_log(node, last, since)
        return re.findall("^logs/logs: line.*", node.log[since:], re.MULTILINE)

    with any_setup.start(APP) as node:
        assert node.request(f"/chatter?lines={count}&slow=300&abort").status == 502
        assert printed(0, "it aborted") == lines
        assert node.log.index(lines[-1]) < node.log.index("it aborted")

        since = len(node.log)
        assert node.request(f"/chatter?lines={count}&slow=300").status == 200
        assert printed(since, lines[-1]) == lines
        time.sleep(0.05)  # the agent stops watching
        say(node, "after a pause\n")
        wait_for_log(node, "after a pause", since)

        since = len(node.log)
        with socket.create_connection(("127.0.0.1", node.port)) as client:
            client.sendall(f"GET /chatter?lines={count}&spin HTTP/1.0\r\n\r\n".encode())
            assert printed(since, lines[-1]) == lines
            assert "was killed" not in node.log[since:]
            os.kill(node.ps()[0]["pid"], signal.SIGKILL)


def test_an_instance_does_not_print_to_its_snapshots_console(host_setup):
    function = {"binary": "logs.img", "route": "/", "env": {"PRINT_AT_INIT": "yes"}}
    with host_setup.start(variant(APP, "logs", {"logs": function}, "logs-at-init")) as node:
        wait_for_log(node, "logs/logs: starting")
        say(node, "serving\n")
        wait_for_log(node, "logs/logs: serving")


@pytest.mark.parametrize(
    ("words", "status", "complaint"),
    [
        (["nobody"], 1, "nobody has no log in"),
        (["../x"], 2, "not a valid app name"),
        (["a/b/c"], 2, "not a valid function name"),
        (["a", "-n", "-1"], 2, "not a number of lines"),
        (["a", "-n"], 2, "--tail needs a value"),
        (["a", "-x"], 2, "unknown option"),
    ],
)
def test_bad_arguments(tmp_path, words, status, complaint):
    command = [BUILD / "sure", "--state", tmp_path, "logs", *words]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (status, "")
    assert complaint in result.stderr


@pytest.mark.parametrize("count", [0, 1, 700, 3000, 3001, 5999, 9999])
def test_the_tail_of_a_long_log_reaches_into_its_older_half(tmp_path, count):
    lines = [f"app/{'f' if n % 3 else 'g'}: {n}" for n in range(6000)]
    (tmp_path / "logs").mkdir()
    for name, half in (("app.log.1", lines[:3000]), ("app.log", lines[3000:])):
        text = "".join(f"2030-01-01T00:00:00.000Z {line}\n" for line in half)
        (tmp_path / "logs" / name).write_text(text)
    for name in ("app", "app/g"):
        wanted = [line for line in lines if line.startswith(name)]
        assert logs(tmp_path, name, "-n", str(count)) == wanted[max(len(wanted) - count, 0) :]


def test_a_damaged_file_shows_as_text_and_is_mended(host_setup, tmp_path):
    (tmp_path / "logs").mkdir()
    (tmp_path / "logs/logs.log").write_bytes(b"\x1b[2J\0\xff\ntorn")
    assert run_logs(tmp_path, "logs").stdout == "\\u001b[2J\\u0000\\xff\n"
    with host_setup.start(APP, state=tmp_path) as node:
        say(node, "whole\n")
    assert re.search(f"\ntorn\n{STAMP} logs/logs: whole\n$", run_logs(tmp_path, "logs").stdout)


def test_the_log_is_bounded_and_is_followed_across_rotation(host_setup, tmp_path):
    newer, older, output = (tmp_path / f for f in ("logs/logs.log", "logs/logs.log.1", "output"))
    filler = f"2000-01-01T00:00:00.000Z logs/filler: {'x' * 985}\n"
    with following(tmp_path, output, "logs/logs") as follower:
        wait_for(lambda: "has no log" in output.read_text())
        with host_setup.start(APP, state=tmp_path) as node:
            say(node, "0\n")
            wait_for(lambda: "logs/logs: 0" in output.read_text())
            for first in (1, 101, 201):
                # The follower sleeps through the last two rotations.
                if first == 101:
                    wait_for(lambda: "logs/logs: 100" in output.read_text())
                    follower.send_signal(signal.SIGSTOP)
                with newer.open("a") as file:
                    file.write(filler * ((HALF - newer.stat().st_size) // len(filler)))
                say(node, "".join(f"{n}\n" for n in range(first, first + 100)))
                wait_for(lambda n=first + 99: f": {n}\n" in "".join(tail_of(newer)))
                assert newer.stat().st_size < 8 * KIB < older.stat().st_size <= HALF
        follower.send_signal(signal.SIGCONT)
        wait_for(lambda: "logs/logs: 300" in output.read_text())
        status = Path(f"/proc/{follower.pid}/status")
        wait_for(lambda: "sleeping" in status.read_text())
        asleep = re.findall(r"ctxt_switches:.*", status.read_text())
        time.sleep(0.3)
        assert re.findall(r"ctxt_switches:.*", status.read_text()) == asleep

    assert re.findall(r"logs/logs: (\d+)", output.read_text()) == [str(n) for n in range(301)]
    assert sorted(newer.parent.iterdir()) == [newer, older]
    kept = [int(line.split()[1]) for line in logs(tmp_path, "logs/logs")]
    assert 101 < kept[0] < 201
    assert kept == list(range(kept[0], 301))


def tail_of(path):
    with contextlib.suppress(FileNotFoundError):
        if path.stat().st_size < MIB:
            yield path.read_text()


def test_a_stuck_disk_stops_nothing(host_setup, tmp_path):
    with host_setup.start(APP, state=tmp_path) as node:
        say(node, "before\n")
        wait_for_line(tmp_path, "before")
        wait_for(lambda: holds_no_log(node))
        with (tmp_path / "logs/logs.log").open() as file:
            # A lease makes whoever opens the file to write wait.
            fcntl.fcntl(file, fcntl.F_SETSIG, signal.SIGURG)
            fcntl.fcntl(file, fcntl.F_SETLEASE, fcntl.F_RDLCK)
            say(node, "during\n")
            wait_for(lambda: fcntl.fcntl(file, fcntl.F_GETLEASE) == fcntl.F_UNLCK)
            say(node, "started\n", "/too")
            wait_for_log(node, "logs/logs-too: started")
            assert "during" not in file.read()
        wait_for_line(tmp_path, "started")
        assert logs(tmp_path, "logs/logs") == ["logs/logs: before", "logs/logs: during"]


def test_a_full_disk_loses_whole_lines_and_says_how_many(tmp_path):
    folder = tmp_path / "state/logs"
    folder.mkdir(parents=True)
    script = f"mount -t tmpfs -o size=64k none '{folder}' && exec \"$@\""
    sure = sure_through(tmp_path, *OWN_MOUNTS, "sh", "-c", script, "sh")
    with Node(prebuilt(APP), sure=sure, state=folder.parent) as node:
        state = Path(f"/proc/{node.process.pid}/root{folder.parent}")
        (state / "logs/filler").write_bytes(bytes(48 * KIB))
        line = "x" * 1000
        say(node, f"{line}\n" * 40)
        wait_for_log(node, "cannot write logs/logs.log in the state folder: No space left")
        (state / "logs/filler").write_bytes(bytes(0))
        say(node, "after\n")
        wait_for_line(state, "after")

        def is_all_told():
            lines = logs(state, "logs")
            lost = re.findall(r"logs lost (\d+) lines", "\n".join(lines))
            whole = lines.count(f"logs/logs: {line}")
            assert len(lines) == whole + len(lost) + 1
            return lost and whole + sum(map(int, lost)) == 40

        wait_for(is_all_told)


def test_secrets_never_show_and_only_a_purge_deletes_a_log(host_setup, tmp_path):
    key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG\nAb==\n-----END KEY-----"
    function = {"binary": "logs.img", "route": "/", "secrets": ["token", "key"]}
    app = variant(APP, "logs", {"logs": function}, "logs-secret")
    with host_setup.start(APP, state=tmp_path) as node:
        for name, value in [("token", "hunter2-hunter3"), ("key", key)]:
            node.command("secret", "set", "logs", name, stdin=value.encode()).check_returncode()
        node.command("deploy", app).check_returncode()
        for piece in ["<hunter2", "-hunter3>\n", "." * 4090 + "hunter2-hunter3\n", f"{key}\nend\n"]:
            say(node, piece)
        wait_for_line(tmp_path, ": end")
        wait_for_log(node, ": end")
        for text in (node.log, "\n".join(logs(tmp_path, "logs"))):
            printed = "".join(re.findall(r"^logs/logs: (.*)", text, re.MULTILINE))
            assert printed.replace(".", "") == "<[secret]>[secret][secret]end"

        node.command("rm", "logs").check_returncode()
        assert "logs/logs: end" in logs(tmp_path, "logs")
        node.command("rm", "logs", "--purge").check_returncode()
        assert run_logs(tmp_path, "logs").returncode == 1


def frame(function):
    """As a backtrace shows the line with the function's name in a comment."""
    line = next(n for n, text in enumerate(SOURCE, 1) if text.endswith(f"/* {function} */"))
    return f"at {function} (logs.c:{line})"


def backtrace(node, path):
    since = len(node.log)
    assert node.request(path).status == 502
    wait_for_log(node, "at serve (lib-sure/", since)
    return re.findall(r"sure: logs/logs +(.*)", node.log[since:])


def test_a_crash_shows_its_source_lines(any_setup):
    with any_setup.start(APP) as node:
        for path, cause, own in [
            ("/wild", "wrote to 0x0", [frame("poke") + ", inlined", frame("store"), frame("wild")]),
            ("/libc", "read 0x0", [frame("measure"), frame("libc")]),
            ("/asserts", "it aborted", [frame("asserts")]),
            ("/recurse", "past the end of a stack", [frame("descend"), frame("recurse")]),
            ("/overflow", "past the end of a stack", [frame("overflow")]),
            ("/astray?address=0", "jumped to 0x0", [frame("astray")]),
        ]:
            first, *frames = backtrace(node, path)
            assert first.startswith("crashed: ")
            assert cause in first
            ours = [line for line in frames if "(logs.c:" in line]
            assert ours[-1].startswith("at sure_handle ")
            assert ours[-1 - len(own) : -1] == own
            assert len(frames) < 20
        assert wait_for_line(node.state, frame("astray")) == [f"logs/logs   {frame('astray')}"]


def test_a_crash_in_sure_init_shows_its_source_lines(vm_setup):
    function = {"binary": "logs.img", "route": "/stillborn", "env": {"CRASH_AT_INIT": "1"}}
    with vm_setup.start(variant(APP, "logs", {"stillborn": function}, "logs-stillborn")) as node:
        assert node.request("/stillborn/print").status == 502
        wait_for_log(node, f"logs/stillborn   {frame('sure_init')}")


def test_a_crash_loop_gets_few_backtraces(host_setup):
    with host_setup.start(APP) as node:
        began = time.monotonic()
        assert [node.request("/wild").status for _ in range(30)] == [502] * 30
        allowed = 11 + (time.monotonic() - began) / 5
        wait_for(lambda: node.log.count(frame("wild")) + node.log.count("too many of late") == 30)
        assert node.log.count("crashed: it wrote") == 30
        assert 10 <= node.log.count(frame("wild")) <= allowed


@pytest.mark.parametrize("damage", ["stripped", "scrambled"])
def test_an_image_without_good_debug_information(host_setup, tmp_path, damage):
    app = variant(APP, "logs", {"logs": {"binary": "logs.img", "route": "/"}}, f"logs-{damage}")
    noise = tmp_path / "noise"
    noise.write_bytes(random.Random(1).randbytes(4 * KIB))
    options = {"stripped": "--strip-debug", "scrambled": f"--update-section=.debug_abbrev={noise}"}
    subprocess.run(["objcopy", options[damage], app / "logs.img"], check=True)
    with host_setup.start(app) as node:
        assert node.request("/wild").status == 502
        wait_for(lambda: re.search(r"at store \(.*\n.* at wild \(", node.log))
        say(node, "alive")


def test_only_addresses_leave_the_stack_and_the_agent_waits_for_no_backtrace(vm_setup, tmp_path):
    """A script stands in for sure-backtrace: it keeps what it is given, and waits to be let go."""
    for part in vm_setup.build.iterdir():
        if part.name not in ("sure", "sure-backtrace"):
            (tmp_path / part.name).symlink_to(part)
    shutil.copy(vm_setup.build / "sure", tmp_path)
    os.mkfifo(tmp_path / "answer")
    script = f"cd '{tmp_path}'; cat /dev/fd/5 >copy; mv copy skeleton; exec cat answer >&6"
    (tmp_path / "sure-backtrace").write_text(f"#!/bin/sh\n{script}\n")
    (tmp_path / "sure-backtrace").chmod(0o755)
    data = struct.pack("Q", 0x7654_3210)

    with replace(vm_setup, build=tmp_path).start(APP) as node:
        assert node.request("/spill", data).status == 502
        wait_for((tmp_path / "skeleton").exists)
        wait_for_log(node, "crashed: invalid instruction")
        say(node, "alive")
        skeleton = (tmp_path / "skeleton").read_bytes()
        assert len(skeleton) > 22 * 8
        assert data[:4] not in skeleton
        (tmp_path / "answer").write_text("\x1b[2J\nlast\n")
        wait_for_log(node, "sure: logs/logs   \\u001b[2J\nsure: logs/logs   last\n")


def test_the_jail_of_a_backtrace(tmp_path):
    sources = [ROOT / "hypervisor-agent" / f for f in ("backtrace/jail.c", "jail/privileges.c")]
    includes = [f"-I{f}" for f in (BUILD, ROOT / "lib-sure", ROOT / "hypervisor-agent")]
    build = ["gcc", "-D_GNU_SOURCE", *includes, f"-I{ROOT}/lib-host", "-o", tmp_path / "probe"]
    probe = Path(__file__).with_name("backtrace_probe.c")
    subprocess.run([*build, probe, *sources, "-lseccomp"], check=True)
    with subprocess.Popen(tmp_path / "probe", stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout.readline() == "allowed:\n"
            limits = Path(f"/proc/{process.pid}/limits").read_text()
            assert re.search(r"cpu time +3 +3 ", limits)
            assert re.search(r"file size +32768 +32768 ", limits)
        finally:
            process.kill()
