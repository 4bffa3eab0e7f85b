#!/bin/sh
# Whether each feature grows no faster than its job. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.growth "$@"
