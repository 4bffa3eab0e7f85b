"""What the end-to-end tests share, beyond the node itself."""

import errno
import os
import re
import shlex
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness.node import BUILD, ROOT

APPS = Path(__file__).parent / "apps"
KIB = 1024
MIB = 1024 * KIB
# Root keeps the host's users, since a monitor must be able to become another.
OWN_MOUNTS = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]


def wait_for(condition, seconds=20):
    """Returns condition() once it is true."""
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.01)
    return result


def holds_barring_a_stall(check):
    """For a step with a short timeout, which a stall of the machine may spoil now and then."""
    return any(check() for _ in range(3))


def wait_for_log(node, text, since=0):
    wait_for(lambda: text in node.log[since:])


def assert_stopped(node, path, reason, body=None):
    since = len(node.log)
    assert node.request(path, body).status == 502
    wait_for_log(node, reason, since)
    assert node.request("/fine").status == 200


def instance(node, function):
    """The row of `sure ps` for a function's instance, or None."""
    return next((row for row in node.ps() if row["function"] == function), None)


def at_once(count, job):
    """The results of job(0) to job(count - 1), each on a thread of its own."""
    with ThreadPoolExecutor(count) as threads:
        return list(threads.map(job, range(count)))


def sure_through(folder, *words):
    """A `sure` that another command starts."""
    script = folder / "sure"
    script.write_text(f'#!/bin/sh\nexec {shlex.join([*words, str(BUILD / "sure")])} "$@"\n')
    script.chmod(0o755)
    return script


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def constant(name):
    """The value of a macro in the guest's ABI."""
    expanded = subprocess.run(
        ["gcc", "-E", "-P", "-x", "assembler-with-cpp", f"-I{ROOT}/lib-sure", "-"],
        input=f'#include "abi/guest.h"\n{name}\n',
        capture_output=True,
        text=True,
        check=True,
    ).stdout
    return sum(int(term, 0) for term in re.findall(r"\w+", expanded))


def is_refused(node):
    with socket.socket() as client:
        return client.connect_ex((node.host, node.port)) == errno.ECONNREFUSED
