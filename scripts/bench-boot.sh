#!/bin/sh
# A cold start, beside starting a process. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.boot "$@"
