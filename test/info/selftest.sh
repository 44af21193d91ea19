#!/usr/bin/env bash
# oriel-info --selftest passes on each path, says what it covered, and finds the faults of faults.c.
# seconds: 120
. test/launch/common.sh

mapfile -t sources < <(find "$top/tools/info/selftest" -name '*.c' ! -name setup.c)
mpicc -D_GNU_SOURCE -pthread -I"$top" "${sources[@]}" "$top/test/info/faults.c" -o faults || exit

# These two mostly sleep. A round of the slow one takes a second, so not all fit.
mpiexec -n 3 ./faults hang $((10 * slow)) >/dev/null 2>hung &
hanging=$!
ORIEL_NODE_SIZE=3 mpiexec -n $((6 * slow)) ./faults slow $((10 * slow)) >partial 2>&1 &
slowed=$!

# passes PATTERN COMMAND...
passes() {
    run "${@:2}" oriel-info --selftest
    matches "$status $err $out" "^0  Self-test of Oriel .*PMIx.*$1.*PASSED after"
}

number='[0-9]+\.[0-9]+'
speeds="put of 8 bytes +$number us +$number us +from rank [0-9] on $here to rank .*get of 1 MiB +$number MB/s"
passes "libfabric is not loaded.*$here: 1 rank from 0, ulimit -l .* 1 of 1 ordered pairs of ranks" env
passes " 9 of 9 ordered pairs of ranks.*within a node.*$speeds" mpiexec -n 3
# It relies on nothing beyond the standard, so what it reports is a fault.
run mpiexec --weak=1 --separate -n 2 oriel-info --selftest
same "$status $err" '0 mpiexec: weak mode, seed 1'
passes "libfabric [0-9]+\.[0-9]+, provider .*in Oriel's messages.*adapter .*ORIEL_NODE_SIZE=1.* 6 of 6 .* 9 of 9 " \
    env ORIEL_NODE_SIZE=1 mpiexec -n 3
passes " 6 of 6 ordered pairs of nodes.* 25 of 25 .*in 2 of 3 nodes.*$speeds.*by 3 of 3 pairs of nodes.*$speeds" \
    env ORIEL_NODE_SIZE=2 mpiexec -n 5
passes "in the provider.*FI_CXI_COLL_MCAST_TOKEN is set.* 16 of 16 " \
    env ORIEL_NODE_SIZE=2 ORIEL_FABRIC_DIRECT=1 FI_CXI_COLL_MCAST_TOKEN=hidden mpiexec -n 4
[[ $out != *hidden* ]] || complain "the report gives a credential away"

# finds FAULT PATTERN
finds() {
    run mpiexec -n 3 ./faults "$1" 60
    matches "$status $out" '^1 .*FAILED'
    matches "$err" "oriel-info: FAILED: $2"
}

pair="allocated memory, from rank 1 on $here to rank 2 on $here"
group="allocated memory, from rank 0 on $here and 2 others to rank 2 on $here"
bytes='expected 0x.., found 0x..' numbers='expected [0-9]+, found [0-9]+'
finds put "put, $pair: byte 4098 of 4099 bytes from offset [0-9]+ to [0-9]+: $bytes"
finds get "get, $pair: byte [0-2] of the gap after 13 bytes .*: $bytes"
finds message "message, $pair: byte 65535 of 65536 bytes .*: $bytes"
finds flush "put, flush, flag, $pair: byte [0-9]+ of the 40000 bytes before the flag: $bytes"
finds unlock "put, unlock, flag, $pair: byte [0-9]+ of the 40000 bytes before the flag: $bytes"
finds order "order of short and long accumulates, $pair: what update 3 fetched: expected 2, found 1"
finds sum "short and long accumulates of double, $group: element 0: $numbers"
finds fetch "fetch-and-op, $group: the sum of the values fetched: $numbers"
finds swap "compare-and-swap, $group: element 0: $numbers"
finds lock "exclusive lock, .*: element 0: $numbers"

wait $hanging
matches "$? $(<hung)" "^1 oriel-info: FAILED: get, $pair: it hangs; rank 1 has waited"
wait $slowed
matches "$? $(<partial)" '^0 .* ([0-9]+) of ([0-9]+) ordered pairs of nodes.*at least [0-9]+ of .*time ran out.*PASSED'
same "${BASH_REMATCH[1]:-}" "${BASH_REMATCH[2]:-}"

for seconds in 4 x 60s ''; do
    refuses 2 "--selftest takes from 5 to .* not '$seconds'" oriel-info --selftest="$seconds"
done
refuses 2 'no other option' oriel-info --selftest --build
