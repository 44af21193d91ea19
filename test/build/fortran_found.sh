#!/usr/bin/env bash
# pkg-config, CMake, Meson and Autoconf find Oriel for Fortran, and CMake all three bindings.
# needs: cmake:cmake meson:meson ninja-build:ninja autoconf:autoconf automake:aclocal
# needs: autoconf-archive:/usr/share/aclocal/ax_mpi.m4
# seconds: 120
source test/build/common.bash
require_fortran

flags=$(PKG_CONFIG_PATH=$TEST_PREFIX/lib/pkgconfig pkg-config --define-variable=prefix="$TEST_PREFIX" --cflags --libs mpi-fort)
eval "gfortran ring.f90 -o ring $flags"
expect_ring ./ring

require cmake meson ninja autoconf aclocal
cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.10)
project(ring Fortran)
find_package(MPI 5.0 REQUIRED)
add_executable(ring ring.f90)
target_link_libraries(ring MPI::MPI_Fortran)
file(WRITE bindings "${MPI_Fortran_HAVE_F77_HEADER} ${MPI_Fortran_HAVE_F90_MODULE} ${MPI_Fortran_HAVE_F08_MODULE}")
END
cmake -B by_cmake
cmake --build by_cmake
expect_output 'TRUE TRUE TRUE' cat bindings
expect_ring by_cmake/ring

cat >meson.build <<'END'
project('ring', 'fortran')
executable('ring', 'ring.f90', dependencies: dependency('mpi', language: 'fortran'))
END
PKG_CONFIG_LIBDIR=$PWD meson setup by_meson
ninja -C by_meson
expect_ring by_meson/ring

[[ -e $(aclocal --print-ac-dir)/ax_mpi.m4 ]] || { echo "the Autoconf Archive is not installed" && exit 77; }
cat >configure.ac <<'END'
AC_INIT([ring], [1])
AC_LANG([Fortran])
AX_MPI([], [AC_MSG_ERROR([no MPI for Fortran])])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
END
echo 'all: ; @MPIFC@ ring.f90 -o by_autoconf @MPILIBS@' >Makefile.in
aclocal
autoconf
./configure
make
expect_ring ./by_autoconf
