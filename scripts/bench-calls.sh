#!/bin/sh
# Calls between two VMs, beside TCP. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.calls "$@"
