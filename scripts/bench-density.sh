#!/bin/sh
# Idle instances and idle apps, beside idle processes. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.density "$@"
