"""What only --vmm libvirt has: domains, their keepers and the daemon."""

import os
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from harness.libvirt import Libvirt
from harness.node import BUILD, ROOT, Node
from harness.processes import children, end_instances, name_of
from setups import prebuilt, shared_libvirt
from support import APPS, has_ended, instance, wait_for, wait_for_log

HELLO = ROOT / "unikraft-apps/hello"
SCRATCH = Path("/tmp")
PROGRAMS = ["sure", "sure-gateway", "sure-kvm", "sure-jail", "sure-libvirt"]
PARTS = [*PROGRAMS, "runtime.elf", "firmware.bin"]


@pytest.fixture
def daemon():
    return shared_libvirt()


def start(daemon, *options, app=HELLO, env=(), **more):
    options = ["--vmm", "libvirt", *options]
    env = daemon.env | {"XDG_RUNTIME_DIR": str(SCRATCH)} | dict(env)
    return Node(prebuilt(app), options=options, env=env, **more)


def prefix_of(node):
    folder = node.state.stat()
    return f"sure-{folder.st_dev:x}-{folder.st_ino:x}."


def domains_of(node, daemon):
    return [name for name in daemon.domains() if name.startswith(prefix_of(node))]


def folders_of(node):
    """A keeper has one until libvirt says that the domain has started."""
    return list(SCRATCH.glob(f"{prefix_of(node)}*"))


def keeper_of(node):
    return next((pid for pid in children(node.process.pid) if name_of(pid) == "sure-libvirt"), None)


def installed_in(folder, parts=PARTS):
    folder.mkdir(exist_ok=True)
    for part in parts:
        shutil.copy(BUILD / part, folder)
    return folder / "sure"


def test_an_instance_is_a_domain_and_ps_gives_its_qemu(daemon):
    with start(daemon) as node:
        assert domains_of(node, daemon) == []
        assert node.request().text == "Hello, world!\n"
        (row,), (name,) = node.ps(), domains_of(node, daemon)
        assert row["vmm"] == "libvirt" and ".hello.hello." in name
        assert f"guest={name}," in Path(f"/proc/{row['pid']}/cmdline").read_text()
        kind = "qemu" if row["emulated"] else "kvm"
        assert f"<domain type='{kind}'" in daemon.virsh("dumpxml", name)
        assert node.log == "" or row["emulated"]


def test_an_emulated_domain_has_keys_and_keeps_its_fences(daemon):
    with start(daemon, "--accel", "tcg") as node:
        assert node.request().status == 200
        (row,) = node.ps()
        assert (row["emulated"], row["gate"]) == (True, "mpk")
        process = Path(f"/proc/{row['pid']}")
        assert "1,maxcpus=2" in (process / "cmdline").read_text()
        # A single-threaded emulator calls it "ALL CPUs/TCG".
        assert "CPU 0/TCG" in [name_of(task.name) for task in (process / "task").iterdir()]


@pytest.mark.parametrize("how", ["virsh destroy", "keeper killed"])
def test_the_end_of_a_domain_is_a_crash(daemon, how):
    with start(daemon, app=APPS / "faults") as node, ThreadPoolExecutor(1) as threads:
        waiting = threads.submit(node.request, "/patient/fine?ms=20000")
        victim = wait_for(lambda: (row := instance(node, "patient")) and row["requests"] and row)
        if how == "virsh destroy":
            daemon.virsh("destroy", *domains_of(node, daemon))
        else:
            os.kill(keeper_of(node), signal.SIGKILL)
        assert waiting.result().status == 502
        assert has_ended(victim["pid"])
        assert node.request("/patient/fine", b"alive").body == b"alive"
        wait_for(lambda: len(domains_of(node, daemon)) == 1)


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
@pytest.mark.parametrize("state", ["starting", "running"])
def test_no_domain_or_file_outlives_the_agent(daemon, state, ending):
    with start(daemon) as node, ThreadPoolExecutor(1) as threads:
        request = threads.submit(node.request)
        keeper = wait_for(lambda: keeper_of(node))
        if state == "running":
            assert request.result().status == 200
        node.process.send_signal(ending)
        node.process.wait()
        wait_for(lambda: has_ended(keeper), 20 if ending == signal.SIGKILL else 0)
        assert domains_of(node, daemon) == folders_of(node) == []


