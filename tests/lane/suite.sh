#!/bin/bash
# What runs inside the lane. Arguments go to pytest.
set -euo pipefail

export SURE_SETUPS="kvm-mpk kvm-paging native"
export SURE_BLANK_VMS=1 # each takes an emulated processor long to make
export CI=1 # so that a skip is a failure

# A cgroup v2 group that has the cpu controller and holds processes, as systemd delegates one.
echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
mkdir /sys/fs/cgroup/suite
echo $$ >/sys/fs/cgroup/suite/cgroup.procs

# test_api depends the least on the gate, so the second gate does without it.
exec /usr/bin/python3 -m pytest -o pythonpath="scripts tests/e2e" --color=no --tb=short \
    -m 'not bulk' -k 'not (kvm-paging and test_api.py)' "$@" \
    tests/lane tests/e2e/test_{api,calls,cpu_share,faults,protection,mpk,native}.py \
    tests/e2e/test_snapshot.py::test_a_clone_s_clocks_have_gone_on
