#!/bin/bash
# fetch-debian.sh FOLDER SOURCE [BINARY...]: empties FOLDER, unpacks one of Debian's source packages
# as FOLDER/SOURCE, and leaves the binary packages' files beside it. It needs no root.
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
    echo "fetch-debian.sh: apt has no source for Debian's main; add one" >&2
    exit 1
fi

private_apt() {
    apt-get -qq -o Dir::Etc::SourceList="$PWD/sources.list" -o Dir::Etc::SourceParts=- \
        -o Dir::State::Lists="$PWD/lists" -o Dir::Cache="$PWD" -o APT::Sandbox::User="$(id -un)" \
        -o Acquire::Languages=none "$@"
}

echo "Fetching ${*:2} from Debian into $1" >&2
private_apt update
private_apt source --download-only "$2" >/dev/null
dpkg-source --no-check --no-copy --extract ./*.dsc "../$2" >/dev/null
if (($# > 2)); then
    private_apt download "${@:3}"
    mv ./*.deb ..
fi
cd ..
rm -rf apt
