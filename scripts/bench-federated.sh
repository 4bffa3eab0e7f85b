#!/bin/sh
# A round of federated learning, beside the same aggregators as processes over TCP. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.federated "$@"
