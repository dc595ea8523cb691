"""From a recording to folded stacks and to a picture, each in a new process."""

from __future__ import annotations

from collections.abc import Iterator

import workloads
from measure import Case, Cost, Other, Shell, require, time_command


def _inferno(command: str, name: str = "inferno") -> Other:
    def measure() -> float:
        require("inferno-collapse-perf", "inferno-flamegraph")
        return time_command(f"{command} > theirs.out")

    return Other(name, measure)


def _convert(shell: Shell, path: str, writer: str) -> Cost:
    sql = f"SELECT writefile('ours.out', {writer}(flamegraph_open('{path}')))"
    return shell.time_process(":memory:", sql)


def _from_text(shell: Shell, path: str) -> Iterator[Case]:
    cost = _convert(shell, path, "flamegraph_folded")
    yield Case("perf text to folded", cost, _inferno(f"inferno-collapse-perf {path}"))
    for kind, reader in ("packed", "flamegraph_open"), ("pprof", "flamegraph_read"):
        cost = shell.time_process(":memory:", f"SELECT length({reader}('{path}'))")
        yield Case(f"perf text to {kind}", cost)
    # Both sides draw the same file, which has the thread as the root as inferno writes it.
    folded = f"flamegraph_folded(flamegraph_open('{path}'), json_object('group_by', 'thread'))"
    shell.time_process(":memory:", f"SELECT writefile('stacks.folded', {folded})", runs=1)
    cost = _convert(shell, "stacks.folded", "flamegraph_svg")
    yield Case("its folded stacks to SVG", cost, _inferno("inferno-flamegraph stacks.folded"))


def text(shell: Shell, size: int) -> Iterator[Case]:
    return _from_text(shell, workloads.perf_text(size))


def real(shell: Shell, size: int) -> Iterator[Case]:
    path = workloads.go_recording(size)
    pipeline = f"{workloads.perf_script(path)} | inferno-collapse-perf | inferno-flamegraph"
    cost = _convert(shell, path, "flamegraph_svg")
    yield Case("perf.data to SVG", cost, _inferno(pipeline, "`perf script` and inferno"))
    yield from _from_text(shell, workloads.go_text(size))
