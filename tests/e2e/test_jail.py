"""What is left to a monitor that has been taken over, and who may command a node."""

import os
import shlex
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE, ROOT, Node
from harness.processes import descriptors_of, name_of
from setups import ALL, prebuilt
from support import has_ended, sure_through, wait_for

HELLO = ROOT / "unikraft-apps/hello"
JAIL = ROOT / "hypervisor-agent/jail"
PARTS = ["sure", "sure-gateway", "sure-kvm", "sure-jail", "runtime.elf", "firmware.bin"]
USER, KVM_GROUP = 54321, 54322  # which need no account
IS_ROOT = os.geteuid() == 0
# Root's monitors change user, which would stop most actions without any help from the filter.
AS_A_USER = {"user": USER, "group": USER, "extra_groups": []} if IS_ROOT else {}
FORBIDDEN = [
    *["read-file", "make-file", "socket", "exec", "execveat", "fork", "outlive"],
    *["kill", "tgkill", "signal-by-file", "ptrace", "memory", "block-by-fcntl", "block-by-ioctl"],
]

needs_root = pytest.mark.skipif(not IS_ROOT, reason="only root can be another user")
needs_kvm = pytest.mark.skipif(bool(ALL["kvm"].obstacle()), reason="there is no /dev/kvm to use")
each_monitor = pytest.mark.parametrize("vmm", [pytest.param("kvm", marks=needs_kvm), "qemu"])


@pytest.fixture(scope="module")
def public():
    """A folder that any user can reach, with SURE, an app and the probe."""
    with tempfile.TemporaryDirectory(prefix="sure-") as name:
        folder = Path(name)
        for part in PARTS:
            shutil.copy(BUILD / part, folder)
        shutil.copytree(prebuilt(HELLO), folder / "hello")
        sources = [JAIL / name for name in ["privileges.c", "kvm.c", "kvm_filter.S"]]
        flags = ["-D_GNU_SOURCE", f"-I{JAIL.parent}", f"-I{BUILD}", "-o", folder / "probe"]
        probe = Path(__file__).with_name("jail_probe.c")
        subprocess.run(["gcc", *flags, probe, *sources, "-lseccomp"], check=True)
        subprocess.run(["chmod", "-R", "a+rX", folder], check=True)
        (folder / "home").mkdir()
        if IS_ROOT:
            os.chown(folder / "home", USER, USER)
        yield folder


