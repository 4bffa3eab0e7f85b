#!/bin/bash
# kernel.sh FOLDER: puts Debian's kernel and busybox in FOLDER, and the lane's modules in
# FOLDER/modules, numbered in the order to load them. It installs nothing, and needs no root.
set -euo pipefail

readonly FOLDER=${1:?usage: kernel.sh FOLDER}
readonly MODULES=(virtio_pci 9pnet_virtio 9p overlay kvm_amd)

fail() {
    echo "kernel.sh: $*" >&2
    exit 1
}

download() {
    local kernel
    kernel=$(LC_ALL=C apt-cache depends linux-image-amd64 | grep -om1 'linux-image-[0-9].*') &&
        env -C "$scratch" apt-get download -qq -o APT::Sandbox::User=root "$kernel" busybox-static
}

rm -rf "$FOLDER/modules"
mkdir -p "$FOLDER/modules"
scratch=$(mktemp -d -p "$FOLDER")
trap 'rm -rf "$scratch"' EXIT

download || fail "cannot download linux-image-amd64 and busybox-static; run apt-get update as root"
for package in "$scratch"/*.deb; do dpkg-deb --extract "$package" "$scratch"; done
version=$(basename "$scratch"/lib/modules/*)
/sbin/depmod --basedir "$scratch" "$version"
/sbin/modprobe --config /dev/null --dirname "$scratch" --set-version "$version" \
    --show-depends --all "${MODULES[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }' |
    nl -v 10 | while read -r number module; do
    cp "$module" "$FOLDER/modules/$number-${module##*/}"
done
cp "$scratch/bin/busybox" "$FOLDER"
cp "$scratch/boot/vmlinuz-$version" "$FOLDER/vmlinuz"
