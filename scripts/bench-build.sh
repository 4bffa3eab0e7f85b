#!/bin/sh
# `sure build`, and the time from a saved edit to its first reply. See --help.
case "$*" in
*--quick*) ;;
*) export SURE_ALSO_MAKE=python ;;
esac
exec "$(dirname "$0")/harness/run.sh" bench.build "$@"
