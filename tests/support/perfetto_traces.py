"""Builds Perfetto traces, packet by packet."""

from wire import message

FTRACE, PROCESS_TREE, SNAPSHOT, TIMESTAMP, SEQUENCE, INTERNED, FLAGS = 1, 2, 6, 8, 10, 12, 13
PROFILE, DROPPED, PACKAGES, DEFLATED, HEAP_GRAPH, CLOCK, DEFAULTS, TRACK = (
    37,
    42,
    47,
    50,
    56,
    58,
    59,
    60,
)
SYMBOLS, DEOBFUSCATION, PERF_SAMPLE, ZSTD, STACK_SAMPLE = 61, 64, 66, 133, 135
CLEARED, NEEDS_STATE = 1, 2
MONOTONIC, MONOTONIC_COARSE, BOOTTIME = 3, 4, 6
BUILD_ID = b"\xab\x01"


def trace(*packets):
    return message({1: list(packets)})


def tables(*callstacks, path="lib/a.so", line=None):
    """InternedData for these stacks. Ids count from 1; a frame's address is 16 times its id."""
    ids = {name: id_ for id_, name in enumerate(dict.fromkeys(f for s in callstacks for f in s), 1)}
    parts = path.split("/")
    return {
        16: {1: 1, 2: BUILD_ID},
        17: [{1: id_, 2: part} for id_, part in enumerate(parts, 1)],
        19: {1: 1, 2: 1, 4: 0x1000, 5: 0x9000, 7: list(range(1, len(parts) + 1))},
        5: [{1: id_, 2: name} for name, id_ in ids.items()],
        6: [{1: id_, 2: id_, 3: 1, 4: 16 * id_, 6: line} for id_ in ids.values()],
        7: [{1: id_, 2: [ids[f] for f in stack]} for id_, stack in enumerate(callstacks, 1)],
    }


def start(*callstacks, sequence=1, **options):
    return {SEQUENCE: sequence, FLAGS: CLEARED, INTERNED: tables(*callstacks, **options)}


def sample(callstack=1, ts=1, pid=10, tid=11, cpu=0, sequence=1, clock=None):
    body = {1: cpu, 2: pid, 3: tid, 4: callstack}
    return {TIMESTAMP: ts, CLOCK: clock, SEQUENCE: sequence, FLAGS: NEEDS_STATE, PERF_SAMPLE: body}


def totals(callstack, allocated, allocations, freed=0, frees=0):
    return {1: callstack, 2: allocated, 3: freed, 5: allocations, 6: frees}


def dump(ts, *samples, heap="libc.malloc", pid=10, continued=None, extra=None):
    body = {1: pid, 9: ts, 11: heap, 2: list(samples), **(extra or {})}
    return {SEQUENCE: 1, PROFILE: {5: body, 6: continued}}


def snapshot(readings):
    return {SNAPSHOT: {1: [{1: clock, 2: ts} for clock, ts in readings.items()]}}


def proguard(*methods):
    return {DEOBFUSCATION: {1: "com.app", 3: {1: "a", 2: "com.Real", 4: list(methods)}}}
