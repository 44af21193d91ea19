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
dnl Oriel has no C++ of its own. This only names the compiler that mpicxx runs.
AC_ARG_VAR([CXX], [the C++ compiler that mpicxx runs])
AC_CHECK_PROGS([CXX], [g++ c++ clang++], [c++])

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
