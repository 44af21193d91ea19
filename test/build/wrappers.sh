#!/usr/bin/env bash
# The compiler wrappers: their queries, their choice of compiler, and words that need quoting.
source test/build/common.bash
include=$TEST_PREFIX/include lib=$TEST_PREFIX/lib

# This compiler prints each argument in brackets.
printf '#!/bin/sh\nprintf "[%%s]" "$@"\n' >'my cc'
chmod +x 'my cc'
spy() { ORIEL_CC='./my cc' ORIEL_CXX='./my cc' "$@"; }
link="[-L$lib][-Wl,-rpath,$lib][-lmpi_abi]"
# shellcheck disable=SC2016
odd='-DWORDS="a  b" $(c) `d` \ *'

expect_output "[-I$include][$odd][][a b.c]$link" spy mpicc "$odd" '' 'a b.c'
expect_output "[-I$include][-c][a.cpp]" spy mpicxx -c a.cpp
expect_output "[-I$include][-v]" spy mpic++ -v
expect_output "[-I$include][a.o][-Xlinker][-E]$link" spy mpicc a.o -Xlinker -E
expect_output "[-I$include][$odd][][a b.c]$link" eval "$(spy mpicc -show "$odd" '' 'a b.c')"
expect_output "first -I$include -c" env ORIEL_CC='echo first' mpicc -c
expect_output "[-I$include][-c]" mpicc '-cc=./my cc' -c

# Other MPIs' variables choose the compiler too, after Oriel's own.
for family in OMPI_ OMPI_MPI MPICH_ I_MPI_; do
    expect_output chosen env "${family}CC=chosen" "${family}CXX=other" mpicc --showme:command
    expect_output chosen env "${family}CC=other" "${family}CXX=chosen" mpicxx --showme:command
    expect_output own env "${family}CC=other" ORIEL_CC=own mpicc --showme:command
done
expect_refusal 'set MPICH_CC to one' env MPICH_CC=no-such-cc mpicc ring.c
OMPI_CPPFLAGS=-DA OMPI_CFLAGS='-O1 -g' OMPI_CXXFLAGS=-O3 OMPI_LDFLAGS=-s OMPI_LIBS='-lmpi -lm' \
    expect_output "[-I$include][-DA][-O1][-g][a.c]${link}[-s][-lm]" spy mpicc a.c

# -lmpi is Oriel, even with another libmpi first on the linker's path, and for a plain compiler too.
expect_output "[-I$include][a.c][-lmpio][-lm]$link" spy mpicxx a.c -lmpi_cxx -l mpi -lmpio -lmpich -l m
echo 'int MPI_Init(void) { __builtin_trap(); }' | cc -shared -fPIC -x c - -o libmpi.so
mpicc ring.c -L. -lmpi -o ring
expect_ring ./ring
cc ring.c -I"$include" -L"$lib" -Wl,-rpath,"$lib" -lmpi -o ring
expect_ring ./ring

answer() { eval "printf '[%s]' $(ORIEL_CC=cc mpicc "$1")"; }
for query in -show -showme --showme -link-info -link_info; do expect_output "[cc][-I$include]$link" answer $query; done
for query in -compile-info -compile_info; do expect_output "[cc][-I$include]" answer $query; done
for query in -showme:compile --showme:compile -show-compile-info; do expect_output "[-I$include]" answer $query; done
for query in -showme:link --showme:link -show-link-info; do expect_output "$link" answer $query; done
expect_output "[$include]" answer -showme:incdirs
expect_output "[$lib]" answer -showme:libdirs
expect_output "[mpi_abi]" answer -showme:libs

expect_refusal 'showme:colour is unknown' mpicc --showme:colour
expect_refusal "cannot find the compiler 'no-such-cc'" env ORIEL_CC=no-such-cc mpicc ring.c
expect_refusal 'is this wrapper' env ORIEL_CC=mpicc mpicc ring.c

# --check instruments, and links Oriel's hooks in place of the sanitizer's.
mpicc --check -c ring.c
nm ring.o | grep __tsan_read >/dev/null || fail "--check did not instrument"
mpicc --check '-###' ring.c 2>steps
grep -q -- -loriel_check steps || fail "--check does not link liboriel_check"
! grep -E -- '-ltsan|libtsan|rt\.tsan' steps || fail "--check links the sanitizer's runtime"

# A moved installation finds itself, whatever its path holds, and also through a link.
moved="$PWD/it's a \$place, & more"
mkdir "$moved"
cp -a "$TEST_PREFIX"/{bin,include,lib} "$moved"
ln -s "$moved/bin/mpicc" linked-mpicc
./linked-mpicc ring.c -o ring
ldd ring | grep -F "$moved/lib/libmpi_abi.so.1" || fail "the program does not use the moved library"
PATH=$moved/bin:$PATH expect_ring ./ring
