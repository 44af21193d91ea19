#!/usr/bin/env bash
# Autoconf's AX_MPI finds Oriel for C and C++.
# needs: autoconf:autoconf automake:aclocal autoconf-archive:/usr/share/aclocal/ax_mpi.m4
source test/build/common.bash
require autoconf aclocal
[[ -e $(aclocal --print-ac-dir)/ax_mpi.m4 ]] || { echo "the Autoconf Archive is not installed" && exit 77; }

cat >configure.ac <<'END'
AC_INIT([ring], [1])
AX_MPI([], [AC_MSG_ERROR([no MPI for C])])
AC_LANG([C++])
AX_MPI([], [AC_MSG_ERROR([no MPI for C++])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
cat >Makefile.in <<'END'
all: ; @MPICC@ ring.c -o ring_c @MPILIBS@ && @MPICXX@ ring.cpp -o ring_cxx @MPILIBS@
END
aclocal
autoconf
./configure
make
expect_ring ./ring_c
expect_ring ./ring_cxx
