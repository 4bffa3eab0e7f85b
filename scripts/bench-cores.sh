#!/bin/sh
# The gateway with its crew of threads, beside one thread. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.cores "$@"
