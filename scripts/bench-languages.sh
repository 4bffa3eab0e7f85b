#!/bin/sh
# Cold start, memory and requests a second in each language. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.languages "$@"
