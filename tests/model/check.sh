#!/bin/bash
# check.sh MODEL FOLDER: searches every state of a model, building in FOLDER. The model must hold,
# and must fail with each FLAW_ macro that it mentions, or the search has proved nothing.
set -euo pipefail

MODEL=$(realpath "${1:?usage: check.sh MODEL FOLDER}")
readonly MODEL FOLDER=${2:?usage: check.sh MODEL FOLDER}

fail() {
    cat report >&2
    echo "check.sh: $*" >&2
    exit 1
}

# Partial order reduction is unsound with `provided`, which is how a process dies. Each model
# judges its own end states, hence -E.
search() {
    spin "$@" -a "$MODEL" >report || fail "spin cannot read $MODEL"
    gcc -w -DSAFETY -DNOREDUCE -o pan pan.c
    ./pan -E -w22 >report
}

mkdir -p "$FOLDER"
cd "$FOLDER"

search
grep -q 'errors: 0' report || fail "to see how, run in $FOLDER: ./pan -r $(basename "$MODEL").trail"
! grep -q -e 'too small' -e 'not completed' report || fail "the search of $MODEL was cut short"
states=$(awk '/states, stored/ { print $1 }' report)

mapfile -t flaws < <(grep -o 'FLAW_[A-Z_]*' "$MODEL" | sort -u)
for flaw in "${flaws[@]}"; do
    search "-D$flaw"
    grep -q '^pan:1: assertion violated' report || fail "$MODEL does not catch $flaw"
done
echo "  MODEL  $(basename "$MODEL") holds in $states states, and catches ${#flaws[@]} flaws"
