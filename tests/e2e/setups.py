"""The ways to run a node. The same suite, with the same images, runs on each of them."""

import functools
import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml
from harness.node import BUILD, Node


@functools.cache
def prebuilt(app):
    """A copy of an app whose functions are `binary:` images, built only when out of date."""
    copy = BUILD / "apps" / app.name
    manifest = copy / "sure.yaml"
    inputs = [*app.iterdir(), BUILD / "libsure.a"]
    if not manifest.exists() or manifest.stat().st_mtime < max(f.stat().st_mtime for f in inputs):
        subprocess.run([BUILD / "sure", "build", app, "--out", copy], check=True)
        content = yaml.safe_load((app / "sure.yaml").read_text())
        for name, function in content["functions"].items():
            del function["source"]
            function["binary"] = f"{name}.img"
        manifest.write_text(yaml.safe_dump(content, sort_keys=False))
    return copy


@dataclass(frozen=True)
class Setup:
    vmm: str
    gate: str  # "none" is --trusted
    accel: str = "auto"
    build: Path = BUILD

    def start(self, *apps, options=()):
        gate = ["--trusted"] if self.gate == "none" else ["--gate", self.gate]
        options = ["--vmm", self.vmm, "--accel", self.accel, *gate, *options]
        return Node(*map(prebuilt, apps), options=options, sure=self.build / "sure")

    @functools.cache  # noqa: B019 (there are few, and they last for the whole run)
    def obstacle(self):
        """Why this machine cannot run it, or None."""
        if self.vmm == "kvm" and not os.access("/dev/kvm", os.R_OK | os.W_OK):
            return "/dev/kvm is missing or not writable"
        return None


HOST_HAS_KEYS = "ospke" in Path("/proc/cpuinfo").read_text().split()

# Under "auto" the gate is mpk where this machine has keys, and else paging.
ALL = {
    "kvm": Setup("kvm", "auto"),
    "kvm-paging": Setup("kvm", "paging"),
    "kvm-trusted": Setup("kvm", "none"),
    "kvm-no-copy": Setup("kvm", "auto", build=BUILD / "no-copy"),
    "qemu": Setup("qemu", "paging"),
    "qemu-mpk": Setup("qemu", "mpk", accel="tcg"),
    "native": Setup("native", "mpk" if HOST_HAS_KEYS else "none"),
    "native-trusted": Setup("native", "none"),
}

# SURE_SETUPS="kvm qemu" runs only those.
CHOSEN = {name: ALL[name] for name in os.environ.get("SURE_SETUPS", " ".join(ALL)).split()}
