#!/bin/sh
# HTTP requests a second, beside a domain that spins or floods. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.neighbours "$@"
