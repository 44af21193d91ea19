#!/usr/bin/env bash
# Meson's dependency('mpi') finds Oriel for C and C++.
# needs: meson:meson ninja-build:ninja
source test/build/common.bash
require meson ninja

cat >meson.build <<'END'
project('ring', 'c', 'cpp')
executable('ring_c', 'ring.c', dependencies: dependency('mpi', language: 'c'), install: true)
executable('ring_cxx', 'ring.cpp', dependencies: dependency('mpi', language: 'cpp'), install: true)
END
# Meson prefers an Open MPI that pkg-config knows to any wrapper.
PKG_CONFIG_LIBDIR=$PWD meson setup build --prefix="$PWD"
meson install -C build
expect_ring bin/ring_c
expect_ring bin/ring_cxx
