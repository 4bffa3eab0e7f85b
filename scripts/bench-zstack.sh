#!/bin/sh
# The gateway's TCP on DPDK, beside the kernel's. It needs root. See --help.
SURE_ALSO_MAKE=dpdk exec "$(dirname "$0")/harness/run.sh" bench.zstack "$@"
