#!/usr/bin/env bash
# Every installed program has --help, --version and a man page; oriel-info agrees with docs/supported.md.
# needs: man-db:man
source test/build/common.bash
version=$(mpicc --showme:version | grep -oE '[0-9]+\.[0-9]+\.[0-9]+')

# 'make check' stages the installation, so the rpath of its MPI programs leads nowhere yet.
export LD_LIBRARY_PATH=$TEST_PREFIX/lib
for path in "$TEST_PREFIX"/bin/*; do
    program=${path##*/}
    [[ $program != mpif* || -e $TEST_PREFIX/include/mpif.h ]] || continue
    "$program" --help | grep -i '^usage: ' >/dev/null || fail "$program has no --help"
    "$program" --version | grep -E "Oriel.* $version" >/dev/null || fail "$program has no --version"
    [[ -s $TEST_PREFIX/share/man/man1/$program.1 ]] || fail "$program has no man page"
    command -v man >/dev/null || continue
    man --warnings -M "$TEST_PREFIX/share/man" "$program" 2>warnings | grep SYNOPSIS >/dev/null
    ! grep troff warnings || fail "the man page of $program is malformed"
done

ORIEL_NODE_SIZE=3 oriel-info >info
for text in "Oriel $version" ' Core' tcp 'ORIEL_NODE_SIZE=3 (default: 0)'; do
    grep -qF "$text" info || fail "oriel-info does not say '$text'"
done
expect_refusal --help oriel-info --colour
expect_refusal "'extra' is not an option" oriel-info extra

[[ -z $(oriel-info --unbuilt) ]] || fail "oriel-info --unbuilt prints something"
