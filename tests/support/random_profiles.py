"""Random profiles, each as a file's bytes and as the plain list of samples that it holds."""

import json
from collections import Counter, namedtuple

import perfetto_traces as perfetto
from packed_format import stack_frames
from pprof_files import Pprof
from support import rows

# `labels` are sorted pairs, and `stack` is what packed_format.stack_frames gives.
Sample = namedtuple("Sample", "ts pid tid cpu labels stack value")
NAMES = ["main", "parse", "draw", "größe", "a::b", "serve"]


def random_stack(rng, frame):
    return tuple(frame(rng.choice(NAMES)) for _ in range(rng.randint(1, 5)))


def plain_frame(name):
    return (name, None, None, None, 0)


def perf_script(rng):
    """Times, threads, CPUs, libraries, lines and addresses. Times tie, and come out of order."""

    def frame(name):
        library, line = rng.choice(["/bin/app", "/lib/a.so"]), rng.randint(1, 2)
        return (
            name,
            library,
            f"{name}.c",
            line,
            256 * NAMES.index(name) + 16 * line + rng.randrange(2),
        )

    stacks = [random_stack(rng, frame) for _ in range(12)]
    samples, text = [], ""
    for _ in range(rng.randint(1, 150)):
        (pid, tid), cpu = rng.choice([(10, 10), (10, 11), (20, 20)]), rng.randrange(3)
        microseconds, stack, period = rng.randrange(40), rng.choice(stacks), rng.randint(1, 900)
        samples.append(Sample(10**9 + 1000 * microseconds, pid, tid, cpu, (), stack, period))
        text += f"t{tid} {pid}/{tid} [{cpu:03}] 1.{microseconds:06}: {period} cycles:\n"
        for name, library, file, line, address in reversed(stack):
            text += f"\t{address:x} {name}+0x1 ({library})\n  {file}:{line}\n"
        text += "\n"
    return text.encode(), samples


def pprof(rng):
    """Labels, and negative values."""
    made, samples = Pprof(("samples", "count"), ("cpu", "nanoseconds")), []
    stacks = [random_stack(rng, plain_frame) for _ in range(12)]
    for _ in range(rng.randint(1, 80)):
        labels = tuple((key, rng.choice("xy")) for key in ["job", "user"] if rng.random() < 0.7)
        stack, value = rng.choice(stacks), rng.choice([-1, 1, 1, 1]) * rng.randint(1, 2**40)
        made.sample([frame[0] for frame in stack], rng.randint(1, 3), value, labels=labels)
        samples.append(Sample(None, None, None, None, labels, stack, value))
    return bytes(made), samples


def folded(rng):
    """Fractions, and a line that is skipped."""
    stacks = [random_stack(rng, plain_frame) for _ in range(rng.randint(3, 30))]
    samples = [Sample(None, None, None, None, (), it, rng.randint(1, 99) / 4) for it in stacks]
    lines = [f"{';'.join(frame[0] for frame in it.stack)} {it.value}\n" for it in samples]
    return "".join([*lines, "stray\n"]).encode(), samples


def heap_dumps(rng):
    """Allocations and frees in two heaps of two processes, which share their stacks."""
    callstacks = sorted({tuple(rng.choices(NAMES, k=rng.randint(1, 4))) for _ in range(5)})
    ids = list(dict.fromkeys(name for stack in callstacks for name in stack))
    packets, samples, allocated, freed = [perfetto.start(*callstacks)], [], Counter(), Counter()
    for ts in range(100, 100 * rng.randint(3, 12), 100):
        pid, heap, totals = rng.choice([10, 20]), rng.choice(["libc.malloc", "custom"]), []
        for id_, names in enumerate(callstacks, 1):
            key, made = (pid, heap, id_), rng.randint(1, 9)
            gone = rng.randint(0, made)
            allocated[key] += made
            freed[key] += gone
            counts = 8 * allocated[key], allocated[key], 8 * freed[key], freed[key]
            totals.append(perfetto.totals(id_, *counts))
            stack = tuple((n, "/lib/a.so", None, None, 16 * (ids.index(n) + 1)) for n in names)
            for size in filter(None, [8 * made, -8 * gone]):
                samples.append(Sample(ts, pid, None, None, (("heap", heap),), stack, size))
        packets.append(perfetto.dump(ts, *totals, heap=heap, pid=pid))
    return perfetto.trace(*packets), samples


MAKERS = [perf_script, pprof, folded, heap_dumps]


def samples_of(db, source, **options):
    query = "SELECT ts, pid, tid, cpu, labels, stack, value FROM flamegraph_samples(?, ?)"
    return [
        Sample(*origin, tuple(json.loads(labels).items()), stack_frames(stack), value)
        for *origin, labels, stack, value in rows(db, query, source, json.dumps(options))
    ]


def summed(samples):
    """The sum of the values of the samples that are otherwise equal."""
    sums = Counter()
    for sample in samples:
        sums[sample._replace(value=None)] += sample.value
    return dict(sums)


def naive_top(samples):
    """{(name, library): (self, cumulative)}, without functions whose sums are both zero."""
    own, under = Counter(), Counter()
    for sample in samples:
        own[sample.stack[-1][:2]] += sample.value
        for function in {frame[:2] for frame in sample.stack}:
            under[function] += sample.value
    return {it: (own[it], under[it]) for it in under if own[it] or under[it]}


def top_of(db, source, **options):
    query = """SELECT name, map_name, self_value, cumulative_value FROM flamegraph_top(?, ?)
               WHERE self_value OR cumulative_value"""
    return {row[:2]: row[2:] for row in rows(db, query, source, json.dumps(options))}
