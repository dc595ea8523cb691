"""flamegraph, flamegraph_top and flamegraph_folded against a model that works on whole stacks."""

import json
import random
import re
from collections import Counter, namedtuple

import pytest
from support import import_profile, rows, scalar

Sample = namedtuple("Sample", "ts pid tid cpu period stack")
Frame = namedtuple("Frame", "name library address")
THREADS = {10: (10, "server"), 11: (10, "io pool"), 20: (20, "batch"), 21: (20, "io pool")}
NAMES = ["main", "run", "parse", "parse_int", "alloc", "[unknown]"]
PATTERNS = ["^main$", "parse", "(?i)ALLOC", "libc", "^r", "pool", "absent"]


def random_samples(rng):
    frames = [
        Frame(rng.choice(NAMES), rng.choice(["/bin/app", "/lib/libc.so"]), 16 * (n + 1))
        for n in range(9)
    ]
    samples = []
    for n, tid in enumerate([*THREADS, *rng.choices(list(THREADS), k=40)]):
        stack = tuple(rng.choices(frames, k=rng.randint(1, 7)))
        cpu, period = rng.randrange(3), rng.randint(1, 9)
        samples.append(Sample(1000 * (n + 1), THREADS[tid][0], tid, cpu, period, stack))
    return samples


def perf_text(samples):
    return "".join(
        f"{THREADS[s.tid][1]} {s.pid}/{s.tid} [{s.cpu:03}] {s.ts / 1e9:.6f}: {s.period} cycles:\n"
        + "".join(f"\t{f.address:x} {f.name} ({f.library})\n" for f in reversed(s.stack))
        + "\n"
        for s in samples
    ).encode()


def random_options(rng, choices):
    return {key: rng.choice(values) for key, values in choices.items() if rng.random() < 0.22}


SELECT = {
    "metric": ["samples", "cycles"],
    "ts_start": [5000, 20500],
    "ts_end": [30000, 41000],
    "pid": [10, [10, 20]],
    "tid": [[10, 11, 21], 20],
    "cpu": [[0, 2], 1],
    "process": ["serv", "e|a"],
    "thread": ["pool", "^[bs]"],
}
SHAPE = {
    "rename": [[["parse_.*", "parse"]], [["(a)", "$1$1"], ["^m", "r"]]],
    "granularity": ["function", "line", "address", "library"],
    "group_by": [["thread"], ["process", "cpu"], ["cpu", "thread", "process"]],
    "collapse_recursion": ["direct", "all"],
    "show_stack": [*PATTERNS, ["main", "parse"]],
    "hide_stack": [*PATTERNS, ["^run", "alloc"]],
    "hide_frame": [*PATTERNS, ["^run", "alloc"]],
}


def listed(value):
    return value if isinstance(value, list) else [value]


def matches(pattern, frame):
    return any(text and re.search(pattern, text) for text in frame[:2])


def is_selected(sample, options):
    numbers = {"pid": sample.pid, "tid": sample.tid, "cpu": sample.cpu}
    return (
        options.get("ts_start", 0) <= sample.ts < options.get("ts_end", 1e18)
        and all(number in listed(options.get(key, number)) for key, number in numbers.items())
        and re.search(options.get("process", ""), THREADS[sample.pid][1])
        and re.search(options.get("thread", ""), THREADS[sample.tid][1])
    )


def shaped(sample, options):
    granularity, recursion = options.get("granularity"), options.get("collapse_recursion")
    stack = []
    for name, library, address in sample.stack:
        if name == "[unknown]" or granularity == "library":
            name = f"[{library.rpartition('/')[2]}]"
        for pattern, replacement in options.get("rename", []):
            name = re.sub(pattern, replacement.replace("$", "\\"), name)
        frame = Frame(name, library, address if granularity == "address" else None)
        if recursion == "all" and frame in stack:
            del stack[stack.index(frame) :]
        if recursion != "direct" or stack[-1:] != [frame]:
            stack.append(frame)
    groups = {
        "process": THREADS[sample.pid][1],
        "thread": THREADS[sample.tid][1],
        "cpu": sample.cpu,
    }
    return [Frame(str(groups[key]), None, None) for key in options.get("group_by", [])] + stack


def naive_stacks(samples, options):
    """The total before filters, and (stack, value) for each sample that passes them."""
    total, kept = 0, []
    for sample in samples:
        if not is_selected(sample, options):
            continue
        value = 1 if options.get("metric") == "samples" else sample.period
        total += value
        hidden = listed(options.get("hide_frame", []))
        stack = tuple(f for f in shaped(sample, options) if not any(matches(p, f) for p in hidden))
        shown = [any(matches(p, f) for f in stack) for p in listed(options.get("show_stack", []))]
        barred = [matches(p, f) for f in stack for p in listed(options.get("hide_stack", []))]
        if stack and all(shown) and not any(barred):
            kept.append((stack, value))
    return total, kept


