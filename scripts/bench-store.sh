#!/bin/sh
# The key-value store, beside Redis with an fsync for every write. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.store "$@"
