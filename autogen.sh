#!/bin/sh
# Makes ./configure in a checkout. A release tarball has it already.
set -e
cd "$(dirname "$0")"
mkdir -p .aux/m4
exec autoreconf --install
