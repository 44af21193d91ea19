AC_INIT([Oriel], [0.1.0], [], [oriel])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux/m4])
AM_INIT_AUTOMAKE([foreign subdir-objects])
AM_SILENT_RULES([yes])
AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
LT_INIT([disable-static])

PKG_CHECK_MODULES([FABRIC], [libfabric])
PKG_CHECK_MODULES([PMIX], [pmix])
PKG_CHECK_MODULES([HWLOC], [hwloc])
PKG_CHECK_MODULES([EVENT], [libevent_core libevent_pthreads])
PKG_CHECK_MODULES([DW], [libdw])
PKG_CHECK_MODULES([CHECK], [check])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
