AC_INIT([Oriel], [0.1.0], [], [oriel])
AC_CONFIG_SRCDIR([include/mpi.h])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux/m4])
dnl The rules use GNU make's patterns and functions.
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wno-portability])
AM_SILENT_RULES([yes])

dnl libtool would split or expand such a name, and install to the wrong place.
case $prefix in
*[[\ \	\'\"\`\$\&\;\|\<\>\(\)\*\?\#\\:]]*)
    AC_MSG_ERROR([the prefix '$prefix' holds a space or a shell's punctuation.
Install under a plain name; the installation still works if you then move it.])
esac

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])
dnl On x86 gcc clears a structure with a string instruction, which is slower to start than memset is to finish.
given_cflags=$CFLAGS
CFLAGS="$CFLAGS -mstringop-strategy=libcall"
AC_COMPILE_IFELSE([AC_LANG_PROGRAM()], [AC_SUBST([TUNING_CFLAGS], [-mstringop-strategy=libcall])])
CFLAGS=$given_cflags
dnl Oriel has no C++ of its own. This only names the compiler that mpicxx runs.
AC_ARG_VAR([CXX], [the C++ compiler that mpicxx runs])
AC_CHECK_PROGS([CXX], [g++ c++ clang++], [c++])

dnl The bindings read gfortran's array descriptors. libtool need not know of Fortran.
AC_ARG_VAR([FC], [gfortran, for the Fortran bindings; 'no' leaves them out])
AC_ARG_VAR([FCFLAGS], [its flags])
AC_ARG_VAR([PYTHON], [Python 3, which a checkout needs for the Fortran bindings])
AC_CHECK_PROGS([FC], [gfortran])
AC_CHECK_PROGS([PYTHON], [python3])
: "${FCFLAGS=-O2}"
AC_MSG_CHECKING([whether to build the Fortran bindings])
printf '#if __GFORTRAN__ && __GNUC__ >= 10\nend\n#else\n#error\n#endif\n' >conftest.F90
no_fortran=
AS_IF([test "${FC:-no}" = no || ! $FC $FCFLAGS -fsyntax-only conftest.F90 >&AS_MESSAGE_LOG_FD 2>&1],
    [no_fortran='they need gfortran 10 or later (Debian: gfortran)'],
    [test -z "$PYTHON" && test ! -e "$srcdir/mpi/fortran/made/wrappers.c"],
    [no_fortran='outside a release tarball they need Python 3 (Debian: python3)'])
rm -f conftest.F90
AS_IF([test -z "$no_fortran"], [AC_MSG_RESULT([yes])], [AC_MSG_RESULT([no]); FC=])
AM_CONDITIONAL([FORTRAN], [test -n "$FC"])

m4_ifndef([PKG_PROG_PKG_CONFIG], [m4_fatal([pkg-config is missing (Debian: pkgconf)])])
PKG_PROG_PKG_CONFIG
AS_IF([test -z "$PKG_CONFIG"], [AC_MSG_ERROR([pkg-config is missing (Debian: pkgconf)])])

dnl ORIEL_NEED(VARIABLE, MODULES, DEBIAN PACKAGE) notes what is missing, so that one message names it all.
AC_DEFUN([ORIEL_NEED], [PKG_CHECK_MODULES([$1], [$2], [], [missing="$missing
  $2 (Debian: $3)"])])
missing=
dnl libfabric is loaded at run time: only its headers are used here.
ORIEL_NEED([FABRIC], [libfabric >= 1.15], [libfabric-dev])
dnl mpiexec builds its job with PMIx_Info_list_*, which came with 4.1.3.
ORIEL_NEED([PMIX], [pmix >= 4.1.3], [libpmix-dev])
ORIEL_NEED([HWLOC], [hwloc >= 2.0], [libhwloc-dev])
ORIEL_NEED([EVENT], [libevent_core libevent_pthreads], [libevent-dev])
ORIEL_NEED([DW], [libdw], [libdw-dev])
AS_IF([test -n "$missing"], [AC_MSG_ERROR([these packages are missing or too old:$missing
Install them, or add the directories of their .pc files to PKG_CONFIG_PATH.])])

PKG_CHECK_MODULES([CHECK], [check], [],
    [AC_MSG_WARN([check (Debian: check) is missing; only the unit tests need it])])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
AS_IF([test -n "$no_fortran"], [AC_MSG_NOTICE([the Fortran bindings are left out: $no_fortran])])
