"""The benchmarks run and report. Speed is not judged here: a test machine is rarely idle."""

import json
import os
import subprocess

import pytest
from harness.node import ROOT

SCRIPTS = sorted((ROOT / "scripts").glob("bench-*.sh"))


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda script: script.stem)
def test_quick_run_gives_well_formed_rows(script):
    if script.stem == "bench-zstack" and os.geteuid():
        pytest.skip("network namespaces need root")
    output = subprocess.check_output([script, "--quick", "--rounds", "1", "--json"], timeout=300)

    rows = json.loads(output)
    assert rows
    assert len({row["name"] for row in rows}) == len(rows)
    for row in rows:
        assert all(row[key] and isinstance(row[key], str) for key in ("name", "unit", "baseline"))
        assert row["value"] > 0 and row["baseline_value"] > 0
        quotient = row["value"] / row["baseline_value"]
        more_is_better = row["unit"].endswith(("/s", "%"))
        assert row["ratio"] == pytest.approx(quotient if more_is_better else 1 / quotient)
