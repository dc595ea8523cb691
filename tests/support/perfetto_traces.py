"""Builds Perfetto traces, packet by packet."""

from wire import message, packed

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
TRACK_EVENT, THREAD_DESCRIPTOR, CHROME_SAMPLES, ETW, MACHINE = 11, 44, 54, 95, 98
CLOCK_SYNC = 107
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


def sample(callstack=1, ts=1, pid=10, tid=11, cpu=0, sequence=1, clock=None, extra=None):
    body = {1: cpu, 2: pid, 3: tid, 4: callstack, **(extra or {})}
    return {TIMESTAMP: ts, CLOCK: clock, SEQUENCE: sequence, FLAGS: NEEDS_STATE, PERF_SAMPLE: body}


def timebase(event, sequence=1):
    return {SEQUENCE: sequence, DEFAULTS: {12: {1: event}}}


def stack_sample(stack, fields=None, ts=1, sequence=1):
    body = {1: {2: 10, 3: 11}, 5: {1: [{1: name} for name in stack]}, **(fields or {})}
    return {TIMESTAMP: ts, SEQUENCE: sequence, STACK_SAMPLE: body}


def process(ts, *command, pid=10):
    return {TIMESTAMP: ts, PROCESS_TREE: {1: {1: pid, 3: list(command)}}}


def new_task(ts, tid, name):
    return {FTRACE: {2: {1: ts, 235: {1: tid, 2: name}}}}


def freed_task(ts, tid):
    return {FTRACE: {2: {1: ts, 240: {2: tid}}}}


def totals(callstack, allocated, allocations, freed=0, frees=0):
    return {1: callstack, 2: allocated, 3: freed, 5: allocations, 6: frees}


def dump(ts, *samples, heap="libc.malloc", pid=10, continued=None, extra=None):
    body = {1: pid, 9: ts, 11: heap, 2: list(samples), **(extra or {})}
    return {SEQUENCE: 1, PROFILE: {5: body, 6: continued}}


def snapshot(readings):
    return {SNAPSHOT: {1: [{1: clock, 2: ts} for clock, ts in readings.items()]}}


def clock_sync(*exchanges):
    """Each exchange is the boot time there, and then here."""
    readings = [[snapshot({BOOTTIME: ts})[SNAPSHOT] for ts in pair] for pair in exchanges]
    return {CLOCK_SYNC: {1: [{2: there, 3: here} for there, here in readings]}}


def of_every_profiler():
    """Two perf events, Chrome and weighted samples, on two machines and with a pid used again."""
    stacks = start("ab", "ac")
    stacks[INTERNED][19][6] = 0x200
    allocated = {2: {2: "allocated", 3: 4}, 3: {2: "objects"}}
    guest = [start("g"), process(1, "guest", "-x"), sample(ts=16), clock_sync((2, 4), (4, 6))]
    return trace(
        stacks,
        process(1, "/bin/first", "--fast"),
        sample(1, ts=10, extra={5: 1, 16: 5}),
        start("f", sequence=2),
        timebase({4: 2}, sequence=2),
        sample(ts=12, sequence=2, extra={5: 2}),
        *({**packet, MACHINE: 7} for packet in guest),
        freed_task(20, 10),
        new_task(21, 10, "second"),
        sample(2, ts=30),
        {SEQUENCE: 3, FLAGS: CLEARED, DEFAULTS: {100: allocated}},
        stack_sample("m", {3: {3: 1}, 7: "no map", 11: 64, 14: packed([2])}, ts=40, sequence=3),
        {**start("c", sequence=4), THREAD_DESCRIPTOR: {1: 20, 2: 21, 6: 1}},
        {SEQUENCE: 4, CHROME_SAMPLES: {1: 1, 2: 1}},
    )


def proguard(*methods):
    return {DEOBFUSCATION: {1: "com.app", 3: {1: "a", 2: "com.Real", 4: list(methods)}}}
