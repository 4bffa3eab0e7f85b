#!/bin/bash
# lint.sh BUILD_DIR: every formatter and linter. All of them run, even after one has failed.
# BUILD_DIR holds config.h. `make lint` is the usual way here.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

readonly BUILD=${1:?usage: lint.sh BUILD_DIR}
readonly FOLDERS=(hypervisor-agent lib-host lib-sure packaging scripts tests unikraft-apps zstack)
readonly LAYERS=(hypervisor-agent lib-host lib-sure zstack)
readonly RUFF=build/venv/bin/ruff
# How far the analyzer follows each function. Its own default, 225000, takes minutes more.
readonly ANALYZER_NODES=${ANALYZER_NODES:-20000}

readonly GRPC=scripts/bench/baseline/grpc/unary.cpp
readonly CRATE=lib-sure/languages/rust/sure
PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin

files() {
    local pattern
    for pattern; do
        find "${FOLDERS[@]}" -type f -name "$pattern"
    done | sort
}

# The part of the Makefile whose flags suit a file.
part_of() {
    case $1 in
    lib-sure/languages/python/*) echo python ;;
    tests/unit/* | tests/fuzz/* | scripts/bench/boutique/* | scripts/bench/placement/*) echo unit ;;
    scripts/bench/baseline/* | tests/e2e/loans_probe.c) echo unit ;;
    zstack/tcp/dpdk/*) echo dpdk ;;
    hypervisor-agent/* | lib-host/* | zstack/* | scripts/bench/zstack/*) echo host ;;
    lib-sure/core/* | lib-sure/runtime/* | lib-sure/platform/*) echo runtime ;;
    *) echo function ;;
    esac
}

flags_of() {
    # shellcheck disable=SC2016 # make expands these
    env -u MAKEFLAGS make --silent O="$BUILD" --eval='flags-%: ; @echo $(COMMON) $($*_FLAGS)' "flags-$1"
}

make_peers() {
    env -u MAKEFLAGS make --silent -f scripts/bench/baseline/programs.mk O="$BUILD" "$1"
}

# One line of arguments for each file. Warnings are gcc's job, and fortified calls hide the real
# ones from the analyzer.
tidy_jobs() {
    local -A flags
    local file part
    echo "$GRPC -- $(make_peers grpc-flags) -w -Xclang -analyzer-config -Xclang max-nodes=$ANALYZER_NODES"
    files '*.c' | while read -r file; do
        # Unikraft's and F-Stack's headers are in no package, so the files that include them cannot be parsed.
        ! grep -q '^#include <\(uk/\|ff_\)' "$file" || continue
        part=$(part_of "$file")
        # These functions crash on purpose.
        [[ $file != tests/e2e/apps/* ]] || printf '%s ' '--checks=-clang-analyzer-*'
        # An array of a struct would have the analyzer reorder its fields.
        [[ $file != tests/fuzz/* ]] || printf '%s ' '--checks=-clang-analyzer-optin.performance.Padding'
        echo "$file -- ${flags[$part]:=$(flags_of "$part")} -w -U_FORTIFY_SOURCE" \
            "-Xclang -analyzer-config -Xclang max-nodes=$ANALYZER_NODES"
    done
    files '*.cpp' | grep -vxF "$GRPC" | sed 's|$| -- -std=gnu++20 -Ilib-sure/include|'
}

check_c_format() {
    files '*.[ch]' '*.[ch]pp' | xargs clang-format --dry-run --Werror
}

check_c() {
    # Without carets, clang-tidy does not count aloud the warnings that it hid.
    tidy_jobs | xargs -L 1 -P "$(nproc)" clang-tidy --quiet --extra-arg=-fno-caret-diagnostics
}

# Each of the product's includes, as "TOP/FOLDER TOP/FOLDER". Deeper folders count as their parent.
includes() {
    local file header root
    grep -rHoP '^#include "\K[^"]+/[^"]+' --include='*.[chS]' "${LAYERS[@]}" |
        while IFS=: read -r file header; do
            for root in "${LAYERS[@]}"; do
                [[ ! -f $root/$header ]] || echo "${file%/*} $root/${header%/*}"
            done
        done | sed -E 's#([^/ ]+/[^/ ]+)[^ ]*#\1#g' | sort -u
}

# Dependencies point one way: between the top folders, and between the folders in each.
check_layers() {
    local edges
    edges=$(includes)
    tsort <<<"$edges" >/dev/null &&
        sed -E 's#/[^ ]*##g' <<<"$edges" | tsort >/dev/null &&
        ! grep -E '^(hypervisor-agent\S* zstack|zstack\S* hypervisor-agent)' <<<"$edges"
}

check_rust_format() {
    files '*.rs' | xargs rustfmt --check --edition 2021
}

# Not the tests' function, whose crates would be compiled once more.
check_rust() {
    local package
    for package in "$CRATE" unikraft-apps/polyglot; do
        cargo clippy --quiet --locked --offline --manifest-path "$package/Cargo.toml" \
            --target-dir "$BUILD/clippy" -- -D warnings || return
    done
    make_peers clippy
}

check_shell() {
    files '*.sh' | xargs shellcheck .ci/run
}

check_python_format() {
    "$RUFF" format --quiet --check --diff "${FOLDERS[@]}"
}

check_python() {
    "$RUFF" check --quiet "${FOLDERS[@]}"
}

check_python_types() {
    /usr/bin/python3 -m mypy --no-error-summary scripts packaging
}

scripts/setup.sh test || exit
failed=()
for check in layers c_format c rust_format rust shell python_format python python_types; do
    echo "  LINT  ${check//_/ }"
    "check_$check" || failed+=("${check//_/ }")
done
if ((${#failed[@]})); then
    printf 'lint.sh: failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
