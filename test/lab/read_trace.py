"""Usage: read_trace.py FILE RANKS whole|cut. Holds a trace of traced.c against what that program does."""

import collections
import json
import sys

with open(sys.argv[1], encoding="utf-8") as file:
    events = json.load(file)["traceEvents"]
ranks, whole = int(sys.argv[2]), sys.argv[3] == "whole"

stacks, spans = collections.defaultdict(list), collections.defaultdict(list)
for event in events:
    lane = stacks[event["pid"], event["tid"]]
    if event["ph"] == "B":
        assert event["args"]["window"] == '"},\\\n</b>%s \u00e9\U0001fa9f!', event
        lane.append(event)
        spans[event["pid"], event["name"]].append(event)
    elif event["ph"] == "E":
        assert event["ts"] >= lane[-1]["ts"]
        lane.pop()["end"] = event["ts"]
names = {e["pid"]: e["args"]["name"] for e in events if e.get("name") == "process_name"}
assert names == {rank: f"rank {rank}" for rank in range(ranks)}, names

arrows = {phase: {e["id"]: e["pid"] for e in events if e["ph"] == phase} for phase in "sf"}
assert all(target == (arrows["s"][arrow] + 1) % ranks for arrow, target in arrows["f"].items())
for rank in range(ranks):
    (epoch,), puts = spans[rank, "fence epoch"], spans[rank, "MPI_Put"]
    assert [put["args"]["offset"] for put in puts] == list(range(0, 160, 4))
    assert all(epoch["ts"] < put["ts"] < put["end"] == epoch["end"] for put in puts)
    assert spans[rank, "MPI_Get"][0]["end"] == spans[rank, "access epoch"][0]["end"]
    assert spans[rank, "exposure epoch"][0]["end"] == spans[rank, "MPI_Win_wait"][0]["end"]
    (accumulate,) = spans[rank, "MPI_Accumulate"]
    if whole:
        assert spans[rank, "MPI_Rget"][0]["end"] < spans[rank, "MPI_Win_flush_local"][0]["ts"]
        assert accumulate["end"] == spans[rank, "shared lock epoch"][0]["end"]
    elif rank == 1:
        assert "end" not in accumulate
if whole:
    assert not any(stacks.values()) and len(arrows["s"]) == len(arrows["f"]) == 43 * ranks
