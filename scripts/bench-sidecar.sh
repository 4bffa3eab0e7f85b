#!/bin/sh
# What each of the sidecar's filters costs, beside a hop through nginx. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.sidecar "$@"
