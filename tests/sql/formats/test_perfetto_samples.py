"""The kinds of samples in a Perfetto trace, their metrics, and the columns that they fill."""

import random
import sqlite3
from collections import Counter

import pytest
from perfetto_traces import (
    BOOTTIME,
    CHROME_SAMPLES,
    CLEARED,
    CLOCK,
    DEFAULTS,
    DROPPED,
    ETW,
    FLAGS,
    HEAP_GRAPH,
    INTERNED,
    MONOTONIC,
    NEEDS_STATE,
    SEQUENCE,
    THREAD_DESCRIPTOR,
    TRACK,
    TRACK_EVENT,
    dump,
    of_every_profiler,
    sample,
    snapshot,
    stack_sample,
    start,
    timebase,
    totals,
    trace,
)
from support import DATA, import_profile, rows, scalar, stacks
from wire import packed

NAME, UNIT, OWN_UNIT, MULTIPLIER = 2, 3, 4, 5
PRIMARY, PRIMARY_ID, WEIGHT, FOLLOWERS, FOLLOWER_IDS, FOLLOWER_WEIGHTS = range(9, 15)


def listed(db, source):
    """Each metric's name, unit and total, the default first."""
    query = "SELECT name, unit, total FROM flamegraph_metrics(?) ORDER BY -is_default, name"
    return rows(db, query, source)


def reasons(db, content):
    return [reason for (reason,) in rows(db, "SELECT reason FROM flamegraph_problems(?)", content)]


def opened(db, content, options="{}"):
    return scalar(db, "SELECT flamegraph_open(?, ?)", content, options)


# ---- Chrome.


def chrome(ids, steps):
    return {SEQUENCE: 1, FLAGS: NEEDS_STATE, CHROME_SAMPLES: {1: ids, 2: steps}}


@pytest.mark.parametrize("encode", [list, packed])
@pytest.mark.parametrize("describe", [lambda t: {THREAD_DESCRIPTOR: t}, lambda t: {TRACK: {4: t}}])
def test_chromes_samples_go_on_from_the_threads_descriptor(db, encode, describe):
    content = trace(
        snapshot({MONOTONIC: 0, BOOTTIME: 7}),
        {**start("ab", "ac"), **describe({1: 20, 2: 21, 5: "CrRendererMain", 6: 100})},
        chrome(encode([1, 2]), encode([5, 10, 1])),
        {SEQUENCE: 1, TRACK_EVENT: {1: 4}},
        chrome(encode([1]), encode([-2])),
        {SEQUENCE: 1, **describe({1: 20, 2: 22, 6: 500})},
        chrome(encode([1]), encode([1])),
    )
    assert stacks(db, content, strict=True) == {("a", "b"): 3, ("a", "c"): 1}
    assert rows(db, "SELECT ts, pid, tid, thread FROM flamegraph_samples(?)", content) == [
        (105_007, 20, 21, "CrRendererMain"),
        (115_007, 20, 21, "CrRendererMain"),
        (118_007, 20, 21, "CrRendererMain"),
        (501_007, 20, 22, None),
    ]


@pytest.mark.parametrize(
    ("packet", "reason"),
    [
        (chrome([9], [1]), "never sent"),
        (chrome([1], []), "has no time"),
        ({**chrome([1], [1]), DROPPED: 1}, "the trace's buffer lost"),
        (stack_sample(""), "stack is empty"),
        (stack_sample("a", {PRIMARY_ID: 3}), "timebase was never sent"),
        ({TRACK_EVENT: {55: {1: {1: "main"}}}}, "call stacks of track events are not read"),
        ({TRACK_EVENT: {56: 1}}, "call stacks of track events are not read"),
        ({TRACK_EVENT: {6: {2: ord("P")}}}, "V8's CPU profiler"),
        ({ETW: {2: {13: {2: 1}}}}, "call stacks of ETW events"),
    ],
)
def test_a_stack_that_is_passed_over_is_a_problem_also_beside_samples(db, packet, reason):
    content = trace(start("a"), sample(), packet)
    assert listed(db, content) == [("samples", "count", 1)]
    [found] = reasons(db, content)
    assert reason in found
    with pytest.raises(sqlite3.Error, match=f"{reason}.*strict"):
        stacks(db, content, strict=True)


