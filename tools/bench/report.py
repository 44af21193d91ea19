"""Turns samples into ratios against the best peer, and those into a Markdown page and an SVG plot."""

import math
from collections import defaultdict
from dataclasses import dataclass
from html import escape
from statistics import geometric_mean, median
from typing import NamedTuple

from libraries import ORIEL

PATH_TITLES = {"node": "One node", "tcp": "libfabric over TCP on loopback"}
MEMORY_TITLES = {"allocated": "allocated", "alloc_mem": "MPI_Alloc_mem", "malloc": "malloc", "dynamic": "dynamic"}
# Oriel's run of a malloc case under mpiexec --shared-heap.
MEMORY_TITLES["heap"] = "malloc, --shared-heap"
COLOURS = {"allocated": "#0072b2", "alloc_mem": "#009e73", "malloc": "#d55e00", "dynamic": "#cc79a7", "none": "#555"}
COLOURS["heap"] = "#e69f00"
TITLES = {
    ("put", 8): "8-byte put",
    ("fortran-put", 8): "8-byte put, Fortran",
    ("get", 8): "8-byte get",
    ("accumulate", 8): "8-byte accumulate",
    ("fetch-and-op", 8): "Fetch-and-op",
    ("compare-and-swap", 8): "Compare-and-swap",
    ("64-puts", 512): "64 puts, one flush",
    ("lock", 8): "Lock, put, unlock",
    ("put", 1 << 20): "1 MiB put",
    ("sum", 65536): "Sum of 8,192 doubles",
    ("strided", 8192): "1,024 strided doubles",
    ("fence", 8): "Put and fence",
    ("pscw", 8): "Start, put, complete",
    ("32-gets", 256): "32 gets, one flush",
    ("32-puts", 256): "32 puts, one flush",
    ("32-updates", 256): "32 updates, one flush",
    ("put-stream", 16 << 10): "16 puts of 1 KiB",
    ("put-stream", 256 << 10): "16 puts of 16 KiB",
    ("put-stream", 4 << 20): "16 puts of 256 KiB",
    ("get-stream", 16 << 10): "16 gets of 1 KiB",
    ("get-stream", 256 << 10): "16 gets of 16 KiB",
    ("get-stream", 4 << 20): "16 gets of 256 KiB",
    ("tile-sum", 8192): "Sum through a new type",
    ("atomic-get", 4096): "4 KiB atomic get",
    ("lock-in-barrier", 8): "Lock beside a barrier",
    ("first-get", 8): "Get after the target left MPI",
    ("threaded", 1): "Fetch-and-op, one thread",
    ("threaded", 2): "Fetch-and-op, two threads",
    ("hash-table", 65536): "Application: hash table",
    ("stencil", 65536): "Application: stencil",
    ("transpose", 65536): "Application: transpose",
    ("window", 4096): "Allocate and free a window",
    ("ping-pong", 8): "8-byte ping-pong",
    ("ping-pong", 16 << 10): "16 KiB ping-pong",
    ("ping-pong", 64 << 10): "64 KiB ping-pong",
    ("ping-pong", 256 << 10): "256 KiB ping-pong",
    ("ping-pong", 4 << 20): "4 MiB ping-pong",
    ("stream", 8): "32 messages of 8 bytes",
    ("stream", 512): "32 messages of 512 bytes",
    ("face", 32 << 10): "Exchange of a 3-D face",
    ("barrier", 8): "Barrier",
    ("allreduce", 8): "8-byte allreduce",
    ("allreduce", 1 << 10): "1 KiB allreduce",
    ("allreduce", 64 << 10): "64 KiB allreduce",
    ("allreduce", 1 << 20): "1 MiB allreduce",
    ("broadcast", 1 << 10): "1 KiB broadcast",
    ("broadcast", 64 << 10): "64 KiB broadcast",
    ("broadcast", 1 << 20): "1 MiB broadcast",
    ("alltoall", 1 << 10): "1 KiB alltoall",
    ("alltoall", 64 << 10): "64 KiB alltoall",
    ("alltoall", 1 << 20): "1 MiB alltoall",
    ("write-contiguous", 4 << 20): "Contiguous collective write",
    ("read-contiguous", 4 << 20): "Contiguous collective read",
    ("write-subarray", 4 << 20): "3-D subarray write",
    ("read-subarray", 4 << 20): "3-D subarray read",
    ("write-interleaved", 1 << 20): "64-byte interleaved write",
    ("read-interleaved", 1 << 20): "64-byte interleaved read",
    ("read-strided", 1 << 20): "Strided independent read",
    ("append", 64): "Shared-pointer append",
    ("open", 8): "Open and close a file",
    ("start-up", 0): "Start and finish a job",
    ("resident", 8): "Resident memory",
}
# The targets of small operations on allocated memory. On MPI_Alloc_mem memory each has 0.1.
SMALL = {"put": 0.6, "get": 0.5, "accumulate": 0.6, "fetch-and-op": 0.6, "compare-and-swap": 0.6, "lock": 0.7}
FILE_ROWS = {row for row, _ in TITLES if row.startswith(("write-", "read-"))} | {"append", "open"}
FILES_MEAN_TARGET = 0.7
COLLECTIVES = ("allreduce", "broadcast", "alltoall")
# The targets of messages and collectives, where they are not 1.0.
MESSAGES = {("node", "stream", 8): 0.8, ("tcp", "stream", 8): 0.4, ("tcp", "stream", 512): 0.4}
MESSAGES |= {("node", row, 1 << 10): 0.7 for row in COLLECTIVES}


