#!/bin/bash
# What runs inside the lane. Arguments go to pytest.
set -euo pipefail

export SURE_SETUPS="kvm-mpk kvm-paging native"
export CI=1 # so that a skip is a failure

# test_api depends the least on the gate, so the second gate does without it.
exec /usr/bin/python3 -m pytest -o pythonpath="scripts tests/e2e" --color=no \
    -m 'not bulk' -k 'not (kvm-paging and test_api.py)' "$@" \
    tests/lane tests/e2e/test_{api,calls,faults,protection,mpk,native}.py
