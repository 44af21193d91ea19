#!/usr/bin/env bash
# configure refuses the last PMIx that lacks what the code calls, and takes the first that has it.
source test/build/common.bash

# A copy, since Autoconf will not build elsewhere from a tree that is configured in place.
mkdir -p source/include modules
cp -RL "$source_tree"/{configure,Makefile.in,.aux} source
touch source/include/mpi.h

configure_with() {
    printf '%s\n' 'Name: pmix' 'Description: a stand-in' "Version: $1" >modules/pmix.pc
    PKG_CONFIG_PATH=$PWD/modules:${PKG_CONFIG_PATH:-} source/configure --quiet --cache-file=cache --no-create
}

expect_refusal $'missing or too old:\n  pmix >= 4.1.3 (Debian: libpmix-dev)' configure_with 4.1.2
configure_with 4.1.3 || fail 'PMIx 4.1.3 is refused'
