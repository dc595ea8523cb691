"""The Firefox Profiler's two forms: a browser's threads, and samply's."""

from __future__ import annotations

import json
import random
from collections.abc import Callable
from typing import Any, TextIO

FRAMES, SAMPLES = 4000, 50_000
Thread = dict[str, Any]


def _columns(rng: random.Random) -> tuple[list[int | None], list[int], list[int], list[float]]:
    """Each stack's prefix and frame, and each sample's stack and time.

    From one sample to the next some calls return and others begin. As profilers do, this numbers
    a stack when it first comes up.
    """
    rows: dict[tuple[int | None, int], int] = {(None, 0): 0}
    path, stacks = [(0, 0)], []
    for _ in range(SAMPLES):
        del path[max(1, len(path) - int(rng.expovariate(0.2))) :]
        while rng.random() * 40 > len(path) + 8:
            row, frame = path[-1]
            callee = (frame * 31 + 1 + int(rng.expovariate(1.7))) % FRAMES
            path.append((rows.setdefault((row, callee), len(rows)), callee))
        stacks.append(path[-1][0])
    times = [round(row + rng.random(), 6) for row in range(SAMPLES)]
    return [prefix for prefix, _ in rows], [frame for _, frame in rows], stacks, times


def _gecko_thread(rng: random.Random) -> Thread:
    def table(names: str, rows: list[Any]) -> dict[str, Any]:
        return {"schema": {name: at for at, name in enumerate(names.split())}, "data": rows}

    prefixes, frames, stacks, times = _columns(rng)
    samples = [
        [stack, time, rng.random(), rng.randrange(1000)] for stack, time in zip(stacks, times)
    ]
    return {
        "samples": table("stack time eventDelay threadCPUDelta", samples),
        "stackTable": table("prefix frame", list(zip(prefixes, frames))),
        "frameTable": table("location relevantForJS", [[row, False] for row in range(FRAMES)]),
        "stringTable": [
            f"step{n} (https://example.org/part{n % 90}.js:{n}:9)" for n in range(FRAMES)
        ],
    }


def _processed_thread(rng: random.Random) -> Thread:
    prefixes, frames, stacks, times = _columns(rng)
    rows = list(range(FRAMES))
    return {
        "frameTable": {"func": rows, "address": [-1] * FRAMES, "line": rows},
        "funcTable": {"name": rows, "resource": [-1] * FRAMES, "isJS": [False] * FRAMES},
        "samples": {
            "stack": stacks,
            "time": times,
            "weight": [1] * SAMPLES,
            "threadCPUDelta": [rng.randrange(1000) for _ in stacks],
        },
        "stackTable": {"prefix": prefixes, "frame": frames},
        "stringArray": [f"shop::orders::part{n % 90}::Handler::step{n}" for n in rows],
    }


def _write(
    out: TextIO, size: int, meta: dict[str, int], make: Callable[[random.Random], Thread]
) -> None:
    """The threads run the same code, as those of a pool do."""
    units = {"sampleUnits": {"time": "ms", "threadCPUDelta": "µs"}}
    members = json.dumps(make(random.Random(1)), separators=(",", ":"))[1:]
    out.write(f'{{"meta":{json.dumps(meta | units)},"libs":[],"threads":[')
    for tid in range(max(1, size // len(members))):
        out.write(f'{"," if tid else ""}{{"name":"worker","pid":70,"tid":{70 + tid},{members}')
    out.write("]}")


def gecko(out: TextIO, size: int) -> None:
    _write(out, size, {"version": 32, "stackwalk": 1}, _gecko_thread)


def processed(out: TextIO, size: int) -> None:
    _write(out, size, {"version": 24, "preprocessedProfileVersion": 49}, _processed_thread)
