"""Trace events with durations, and with `samples` and `stackFrames`."""

import gzip
import json
import random
import sqlite3
from collections import Counter
from itertools import pairwise

import pytest
from json_profiles import encode, node, profiler, shuffled, span
from support import DATA, import_profile, metrics, problems, rows, scalar, stacks

CLANG = (DATA / "demo-clang14.time-trace.json").read_bytes()
HERMES = (DATA / "demo-hermes.json").read_bytes()


def begin(name, ts, **members):
    return span(name, ts, ph="B", **members)


def end(name, ts, **members):
    return span(name, ts, ph="E", **members)


def microseconds(db, document, **options):
    found = stacks(db, encode(document), **options)
    return {";".join(stack): value / 1000 for stack, value in found.items()}


def reasons(db, document):
    import_profile(db, encode(document), replace=True)
    return [reason for _, reason in problems(db)]


def test_clang_recording_agrees_with_its_own_totals(db):
    assert metrics(db, CLANG, strict=True) == {"wall": 39931000, "calls": 23}
    top = dict(rows(db, "SELECT name, cumulative_value FROM flamegraph_top(?)", CLANG))
    assert (top["Frontend"], top["CodeGenPasses"]) == (17179000, 7565000)
    assert not [name for name in top if name.startswith("Total")]
    assert stacks(db, CLANG, labels={"detail": "Expand Atomic instructions"}) == {
        (
            "ExecuteCompiler",
            "Backend",
            "CodeGenPasses",
            "OptModule",
            "OptFunction",
            "RunPass",
        ): 5628000
    }


def test_a_recording_of_viztracer_has_the_calls_that_its_program_makes(db):
    content = (DATA / "demo-viztracer.json.gz").read_bytes()
    events = json.loads(gzip.decompress(content))["traceEvents"]
    longest = max(event.get("dur", 0) for event in events)
    assert metrics(db, content, strict=True)["wall"] == round(longest * 1000)
    query = "SELECT name, self_value FROM flamegraph_top(?, json_object('metric', 'calls'))"
    calls = {name.split()[0]: count for name, count in rows(db, query, content)}
    assert (calls["fib"], calls["even"], calls["odd"]) == (67, 6, 5)  # fib(8) and even(10)
    assert max(stack.count("fib (/app/app.py:2)") for stack in stacks(db, content)) == 8


def test_a_recording_of_py_spy_agrees_with_a_replay_of_its_threads(db):
    content = (DATA / "demo-py-spy.json.gz").read_bytes()
    events, expected = json.loads(gzip.decompress(content)), Counter()
    threads = {event["tid"] for event in events}
    for tid in threads:
        stack = ()
        for event, following in pairwise(event for event in events if event["tid"] == tid):
            stack = (*stack, event["name"]) if event["ph"] == "B" else stack[:-1]
            if stack:
                expected[stack] += (following["ts"] - event["ts"]) * 1000
    assert +Counter(stacks(db, content, strict=True)) == +expected
    assert len(threads) == 2
    assert set(rows(db, "SELECT tid FROM flamegraph_samples(?)", content)) == set(zip(threads))


def test_only_clangs_totals_are_left_out(db):
    assert microseconds(db, [span("Total price", 0, 4)]) == {"Total price": 4}


def test_each_stretch_of_self_time_is_a_row_at_its_start(db):
    events = [span("main", 0, 100), span("step", 10, 20), span("step", 30, 20), span("log", 30, 5)]
    content = encode([*events, span("main", 200.0015, 7.25)])
    query = "SELECT ts, value FROM flamegraph_samples(?, json_object('metric', ?))"
    assert rows(db, query, content, "wall") == [
        (0, 10000),
        (10000, 20000),
        (30000, 0),
        (30000, 5000),
        (35000, 15000),
        (50000, 50000),
        (200002, 7250),
    ]
    assert [calls for _, calls in rows(db, query, content, "calls")] == [1, 1, 1, 1, 0, 0, 1]


