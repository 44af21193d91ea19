#!/usr/bin/env bash
# The comparison builds oriel-bench by a recipe of its own, which must give the program that is installed.
# needs: python3:python3
set -euo pipefail
python3 -B - <<'END'
import os, sys
from pathlib import Path
sys.path.insert(0, "tools/bench")
import libraries
libraries.build("oriel", Path(os.environ["TEST_PREFIX"]), Path(), Path(os.environ["TEST_TMP"]) / "built")

# A run under --shared-heap is of the malloc case, and is held against the peers' plain run of it.
import report
heap, plain = (report.Case("node", "put", memory, 8, 2) for memory in ("heap", "malloc"))
verdict = report.judge({heap: {"Oriel": {0: 20}}, plain: {"Oriel": {0: 50}, "MPICH": {0: 100}}})[heap]
assert heap.name == "put/malloc/8" and verdict.ratio == 0.2 and verdict.missed
END
diff <("$TEST_TMP/built" --list) <(oriel-bench --list)
