#!/bin/bash
# fetch-dpdk.sh FOLDER: unpacks Debian's source of lwIP and its headers of DPDK there, without root.
# libdpdk-dev is not installed, because it depends on 200 packages, udev and rdma-core's services
# among them. Debian's own liblwip always copies, and its sequence numbers can be guessed.
set -euo pipefail

"$(dirname "$0")/fetch-debian.sh" "$1" lwip libdpdk-dev
cd "$1"
dpkg-deb --fsys-tarfile libdpdk-dev_*.deb | tar -x --strip-components=2 ./usr/include
rm libdpdk-dev_*.deb
touch fetched
