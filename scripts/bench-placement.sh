#!/bin/sh
# Placement on simulated clusters, beside first-fit. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.placement "$@"
