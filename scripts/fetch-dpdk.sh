#!/bin/bash
# fetch-dpdk.sh FOLDER: unpacks Debian's source of lwIP and its headers of DPDK there, without root.
# libdpdk-dev is not installed, because it depends on 200 packages, udev and rdma-core's services
# among them. Debian's own liblwip always copies, and its sequence numbers can be guessed.
set -euo pipefail

rm -rf "$1"
mkdir -p "$1/apt/lists/partial"
cd "$1/apt"

# The machine's own sources of Debian, each with its deb-src twin, which is usually off.
# shellcheck disable=SC2016 # apt expands these
apt-get indextargets --no-release-info --format '$(REPO_URI) $(RELEASE)' \
    'Created-By: Packages' 'Component: main' | sort -u |
    awk -v release="$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)" \
        '$2 ~ "^(" release "|stable|oldstable)(-updates|-security)?$" {
            for (i = 0; i < 2; i++) print i ? "deb" : "deb-src", "[signed-by=" keys "]", $0, "main"
        }' keys=/usr/share/keyrings/debian-archive-keyring.gpg >sources.list
if [[ ! -s sources.list ]]; then
    echo "fetch-dpdk.sh: apt has no source for Debian's main; add one" >&2
    exit 1
fi

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none "$@"
}

echo "Fetching lwIP and DPDK's headers into $1" >&2
private_apt update
private_apt source --download-only lwip
private_apt download libdpdk-dev
dpkg-source --no-check --extract lwip_*.dsc ../lwip >/dev/null
dpkg-deb --fsys-tarfile libdpdk-dev_*.deb | tar -x -C .. --strip-components=2 ./usr/include
cd ..
rm -rf apt
touch fetched
