"""Large files in callgrind's format."""

from __future__ import annotations

import random
from typing import TextIO


def xdebug(out: TextIO, size: int) -> None:
    """As Xdebug writes: a record for every call, when it returns."""
    rng = random.Random(1)
    count = 3000
    callees = [
        [n + 1 + int(rng.expovariate(1 / 300)) for _ in range(rng.randint(1, 6))]
        for n in range(count)
    ]
    named: set[str] = set()
    written = out.write(
        "version: 1\ncreator: xdebug 3.2.0 (PHP 8.2.7)\ncmd: /srv/index.php\npart: 1\n"
        "positions: line\n\nevents: Time_(10ns) Memory_(bytes)\n\n"
    )

    def name(kind: str, number: int, text: str) -> str:
        is_new = f"{kind}{number}" not in named
        named.add(f"{kind}{number}")
        return f"({number}) {text}" if is_new else f"({number})"

    def call(function: int) -> tuple[int, int]:
        nonlocal written
        time, memory = rng.randint(5, 900), rng.choice([0, 0, 32, 376])
        line = function % 10 * 30 + 1
        costs = f"{line} {time} {memory}\n"
        for place, callee in enumerate(callees[function], 1):
            if callee < count and written < size and rng.random() < 0.5:
                spent = call(callee)
                time, memory = time + spent[0], memory + spent[1]
                costs += f"cfl=({callee // 10})\ncfn=({callee})\ncalls=1 0 0\n"
                costs += f"{line + place} {spent[0]} {spent[1]}\n"
        file = name("fl", function // 10, f"/srv/src/Service{function // 10}.php")
        own = name("fn", function, f"App\\Service{function // 10}->handle{function}")
        written += out.write(f"fl={file}\nfn={own}\n{costs}\n")
        return time, memory

    while written < size:
        call(rng.randrange(20))
    out.write("summary: 0 0\n")
