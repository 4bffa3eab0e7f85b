#!/bin/sh
# Bursts of load against an SLO, beside a fixed fleet. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.autoscale "$@"
