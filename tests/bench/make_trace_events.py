"""Trace events as viztracer writes them, and samples as Hermes does."""

from __future__ import annotations

import random
from typing import TextIO

FUNCTIONS = 2000


def durations(out: TextIO, size: int) -> None:
    """Four threads call functions that have a few callees each. An event is written as it ends."""
    rng = random.Random(1)
    threads: list[list[tuple[int, int]]] = [[] for _ in range(4)]
    now, tid = 5_000_000_000_000, 0
    written = out.write('{"traceEvents": [{"ph": "M", "pid": 70, "name": "process_name"}')
    while written < size:
        now += rng.randint(50, 4000)
        if rng.random() < 0.001:
            tid = rng.randrange(len(threads))
        stack = threads[tid]
        if rng.random() * 24 >= len(stack):
            caller = stack[-1][0] if stack else tid
            stack.append(((caller * 31 + 1 + int(rng.expovariate(2))) % FUNCTIONS, now))
            continue
        function, start = stack.pop()
        name = f"Handler.step_{function} (/srv/shop/app/module_{function % 90}.py:{function})"
        written += out.write(
            f', {{"pid": 70, "tid": {70 + tid}, "ts": {start / 1000:.3f}, "ph": "X", '
            f'"cat": "fee", "dur": {(now - start) / 1000:.3f}, "name": "{name}"}}'
        )
    out.write("]}")


def samples(out: TextIO, size: int) -> None:
    rng = random.Random(1)
    frames = max(2, size // 2000)
    out.write('{"traceEvents":[],"samples":[')
    for i in range(size // 100):
        out.write(
            f'{"," if i else ""}{{"cpu":"-1","name":"","ts":"{5_000_000_000 + i * 10_000}",'
            f'"pid":7512,"tid":"7695","weight":"1","sf":{rng.randint(1, frames)}}}'
        )
    out.write('],"stackFrames":{"1":{"name":"[root]","category":"root"}')
    for frame in range(2, frames + 1):
        line = rng.randrange(FUNCTIONS) * 20 + 1
        out.write(
            f',"{frame}":{{"line":"{line + 3}","column":"9","funcLine":"{line}","funcColumn":"1",'
            f'"name":"render{line}(index.bundle:{line + 3}:9)","category":"JavaScript",'
            f'"parent":{rng.randint(1, frame - 1)}}}'
        )
    out.write("}}")
