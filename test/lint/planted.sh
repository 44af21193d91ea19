#!/usr/bin/env bash
# The checks of cycles and of floors pass a sound tree, and name each fault that is planted in it.
# needs: python3:python3 binutils:nm
set -euo pipefail
command -v python3 >/dev/null || exit 77
lint=$PWD/test/lint
cd "$TEST_TMP"
mkdir -p transport/link

# planted FILE LINE OUTPUT COMMAND... expects the command to pass, and to fail with that line in that file.
planted() {
    "${@:4}"
    cp "$1" saved
    echo "$2" >>"$1"
    if "${@:4}" >output; then echo "'$2' in $1 went unseen" && exit 1; fi
    diff <(echo "$3") output
    mv saved "$1"
}

echo 'int low(void);' >transport/low.h
printf '#include "transport/low.h"\nint low(void) { return 0; }\n' >transport/low.c
printf '#include "transport/low.h"\nint middle(void) { return low(); }\n' >transport/middle.c
echo 'int middle(void); int high(void) { return middle(); }' >transport/link/high.c
echo '#include "transport/low.h"' >transport/link/high.h
cycles=("$lint/cycles" transport -- gcc -I.)

planted transport/middle.c 'int high(void); int (*hook)(void) = high;' 'A cycle in transport:
    transport/link/high.c uses middle of transport/middle.c
    transport/middle.c uses high of transport/link/high.c' "${cycles[@]}"
planted transport/low.c '#include "transport/link/high.h"' 'A cycle in transport:
    transport/link/high.h includes transport/low.h
    transport/low.c includes transport/link/high.h
A cycle in transport:
    transport/middle.c uses low of transport/low.c
    transport/low.c includes transport/link/high.h
    transport/link/high.c uses middle of transport/middle.c' "${cycles[@]}"

floors=("$lint/floors" transport/*.[ch] transport/link/*)
planted transport/low.h '#include "transport/link/high.h"' \
    'transport/low.h:2: transport/link/high.h is in a floor above' "${floors[@]}"
planted transport/link/high.h '#include "mpi/core/api.h"' \
    'transport/link/high.h:2: mpi/core/api.h is in a floor above' "${floors[@]}"
