#!/bin/sh
# Online Boutique, beside the same handlers as processes and in a mesh. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.boutique "$@"
