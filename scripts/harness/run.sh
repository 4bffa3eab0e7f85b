#!/bin/sh
# run.sh MODULE [OPTION...]: sets up, builds, and runs a Python module of scripts/.
# SURE_BUILD names a finished build to measure instead.
set -eu
export SURE_CALLED_FROM="$PWD"
cd "$(dirname "$0")/../.."
module=$1
shift

case "$*" in
*libvirt* | *all) back_ends=libvirt ;;
*qemu*) back_ends=qemu ;;
*) back_ends=run ;;
esac
scripts/setup.sh build bench "$back_ends" ${SURE_ALSO_SET_UP:+"$SURE_ALSO_SET_UP"}
if [ -z "${SURE_BUILD:-}" ]; then
    # Under `make bench`, the outer make's job server is closed to us.
    env -u MAKEFLAGS -u MAKELEVEL make --silent O=build programs ${SURE_ALSO_MAKE:+"$SURE_ALSO_MAKE"} >&2
fi
cd scripts
exec /usr/bin/python3 -m "$module" "$@"
