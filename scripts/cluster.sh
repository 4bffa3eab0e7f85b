#!/bin/sh
# Three nodes on DPDK, and etcd, in network namespaces joined by Open vSwitch. See --help.
SURE_ALSO_MAKE=dpdk SURE_ALSO_SET_UP=cluster exec "$(dirname "$0")/harness/run.sh" harness.lab "$@"
