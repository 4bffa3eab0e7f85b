#!/bin/sh
# Calls between two VMs, beside TCP, gRPC and iceoryx2. See --help.
exec "$(dirname "$0")/harness/run.sh" bench.calls "$@"
