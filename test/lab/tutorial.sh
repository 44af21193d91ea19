#!/usr/bin/env bash
# Runs the tutorial's commands, and expects each line that it shows as their output. '...' stands for any text.
. test/launch/common.sh
ln -s "$top/docs" docs
commands=0
while IFS= read -r line; do
    if [[ $line == '$ '* ]]; then
        printed=$(bash -c "${line#'$ '}" 2>&1 </dev/null)
        status=$? commands=$((commands + 1))
        ((status == 0)) || [[ $status$printed == 66*'check: 1 error' ]] || complain "'$line' failed: $printed"
    elif [[ $printed != *"${line%%...*}"* || $printed != *"${line##*...}"* ]]; then
        complain "'$line' is not in: $printed"
    fi
done < <(sed -n '/^...console$/,/^\x60\+$/{/^\x60/!p}' "$top/docs/tutorial.md")
((commands >= 8)) || complain "only $commands commands were found"
