"""The blank VMs that a node on the kvm back end keeps ready."""

import os
from pathlib import Path

from harness.processes import children, name_of
from support import wait_for

BLANKS = int(os.environ.get("SURE_BLANK_VMS", "4"))


def blanks_of(node):
    monitors = {pid for pid in children(node.process.pid) if name_of(pid) == "sure-kvm"}
    return monitors - {row["pid"] for row in node.ask("ps")}


def ready_blanks(node):
    def jailed():
        found = blanks_of(node)
        states = [Path(f"/proc/{pid}/status").read_text() for pid in found]
        return (
            sum("Seccomp:\t2" in text and "State:\tS" in text for text in states) == BLANKS
            and found
        )

    return wait_for(jailed)
