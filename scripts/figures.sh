#!/bin/bash
# figures.sh BUILD_DIR: the tables and plots of the docs, into BUILD_DIR/bench. `make bench` runs this.
# BENCH_OPTIONS go to every benchmark. One that fails does not stop the rest.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

readonly BUILD=${1:?usage: figures.sh BUILD_DIR}
readonly OUT=$BUILD/bench
read -ra options <<<"${BENCH_OPTIONS:-}"
failed=()
unset MAKEFLAGS MFLAGS MAKELEVEL # the benchmarks' own builds are no part of the make that runs this

# run TITLE BENCHMARK [OPTION...]
run() {
    local title=$1 script=scripts/bench-$2.sh
    shift 2
    printf '\n== %s\n' "$title"
    "$script" "${options[@]}" "$@" | tee "$OUT/$title.txt" || failed+=("$title")
}

mkdir -p "$OUT"
for script in scripts/bench-*.sh; do
    name=$(basename "$script" .sh)
    name=${name#bench-}
    case $name in
    autoscale) run "$name" "$name" --plot "$OUT/autoscale.svg" ;;
    boutique) run "$name" "$name" --curve "$OUT/boutique.svg" ;;
    *) run "$name" "$name" ;;
    esac
done
for name in calls boot density; do
    run "$name-back-ends" "$name" --quick --vmm all
done
SURE_BUILD=$BUILD/no-copy run calls-no-copy calls --quick

printf '\nThe tables and plots are in %s.\n' "$OUT"
if ((${#failed[@]})); then
    printf 'figures.sh: failed: %s\n' "${failed[@]}" >&2
    exit 1
fi
