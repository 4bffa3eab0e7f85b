#!/bin/bash
# install.sh install BUILD_DIR PART... | install.sh uninstall
# Works in $DESTDIR$PREFIX. `make install` and `make uninstall` are the usual way here.
set -euo pipefail
umask 022

readonly ACTION=$1 BUILD=${2:-} PARTS=("${@:3}")
PREFIX=${PREFIX/#\~\//${HOME:-}/} # not every shell expands PREFIX=~/.local
readonly ROOT=${DESTDIR:-}$PREFIX

fail() {
    echo "make $ACTION: $*" >&2
    exit 1
}

# Each of these makes one file under the prefix, or removes it.

# copy SOURCE PATH
copy() {
    rm -f "$ROOT/$2"
    [[ $ACTION == uninstall ]] || install -D -m 644 "$1" "$ROOT/$2"
}

# link TARGET PATH
link() {
    rm -f "$ROOT/$2"
    [[ $ACTION == uninstall ]] || { mkdir -p "$ROOT/${2%/*}" && ln -s "$1" "$ROOT/$2"; }
}

# fill TEMPLATE PATH
fill() {
    copy "$1" "$2"
    [[ $ACTION == install ]] || return 0
    local text version
    version=$("$BUILD/sure" --version)
    text=$(<"$1")
    text=${text//@VERSION@/"${version#sure }"}
    printf '%s\n' "${text//@PREFIX@/"${PREFIX//%/%%}"}" >"$ROOT/$2" # % is special in a unit
}

# sure finds its parts beside its own file, so bin/ holds only a link.
parts() {
    local part mode
    for part in "${PARTS[@]}"; do
        if [[ $part == *.* ]]; then mode=644; else mode=755; fi
        install -D -m "$mode" "$BUILD/$part" "$ROOT/lib/sure/$part"
    done
    [[ $ACTION == install ]] || rm -rf "$ROOT/lib/sure"
}

# The pages of an earlier version go, since they may have had other names.
manual() {
    rm -rf "$ROOT/share/doc/sure/docs"
    copy README.md share/doc/sure/README.md
    if [[ $ACTION == install ]]; then
        install -D -m 644 -t "$ROOT/share/doc/sure/docs" docs/*
    elif [[ -d $ROOT/share/doc/sure ]]; then
        rmdir --ignore-fail-on-non-empty "$ROOT/share/doc/sure"
    fi
}

[[ $PREFIX == /* ]] || fail "PREFIX is '$PREFIX'; give an absolute path"
[[ $ACTION == install || -d $ROOT/lib/sure ]] || fail "SURE is not in $ROOT; give its PREFIX"
if ! mkdir -p "$ROOT/lib/sure" || [[ ! -w $ROOT/lib/sure ]]; then
    fail "cannot write to $ROOT; use sudo, or PREFIX=~/.local"
fi

# Debian's zsh looks for a package's completions in a folder of their own.
if [[ $PREFIX == /usr ]]; then zsh=vendor-completions; else zsh=site-functions; fi

parts
manual
link ../lib/sure/sure bin/sure
for header in sure.h sure.hpp sure_language.h; do
    link "../lib/sure/include/$header" "include/$header"
done
fill packaging/sure.pc.in lib/pkgconfig/sure.pc
fill packaging/sure.service.in lib/systemd/system/sure.service
copy packaging/sure.sysusers lib/sysusers.d/sure.conf
copy "$BUILD/share/sure.1" share/man/man1/sure.1
copy "$BUILD/share/sure.bash" share/bash-completion/completions/sure
copy "$BUILD/share/sure.zsh" "share/zsh/$zsh/_sure"
copy "$BUILD/share/sure.fish" share/fish/vendor_completions.d/sure.fish
echo "${ACTION^}ed SURE in $ROOT"