def test_events_without_stacks_are_no_problem_and_a_heap_dump_is_only_listed(db):
    content = trace(start("a"), sample(), {TRACK_EVENT: {9: 3, 6: {2: ord("X")}}}, {HEAP_GRAPH: {}})
    [found] = reasons(db, content)
    assert found.endswith("a heap dump has no objects")
    assert stacks(db, content, strict=True) == {("a",): 1}


# ---- Timebases.


@pytest.mark.parametrize(
    ("event", "name"),
    [
        ({4: 10}, "cpu-cycles"),
        ({4: 20}, "dummy"),
        ({4: 99}, "unknown"),
        ({4: 11, 12: [1, 2]}, "instructions:uk"),
        ({3: {1: "sched/sched_switch"}}, "sched/sched_switch"),
        ({5: {1: 4, 2: 0x1C2}}, "raw.0x4.0x1c2.0x0.0x0"),
        ({4: 10, 10: "mine"}, "mine"),
    ],
)
def test_each_perf_event_has_a_metric_and_the_busiest_is_the_default(db, event, name):
    other = [start("b", sequence=2), timebase(event, 2), sample(sequence=2), sample(sequence=2)]
    content = trace(start("a"), sample(), *other)
    assert listed(db, content) == [
        (f"samples:{name}", "count", 2),
        ("samples:cpu-clock", "count", 1),
    ]
    assert stacks(db, content) == {("b",): 2}
    assert stacks(db, content, metric="samples:cpu-clock") == {("a",): 1}


def test_sessions_on_one_event_share_a_metric_and_an_idle_one_has_none(db):
    parts = [[start("a", sequence=i), timebase({4: 10}, i), sample(sequence=i)] for i in (1, 2)]
    content = trace(*parts[0], *parts[1], timebase({4: 2}, 3), start("b"), sample())
    assert listed(db, content) == [("samples", "count", 3)]


# ---- Weights.


@pytest.mark.parametrize("options", ["{}", '{"forget": ["times"]}'])
def test_weights_of_counters_that_are_default_inline_or_interned(db, options):
    defaults = {1: "alloc", 2: {NAME: "allocated", UNIT: 4, MULTIPLIER: 1024}, 3: {NAME: "objects"}}
    wall = {NAME: "wall", UNIT: 1}
    counters = {50: [{1: 1, **wall}, {1: 2, NAME: "energy", OWN_UNIT: "joules"}]}
    content = trace(
        {SEQUENCE: 1, FLAGS: CLEARED, DEFAULTS: {100: defaults}, INTERNED: counters},
        stack_sample("ab", {WEIGHT: 2, FOLLOWER_WEIGHTS: packed([3])}),
        {**stack_sample("ab", {WEIGHT: 1}), CLOCK: MONOTONIC},
        stack_sample("w", {PRIMARY: wall, WEIGHT: 10}),
        stack_sample("w", {PRIMARY_ID: 1, WEIGHT: 20}),
        stack_sample("ac", {WEIGHT: 4, FOLLOWER_IDS: packed([2]), FOLLOWER_WEIGHTS: packed([5])}),
        stack_sample("ac", {WEIGHT: 0, FOLLOWERS: [{NAME: "objects"}, wall], 14: packed([6, 7])}),
        snapshot({MONOTONIC: 0, BOOTTIME: 0}),
    )
    source = opened(db, content, options)
    assert listed(db, source) == [
        ("allocated", "bytes", 7168),
        ("energy", "joules", 5),
        ("objects", "count", 9),
        ("samples:allocated", "count", 4),
        ("samples:wall", "count", 2),
        ("wall", "nanoseconds", 30),
        ("wall#2", "nanoseconds", 7),
    ]
    assert stacks(db, source, strict=True) == {("a", "b"): 3072, ("a", "c"): 4096}
    assert stacks(db, source, metric="objects") == {("a", "b"): 3, ("a", "c"): 6}
    assert listed(db, import_profile(db, source)) == listed(db, source)


