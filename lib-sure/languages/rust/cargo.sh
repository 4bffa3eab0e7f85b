#!/bin/bash
# cargo.sh check|fetch|build SYSROOT MANIFEST ARCHIVE
# `sure build` runs this in its sandbox, in the app's folder. language_rust.c says what each step sees.
set -euo pipefail

readonly STEP=$1 SYSROOT=$2 ARCHIVE=$4 APP=$PWD
readonly MIRROR=/cargo/app TARGET=x86_64-unknown-linux-gnu
readonly PACKAGE=(--manifest-path "$MIRROR/$3")
export CARGO_HOME=/cargo/home PATH=$SYSROOT/bin:/usr/local/bin:/usr/bin:/bin # never the app's folder

# Cargo writes Cargo.lock beside a manifest, so it works among links to the app's files.
mirror_app() {
    cp -Rs "$APP" "$MIRROR" 2>/dev/null || true # Cargo names any file that it misses
    rm -rf "$MIRROR/.sure"
    ln -s "${0%/*}/sure" "$MIRROR/.sure"
    cd "$MIRROR"
    find . -name Cargo.lock -type l \
        ! \( -xtype f -exec cp --remove-destination --no-preserve=mode "$APP/{}" {} \; \) -delete
}

# Succeeds if there is nothing to fetch.
check() {
    # There Cargo remembers rustc's answers, which take most of its time.
    CARGO_TARGET_DIR=/cargo/target cargo fetch --offline "${PACKAGE[@]}" --target "$TARGET" &>/dev/null
}

fetch() {
    # Cargo takes its configuration from where it runs, not from where the manifest is.
    cd /cargo/user
    local setting
    while IFS= read -rd '' setting; do export "${setting?}"; done <environment
    for setting in SSL_CERT_FILE SSL_CERT_DIR CARGO_HTTP_CAINFO; do
        [[ ! -e $setting ]] || export "$setting=$PWD/$setting"
    done
    # The other steps need to know where crates came from, but no token.
    rm -f "$CARGO_HOME/config.toml"
    local sources
    sources=$(RUSTC_BOOTSTRAP=1 cargo -Z unstable-options config get 2>/dev/null |
        sed -nE '/^(source\.|registries\.[^ ]*\.index )/p')
    echo "$sources" >"$CARGO_HOME/config.toml"
    for setting in "${!CARGO_REGISTRIES_@}"; do
        [[ $setting != *_INDEX ]] || declare -p "$setting"
    done >"$CARGO_HOME/registries.sh"
    cargo fetch "${PACKAGE[@]}" --target "$TARGET"
}

build() {
    # In one target folder, Cargo would take two workspaces' packages of one name for the same.
    local workspace archive
    workspace=$(cargo locate-project --workspace "${PACKAGE[@]}" | sha256sum)
    archive=$(cargo rustc --offline --quiet --release --lib --crate-type staticlib "${PACKAGE[@]}" \
        --target "$TARGET" --target-dir "/cargo/target/${workspace:0:16}" \
        --config 'profile.release.debug="limited"' --config 'profile.release.strip=false' \
        --message-format json-render-diagnostics -- -C relocation-model=static |
        grep -o '/cargo/target/[^"]*\.a"' | tail -n 1)
    cp "${archive%\"}" "$ARCHIVE"
}

mirror_app
# shellcheck source=/dev/null
[[ $STEP == fetch || ! -e $CARGO_HOME/registries.sh ]] || . "$CARGO_HOME/registries.sh"
"$STEP"
