"""The baseline: the commands of a real build, recorded and then run with nothing around them."""

import base64
import io
import os
import shutil
import subprocess
import tarfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.node import BUILD, PATIENCE
from harness.rows import BenchError

from .subjects import Subject

Command = Sequence[str]

# As in lib-sure/languages/rust/cargo.sh.
CARGO = (
    *("rustc", "--offline", "--quiet", "--release", "--lib", "--crate-type", "staticlib"),
    *("--target", "x86_64-unknown-linux-gnu", "--config", 'profile.release.debug="limited"'),
    *("--config", "profile.release.strip=false", "--", "-C", "relocation-model=static"),
)
PYTHON = ("/usr/bin/python3.11", "-IS", "-m", "py_compile")


class Tools:
    def __init__(self, subject: Subject, folder: Path) -> None:
        self.subject, self.folder = subject, folder
        self.env = {"PATH": os.defpath, "CARGO_HOME": str(folder / ".cargo-home")}
        self.front_end = self._find_front_end()
        commands = self._record()
        self.compiles = [command for command in commands if "-c" in command]
        self.links = [command for command in commands if "-c" not in command]

    def _find_front_end(self) -> list[Command]:
        if self.subject.source.endswith(".py"):
            return [(*PYTHON, self.subject.source)]
        if not self.subject.source.endswith(".rs"):
            return []
        # Past rustup's proxy, as a build goes.
        path = f"{os.environ['PATH']}:{Path.home()}/.cargo/bin"
        ask = [shutil.which("rustc", path=path) or "rustc", "--print", "sysroot"]
        self.env["PATH"] = f"{subprocess.check_output(ask, text=True).strip()}/bin:{os.defpath}"
        return [("cargo", *CARGO)]

    def _record(self) -> list[Command]:
        """Also puts the build's scratch folder back where the commands expect it."""
        recorders, out = self.folder / ".recorders", self.folder / ".out"
        recorders.mkdir()
        for name in ("gcc", "g++"):
            shutil.copy(Path(__file__).with_name("recorder.sh"), recorders / name)
        path = f"{recorders}:{os.environ['PATH']}"
        result = subprocess.run(
            [BUILD / "sure", "build", self.folder, "--out", out],
            env={**os.environ, "PATH": path, "XDG_CACHE_HOME": str(out)},
            capture_output=True,
            text=True,
        )
        if result.returncode:
            raise BenchError(f"{self.subject.name} did not build:\n{result.stderr[-1000:]}")
        commands: list[Command] = []
        for kind, _, data in (line.partition(" ") for line in result.stderr.splitlines()):
            if kind == "command":
                commands.append(base64.b64decode(data).decode().split("\0")[:-1])
            elif kind == "scratch":
                with tarfile.open(fileobj=io.BytesIO(base64.b64decode(data))) as scratch:
                    scratch.extractall()  # its paths are absolute
        return commands

    def _run_one(self, command: Command) -> None:
        result = subprocess.run(
            command, cwd=self.folder, env=self.env, capture_output=True, timeout=PATIENCE
        )
        if result.returncode:
            raise BenchError(f"`{' '.join(command)}` failed:\n{result.stderr.decode()}")

    def _run(self, *stages: Sequence[Command]) -> None:
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as cores:
            for stage in stages:
                if len(stage) == 1:
                    self._run_one(stage[0])
                else:
                    list(cores.map(self._run_one, stage))

    def clean(self) -> None:
        shutil.rmtree(self.folder / "target", ignore_errors=True)

    def build_all(self) -> None:
        self._run(self.front_end, self.compiles, self.links)

    def build_edit(self) -> None:
        """What becomes of a Python source is in the bundle, so that is assembled again."""
        source, image = self.subject.source, f"/{self.subject.function}.img"
        self._run(
            self.front_end,
            [each for each in self.compiles if each[-1] == source or source.endswith(".py")],
            [each for each in self.links if each[each.index("-o") + 1].endswith(image)],
        )
