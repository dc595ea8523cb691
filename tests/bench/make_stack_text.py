"""Large texts of bpftrace, DTrace, jstack, macOS sample and perf report."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Iterator
from typing import TextIO

FUNCTIONS, CALLEES, DISTINCT_STACKS = 5000, 3, 20_000


def stacks() -> Iterator[list[int]]:
    """Walks in one call graph, root first, of which some come far more often than others."""
    rng = random.Random(1)
    callees = [rng.choices(range(FUNCTIONS), k=CALLEES) for _ in range(FUNCTIONS)]
    known = []
    for _ in range(DISTINCT_STACKS):
        stack = [0]
        for _ in range(rng.randint(8, 40)):
            stack.append(rng.choices(callees[stack[-1]], weights=(16, 3, 1))[0])
        known.append(stack)
    while True:
        yield known[int(DISTINCT_STACKS * rng.random() ** 2)]


def maker(
    title: str, entry: Callable[[list[int]], str], end: str = ""
) -> Callable[[TextIO, int], None]:
    def make(out: TextIO, size: int) -> None:
        written = out.write(title)
        for stack in stacks():
            written += out.write(entry(stack))
            if written >= size:
                break
        out.write(end)

    return make


def bpftrace_entry(stack: list[int]) -> str:
    frames = "".join(f"    shop::Cart::step_{n}+{n % 300}\n" for n in reversed(stack))
    return f"@[\n{frames}, shop]: {len(stack)}\n"


def bpftrace_json_entry(stack: list[int]) -> str:
    frames = "".join(f"    shop::Cart::step_{n}+{n % 300}\n" for n in reversed(stack))
    key = json.dumps(f"\n{frames},shop")
    return f"{key}: {len(stack)}, "


def dtrace_entry(stack: list[int]) -> str:
    frames = "".join(f"{'':14}shop`cart_step_{n}+{n % 300:#x}\n" for n in reversed(stack))
    return f"\n{frames}{len(stack):17}\n"


def jstack_entry(stack: list[int]) -> str:
    tid = stack[-1] % 200
    frames = "".join(f"\tat com.shop.Cart{n}.step(Cart{n}.java:{n % 300})\n" for n in stack[::-1])
    header = f'"pool-{tid}" #{tid} prio=5 os_prio=0 tid=0x00007f0000001000 nid={tid:#x} runnable'
    return f"\n{header}\n   java.lang.Thread.State: RUNNABLE\n{frames}"


def sample_entry(stack: list[int]) -> str:
    frames = "".join(
        f"    + {'  ' * depth}9 step_{n}  (in shop) + {n % 300}  [{0x100000000 + 64 * n:#x}]\n"
        for depth, n in enumerate(stack)
    )
    return f"    9 Thread_{stack[-1]}\n{frames}"


def report_entry(stack: list[int]) -> str:
    return f"{len(stack)} {';'.join(f'shop::Cart::step_{n}' for n in stack)}\n"


MAKERS = {
    "bpftrace": maker("Attaching 1 probe...\n", bpftrace_entry),
    "bpftrace JSON": maker('{"type": "map", "data": {"@": {', bpftrace_json_entry, '",shop": 1}}}'),
    "DTrace": maker("", dtrace_entry),
    "jstack": maker("Full thread dump OpenJDK 64-Bit Server VM (17 mixed mode):\n", jstack_entry),
    "macOS sample": maker("Call graph:\n", sample_entry, "\nTotal number in stack:\n"),
    "perf report": maker("   100.00%  shop\n", report_entry),
}
