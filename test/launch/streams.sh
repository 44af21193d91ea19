#!/usr/bin/env bash
# What reaches a rank and what comes back from it, here and on a pretend host.
# The cluster tests give the options that put rank 0 on a real far host, and rank 1 here.
# needs: bsdutils:script
# shellcheck disable=SC2016
. test/launch/common.sh

carries_everything() {
    local job=(mpiexec "$@") words=('a  b' '$HOME' '; echo' "it's" '"' '' '*' -n $'\\\t')
    run "${job[@]}" -n 1 printf '<%s>' "${words[@]}"
    same "$out" "$(printf '<%s>' "${words[@]}")"
    ODD=$'one\n"$two"' run "${job[@]}" -n 1 printenv ODD
    same "$out" $'one\n"$two"'
    mkdir -p 'a b'
    prints "$PWD|$PWD/a b" "${job[@]}" -n 1 pwd : -wdir 'a b' pwd
    printf 'echo found\n' >beside && chmod +x beside
    prints 'found|found' "${job[@]}" -n 1 beside : -wdir / ./beside
    prints '0 0 0 2|1 1 1 2' "${job[@]}" -n 2 sh -c 'echo $ORIEL_RANK $PMI_RANK $OMPI_COMM_WORLD_RANK $PMI_SIZE'

    head -c 3000000 /dev/urandom >bytes
    run "${job[@]}" -n 2 sh -c 'cat >copy$ORIEL_RANK' <bytes
    cat copy[01] | cmp bytes - || complain "standard input was changed"
    same "$(wc -c <copy1)" 0
    "${job[@]}" -n 1 cat bytes | cmp bytes - || complain "output was changed"
    prints '[1] x' "${job[@]}" -n 2 --stdin 1 -l cat <<<x
    prints y "${job[@]}" -n 1 head -1 < <(yes)

    prints '[0] ab|[0] c|[1] ab|[1] c' "${job[@]}" -n 2 --tag-output sh -c 'printf a; sleep 0.2; printf "b\nc"'
    # Long lines on both streams, to a reader that starts late.
    "${job[@]}" -n 2 sh -c 'yes $(printf "%010000d" 0 | tr 0 $ORIEL_RANK) | head -200 | tee /dev/stderr' 2>&1 |
        (sleep 0.3 && cat) | sort | uniq -c | awk '{ print $1, length($2) }' >out
    same "$(paste -sd' ' out)" '400 10000 400 10000'
    "${job[@]}" -n 2 yes | head -1 >out
    same "${PIPESTATUS[0]}" 141

    : >out
    "${job[@]}" -n 2 sh -c 'trap "echo got; exit" USR1; echo ready; while sleep 0.02; do :; done' >out &
    eventually awk 'END { exit NR < 2 }' out
    kill -USR1 $!
    wait $!
    same "$? $(grep -c got out)" '0 2'
}

if (($#)); then
    carries_everything "$@"
    exit
fi
carries_everything
carries_everything "${pretend[@]}" -host far,localhost

prints 'a 0 2 0|a 1 2 1|b 0 1 0' mpiexec "${pretend[@]}" -host a:2,b \
    sh -c 'echo $LOGIN_HOST $OMPI_COMM_WORLD_LOCAL_RANK $MPI_LOCALNRANKS $MPI_LOCALRANKID'
mkdir "it's \$odd" && cp "$(command -v mpiexec)" "it's \$odd"
prints a "it's \$odd/mpiexec" "${pretend[@]}" -host a printenv LOGIN_HOST
prints 'x|x' sh -c 'mpiexec -n 2 echo x <&-'
refuses 1 'No space left' sh -c 'mpiexec -n 1 echo x >/dev/full'

# A rank gets the signal mask and dispositions that mpiexec was given.
same "$(mpiexec -n 1 grep '^Sig[BI]' /proc/self/status)" "$(grep '^Sig[BI]' /proc/self/status)"

# On a terminal, ranks have one, and rank 0's prompt appears before it is answered.
mkfifo keys
: >screen
script -qec "mpiexec -n 2 sh -c '[ -t 1 ] && [ -t 0 ] && printf Name: && read -r x && echo \"hello \$x\"; :'" \
    /dev/null <keys >screen &
exec 3>keys
eventually grep -q Name: screen
echo you >&3
wait $!
matches "$? $(<screen)" '^0 Name:you.*hello you'
exec 3>&-

# A reader that has stalled holds the ranks back, but not the end of the job.
mkfifo stalled
exec 3<>stalled
mpiexec -n 2 sh -c 'touch started; exec yes' >stalled 2>err 3>&- &
eventually test -e started
sleep 0.3
(($(ps -o rss= $!) < 100000)) || complain "output piles up in mpiexec"
kill $!
wait $!
same "$? $(<err)" '143 mpiexec: ended the job on signal 15 (Terminated)'

# Ctrl-Z stops the ranks on every host, and they go on afterwards.
state_is() {
    [[ $(ps -o state= -p "$(<pid)") == "$1" ]]
}
mpiexec "${pretend[@]}" -host far sh -c 'echo $$ >pid; exec sleep 30' 2>/dev/null &
eventually test -s pid
kill -TSTP $!
eventually state_is T
eventually grep -q stopped "/proc/$!/status"
kill -CONT $!
eventually state_is S
kill $!
wait $!
same $? 143
