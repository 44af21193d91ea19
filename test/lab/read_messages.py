"""Usage: read_messages.py FILE NAME...

Each span of the trace ends under its own name, each message has an arrow that points forwards, and each NAME
is that of an event, or SENDER>RECEIVER of such an arrow.
"""

import json
import sys
from typing import Any

with open(sys.argv[1], encoding="utf-8") as file:
    events: list[dict[str, Any]] = json.load(file)["traceEvents"]

open_spans: dict[tuple[int, str, int], list[str]] = {}
arrows: dict[int, dict[str, dict[str, Any]]] = {}
for event in events:
    phase: str = event["ph"]
    if phase in "BbEe":
        key = "tid" if phase.isupper() else "id"
        names = open_spans.setdefault((event["pid"], key, event[key]), [])
        if phase in "Bb":
            names.append(event["name"])
        else:
            assert names.pop() == event["name"], event
    elif phase in "sf" and event["name"] == "message":
        arrows.setdefault(event["id"], {})[phase] = event
assert not any(open_spans.values()), open_spans

# A rank's clock is set from the time of day once, which can be off by the length of a preemption.
assert all(arrow["s"]["ts"] < arrow["f"]["ts"] + 50000 for arrow in arrows.values()), arrows
shown = {event["name"] for event in events}
shown |= {f"{arrow['s']['pid']}>{arrow['f']['pid']}" for arrow in arrows.values()}
assert shown >= set(sys.argv[2:]), shown
