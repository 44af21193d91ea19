#!/usr/bin/env bash
# The generator of the Fortran bindings refuses a table that disagrees with mpi.h.
# needs: python3:python3
source test/build/common.bash
require python3
fortran=$source_tree/mpi/fortran

# generate TABLE-EDIT HEADER-EDIT
generate() {
    sed "$1" "$fortran/functions.txt" >functions.txt
    sed "$2" "$source_tree"/include/mpi{,-ext}.h | python3 "$fortran/generate.py" . functions.txt /dev/stdin "$fortran/adapter.h"
}

cp "$fortran"/*.inc .
new='/^int MPI_Abort/a int MPIX_New(MPI_Win win, int *flag);'
expect_refusal 'MPIX_New needs a line' generate '' "$new"
generate '/^MPI_Abort/a MPIX_New win flag:logical' "$new"
grep -q 'ALIAS(mpix_new_f08_,' wrappers.c || fail "one line did not make a binding"
expect_refusal 'no header declares MPI_Abort' generate '' '/^int MPI_Abort/d'
expect_refusal 'MPI_Abort needs a line that names its 2' generate 's/^MPI_Abort comm/& more/' ''
expect_refusal 'has "code" where C has "int errorcode"' generate '/^MPI_Abort/s/errorcode/code/' ''