def status_of(task):
    lines = (task / "status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


def assert_jailed(pid):
    process = Path(f"/proc/{pid}")
    assert name_of(pid) in ("sure-kvm", "qemu-system-x86")
    assert "Max core file size 0 0 " in " ".join((process / "limits").read_text().split())
    for task in (process / "task").iterdir():
        try:
            status = status_of(task)
        except (FileNotFoundError, ProcessLookupError):
            continue
        if name_of(task.name).startswith("kvm-"):  # the kernel's own
            continue
        assert (status["Seccomp"], status["NoNewPrivs"]) == (["2"], ["1"])
        assert {int(status[key][0], 16) for key in ["CapInh", "CapPrm", "CapEff", "CapAmb"]} == {0}
    assert int(status_of(process)["Seccomp_filters"][0]) > int(
        status_of(Path("/proc/self"))["Seccomp_filters"][0]
    )


def serving_monitor(node):
    assert node.request().text == "Hello, world!\n"
    (row,) = node.ps()
    return row


def test_a_monitor_is_jailed_and_dies_with_the_agent(vm_setup):
    with vm_setup.start(HELLO) as node:
        pid = serving_monitor(node)["pid"]
        process = Path(f"/proc/{pid}")
        assert_jailed(pid)
        if vm_setup.vmm == "libvirt":  # its daemon decides the user, and adds descriptors
            assert "-sandbox" not in (process / "cmdline").read_text()
        else:
            status = status_of(process)
            assert "0" not in status["Uid"] + status["Gid"] + status["Groups"]
            held = descriptors_of(pid).values()
            own = ("anon_inode:", "/memfd:sure-", "/dev/null", "/dev/kvm", "pipe:", "socket:")
            assert [name for name in held if not name.startswith(own)] == []
            assert sum(name.startswith(("pipe:", "socket:")) for name in held) == 2
            assert not (process / "fd/2").stat().st_mode & 0o444  # the log is not for reading
        node.process.kill()
        wait_for(lambda: has_ended(pid))


@pytest.mark.parametrize("action", ["ring", *FORBIDDEN])
def test_a_jail_leaves_a_monitor_its_doorbell_and_nothing_else(public, action):
    probe = public / "probe"

    def outcome(*command):
        words = [probe, "parent", *command, action]
        return subprocess.run(words, cwd=public / "home", timeout=PATIENCE, **AS_A_USER).returncode

    assert outcome(probe, "try") == 0
    in_kvm, in_qemu = (
        outcome(probe, "try-as-kvm"),
        outcome(public / "sure-jail", "tcg", probe, "try"),
    )
    assert (in_kvm, in_qemu) == ((0, 0) if action == "ring" else (128 + signal.SIGSYS, 1))


@needs_root
@needs_kvm
@each_monitor
def test_an_ordinary_user_in_the_group_kvm(public, tmp_path, vmm):
    device = os.stat("/dev/kvm").st_rdev
    folder = shlex.quote(str(tmp_path))
    (tmp_path / "dev").mkdir()
    script = tmp_path / "sure"
    script.write_text(f"""#!/usr/bin/env -S unshare --mount sh -e
        mount -t tmpfs none {folder}/dev
        mknod -m 660 {folder}/dev/kvm c {os.major(device)} {os.minor(device)}
        chgrp {KVM_GROUP} {folder}/dev/kvm
        mount --bind {folder}/dev/kvm /dev/kvm
        exec setpriv --reuid {USER} --regid {USER} --groups {KVM_GROUP} {public}/sure "$@"
        """)
    script.chmod(0o755)
    state = public / "home" / vmm
    with Node(public / "hello", options=["--vmm", vmm], sure=script, state=state) as node:
        row = serving_monitor(node)
        assert not row["emulated"]
        assert_jailed(row["pid"])
        assert set(status_of(Path(f"/proc/{row['pid']}"))["Uid"]) == {str(USER)}
        node.process.kill()
        wait_for(lambda: has_ended(row["pid"]))


def assert_refused(sure, vmm, reason):
    with pytest.raises(RuntimeError, match=f"no jail for the monitor: cannot {reason}"):
        Node(prebuilt(HELLO), options=["--vmm", vmm], sure=sure).close()


@each_monitor
def test_no_seccomp_is_a_refusal(public, tmp_path, vmm):
    sure = sure_through(tmp_path, str(public / "probe"), "lacking", "seccomp")
    assert_refused(sure, vmm, "filter system calls.*CONFIG_SECCOMP_FILTER")


def test_no_landlock_is_a_refusal(public, tmp_path):
    sure = sure_through(tmp_path, str(public / "probe"), "lacking", "landlock_create_ruleset")
    assert_refused(sure, "qemu", "use Landlock.*5.13")


@needs_root
@each_monitor
def test_a_root_that_must_stay_root_is_a_refusal(tmp_path, vmm):
    sure = sure_through(tmp_path, "setpriv", "--bounding-set=-setuid")
    assert_refused(sure, vmm, "give up root.*CAP_SETUID")


@needs_root
@pytest.mark.parametrize("words", [["ps"], ["invoke", "hello/hello"]], ids=lambda words: words[0])
def test_only_the_owner_commands_a_node(public, words):
    state = public / f"state-{words[0]}"

    def as_stranger():
        command = [public / "sure", *words, "--state", state]
        options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": PATIENCE}
        return subprocess.run(command, **options, **AS_A_USER)

    with Node(prebuilt(HELLO), state=state) as node:
        state.chmod(0o777)
        assert b"Permission denied" in as_stranger().stderr
        for socket in state.glob("*.sock"):
            socket.chmod(0o777)
        result = as_stranger()
        assert (result.returncode, result.stdout) == (1, b"")
        assert b"Permission denied" not in result.stderr
        assert node.ps() == []
        assert node.command(*words).returncode == 0
