#!/usr/bin/env bash
# oriel-explore counts outcomes, hangs and crashes among them, and refuses a bad command line.
# shellcheck disable=SC2016
. test/launch/common.sh

run oriel-explore -n 2 --seeds=7 --first-seed 10 --timeout $((2 * slow)) sh -c 'case $ORIEL_WEAK$ORIEL_RANK in
    100) sleep 100 ;; 111) kill -SEGV $$ ;; 120) exit 3 ;; 1[3-6]?) echo "b $0"; echo "a$ORIEL_RANK" ;; esac' --seeds
same "$status $err" '0 '
matches "$out" '^4 outcomes in 7 runs

4 runs, such as seed 13: ends normally
    \[0\] b --seeds
    \[0\] a0
    \[1\] b --seeds
    \[1\] a1

1 run, such as seed 10: hangs .*seed 11: crashes with signal 11 \(SEGV\).*seed 12: fails with exit status 3'

refuses 2 'name a program' oriel-explore
refuses 2 "from 1, not 'many'" oriel-explore --seeds many true
refuses 2 'unknown option' oriel-explore --bogus true
refuses 2 'first-seed' oriel-explore --weak=3 true
refuses 127 "cannot run 'absent'" oriel-explore -n 2 absent
matches "$(script -qec 'oriel-explore --seeds 2 -n 1 true' /dev/null)" '\[#+ +\] 1 of 2 seeds'
