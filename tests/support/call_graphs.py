"""Call graphs as callgrind and cProfile would record them, from known stacks."""

from __future__ import annotations

import marshal
import random
from collections import Counter
from dataclasses import dataclass, field


@dataclass
class Run:
    """What the profilers count. A call's cost includes its callees'."""

    own: Counter[str] = field(default_factory=Counter)
    cumulative: Counter[str] = field(default_factory=Counter)
    calls: Counter[str] = field(default_factory=Counter)
    call_counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    call_costs: Counter[tuple[str, str]] = field(default_factory=Counter)
    outermost_call_costs: Counter[tuple[str, str]] = field(default_factory=Counter)


def run_of(stacks: dict[tuple[str, ...], int]) -> Run:
    """Each distinct start of a stack is one call."""
    run = Run()
    for stack, cost in stacks.items():
        run.own[stack[-1]] += cost
        for name in dict.fromkeys(stack):
            run.cumulative[name] += cost
        for call, times in Counter(zip(stack, stack[1:])).items():
            run.call_costs[call] += times * cost
            run.outermost_call_costs[call] += cost
    for path in sorted({stack[: n + 1] for stack in stacks for n in range(len(stack))}):
        run.calls[path[-1]] += 1
        if len(path) > 1:
            run.call_counts[path[-2], path[-1]] += 1
    return run


def callgrind(run: Run) -> bytes:
    bodies = {name: [f"fn={name}", f"1 {run.own[name]}"] for name in run.calls}
    for (caller, callee), cost in run.call_costs.items():
        count = run.call_counts[caller, callee]
        bodies[caller] += [f"cfn={callee}", f"calls={count} 1", f"2 {cost}"]
    return "\n".join(["events: Ir", *(line for b in bodies.values() for line in b), ""]).encode()


def pstats(run: Run, version: int = marshal.version) -> bytes:
    keys = {name: ("app.py", 1, name) for name in run.calls}
    stats = {
        keys[name]: (calls, calls, run.own[name] / 1e9, run.cumulative[name] / 1e9, {})
        for name, calls in run.calls.items()
    }
    for (caller, callee), cost in run.outermost_call_costs.items():
        count = run.call_counts[caller, callee]
        stats[keys[callee]][4][keys[caller]] = (count, count, 0.0, cost / 1e9)
    return marshal.dumps(stats, version)


def random_stacks(seed: int, recursion: str) -> dict[tuple[str, ...], int]:
    """Walks over a random graph, whose recursion is "none", "direct" or "mutual"."""
    rng = random.Random(seed)
    count = rng.choice([2, 4, 8, 30, 120])
    backwards = rng.choice([0.03, 0.2, 1]) if recursion == "mutual" else 0
    callees = []
    for caller in range(count):
        chosen = rng.choices(range(count), k=rng.randint(1, 8))
        callees.append([n for n in chosen if n > caller or rng.random() < backwards])
        if recursion != "none" and rng.random() < 0.3:
            callees[-1].append(caller)
    roots = [0, *rng.choices(range(count), k=rng.randint(0, 2))]
    digits = rng.choice([1, 4, 11])
    stacks: Counter[tuple[str, ...]] = Counter()
    for _ in range(rng.choice([3, 30, 400])):
        path = [rng.choice(roots)]
        while callees[path[-1]] and rng.random() < 0.88:
            path.append(rng.choice(callees[path[-1]]))
        stacks[tuple(f"f{n}" for n in path)] += int(10 ** rng.uniform(0, digits))
    return dict(stacks)


CALLGRIND = b"""\
# callgrind format
version: 1
creator: callgrind-3.19.0
pid: 7
cmd:  ./bin/app --fast
thread: 2
positions: instr line
events: Ir Dr

ob=(1) /bin/app
fl=(1) app.c
fn=(1) main
0x10 10 5 1
cfn=(2) parse
calls=1 0x40 20
+4 +1 60 6
jcnd=1/2 +8 +2
* *
cob=(2) /lib/libc.so.6
cfi=(2) ???
cfn=(3) memcpy
calls=2 0x900 0
+8 +2 10 4

fn=(2)
0x40 20 25
fi=(3) util.h
+2 -17 5
fe=(1)
cob=(2)
cfi=(2)
cfn=(3)
calls=3 0x900 0
+2 21 30 6

ob=(2)
fl=(2)
fn=(3)
0x900 0 40 10

totals: 75 11
"""
# An interpreter's: `eval` and `call` call each other.
RECURSIVE = {
    ("main", "eval"): 20,
    ("main", "eval", "call"): 10,
    ("main", "eval", "call", "eval"): 30,
    ("main", "eval", "call", "eval", "add"): 40,
}
PSTATS = pstats(run_of(RECURSIVE), version=2)
