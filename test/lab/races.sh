#!/usr/bin/env bash
# The checker takes only the order that MPI and C promise, and sees each kind of access.
# seconds: 180
. test/launch/common.sh
source=$top/test/lab/races.c
mpicc --check -O1 -pthread -I"$top" "$source" -o races || exit

# marked LINES: the lines that race, among those that sed selects.
marked() {
    grep -n '' "$source" | sed -n "$1" | grep '/\* races \*/' | cut -d: -f1 | paste -sd' '
}

# names LINES SETTING...
names() {
    run env "${@:2}" mpiexec --check -n 4 ./races wrong
    same "$status $(sed -n '/completes it/d; s/^  rank .*races\.c:\([0-9]*\) .*/\1/p' err | sort -nu | paste -sd' ')" "66 $(marked "$1")"
    prints '' env "${@:2}" mpiexec --check -n 4 ./races right
}

names p
names '/A shared window/q; p' ORIEL_NODE_SIZE=1

# Findings as JSON lines, from a source whose name needs escapes.
cat >$'a "b"\xff.c' <<'END'
#include <mpi.h>
int main(void) {
    int *base;
    MPI_Win win;
    MPI_Init(0, 0), MPI_Win_allocate(4, 1, MPI_INFO_NULL, MPI_COMM_WORLD, &base, &win), MPI_Win_fence(0, win);
    MPI_Get(base, 1, MPI_INT, 0, 0, 1, MPI_INT, win);
    return MPI_Finalize();
}
END
mpicc -g a\ *.c -o three || exit
run mpiexec --check-json=found -n 1 ./three
same "$status $(python3 -c 'import json
for it in map(json.loads, open("found")):
    print(it["severity"], it["kind"], *(ascii(list(place.values())[:2] + [place["file"][-8:], place["line"]])
                                        for place in it["places"][:1]), it["text"].count("\n  fix"), end="|")')" \
    "66 error data race [0, 'MPI_Get', 'a \"b\"\\ufffd.c', 6] 1|error epoch left open [0, 'MPI_Win_fence', 'a \"b\"\\ufffd.c', 5] 1|error window not freed [0, 'MPI_Win_allocate', 'a \"b\"\\ufffd.c', 5] 1|"

# With no launcher the rank prints them itself.
run env ORIEL_CHECK=1 ./three
same "$status $(grep -ac 'c:6 ' err) $(tail -n 1 err)" '66 2 oriel check: 3 errors'

# Clang writes no index of its debug information.
if command -v clang >/dev/null; then
    mpicc -cc=clang --check a\ *.c -o by_clang || exit
    run mpiexec --check -n 1 ./by_clang
    same "$status $(grep -ac 'c:6 ' err)" '66 2'
fi

# suppresses ERRORS TEXT
suppresses() {
    printf '%b' "$2" >known
    run mpiexec --suppressions known --check-json=found -n 1 ./three
    same "$status $(grep -c 'check: error' err) $(wc -l <found)" "$(($1 ? 66 : 0)) $1 $1"
}
suppresses 2 'data race: a*.c:6 a*.c'
suppresses 3 'data race: a*.c:6 other.c\nepoch left open: a*.c:6\n'
suppresses 0 '\xef\xbb\xbf# known\r\n\r\n\tData \tRace :\t"A *.c:6" # why\r\n*: a*.c:5\r\n'
printf '\ndata race\n' >known
refuses 2 'known:2: a suppression is' mpiexec --suppressions known true
refuses 2 'cannot read' mpiexec --suppressions absent true
refuses 1 'cannot write the findings' mpiexec --check-json=absent/found true
