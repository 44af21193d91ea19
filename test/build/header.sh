#!/usr/bin/env bash
# mpi.h is free of warnings in every dialect, and the library exports exactly what it declares.
source test/build/common.bash
header=$TEST_PREFIX/include/mpi.h extensions=$TEST_PREFIX/include/mpi-ext.h
library=$TEST_PREFIX/lib/libmpi_abi.so.1

# Macros warn only where they are used, so use them all.
{
    echo '#include <mpi-ext.h>'
    echo 'int main(void) { MPI_Status status = {0, 0, 0, {0}}; MPI_Fint fields[MPI_F_STATUS_SIZE];'
    sed -nE 's/^#define (MPIX?_\w+).*/{ __typeof__(\1) value = \1; (void)value; }/p' "$header" "$extensions"
    echo 'return PMPI_Status_c2f(&status, fields) + PMPI_Win_c2f(MPI_WIN_NULL); }'
} >all.c
warnings=(-fsyntax-only -Werror -Wall -Wextra -pedantic -Wconversion -Wshadow -Wundef -Wcast-qual -Wredundant-decls)
for standard in c99 c11 c17; do mpicc -std=$standard "${warnings[@]}" -Wstrict-prototypes all.c; done
for standard in c++98 c++11 c++20; do mpicxx -std=$standard "${warnings[@]}" -Wold-style-cast -x c++ all.c; done

sed -nE 's/^\w+ (P?MPIX?_\w+)\(.*/\1/p' "$header" "$extensions" | sort >declared
expect_output 20 grep -c ^PMPIX_ declared
expect_output 664 grep -c ^MPI_ declared
expect_output 664 grep -c ^PMPI_ declared
sed -nE 's/^ORIEL_REMOVED\S+ int (P?MPI_\w+)\(.*/\1/p' "$header" >removed
expect_output 20 grep -c MPI_ removed
# What the header has inline is there too, for those who link without it.
sed -nE 's/^ORIEL_HANDLE_CONVERSIONS\((\w+).*/\1_c2f\n\1_f2c/p; s/^ORIEL_STATUS_CONVERSION\((\w+).*/\1/p' "$header" >inline
sort -o declared declared removed inline
nm -D --defined-only "$library" | awk '$3 !~ /^oriel_private_/ { print $3 }' | sort >exported
diff declared exported || fail "the header (<) and the library (>) differ"

echo 'int main(void) { return MPI_Address(0, 0); }' | mpicc -include mpi.h -fsyntax-only -x c - 2>warning
grep -q 'deprecated.*use MPI_Get_address' warning || fail "a call that MPI-3.0 removed is not marked as deprecated"

readelf -d "$library" >dynamic
grep -q 'SONAME.*\[libmpi_abi.so.1\]' dynamic || fail "the soname is not the standard ABI's"
! grep libfabric dynamic || fail "libfabric is linked, but must be loaded only when a job needs it"
