"""Times the extension beside its peers, and prints the tables of docs/performance.md.

    bench.py EXTENSION WORK_DIR [SECTION ...]

query, tree, trace   beside trace_processor, which is estimated unless TRACE_PROCESSOR names one
views, chart         our own functions on that recording, and its flame chart
time                 timelines and spikes on that recording, beside flamegraph_top
explorer             its HTML page, in Chromium beside speedscope
text, real           beside inferno on PATH; `real` records a Go build with perf
command              sqlite-flamegraph on that recording, beside the sqlite3 shell
readers              other text and JSON formats, beside `wc -l`
library              that recording as 200 profiles, beside `go tool pprof`
jfr                  recordings of two Java programs, beside async-profiler's converter
heaps                heap dumps of a Java and a Node program, beside `gzip -1`
dump_tables          that Java dump in the tables: its import, retainers and recipes
runs                 change points in 10,000 runs, beside the top of each
values, imports      10,000 small profiles, packed in a table and imported

Workloads are made in WORK_DIR on first use. Growth compares with a tenth of the size.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import beside_inferno
import beside_jfr_converter
import beside_perfetto
import beside_speedscope
import command
import dump_tables
import heaps
import libraries
import over_time
import readers
import runs
from measure import Case, Shell, Unavailable
from workloads import FULL, TENTH


class Section(NamedTuple):
    title: str
    cases: Callable[[Shell, int], Iterator[Case]]
    # Beside a peer the ratio says how much better we are. Beside our own work, how much dearer.
    has_peer: bool = True


SECTIONS = {
    "query": Section("`experimental_flamegraph`", beside_perfetto.query),
    "tree": Section("Views of a tree table", beside_perfetto.tree),
    "trace": Section("Reading a Perfetto trace", beside_perfetto.trace),
    "views": Section("Later calls on a packed trace", beside_perfetto.views, has_peer=False),
    "chart": Section("Flame charts of that trace", beside_perfetto.chart, has_peer=False),
    "time": Section("Questions about time", over_time.time, has_peer=False),
    "explorer": Section("The explorer", beside_speedscope.explorer),
    "text": Section("Generated perf text", beside_inferno.text),
    "real": Section("A recording of a Go build", beside_inferno.real),
    "command": Section("The command", command.command, has_peer=False),
    "readers": Section("Reading text and JSON", readers.readers, has_peer=False),
    "jfr": Section("JFR recordings", beside_jfr_converter.jfr),
    "heaps": Section("Heap dumps of 5 million objects", heaps.heaps, has_peer=False),
    "dump_tables": Section("The Java dump in the tables", dump_tables.dump_tables, has_peer=False),
    "library": Section("That recording as 200 profiles", libraries.library),
    "values": Section("10,000 packed profiles in a table", libraries.values),
    "runs": Section("10,000 packed runs of 1,000 functions", runs.runs, has_peer=False),
    "imports": Section("One among 10,000 imports", libraries.imports, has_peer=False),
}


def figure(number: float) -> str:
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def amount(number: float, unit: str) -> str:
    if unit == "bytes":
        return f"{figure(number / 1e6)} MB"
    return f"{figure(number)} s" if number >= 1 else f"{figure(number * 1000)} ms"


def row(case: Case, tenth: Case, has_peer: bool) -> dict[str, str]:
    ours = case.cost
    other = ratio = memory = ""
    growth = f"{ours.amount / tenth.cost.amount:.1f}x"
    if ours.peak_bytes:
        memory = amount(ours.peak_bytes, "bytes")
        growth += f", {ours.peak_bytes / tenth.cost.peak_bytes:.1f}x"
    if case.other:
        try:
            theirs = case.other.measure()
        except Unavailable as reason:
            other = f"{case.other.name}: {reason}"
        else:
            note = " (estimated)" if case.other.is_estimated else ""
            other = f"{case.other.name}: {amount(theirs, ours.unit)}{note}"
            ratio = f"{theirs / ours.amount if has_peer else ours.amount / theirs:.1f}x{note}"
    return {
        "work": case.name,
        "ours": amount(ours.amount, ours.unit),
        "peak memory": memory,
        "peer" if has_peer else "beside": other,
        "better by" if has_peer else "cost against that": ratio,
        "growth of time, memory": growth,
    }


def print_table(shell: Shell, section: Section) -> None:
    tenths = list(section.cases(shell, TENTH))
    # Cases come one at a time, so each peer runs right after our side, on a machine in one state.
    rows = [row(c, t, section.has_peer) for c, t in zip(section.cases(shell, FULL), tenths)]
    columns = [column for column in rows[0] if any(cells[column] for cells in rows)]
    print(f"### {section.title}\n\n| {' | '.join(columns)} |\n{'|---' * len(columns)}|")
    for cells in rows:
        print(f"| {' | '.join(cells[column] for column in columns)} |")
    print(flush=True)


def main(arguments: list[str]) -> None:
    if len(arguments) < 2 or not set(arguments[2:]) <= set(SECTIONS):
        sys.exit(__doc__)
    extension, folder, *chosen = arguments
    shell = Shell(Path(extension).resolve())
    Path(folder).mkdir(parents=True, exist_ok=True)
    os.chdir(folder)
    for name in chosen or SECTIONS:
        try:
            print_table(shell, SECTIONS[name])
        except Unavailable as reason:
            print(f"### {SECTIONS[name].title}\n\nNot run: {reason}.\n", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
