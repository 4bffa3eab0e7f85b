"""The ways to run a node. The same suite, with the same images, runs on each of them."""

import atexit
import fcntl
import functools
import json
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from pathlib import Path

import yaml
from harness.libvirt import Libvirt
from harness.node import BUILD, Node


def stretched(duration, factor):
    return re.sub(r"\d+", lambda number: str(int(number[0]) * factor), duration)


def self_contained(app):
    """A copy with files in place of symlinks, which a build cannot follow out of the app."""
    return shutil.copytree(app, BUILD / "sources" / app.name, dirs_exist_ok=True)


@functools.cache
def prebuilt(app, slowness=1):
    """A copy of an app whose functions are `binary:` images, built only when out of date."""
    if app.is_relative_to(BUILD):
        return app
    # Several processes run the tests.
    with (app / "sure.yaml").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        return build_if_stale(app, slowness)


def build_if_stale(app, slowness):
    copy = BUILD / ("apps" if slowness == 1 else f"apps-x{slowness}") / app.name
    manifest = copy / "sure.yaml"
    inputs = [*app.rglob("*"), BUILD / "libsure.a", *(BUILD / "languages").rglob("*")]
    if not manifest.exists() or manifest.stat().st_mtime < max(f.stat().st_mtime for f in inputs):
        subprocess.run([BUILD / "sure", "build", self_contained(app), "--out", copy], check=True)
        content = yaml.safe_load((app / "sure.yaml").read_text())
        for name, shared in content["functions"].items():
            function = content["functions"][name] = dict(shared)  # it may be a YAML alias
            del function["source"]
            for built_in in ("files", "libs"):
                function.pop(built_in, None)
            function["binary"] = f"{name}.img"
            if "timeout" in function:
                function["timeout"] = stretched(function["timeout"], slowness)
        manifest.write_text(yaml.safe_dump(content, sort_keys=False))
    return copy


def variant(app, name, functions, folder=None):
    """Another app, made of the images of `app`."""
    copy = BUILD / "variants" / os.environ.get("PYTEST_XDIST_WORKER", "") / (folder or name)
    shutil.copytree(prebuilt(app), copy, dirs_exist_ok=True)
    (copy / "sure.yaml").write_text(json.dumps({"app": name, "functions": functions}))
    return copy


@functools.cache
def shared_libvirt():
    daemon = Libvirt()
    atexit.register(daemon.close)
    return daemon


@dataclass(frozen=True)
class Setup:
    vmm: str
    gate: str  # "none" is --trusted
    accel: str = "auto"
    build: Path = BUILD
    slowness: int = 1  # multiplies the manifests' timeouts, which must cover a cold start

    def start(self, *apps, options=(), state=None):
        gate = ["--trusted"] if self.gate == "none" else ["--gate", self.gate]
        options = ["--vmm", self.vmm, "--accel", self.accel, *gate, *options]
        env = shared_libvirt().env if self.vmm == "libvirt" else {}
        images = [prebuilt(app, self.slowness) for app in apps]
        return Node(*images, options=options, sure=self.build / "sure", env=env, state=state)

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
    "libvirt": Setup("libvirt", "auto", slowness=4),
    "native": Setup("native", "mpk" if HOST_HAS_KEYS else "none"),
    "native-trusted": Setup("native", "none"),
}

# These demand keys of this machine, so they run only when named, as tests/lane does.
WITH_KEYS = {"kvm-mpk": Setup("kvm", "mpk")}

# SURE_SETUPS="kvm qemu" runs only those.
CHOSEN = {
    name: (ALL | WITH_KEYS)[name] for name in os.environ.get("SURE_SETUPS", " ".join(ALL)).split()
}
