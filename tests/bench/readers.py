"""How fast text and JSON formats are read, beside counting their lines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import partial
from typing import TextIO

import make_call_graphs
import make_firefox
import make_stack_text
import make_trace_events
import workloads
from measure import Case, Other, Shell, time_command

BYTES_PER_SIZE = 10_000_000
WC_RUNS = 25  # it is over so soon that a few runs mostly show the machine's noise

# By a name for the table: what writes a seeded, realistic file of about so many bytes.
# Each is in a module make_NAME.py of its own.
MAKERS: dict[str, Callable[[TextIO, int], None]] = {
    "callgrind from Xdebug": make_call_graphs.xdebug,
    "Firefox Gecko": make_firefox.gecko,
    "Firefox processed": make_firefox.processed,
    **make_stack_text.MAKERS,
    "trace events with durations": make_trace_events.durations,
    "trace events with samples": make_trace_events.samples,
}


def readers(shell: Shell, size: int) -> Iterator[Case]:
    for name, make in MAKERS.items():
        path = workloads.written(
            f"{name.replace(' ', '-')}-{size}.txt", make, BYTES_PER_SIZE * size
        )
        cost = shell.time_process(":memory:", f"SELECT length(flamegraph_open('{path}'))")
        count_lines = partial(time_command, f"wc -l {path}", WC_RUNS)
        yield Case(f"{name} to packed", cost, Other("`wc -l`", count_lines))