def test_weights_are_the_default_only_if_they_hide_no_sample(db):
    weighed = stack_sample("a", {WEIGHT: 9})
    assert listed(db, trace(weighed)) == [("weight", "count", 9), ("samples", "count", 1)]
    both = trace(weighed, stack_sample("b"))
    assert listed(db, both) == [("samples", "count", 2), ("weight", "count", 9)]


@pytest.mark.parametrize(("name", "shown"), [("samples", "weight:samples"), ("size", "size#2")])
def test_a_counter_does_not_take_the_name_of_another_metric(db, name, shown):
    weighed = stack_sample("a", {PRIMARY: {NAME: name, UNIT: 4}, WEIGHT: 9})
    content = trace(start("h"), weighed, dump(5, totals(1, 64, 1)))
    assert listed(db, content)[0] == (shown, "bytes", 9)
    assert stacks(db, content, metric="size") == {("h",): 64}
    assert stacks(db, content, metric="samples") == {("a",): 1}


def test_weights_that_cannot_be_used(db):
    [found] = reasons(db, trace(stack_sample("a", {FOLLOWER_WEIGHTS: packed([1])})))
    assert "never described" in found
    with pytest.raises(sqlite3.Error, match="offset 0: a sample's weight overflows"):
        stacks(db, trace(stack_sample("a", {PRIMARY: {MULTIPLIER: 2}, WEIGHT: 2**62})))


def test_an_async_context_is_a_label(db):
    content = trace(
        {SEQUENCE: 1, FLAGS: CLEARED, INTERNED: {51: {1: 4, 2: "worker-7"}}},
        *(stack_sample("a", {1: {2: 10, 4: id_}}) for id_ in (4, 5)),
    )
    assert rows(db, "SELECT labels FROM flamegraph_samples(?)", content) == [
        ('{"async_context":"worker-7"}',),
        ('{"async_context":"5"}',),
    ]


# ---- Snapshots of Chrome's heap.


def heap_profiler(sequence=1):
    source = {1: "org.chromium.native_heap_profiler"}
    return {SEQUENCE: sequence, FLAGS: CLEARED, DEFAULTS: {100: source}}


def live(stack, size, ts, pid=1, heap="malloc"):
    fields = {1: {2: pid, 3: size}, PRIMARY: {NAME: heap, UNIT: 4}, WEIGHT: size}
    return stack_sample(stack, fields, ts, sequence=pid)


def by_root(db, source, group, **options):
    totals_ = Counter()
    for stack, value in stacks(db, source, group_by=[group], **options).items():
        totals_[stack[0]] += value
    return totals_


@pytest.mark.parametrize("prepare", [opened, import_profile])
def test_a_recording_of_chromium_is_its_last_snapshots_and_not_their_sum(db, prepare):
    """Seven snapshots of eight processes. The figures are from Perfetto's Python messages."""
    source = prepare(db, (DATA / "demo-chromium-heap.pftrace.gz").read_bytes())
    assert listed(db, source) == [("size", "bytes", 56_000_000), ("count", "count", 88)]
    assert by_root(db, source, "label:heap") == {"malloc": 49_000_000, "partition_alloc": 7_000_000}
    assert by_root(db, source, "process") == {
        "Browser": 16_500_000,
        "WebUI Top Renderer": 15_500_000,
        "GPU Process": 14_000_000,
        "Renderer": 7_000_000,
        "Service: network.mojom.NetworkService": 2_000_000,
        "Service: tracing.mojom.TracingService": 500_000,
        "chromium --type=utility": 500_000,
    }
    assert by_root(db, source, "process", ts_end=12706767130000)["Browser"] == 17_000_000


@pytest.mark.parametrize("seed", range(5))
def test_a_heap_is_each_processs_latest_snapshot(db, seed):
    rng, packets, latest, expected = random.Random(seed), [*map(heap_profiler, (1, 2))], {}, {}
    for ts in range(1, 20):
        pid = rng.choice((1, 2))
        latest[pid] = [
            (rng.choice(("a", "ab", "c")), rng.randint(1, 3)) for _ in range(rng.randint(1, 5))
        ]
        for stack, size in latest[pid]:
            packets += [heap_profiler(pid)] * (rng.random() < 0.2) + [live(stack, size, ts, pid)]
        expected[ts] = Counter()
        for stack, size in (it for snapshot_ in latest.values() for it in snapshot_):
            expected[ts][tuple(stack)] += size
    content = trace(*packets)
    for ts, heap in expected.items():
        for source, options in (
            (content, {"ts_end": ts}),
            (import_profile(db, content, replace=True), {"ts_end": ts}),
            (opened(db, content, f'{{"ts_end": {ts}, "forget": ["times"]}}'), {}),
        ):
            assert Counter(stacks(db, source, **options)) == heap


