"""sure doctor, on this machine and with things taken away from it."""

import json
import os
import subprocess
from pathlib import Path

import pytest
from harness.node import BUILD, PATIENCE
from setups import shared_libvirt
from support import OWN_MOUNTS


@pytest.fixture
def doctor(tmp_path):
    """Runs it after some shell commands, which have mounts of their own."""

    def run(*words, after="true", env=None):
        no_daemon = {"LIBVIRT_DEFAULT_URI": f"qemu+unix:///session?socket={tmp_path}/none"}
        own = {"TMPDIR": str(tmp_path), "SURE_STATE": str(tmp_path / "new" / "state")}
        result = subprocess.run(
            [
                *OWN_MOUNTS,
                "sh",
                "-ec",
                f'{after}; exec "$@"',
                "sh",
                BUILD / "sure",
                "doctor",
                *words,
            ],
            env=os.environ | own | (env or no_daemon),
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        assert not list(tmp_path.iterdir()), "it left something behind"
        return result

    return run


def rows_of(result):
    return {row["name"]: row for row in json.loads(result.stdout)}


def test_this_machine_can_run_apps(doctor):
    result = doctor("--json")
    rows = rows_of(result)
    assert (result.returncode, result.stderr) == (0, "")
    assert all(
        rows[name]["ok"] for name in ("jail", "user-namespaces", "compiler", "qemu", "state")
    )
    assert rows["kvm"]["ok"] == os.access("/dev/kvm", os.R_OK | os.W_OK)
    assert not rows["libvirt"]["ok"]
    assert rows["dpdk"]["ok"] == (BUILD / "sure-dpdk.so").exists()
    assert (
        rows["maps"]["found"].split()[0] == Path("/proc/sys/vm/max_map_count").read_text().strip()
    )
    assert all(row["found"] and (row["ok"] or row["advice"]) for row in rows.values())
    assert set(rows) <= {line.split(" ")[0] for line in doctor().stdout.splitlines()}


def test_libvirt_is_found(doctor):
    assert rows_of(doctor("--json", env=shared_libvirt().env))["libvirt"]["ok"]


def hide(path):
    return f'[ ! -e {path} ] || mount --bind /dev/null "$(realpath {path})"'


@pytest.mark.parametrize(
    ("after", "status", "advice"),
    [
        (
            f"ulimit -n 200; mount -t tmpfs -o ro none /sys/fs/cgroup; {hide('/dev/kvm')}",
            0,
            {"descriptors": "LimitNOFILE", "cpu-sharing": "Delegate=yes", "kvm": "/dev/kvm"},
        ),
        (
            f"{hide('/dev/kvm')}; {hide('/usr/bin/qemu-system-x86_64')}",
            1,
            {"qemu": "qemu-system-x86", "pku": "--accel tcg"},
        ),
        (hide("/usr/bin/gcc"), 1, {"compiler": "apt install gcc"}),
        (hide("/usr/bin/bwrap"), 1, {"user-namespaces": "apt install bubblewrap"}),
        ("SURE_STATE=$(printf '/dev/null/\\377\\033')", 1, {"state": "--state DIR"}),
    ],
)
def test_what_is_missing_comes_with_its_remedy(doctor, after, status, advice):
    result = doctor("--json", after=after)
    rows = rows_of(result)
    assert result.returncode == status
    for name, phrase in advice.items():
        assert not rows[name]["ok"] and phrase in rows[name]["advice"]
