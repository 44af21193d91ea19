#!/usr/bin/env bash
# CMake's find_package(MPI) finds Oriel for C and C++, and its launcher too.
# needs: cmake:cmake
source test/build/common.bash
require cmake

cat >CMakeLists.txt <<'END'
cmake_minimum_required(VERSION 3.10)
project(ring C CXX)
find_package(MPI 5.0 REQUIRED COMPONENTS C CXX)
add_executable(ring_c ring.c)
target_link_libraries(ring_c MPI::MPI_C)
add_executable(ring_cxx ring.cpp)
target_link_libraries(ring_cxx MPI::MPI_CXX)
install(TARGETS ring_c ring_cxx DESTINATION bin)
file(WRITE launcher "${MPIEXEC_EXECUTABLE} ${MPIEXEC_NUMPROC_FLAG}")
END
cmake -B build -DCMAKE_INSTALL_PREFIX="$PWD"
cmake --build build --target install
expect_output "$TEST_PREFIX/bin/mpiexec -n" cat launcher
# CMake takes its own rpath out of what it installs, so these rely on ours.
expect_ring bin/ring_c
expect_ring bin/ring_cxx