@pytest.mark.parametrize("step", [1, -1])
def test_snapshots_share_the_metrics_of_heapprofd(db, step):
    parts = [
        trace(heap_profiler(2), live("a", 5, 1, 2), live("a", 3, 2, 2)),
        trace(start("h"), dump(5, totals(1, 64, 1))),
    ]
    source = opened(db, b"".join(parts[::step]))
    assert stacks(db, source) == {("a",): 3, ("h",): 64}
    assert [row[0] for row in listed(db, source)] == ["size", "alloc_count", "alloc_size", "count"]


def test_snapshots_that_are_cut_off_are_read_with_a_problem(db):
    content = trace(heap_profiler(), live("a", 5, 1), live("b", 3, 1))[:-2]
    assert stacks(db, content) == {("a",): 5}
    assert "cut off" in reasons(db, content)[0]


@pytest.mark.parametrize("discarded", [0, 23])
def test_a_full_buffer_is_one_problem(db, discarded):
    """Chromium then stops in the middle of a snapshot, and only its statistics say so."""
    stats = {35: {1: {2: 40, 18: discarded}}}
    content = trace(stats, heap_profiler(), live("a", 5, 1), stats)
    assert stacks(db, content) == {("a",): 5}
    assert ["filled up" in reason for reason in reasons(db, content)] == [True] * bool(discarded)


# ---- Perfetto's tables.


def repacked(db, content):
    import_profile(db, content, "first")
    again = scalar(db, "SELECT flamegraph_pack('first')")
    assert again == opened(db, content)
    scalar(db, "SELECT flamegraph_drop('first')")
    return again


@pytest.mark.parametrize("prepare", [lambda _, content: content, opened, repacked])
def test_the_columns_of_an_import(db, prepare):
    import_profile(db, prepare(db, of_every_profiler()))
    query = """SELECT ts, cpu_mode, unwind_error, perf_session_id, pid, p.name, cmdline
               FROM perf_sample JOIN thread USING (utid) JOIN process p USING (upid) ORDER BY ts"""
    assert rows(db, query) == [
        (10, "kernel", "invalid_map", 0, 10, "/bin/first", "/bin/first --fast"),
        (12, "user", None, 1, 10, "/bin/first", "/bin/first --fast"),
        (17, "unknown", None, 2, 10, "guest", "guest -x"),
        (30, "unknown", None, 0, 10, "second", None),
        (40, "user", "no map", 3, 10, "second", None),
        (2000, "unknown", None, None, 20, None, None),
    ]
    query = "SELECT load_bias FROM stack_profile_mapping WHERE name != '' ORDER BY 1"
    assert rows(db, query) == [(0,), (0x200,)]


def test_perfettos_function_counts_the_samples_of_every_timebase(db):
    query = """SELECT name, cumulative_count
               FROM experimental_flamegraph('perf', NULL, '>=12', NULL, NULL, NULL{})
               WHERE depth = 0 ORDER BY 1"""
    expected = [(name, 1) for name in "acfgm"]
    content = of_every_profiler()
    for source in content, import_profile(db, content):
        assert rows(db, query.format(", ?"), source) == expected
    assert rows(db, query.format("")) == expected


def test_how_samples_were_taken_is_forgotten_with_their_cpus(db):
    content = trace(start("a"), *(sample(extra={5: mode}) for mode in (1, 2, 2)))
    query = "SELECT cpu_mode, flamegraph_count FROM perf_sample ORDER BY 1"
    import_profile(db, opened(db, content, '{"forget": ["times"]}'))
    assert rows(db, query) == [("kernel", 1), ("user", 2)]
    import_profile(db, opened(db, content, '{"forget": ["times", "cpus"]}'), replace=True)
    assert rows(db, query) == [(None, 3)]