class Case(NamedTuple):
    path: str
    row: str
    memory: str
    size: int
    ranks: int

    @property
    def name(self) -> str:
        return f"{self.row}/{'malloc' if self.memory == 'heap' else self.memory}/{self.size}"

    @property
    def is_headline(self) -> bool:
        return (self.row, self.size) in TITLES

    @property
    def title(self) -> str:
        title = TITLES.get((self.row, self.size), f"{self.row}, {self.size:,}")
        return title if self.ranks == 2 else f"{title}, {self.ranks} ranks"

    @property
    def rival(self) -> "Case":
        """Over TCP a peer may end a flush before the data has arrived, so a put is held against their get."""
        if self.memory == "heap":
            return self._replace(memory="malloc")
        is_small_put = self.row in ("put", "fortran-put") and self.size == 8
        return self._replace(row="get") if self.path == "tcp" and is_small_put else self

    @property
    def target(self) -> float | None:
        if not self.is_headline:
            return 1.0 if self.row in ("put", "get", "sum", "ping-pong", *COLLECTIVES) else None
        if (self.path, self.row, self.size) in MESSAGES:
            return MESSAGES[self.path, self.row, self.size]
        if self.path == "tcp":
            return 0.25 if self.row == "64-puts" else 1.0
        if self.row == "64-puts":
            return 0.1 if self.memory == "alloc_mem" else 0.5
        if self.row in SMALL and self.size == 8:
            return {"allocated": SMALL[self.row], "alloc_mem": 0.1, "heap": 0.1}.get(self.memory, 1.0)
        if self.row.startswith("32-") and self.memory == "dynamic":
            return 0.12 if self.row == "32-updates" else 0.08
        if self.row == "threaded":
            return 0.6 / self.size
        if self.row == "tile-sum" and self.memory == "allocated":
            return 0.8
        return {"lock-in-barrier": 0.7, "window": 0.25, "start-up": 0.4}.get(self.row, 1.0)


# For each case and contender, the value of each round.
Samples = dict[Case, dict[str, dict[int, float]]]


@dataclass(frozen=True)
class Verdict:
    case: Case
    best: str
    ratios: list[float]  # one for each round, sorted

    @property
    def ratio(self) -> float:
        return median(self.ratios)

    @property
    def missed(self) -> bool:
        return self.case.target is not None and round(self.ratio, 2) > self.case.target


def judge(samples: Samples) -> dict[Case, Verdict]:
    """The best peer has the least median. Oriel is held against it round by round, as the machine drifts."""
    verdicts = {}
    for case, values in samples.items():
        peers = {name: rounds for name, rounds in samples.get(case.rival, {}).items() if name != ORIEL}
        if ORIEL in values and peers:
            _, best = min((median(rounds.values()), name) for name, rounds in peers.items())
            ratios = sorted(value / peers[best][n] for n, value in values[ORIEL].items() if n in peers[best])
            if ratios:
                verdicts[case] = Verdict(case, best, ratios)
    return verdicts


def table(head: list[str], rows: list[list[str]], text_columns: int) -> list[str]:
    rule = ["---"] * text_columns + ["--:"] * (len(head) - text_columns)
    return ["| " + " | ".join(cells) + " |" for cells in (head, rule, *rows)] + [""]


def by_title(verdicts: dict[Case, Verdict], path: str) -> dict[str, dict[str, Verdict]]:
    """The headline rows of a path, each with its kinds of memory."""
    order = list(TITLES)
    chosen = [case for case in verdicts if case.path == path and case.is_headline]
    rows: dict[str, dict[str, Verdict]] = defaultdict(dict)
    for case in sorted(chosen, key=lambda case: (case.ranks, order.index((case.row, case.size)))):
        rows[case.title][case.memory] = verdicts[case]
    return rows


def rounded(ratio: float) -> str:
    return f"{ratio:.2f}" if ratio >= 0.095 else f"{ratio:.2g}"


def ratio_text(verdict: Verdict | None) -> str:
    if not verdict:
        return ""
    text = rounded(verdict.ratio)
    return (f"**{text}**" if verdict.missed else text) + (f" ({verdict.case.target})" if verdict.case.target else "")


def files_mean(verdicts: dict[Case, Verdict], path: str) -> list[str]:
    """Only all of the rows on files together have this target."""
    ratios = [v.ratio for case, v in verdicts.items() if case.path == path and case.row in FILE_ROWS]
    if len(ratios) < len(FILE_ROWS):
        return []
    mean = rounded(geometric_mean(ratios))
    text = f"**{mean}**" if float(mean) > FILES_MEAN_TARGET else mean
    return [f"The geometric mean of the rows on files is {text} ({FILES_MEAN_TARGET}).", ""]


