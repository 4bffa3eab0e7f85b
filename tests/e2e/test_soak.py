"""A short soak. The script does the judging; here it only must have had something to judge."""

import re
import subprocess

from harness.node import ROOT

KILLS = 100


def test_random_kills_lose_nothing(host_setup):
    options = ["--kills", str(KILLS), "--seed", "1", "--vmm", host_setup.vmm]
    report = subprocess.check_output([ROOT / "scripts/soak.sh", *options], text=True, timeout=600)
    assert f"{KILLS} kills" in report
    for event in ("running monitors", "gateways", "right reply", "502 function-failed"):
        assert re.search(rf"[1-9]\d* {event}", report)
