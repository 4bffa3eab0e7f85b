"""A libvirt daemon for one test or benchmark, which leaves the host's own alone."""

from __future__ import annotations

import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from .node import PATIENCE

# Root's daemon would use the system's folders, so it is made to see itself as another user.
AS_A_USER = ["unshare", "--map-user=1", "--map-group=1"]
# libvirt waits until a dead QEMU is reaped, which a container's first process does late or never.
DAEMON = ["tini", "-s", "-p", "SIGTERM", "--", "/usr/sbin/libvirtd"]
XDG_FOLDERS = ["XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME", "XDG_DATA_HOME"]


class Libvirt:
    """A session daemon with only the QEMU driver. Use it in `with`, and give a Node its `env`."""

    def __init__(self) -> None:
        self._scratch = tempfile.TemporaryDirectory(prefix="sure-virt-")
        self._home = Path(self._scratch.name)
        self._socket = self._home / "libvirt/libvirt-sock"
        self.env = {"LIBVIRT_DEFAULT_URI": f"qemu+unix:///session?socket={self._socket}"}

        (self._home / "drivers").mkdir()
        for driver in Path("/usr/lib").glob("*/libvirt/connection-driver/libvirt_driver_qemu.so"):
            (self._home / "drivers" / driver.name).symlink_to(driver)
        (self._home / "libvirt").mkdir()
        # Otherwise a second daemon is started for the logs, and stays.
        (self._home / "libvirt/qemu.conf").write_text('stdio_handler = "file"\n')
        self.start()

    def start(self) -> None:
        """Starts the daemon, or starts it again after `kill`."""
        log = self._home / "log"
        self._socket.unlink(missing_ok=True)
        with log.open("wb") as output:
            self._process = subprocess.Popen(
                [*(AS_A_USER if os.geteuid() == 0 else []), *DAEMON],
                env={
                    **dict.fromkeys(["HOME", *XDG_FOLDERS], str(self._home)),
                    "PATH": os.defpath,
                    "LIBVIRT_DRIVER_DIR": str(self._home / "drivers"),
                },
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
            )
        deadline = time.monotonic() + PATIENCE
        while self._virsh("uri").returncode:
            if self._process.poll() is not None or time.monotonic() > deadline:
                complaint = log.read_text()
                self.close()
                raise RuntimeError(f"libvirtd did not start:\n{complaint}")
            time.sleep(0.05)

    def kill(self) -> None:
        """Ends the daemon with no time to clear up."""
        os.kill(int((self._home / "libvirt/libvirtd.pid").read_text()), signal.SIGKILL)
        self._process.wait(PATIENCE)

    def _virsh(self, *words: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["virsh", *words],
            env={**os.environ, **self.env, "LIBVIRT_AUTOSTART": "0"},
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )

    def virsh(self, *words: str) -> str:
        result = self._virsh(*words)
        if result.returncode:
            raise RuntimeError(f"virsh {' '.join(words)} failed:\n{result.stderr}")
        return result.stdout

    def domains(self) -> list[str]:
        return self.virsh("list", "--all", "--name").split()

    def close(self) -> None:
        self._process.terminate()
        try:
            self._process.wait(PATIENCE)
        finally:
            self._process.kill()
            self._scratch.cleanup()

    def __enter__(self) -> Libvirt:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