def summary(verdicts: dict[Case, Verdict]) -> list[str]:
    lines = ["Oriel's time over the best peer's, with the target in brackets. Bold misses it.", ""]
    for path, title in PATH_TITLES.items():
        rows = by_title(verdicts, path)
        if rows:
            cells = [
                [name, *(ratio_text(row.get(memory) or (row.get("none") if i == 0 else None))
                         for i, memory in enumerate(MEMORY_TITLES))]
                for name, row in rows.items()
            ]  # fmt: skip
            lines += table([title, *MEMORY_TITLES.values()], cells, 1) + files_mean(verdicts, path)
    judged = [verdict for verdict in verdicts.values() if verdict.case.target]
    met = sum(not verdict.missed for verdict in judged)
    return [*lines, f"{met} of {len(judged)} targets are met.", ""]


def details(samples: Samples, verdicts: dict[Case, Verdict], path: str) -> list[str]:
    cases = [case for case in samples if case.path == path]
    names = list(dict.fromkeys(name for case in cases for name in samples[case]))
    rows = []
    for case in cases:
        verdict = verdicts.get(case)
        figures = [
            f"{value:,.{int(value < 100)}f}" if (value := median(samples[case].get(name, {0: 0}).values())) else ""
            for name in names
        ]
        best = verdict.best + ("'s get" if case.rival.row != case.row else "") if verdict else ""
        spread = f"{rounded(verdict.ratios[0])} to {rounded(verdict.ratios[-1])}" if verdict else ""
        rows.append([case.title, MEMORY_TITLES.get(case.memory, ""), best, *figures, ratio_text(verdict), spread])
    head = ["Row", "Memory", "Best peer", *names, "Ratio", "Rounds' range"]
    intro = [f"## {PATH_TITLES[path]}", "", "Medians of the rounds, in nanoseconds; resident memory in KiB.", ""]
    return intro + table(head, rows, 3) if rows else []


def markdown(samples: Samples, method: str, failures: list[str]) -> str:
    verdicts = judge(samples)
    lines = ["# Oriel beside other MPI libraries", "", method, "", *summary(verdicts)]
    for path in PATH_TITLES:
        lines += details(samples, verdicts, path)
    if failures:
        lines += ["## Not measured", "", *(f"- {failure}" for failure in failures), ""]
    return "\n".join(lines)


def svg(samples: Samples) -> str:
    """A panel for each path, with a dot for each kind of memory on a logarithmic axis."""
    label_width, axis_width, line, top, least, most = 200, 270, 21, 78, 0.01, 4.0
    verdicts = judge(samples)
    panels = {path: rows for path in PATH_TITLES if (rows := by_title(verdicts, path))}
    titles = list(dict.fromkeys(title for rows in panels.values() for title in rows))
    width, bottom = max(690, label_width + (axis_width + 30) * len(panels)), top + line * len(titles)
    parts = [f'<rect width="{width}" height="{bottom + 54}" fill="#fff"/>']

    def text(x: float, y: float, words: str, anchor: str = "middle", style: str = "") -> None:
        parts.append(f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}"{style}>{escape(words)}</text>')

    def dot(x: float, y: float, memory: str) -> None:
        parts.append(f'<circle cx="{x:.1f}" cy="{y:.1f}" r="3.5" fill="{COLOURS[memory]}"/>')

    def place(left: int, ratio: float) -> float:
        return left + axis_width * math.log(min(max(ratio, least), most) / least) / math.log(most / least)

    text(12, 24, "Oriel's time over the best peer's: left of 1 is faster", "start", ' font-size="15"')
    for i, title in enumerate(titles):
        if i % 2 == 0:
            parts.append(f'<rect x="6" y="{top + line * i}" width="{width - 12}" height="{line}" fill="#f3f3f3"/>')
        text(label_width - 12, top + line * i + 15, title, "end")
    for panel, (path, rows) in enumerate(panels.items()):
        left = label_width + (axis_width + 30) * panel
        text(left + axis_width / 2, top - 26, PATH_TITLES[path], style=' font-weight="bold"')
        for tick in (0.01, 0.03, 0.1, 0.3, 1, 3):
            x = place(left, tick)
            parts.append(f'<path d="M{x:.1f} {top}V{bottom}" stroke="{"#222" if tick == 1 else "#ccc"}"/>')
            text(x, top - 6, f"≤{tick}" if tick == least else f"{tick}")
        for title, row in rows.items():
            for memory, verdict in row.items():
                shift = 3 * list(MEMORY_TITLES).index(memory) - 6 if memory in MEMORY_TITLES else 0
                dot(place(left, verdict.ratio), top + line * (titles.index(title) + 0.5) + shift, memory)
    text(12, bottom + 32, "Window memory:", "start")
    for x, (memory, title) in zip((130, 220, 350, 430, 520), MEMORY_TITLES.items()):
        dot(x, bottom + 28, memory)
        text(x + 9, bottom + 32, title, "start")
    frame = f'viewBox="0 0 {width} {bottom + 54}" width="{width}" font-family="sans-serif" font-size="12" fill="#222"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *parts, "</svg>", ""])
