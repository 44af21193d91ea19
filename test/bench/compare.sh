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
END
diff <("$TEST_TMP/built" --list) <(oriel-bench --list)
