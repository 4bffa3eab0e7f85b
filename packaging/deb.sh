#!/bin/bash
# deb.sh BUILD_DIR PART...: makes BUILD_DIR/sure_VERSION_amd64.deb, without root. `make deb` runs it.
set -euo pipefail
umask 022

readonly BUILD=$1
readonly MAINTAINER=${DEB_MAINTAINER:-SURE maintainers <maintainers@sure.example>}
VERSION=$("$BUILD/sure" --version | cut -d ' ' -f 2)
WORK=$(mktemp -d)
readonly VERSION WORK ROOT=$WORK/debian/sure
readonly DOCS=$ROOT/usr/share/doc/sure
readonly IN_PYTHON=(libpython3.11-dev libssl-dev libsqlite3-dev libexpat1-dev zlib1g-dev libbz2-dev
    liblzma-dev)
trap 'rm -rf "$WORK"' EXIT

add_files() {
    DESTDIR=$ROOT PREFIX=/usr packaging/install.sh install "$@" >/dev/null
    # The runtime and libsure.a keep their symbols, for backtraces.
    find "$ROOT/usr/lib/sure" -type f -executable -exec strip -R .comment -R .note {} +
    strip --strip-unneeded -R .comment "$ROOT/usr/lib/sure/sure-dpdk.so"
    install -d "$ROOT/usr/lib/x86_64-linux-gnu"
    mv "$ROOT/usr/lib/pkgconfig" "$ROOT/usr/lib/x86_64-linux-gnu"
    sed -i 's|^prefix=.*|prefix=/usr|' "$ROOT/usr/lib/x86_64-linux-gnu/pkgconfig/sure.pc"
    install -D -m 644 packaging/debian/default "$ROOT/etc/default/sure"
    install -D -m 644 packaging/debian/lintian-overrides "$ROOT/usr/share/lintian/overrides/sure"
}

add_docs() {
    install -D -m 644 -t "$DOCS" packaging/debian/copyright
    install -m 644 /usr/share/doc/node-llhttp/copyright "$DOCS/copyright.llhttp"
    install -m 644 build/fetched/lwip/debian/copyright "$DOCS/copyright.lwip"
    for package in "${IN_PYTHON[@]}"; do
        install -m 644 "/usr/share/doc/$package/copyright" "$DOCS/copyright.${package%-dev}"
    done
    printf 'sure (%s) unstable; urgency=medium\n\n  * Version %s.\n\n -- %s  %s\n' "$VERSION" \
        "$VERSION" "$MAINTAINER" "$(date -R -d "@${SOURCE_DATE_EPOCH:-$EPOCHSECONDS}")" \
        >"$WORK/debian/changelog"
    gzip -9n <"$WORK/debian/changelog" >"$DOCS/changelog.gz"
    gzip -9n "$ROOT/usr/share/man/man1/sure.1"
}

add_control() {
    install -D -t "$ROOT/DEBIAN" packaging/debian/{postinst,prerm,postrm}
    echo /etc/default/sure >"$ROOT/DEBIAN/conffiles"
    local control programs optional lwip abi
    lwip=$(dpkg-parsechangelog -l build/fetched/lwip/debian/changelog -S Version)
    abi=$(objdump -p "$BUILD/sure-dpdk.so" | sed -n 's/.*NEEDED.*librte_eal\.so\.//p')
    control=$(<packaging/debian/control)
    printf '%s\n' "${control//@MAINTAINER@/"$MAINTAINER"}" >"$WORK/debian/control"
    (
        cd "$ROOT"
        find usr -type f -print0 | sort -z | xargs -0 md5sum >DEBIAN/md5sums
        cd "$WORK"
        # sure-kvm is static.
        mapfile -t programs < <(find debian/sure/usr/lib/sure -type f -executable \
            ! -name sure-libvirt ! -name sure-kvm ! -name '*-fstack')
        mapfile -t optional < <(find debian/sure/usr/lib/sure -name sure-libvirt -o -name '*.so')
        dpkg-shlibdeps --warnings=0 "${programs[@]}" -dSuggests "${optional[@]}"
        # shellcheck disable=SC2016 # dpkg-query expands these
        dpkg-gencontrol -Pdebian/sure -Vbuilt-using="$(dpkg-query -W \
            -f '${source:Package} (= ${source:Version}), ' "${IN_PYTHON[@]}" \
            libc6-dev:amd64 libiberty-dev node-llhttp)lwip (= $lwip)" \
            -Vdpdk-abi="$abi"
    )
}

add_files "$@"
add_docs
add_control
# The default level takes ten times as long over the Python interpreter.
dpkg-deb -z1 --root-owner-group --build "$ROOT" "$BUILD/sure_${VERSION}_amd64.deb" >/dev/null
echo "$BUILD/sure_${VERSION}_amd64.deb"
