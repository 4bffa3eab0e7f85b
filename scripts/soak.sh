#!/bin/sh
# Random kills under checked load. See --help.
exec "$(dirname "$0")/harness/run.sh" soak "$@"
