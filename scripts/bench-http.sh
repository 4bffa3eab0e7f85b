#!/bin/sh
# HTTP requests a second, beside nginx. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.http "$@"
