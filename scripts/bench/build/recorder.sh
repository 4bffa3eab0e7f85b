#!/bin/bash
# Stands in for gcc and g++ in a build's sandbox, and prints each command in base64. The first link
# also prints the scratch folder, which by then holds all that any link reads.
set -eu
echo "command $(printf '%s\0' "${0##*/}" "$@" | base64 -w 0)"
[[ " $* " != *" -c "* ]] || exec "/usr/bin/${0##*/}" "$@"
if mkdir "$TMPDIR/recorded" 2>/dev/null; then
    echo "scratch $(find "$TMPDIR" -type f ! -name '*.img' -print0 | tar -cP --null -T - | base64 -w 0)"
fi
while [[ $1 != -o ]]; do shift; done
touch "$2"