@pytest.mark.parametrize(
    ("events", "expected"),
    [
        ([span("b", 0, 2), span("a", 0, 5)], {"a": 3, "a;b": 2}),
        ([span("b", 0, 2), begin("a", 0), end("a", 2)], {"a;b": 2}),
        ([span("r", 0, 9), span("a", 1, 2), span("b", 1, 2)], {"r": 7, "r;a;b": 2}),
        ([span("b", 1, 2), span("a", 1, 2), span("r", 0, 9)], {"r": 7, "r;a;b": 2}),
        ([begin("a", 0), begin("b", 0), end("a", 2), end("b", 2)], {"a;b": 2}),
        ([begin("a", 0), begin("b", 1), end(None, 2), end(None, 4)], {"a": 3, "a;b": 1}),
        ([begin("a", 0), begin("a", 1), end("a", 2), end("a", 4)], {"a": 3, "a;a": 1}),
        ([begin("b", 2), end("b", 3), begin("a", 0), end("a", 2)], {"a": 2, "b": 1}),
        ([begin("a", 0), end("b", 2), begin("b", 2), end("a", 9)], {"a": 9}),
        ([span(None, 0, tdur=4)], {"(unnamed)": 4}),
        ([span("a", 0, 5), span("b", 1, 4.002)], {"a": 1, "a;b": 4}),
        ([span("a", 0, 5.002), span("b", 5, 4)], {"a": 5, "b": 4}),
        ([span("Profile", 0, 1, args={"data": 3, "name": []}, id={})], {"Profile": 1}),
        ([span("thread_name", "0", "1", args="__stripped__")], {"thread_name": 1}),
    ],
)
def test_nesting(db, events, expected):
    assert microseconds(db, events) == expected
    assert reasons(db, events) == []


@pytest.mark.parametrize(
    ("events", "expected", "reason"),
    [
        ([end("x", 1), span("a", 0, 2)], {"a": 2}, "the E event at offset 1 has no B"),
        ([begin("a", 0), span("b", 1, 2)], {"a": 1, "a;b": 2}, "the B event at offset 1 has no E"),
        (
            [begin("a", 0), span("tick", 4, ph="i"), span("tick", 9, ph="i", tid=2)],
            {"a": 4},
            "the B event at offset 1 has no E",
        ),
        (
            [begin("b", 1), begin("a", 0), end("a", 3), span("c", 50, 1)],
            {"a": 1, "a;b": 2, "c": 1},
            "the B event at offset 1 has no E",
        ),
        (
            [span("b", 1, 10), span("a", 0, 9)],
            {"a": 1, "a;b": 10},
            "the event at offset 1 outlasts the one that it starts in",
        ),
        (
            [span("b", 7, 10), span("a", 0, 9)],
            {"a": 7, "b": 10},
            "the event at offset 1 outlasts the one that it starts in",
        ),
        (
            [span("b", 0, 1e-5), span("a", 0, 9)],
            {"a": 9},
            "1 weight is too small to keep, and counts as 0; give weights in a finer unit",
        ),
    ],
)
def test_flaws_are_problems(db, events, expected, reason):
    assert microseconds(db, events) == expected
    assert reasons(db, events) == [reason]


@pytest.mark.parametrize(("ts", "dur"), [(None, 1), ("soon", 1), (0, None), (0, -1), (9e15, 9e15)])
def test_events_without_usable_times_are_skipped(db, ts, dur):
    events = [span("bad", ts, dur), span("a", 0, 2)]
    assert microseconds(db, events) == {"a": 2}
    with pytest.raises(sqlite3.Error, match=r"offset 1 has no usable.*strict"):
        microseconds(db, events, strict=True)
    with pytest.raises(sqlite3.Error, match="offset 1: no event has a usable"):
        microseconds(db, events[:1])


def test_threads_may_be_words_as_in_pytorch(db):
    events = [
        span("aten::mm", "1700000000000000.125", 5, cat="cpu_op"),
        span("gemm", 1700000000000001, 2, pid=0, tid="stream 7", cat="kernel"),
        span("PyTorch Profiler (0)", 1700000000000002, 9, pid="Spans", tid="PyTorch Profiler"),
        {"name": "process_name", "ph": "M", "pid": 0, "args": {"name": "GPU 0"}},
    ]
    query = "SELECT ts % 10000, pid, process, tid, thread FROM flamegraph_samples(?)"
    assert rows(db, query, encode(events)) == [
        (125, 1, None, 1, None),
        (1000, 0, "GPU 0", None, "stream 7"),
        (2000, None, "Spans", None, "PyTorch Profiler"),
    ]
    assert microseconds(db, events, labels={"category": "kernel"}) == {"gemm": 2}


def test_a_file_with_a_line_is_the_source_as_in_py_spy(db):
    events = [
        begin("work", 0, args={"filename": "app.py", "line": 4}),
        end("work", 5, args={"filename": "app.py", "line": 9}),
        span("fetch", 6, 1, args={"url": "https://example.org/"}),
    ]
    query = "SELECT name, source_file, line_number FROM flamegraph_top(?)"
    assert rows(db, query, encode(events)) == [("work", "app.py", 4), ("fetch", None, None)]


def test_a_v8_profile_leaves_no_trace_of_the_rest(db):
    events = [
        span("Task", 0, 50, tid=3),
        end("x", 1),
        *profiler("1", 0, [node(2, "f")], [2, 2], [1, 4]),
    ]
    document = {**json.loads(HERMES), "traceEvents": events}
    assert reasons(db, document) == []
    assert metrics(db, "p") == {"wall": 4000, "samples": 2}
    assert rows(db, "SELECT name FROM stack_profile_frame") == [("f",)]


