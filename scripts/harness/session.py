"""Owns what one run of a benchmark starts, so that all of it ends with the run."""

from __future__ import annotations

import argparse
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path

from .libvirt import Libvirt
from .node import PATIENCE, Node
from .rows import BenchError

COMPILER = ("gcc", "-std=gnu11", "-O2", "-Wall", "-Wextra", "-Werror", "-D_GNU_SOURCE", "-static")


class Session(ExitStack):
    def __init__(self, *, quick: bool, vmms: Sequence[str], gate: str) -> None:
        super().__init__()
        # A node is in a session of its own, so only our clean-up stops it.
        for ending in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            signal.signal(ending, lambda number, _: sys.exit(128 + number))
        self.quick = quick
        self.vmms = vmms
        self.gate = gate
        self.options = argparse.Namespace()
        self.after_rounds: Callable[[], None] = lambda: None
        self.nodes: list[Node] = []
        self.scratch = Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sure-bench-")))
        self._env = self.enter_context(Libvirt()).env if "libvirt" in vmms else {}

    def node(
        self,
        apps: Path | list[Path],
        *options: str,
        vmm: str | None = None,
        state: Path | None = None,
        env: Mapping[str, str] | None = None,
    ) -> Node:
        """On the first back end that was asked for, unless `vmm` names another."""
        chosen = ["--vmm", vmm or self.vmms[0], "--gate", self.gate]
        folders = apps if isinstance(apps, list) else [apps]
        node = Node(
            *folders, options=[*chosen, *options], env={**self._env, **(env or {})}, state=state
        )
        self.enter_context(node)
        self.nodes.append(node)
        return node

    def compile(self, source: Path) -> Path:
        """Builds one C file into a static program."""
        program = self.scratch / source.stem
        output_of(*COMPILER, source, "-o", program)
        return program

    def serve(
        self,
        *command: str | Path,
        stdin: int = subprocess.DEVNULL,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        pass_fds: Sequence[int] = (),
    ) -> subprocess.Popen[bytes]:
        """Starts a server that stops on SIGTERM."""
        server = subprocess.Popen(
            command, stdin=stdin, stdout=subprocess.DEVNULL, cwd=cwd, env=env, pass_fds=pass_fds
        )
        self.callback(server.wait, PATIENCE)
        self.callback(server.terminate)
        return server


def describe(node: Node) -> str:
    """How a node runs its functions, such as "qemu emulated, gate mpk". One must be running."""
    instance = node.ps()[0]
    return f"{instance['vmm']}{' emulated' * instance['emulated']}, gate {instance['gate']}"


def output_of(*command: object, timeout: float = PATIENCE) -> str:
    """Runs a program that must succeed."""
    words = [str(word) for word in command]
    result = subprocess.run(words, capture_output=True, text=True, timeout=timeout)
    if result.returncode:
        raise BenchError(f"`{' '.join(words)}` failed:\n{result.stdout}{result.stderr}")
    return result.stdout
