#!/bin/sh
# HTTP requests a second, beside nginx and workerd. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.http "$@"