def test_a_cut_file_keeps_its_whole_events(db):
    content = encode([span("a", 0, 5), span("b", 1, 25)])
    assert stacks(db, content[:-3]) == {("a",): 5000}


def random_calls(rng, stack, start, stop, tid, events, expected):
    """Fills the time with calls, each strictly shorter than its caller."""
    while start < stop and len(stack) < 6 and rng.random() < 0.8:
        first = rng.randint(start, stop - 1)
        start = rng.randint(first + 1, stop)
        path = (*stack, rng.choice("abc") + str(len(stack)))
        expected[path] += (start - first) * 1000
        expected[stack] -= (start - first) * 1000
        is_whole = rng.random() < 0.5
        if is_whole:
            events.append(span(path[-1], first, start - first, tid=tid))
        else:
            events += [begin(path[-1], first, tid=tid), end(path[-1], start, tid=tid)]
        shift = rng.randint(0, 1)
        random_calls(rng, path, first + shift, start - 1 + shift, tid, events, expected)


@pytest.mark.parametrize("seed", range(20))
def test_random_calls_on_interleaved_threads(db, seed):
    rng = random.Random(seed)
    threads, expected = [[span("top", -1, 999, tid=tid)] for tid in range(3)], Counter()
    for tid, events in enumerate(threads):
        expected["top",] += 999000
        random_calls(rng, ("top",), 0, 300, tid, events, expected)
    turns = [tid for tid, events in enumerate(threads) for _ in events]
    events = [threads[tid].pop(0) for tid in rng.sample(turns, len(turns))]
    assert stacks(db, encode(shuffled(events, rng)), strict=True) == +expected


def test_events_may_nest_deeply_and_end_in_vain(db):
    depth = 30_000
    events = [begin("f", i) for i in range(depth)] + [end("g", depth)] * depth
    assert metrics(db, encode(events + [end("f", depth)] * depth))["wall"] == depth * 1000


# ---- Samples.

FRAMES = {"1": {"name": "app"}, "x": {"name": "draw(a.js:1:2)", "parent": 1}}


def sample(ts, frame, **members):
    return {"ts": ts, "sf": frame, "pid": 1, "tid": 1, **members}


@pytest.mark.parametrize("sort_keys", [False, True])
def test_hermes_recording(db, sort_keys):
    content = encode(json.loads(HERMES), sort_keys=sort_keys)
    callback = ("[root]", "global", "main", "[Native] arrayPrototypeForEach", "(anonymous):3")
    assert stacks(db, content, metric="samples", strict=True) == {
        (*callback, "layout", "spin"): 15,
        (*callback, "spin"): 7,
    }
    assert metrics(db, content, thread="hermes")["wall"] == (5441836099 - 5441604424) * 1000
    query = "SELECT source_file, line_number FROM flamegraph_top(?) WHERE name = 'layout'"
    assert rows(db, query, content) == [("app.js", 2)]


def test_a_sample_lasts_until_the_next_of_its_thread(db):
    samples = [sample(9, 1), sample(2, "x", cpu=3), sample(4, 1, tid=2), sample(5, "1", tid=2)]
    document = {"stackFrames": FRAMES, "samples": samples}
    assert microseconds(db, document) == {"app;draw(a.js:1:2)": 7, "app": 1}
    assert microseconds(db, document, cpu=3) == {"app;draw(a.js:1:2)": 7}


def test_namesakes_without_debug_information_differ_by_address(db):
    frames = {n: {"name": "anonymous", "funcVirtAddr": str(n * 16)} for n in (1, 2)}
    content = encode({"samples": [sample(0, 1), sample(1, 2)], "stackFrames": frames})
    query = "SELECT count(*) FROM flamegraph_top(?, ?)"
    assert scalar(db, query, content, '{"granularity": "address", "metric": "samples"}') == 2


def test_flawed_samples_are_problems(db):
    document = {"samples": [sample(None, 1), sample(1, 7), sample(3, 1)], "stackFrames": FRAMES}
    assert microseconds(db, document) == {"[unknown]": 2}
    assert reasons(db, document) == [
        'the sample at offset 13 has no usable "ts" or "sf"',
        "a sample names node 7, which is never declared",
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (HERMES[:1000], 'no "stackFrames"'),
        (encode({"samples": [sample(None, 1)], "stackFrames": FRAMES}), "no sample has"),
        (encode({"samples": [sample(0, 1)], "stackFrames": {1: {"parent": 1}}}), "own ancestor"),
    ],
)
def test_damaged_samples_are_an_error_with_its_offset(db, content, message):
    with pytest.raises(sqlite3.Error, match=rf"offset \d+: .*{message}"):
        stacks(db, content)
