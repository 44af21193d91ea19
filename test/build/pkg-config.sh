#!/usr/bin/env bash
# pkg-config's mpi, mpi-c and mpi-cxx are all that a plain compiler needs.
source test/build/common.bash

export PKG_CONFIG_PATH=$TEST_PREFIX/lib/pkgconfig
# 'make check' stages the installation, whose files name the final prefix.
flags() { pkg-config --define-variable=prefix="$TEST_PREFIX" --cflags --libs "$1"; }
expect_output "$(flags mpi-c)" flags mpi
eval "cc ring.c -o ring_c $(flags mpi-c)"
eval "c++ ring.cpp -o ring_cxx $(flags mpi-cxx)"
expect_ring ./ring_c
expect_ring ./ring_cxx