def test_the_next_start_removes_what_was_left_and_nothing_else(tmp_path):
    """Only if the agent, the keeper and the daemon are all killed is anything left."""
    with Libvirt() as daemon, start(daemon) as other, start(daemon, state=tmp_path) as node:
        assert node.request().status == other.request().status == 200
        (left,), (kept,) = node.ps(), other.ps()
        wait_for(lambda: not folders_of(node) + folders_of(other))
        daemon.kill()
        node.process.send_signal(signal.SIGSTOP)
        os.kill(keeper_of(node), signal.SIGKILL)
        node.process.kill()
        node.process.wait()
        (SCRATCH / f"{prefix_of(node)}unused").mkdir()
        daemon.start()
        assert len(daemon.domains()) == 2

        with start(daemon, state=tmp_path) as successor:
            assert has_ended(left["pid"]) and not folders_of(node)
            assert daemon.domains() == domains_of(other, daemon) != []
            assert successor.request().status == other.request().status == 200
            assert other.ps()[0]["pid"] == kept["pid"]


def test_without_the_daemon_instances_go_on_but_none_starts():
    with Libvirt() as daemon, start(daemon, app=APPS / "faults") as node:
        node.request("/patient/fine")
        wait_for(lambda: not folders_of(node))
        daemon.kill()
        assert node.request("/patient/fine").status == 200
        assert node.request("/patient/trap").status == 502
        assert node.request("/patient/fine").status == 502
        wait_for_log(node, "cannot reach libvirt's daemon")
        daemon.start()
        assert wait_for(lambda: node.request("/patient/fine").status == 200)


def test_a_function_that_ends_at_once_is_not_blamed_on_libvirt(daemon):
    with start(daemon, app=APPS / "faults") as node:
        assert [node.request("/stillborn/fine").status for _ in range(3)] == [502] * 3
        wait_for(lambda: not domains_of(node, daemon) + folders_of(node))
        assert "sure_init returned 7" in node.log and "libvirt" not in node.log


def test_a_start_waits_for_libvirt_to_let_go_of_the_name(daemon, tmp_path):
    """A domain that is only defined holds its name, as one does that is being removed."""
    with start(daemon) as node, ThreadPoolExecutor(1) as threads:
        node.request()
        (name,) = domains_of(node, daemon)
        end_instances(node)
        wait_for(lambda: not keeper_of(node) and not domains_of(node, daemon))
        (namesake := tmp_path / "namesake.xml").write_text(
            f"<domain type='qemu'><name>{name}</name><memory>4096</memory>"
            "<os><type>hvm</type></os></domain>"
        )
        daemon.virsh("define", namesake)
        waiting = threads.submit(node.request)
        wait_for(lambda: folders_of(node))
        time.sleep(0.3)
        daemon.virsh("undefine", name)
        assert waiting.result().status == 200
        assert domains_of(node, daemon) == [name] and "cannot start" not in node.log


def test_paths_stay_text(daemon, tmp_path):
    odd = tmp_path / "a b,c='d\"<&*"
    env = dict.fromkeys(["TMPDIR", "XDG_RUNTIME_DIR"], str(odd))
    with start(daemon, sure=installed_in(odd), state=odd / "state", env=env) as node:
        assert node.request().text == "Hello, world!\n"


def test_an_unreachable_daemon_is_refused_with_the_remedy(daemon, tmp_path):
    nowhere = {"LIBVIRT_DEFAULT_URI": f"qemu+unix:///system?socket={tmp_path}/none"}
    with pytest.raises(RuntimeError, match="cannot reach libvirt's daemon.*start libvirtd"):
        start(daemon, env=nowhere)


def test_a_libvirt_without_qemu_is_refused(daemon):
    with pytest.raises(RuntimeError, match="package libvirt-daemon-driver-qemu"):
        start(daemon, env={"LIBVIRT_DEFAULT_URI": "test:///default"})


def test_a_build_without_libvirt_names_the_package(daemon, tmp_path):
    with pytest.raises(RuntimeError, match="install the package libvirt-dev"):
        start(daemon, sure=installed_in(tmp_path, set(PARTS) - {"sure-libvirt"}))


def test_only_the_keeper_needs_the_library(daemon, tmp_path):
    assert "libvirt" not in subprocess.check_output(["ldd", BUILD / "sure"], text=True)
    (tmp_path / "libvirt.so.0").touch()
    with pytest.raises(RuntimeError, match="libvirt is not installed; install the package"):
        start(daemon, env={"LD_LIBRARY_PATH": str(tmp_path)})