def naive_view(kept, total, options):
    """{(direction, path): (self, cumulative)}"""
    view = options.get("view", "top_down")
    own, cumulative = Counter(), Counter()
    for stack, value in kept:
        paths = []
        if view == "top_down":
            paths = [(1, stack, stack)]
        elif view == "bottom_up":
            paths = [(-1, stack[::-1], stack[-1:])]
        elif hits := [i for i, frame in enumerate(stack) if matches(options["pattern"], frame)]:
            paths = [(1, stack[hits[-1] :], stack[hits[-1] :])]
            if view == "pivot":
                paths.append((-1, stack[hits[-1] :: -1], None))
        for direction, path, owner in paths:
            own[direction, owner] += value
            cumulative.update({(direction, path[: n + 1]): value for n in range(len(path))})
    return {
        node: (own[node] if view != "pivot" or node[0] > 0 else None, value)
        for node, value in cumulative.items()
        if len(node[1]) <= options.get("max_depth", 99)
        and 100 * value >= options.get("min_pct", 0) * total
    }


def check_tree(db, source, samples, options):
    total, kept = naive_stacks(samples, options)
    query = """SELECT id, parent_id, depth, name, map_name, address, self_value, cumulative_value,
               cumulative_pct, x_start, x_end, path FROM flamegraph(?, ?)"""
    paths, spans, got = {None: ()}, {}, {}
    for row in rows(db, query, source, json.dumps(options)):
        node, parent, depth, *frame, own, cumulative, share, start, end, path = row
        paths[node] = (*paths[parent], Frame(*frame))
        direction = 1 if depth > 0 else -1
        is_caller = options.get("view") == "pivot" and depth < 0
        got[direction, paths[node]] = (None if is_caller else own, cumulative)
        assert abs(depth) == len(paths[node])
        assert json.loads(path) == [frame.name for frame in paths[node]]
        assert share == pytest.approx(100 * cumulative / total)
        assert end - start == cumulative
        spans[node] = start, end
        assert parent is None or spans[parent][0] <= start <= end <= spans[parent][1]
    assert len(got) == len(spans)
    assert got == naive_view(kept, total, options)


def check_top(db, source, samples, options):
    total, kept = naive_stacks(samples, options)
    own, counts, cumulative = Counter(), Counter(), Counter()
    for stack, value in kept:
        own[stack[-1]] += value
        counts[stack[-1]] += 1
        cumulative.update(dict.fromkeys(stack, value))
    query = """SELECT name, map_name, address, self_value, cumulative_value, self_samples,
               cumulative_pct FROM flamegraph_top(?, ?)"""
    top = rows(db, query, source, json.dumps(options))
    assert len(top) == len(cumulative)
    assert {Frame(*row[:3]): row[3:6] for row in top} == {
        frame: (own[frame], value, counts[frame]) for frame, value in cumulative.items()
    }
    assert [row[3] for row in top] == sorted((row[3] for row in top), reverse=True)
    assert all(row[6] == pytest.approx(100 * row[4] / total) and row[6] <= 100 for row in top)


def check_writers(db, source, samples, options):
    expected = Counter()
    for stack, value in naive_stacks(samples, options)[1]:
        expected[";".join(frame.name for frame in stack)] += value
    blob = scalar(db, "SELECT flamegraph_pprof(?, ?)", source, json.dumps(options))
    for arguments in [(source, json.dumps(options)), (blob, None)]:
        got = Counter()
        for line in scalar(db, "SELECT flamegraph_folded(?, ?)", *arguments).splitlines():
            stack, value = re.sub(r" \(0x\w+\)", "", line).rsplit(" ", 1)
            got[stack] += int(value)
        assert got == expected


@pytest.mark.parametrize("seed", range(40))
def test_options_combined_at_random(db, seed):
    rng = random.Random(seed)
    samples = random_samples(rng)
    text = perf_text(samples)
    import_profile(db, text)
    for _ in range(12):
        source = rng.choice(["p", "", text])
        options = random_options(rng, {**SELECT, **SHAPE})
        check_top(db, source, samples, options)
        check_writers(db, source, samples, options)
        options |= random_options(rng, {"min_pct": [2.01, 10.01], "max_depth": [1, 3]})
        options["view"] = rng.choice(["top_down", "bottom_up", "pivot", "from_frame"])
        if options["view"] in ("pivot", "from_frame"):
            options["pattern"] = rng.choice(PATTERNS)
        check_tree(db, source, samples, options)


@pytest.mark.parametrize("seed", range(20))
def test_flamegraph_read_selects_as_queries_do(db, seed):
    rng = random.Random(seed)
    samples = random_samples(rng)
    options = random_options(rng, SELECT) | random_options(rng, SELECT)
    blob = scalar(db, "SELECT flamegraph_read(?, ?)", perf_text(samples), json.dumps(options))
    selected = [sample for sample in samples if is_selected(sample, options)]
    check_tree(db, blob, selected, {"metric": options.get("metric"), "group_by": ["thread"]})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"view": "bottom_up"},
        {"view": "pivot", "pattern": "^f7$"},
        {"collapse_recursion": "all"},
        {"hide_frame": "1$"},
    ],
)
def test_a_stack_of_100_000_frames(db, options):
    names = [f"f{n % 50_000}" for n in range(100_000)]
    import_profile(db, (";".join(names) + " 3\n").encode())
    query = "SELECT count(*), min(cumulative_value), max(cumulative_value) FROM flamegraph('p', ?)"
    nodes = (
        50_000 if "collapse_recursion" in options else 90_000 if "hide_frame" in options else None
    )
    nodes = nodes or 100_000 + ("pattern" in options)
    assert rows(db, query, json.dumps(options)) == [(nodes, 3, 3)]
    assert scalar(db, "SELECT max(cumulative_pct) FROM flamegraph_top('p')") == 100
