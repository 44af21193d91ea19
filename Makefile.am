ACLOCAL_AMFLAGS = -I .aux/m4
dependency_cflags = $(FABRIC_CFLAGS) $(PMIX_CFLAGS) $(HWLOC_CFLAGS) $(EVENT_CFLAGS) $(DW_CFLAGS)
# Other projects' headers count as the system's, so that their warnings are not ours.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir) -I$(top_builddir)/include/public \
	$(patsubst -I%,-isystem%,$(filter-out -I/usr/include,$(dependency_cflags)))
AM_CFLAGS = -std=c11 -pthread -fvisibility=hidden -fno-plt -fno-semantic-interposition $(TUNING_CFLAGS) \
	-Wall -Wextra -Wconversion

bin_PROGRAMS =
bin_SCRIPTS =
man_MANS =
dist_man_MANS =
EXTRA_DIST = autogen.sh tools/dev .ci/run .clang-format .clang-tidy $(call in_source,docs \
	$(foreach floor,runtime transport transport/* mpi/* tools/*,$(floor)/*.h))
in_source = $(patsubst $(srcdir)/%,%,$(wildcard $(addprefix $(srcdir)/,$(1))))
BUILT_SOURCES =
CLEANFILES =

# The library's objects, which the unit tests link too.
noinst_LTLIBRARIES = liboriel.la
liboriel_la_SOURCES =
liboriel_la_LIBADD = $(PMIX_LIBS) $(HWLOC_LIBS)

lib_LTLIBRARIES = libmpi_abi.la
libmpi_abi_la_SOURCES =
libmpi_abi_la_LIBADD = liboriel.la
# It is never unloaded, since a leak checker keeps a hook into it.
libmpi_abi_la_LDFLAGS = -version-info 1:0:0 -Wl,-z,nodelete -Wl,--version-script=$(srcdir)/include/exports.map
EXTRA_libmpi_abi_la_DEPENDENCIES = include/exports.map

include include/module.am
include runtime/module.am
include transport/module.am
include transport/node/module.am
include transport/fabric/module.am
include transport/link/module.am
include mpi/core/module.am
include mpi/datatype/module.am
include mpi/p2p/module.am
include mpi/coll/module.am
include mpi/comm/module.am
include mpi/rma/module.am
include mpi/io/module.am
include mpi/lab/module.am
include mpi/init/module.am
include mpi/fortran/module.am
include tools/mpiexec/module.am
include tools/bench/module.am
include tools/heap/module.am
include tools/explore/module.am
include tools/info/module.am
include tools/wrappers/module.am
include test/module.am
