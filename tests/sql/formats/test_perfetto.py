"""Perfetto traces, built packet by packet."""

import gzip
import json
import random
import sqlite3
import zlib
from collections import Counter

import pytest
from perfetto_traces import (
    BOOTTIME,
    BUILD_ID,
    CLEARED,
    CLOCK,
    DEFAULTS,
    DEFLATED,
    DROPPED,
    FLAGS,
    FTRACE,
    HEAP_GRAPH,
    INTERNED,
    MONOTONIC,
    MONOTONIC_COARSE,
    PACKAGES,
    PERF_SAMPLE,
    PROCESS_TREE,
    PROFILE,
    SEQUENCE,
    SNAPSHOT,
    STACK_SAMPLE,
    SYMBOLS,
    TIMESTAMP,
    TRACK,
    ZSTD,
    dump,
    proguard,
    sample,
    snapshot,
    start,
    tables,
    totals,
    trace,
)
from support import import_profile, metrics, problems, rows, scalar, stacks
from wire import packed


def times(db, content):
    import_profile(db, content, replace=True)
    return [ts for (ts,) in rows(db, "SELECT ts FROM flamegraph_samples('p') ORDER BY ts")]


def allocations(db, content):
    import_profile(db, content, replace=True)
    return rows(db, "SELECT ts, count, size FROM heap_profile_allocation ORDER BY ts, size DESC")


def zstd_stored(data):
    """A zstd frame of one block that is not compressed."""
    return b"\x28\xb5\x2f\xfd\x00\x58" + (len(data) << 3 | 1).to_bytes(3, "little") + data


@pytest.mark.parametrize("seed", range(10))
def test_each_sequence_has_ids_of_its_own_until_it_clears_them(db, seed):
    rng = random.Random(seed)
    packets, known, expected = [], {}, Counter()
    for ts in range(300):
        sequence = rng.randrange(1, 4)
        if sequence not in known or rng.random() < 0.05:
            known[sequence] = [tuple(rng.choices("abcde", k=rng.randrange(1, 6))) for _ in range(5)]
            packets.append(start(*known[sequence], sequence=sequence))
        index = rng.randrange(5)
        packets.append(sample(index + 1, ts, sequence=sequence))
        expected[known[sequence][index]] += 1
    plain = trace(*packets)
    chunks = [trace(*packets[at : at + 50]) for at in range(0, len(packets), 50)]
    deflated = trace(*({DEFLATED: zlib.compress(chunk)} for chunk in chunks))
    zstd = trace(*({ZSTD: zstd_stored(chunk)} for chunk in chunks))
    for content in plain, gzip.compress(plain), deflated, zstd:
        assert stacks(db, content, strict=True) == expected


def test_a_long_trace_is_read_in_order_and_its_offsets_stay_right(db):
    rng = random.Random(1)
    parts, expected = [], Counter()
    for _ in range(7):
        known = [tuple(rng.choices("abcde", k=rng.randrange(1, 6))) for _ in range(200)]
        samples = trace(*(sample(id_, tid=id_ * 997) for id_ in range(1, 201)))
        parts.append(trace(start(*known)) + samples * 50)
        expected.update(known * 50)
    plain = b"".join(parts)
    for content in plain, trace({DEFLATED: zlib.compress(plain, 1)}):
        assert stacks(db, content, strict=True) == expected
    import_profile(db, plain + trace(sample(201)) + plain, replace=True)
    assert [reason.split(":")[0] for _, reason in problems(db)] == [f"offset {len(plain)}"]
    with pytest.raises(sqlite3.OperationalError, match=f"offset {len(plain)}: .*never sent"):
        stacks(db, plain + trace(sample(201)) + plain, strict=True)


def test_the_first_damage_is_the_one_named(db):
    good = trace(start("a"), sample())
    content = good + trace({SEQUENCE: 1, PERF_SAMPLE: b"\x20"}) + b"\x0a\x01\x07"
    with pytest.raises(sqlite3.OperationalError, match=f"offset {len(good)}: a field runs past"):
        stacks(db, content)


def test_times_of_every_length(db):
    stamps = [2**bits - less for bits in range(1, 63) for less in (1, 0)]
    content = trace(start("a"), *(sample(ts=ts) for ts in stamps))
    assert times(db, content) == stamps


def test_samples_without_a_stack_are_left_out_and_losses_counted(db):
    others = [{1: 0, 6: 99}, {2: 10, 18: 4}, {2: 10, 18: 2}, {2: 10, 18: 3}, {1: 0, 17: 5}]
    content = trace(start("a"), sample(), *({SEQUENCE: 1, PERF_SAMPLE: body} for body in others))
    query = "SELECT format, samples, lost_samples, problems FROM flamegraph_info(?)"
    assert rows(db, query, content) == [("perfetto", 1, 7, 0)]


def test_samples_after_lost_packets_wait_for_fresh_state(db):
    before = trace(start("a"), sample())
    content = before + trace({**sample(), DROPPED: 1}, start("b"), sample(), sample(callstack=9))
    assert stacks(db, import_profile(db, content)) == {("a",): 1, ("b",): 1}
    lost, unknown = (reason for _, reason in problems(db))
    assert lost.startswith(f"offset {len(before)}: a sample depends on packets")
    assert "never sent" in unknown
    with pytest.raises(sqlite3.Error, match=f"perfetto: offset {len(before)}: .*strict"):
        stacks(db, content, strict=True)


def test_names_that_arrive_after_the_samples(db):
    tree = {
        1: [{1: 10, 3: ["/bin/my app", "-v"]}, {1: 20, 3: "nginx: worker"}],
        2: [{1: 11, 2: "tree", 3: 10}, {1: 12, 2: "outranked", 3: 10}],
    }
    switch = {4: {1: "outranked", 2: 11, 5: "switched", 6: 21}}
    compact = {5: ["unused", "compact"], 3: packed([22]), 6: packed([1])}
    content = trace(
        start("a"),
        *(sample(pid=tid // 10 * 10, tid=tid, cpu=tid % 10) for tid in (11, 12, 21, 22)),
        {TRACK: {4: {1: 10, 2: 12, 5: "track"}}},
        {PROCESS_TREE: tree},
        {FTRACE: {2: switch, 4: compact}},
    )
    import_profile(db, content)
    assert rows(
        db, "SELECT pid, process, tid, thread, cpu FROM flamegraph_samples('p') ORDER BY tid"
    ) == [
        (10, "/bin/my app", 11, "tree", 1),
        (10, "/bin/my app", 12, "track", 2),
        (20, "nginx:", 21, "switched", 1),
        (20, "nginx:", 22, "compact", 2),
    ]


@pytest.mark.parametrize(("renamed_at", "name"), [(4, "/bin/sh"), (6, "cat")])
def test_a_process_is_renamed_with_its_main_thread(db, renamed_at, name):
    rename = {FTRACE: {2: {1: renamed_at, 236: {1: 10, 2: "sh", 3: "cat"}}}}
    tree = {TIMESTAMP: 5, PROCESS_TREE: {1: {1: 10, 3: "/bin/sh"}}}
    for late in (rename, tree), (tree, rename):
        content = trace(start("a"), sample(), *late)
        assert stacks(db, content, group_by=["process"]) == {(name, "a"): 1}


def test_stack_samples_inline_and_interned(db):
    contexts = {48: {1: 5, 3: 11}, 49: {1: 6, 2: 3}}
    inline = {1: [{1: "main", 2: "m.py", 3: 4}, {1: "work"}]}
    content = trace(
        {SEQUENCE: 1, FLAGS: CLEARED, INTERNED: {**tables("ab"), **contexts}},
        {SEQUENCE: 1, TIMESTAMP: 1, STACK_SAMPLE: {2: 5, 4: 6, 6: 1, 11: 1000}},
        {SEQUENCE: 1, TIMESTAMP: 2, STACK_SAMPLE: {1: {2: 20, 3: 21}, 5: inline}},
        {SEQUENCE: 1, TIMESTAMP: 3, STACK_SAMPLE: {1: {2: 20}, 11: 5}},
        {PROCESS_TREE: {2: {1: 11, 3: 10}}},
    )
    assert stacks(db, import_profile(db, content)) == {("a", "b"): 1, ("main", "work"): 1}
    assert rows(db, "SELECT ts, pid, tid, cpu FROM flamegraph_samples('p') ORDER BY ts") == [
        (1, 10, 11, 3),
        (2, 20, 21, None),
    ]
    query = "SELECT source_file, line_number FROM flamegraph('p') WHERE name = 'main'"
    assert rows(db, query) == [("m.py", 4)]


def test_times_follow_the_nearest_earlier_snapshot(db):
    snapshots = [
        snapshot({MONOTONIC: 100, BOOTTIME: 1100}),
        snapshot({MONOTONIC: 200, BOOTTIME: 5200}),
    ]
    defaults = {SEQUENCE: 1, DEFAULTS: {CLOCK: MONOTONIC}}
    samples = [
        start("a"),
        defaults,
        sample(ts=50),
        sample(ts=199),
        sample(ts=200),
        sample(ts=7, clock=6),
    ]
    assert times(db, trace(*snapshots, *samples)) == [7, 1050, 1199, 5200]
    assert times(db, trace(*samples, *snapshots)) == [7, 1050, 1199, 5200]
    assert times(db, trace(*samples)) == [7, 50, 199, 200]
    assert problems(db) == []
    assert times(db, trace(snapshot({BOOTTIME: 1}), *samples)) == [7, 50, 199, 200]
    assert "no snapshot relates" in problems(db)[0][1]


def test_a_primary_clock_other_than_boot_time(db):
    first = {SNAPSHOT: {1: [{1: MONOTONIC, 2: 100}, {1: BOOTTIME, 2: 1100}], 2: MONOTONIC}}
    assert times(db, trace(first, start("a"), sample(ts=150), sample(ts=1160, clock=BOOTTIME))) == [
        150,
        160,
    ]


def test_a_sequence_with_an_incremental_clock(db):
    own = {SEQUENCE: 1, SNAPSHOT: {1: [{1: MONOTONIC, 2: 5000}, {1: 64, 2: 5, 3: 1, 4: 1000}]}}
    other_packet = {SEQUENCE: 1, TIMESTAMP: 10, CLOCK: 64}
    content = trace(
        snapshot({MONOTONIC: 0, BOOTTIME: 7}),
        start("a"),
        own,
        sample(ts=1, clock=64),
        other_packet,
        sample(ts=2, clock=64),
    )
    assert times(db, content) == [6007, 18007]


def test_heap_dumps_become_their_differences(db):
    content = trace(
        snapshot({MONOTONIC_COARSE: 0, BOOTTIME: 1000}),
        start("ab"),
        dump(1, totals(1, 100, 2)),
        dump(2, totals(1, 100, 2)),
        dump(3, totals(1, 130, 3, 50, 1)),
    )
    assert allocations(db, content) == [(1001, 2, 100), (1003, 1, 30), (1003, -1, -50)]
    assert metrics(db, content) == {"size": 80, "count": 2, "alloc_size": 130, "alloc_count": 3}
    assert stacks(db, content, ts_start=1001, ts_end=1003) == {("a", "b"): -20}


def test_heaps_processes_and_ids_are_counted_apart(db):
    content = trace(
        start("a", "a"),
        dump(1, totals(1, 100, 1), totals(2, 10, 1)),
        dump(1, totals(1, 1, 1), pid=20),
        dump(1, totals(1, 7, 1, 7, 1), heap="com.android.art"),
        dump(1, totals(1, 3, 1), heap=None),
    )
    assert stacks(db, content, group_by=["label:heap"], strict=True) == {
        ("libc.malloc", "a"): 111,
        ("com.android.art", "a"): 7,
        ("unknown", "a"): 3,
    }


def test_a_continued_dump_may_send_its_stacks_last(db):
    begun = trace({SEQUENCE: 1, FLAGS: CLEARED}, dump(1, totals(1, 8, 1), continued=1))
    assert stacks(db, begun + trace({**dump(1, totals(2, 4, 1)), INTERNED: tables("a", "b")})) == {
        ("a",): 8,
        ("b",): 4,
    }
    assert stacks(db, import_profile(db, begun)) == {}
    assert "last packet of a heap dump is missing" in problems(db)[0][1]


def test_dumps_with_tables_of_their_own(db):
    def old_dump(ts, name, size):
        packet = dump(ts, totals(1, size, 1))
        strings = [{1: 1, 2: "libc.so"}, {1: 2, 2: name}]
        packet[PROFILE] |= {1: strings, 4: {1: 1, 7: 1}, 2: {1: 1, 2: 2, 3: 1}, 3: {1: 1, 2: 1}}
        return packet

    content = trace(old_dump(1, "a", 8), old_dump(2, "a", 9), old_dump(3, "b", 2))
    assert stacks(db, content) == {("a",): 9, ("b",): 2}
    assert rows(db, "SELECT DISTINCT map_name FROM flamegraph(?)", content) == [("/libc.so",)]


def test_a_dump_at_the_peak(db):
    peak = {1: 1, 8: 64, 9: 2}
    assert allocations(db, trace(start("a"), dump(1, peak, extra={13: 4096}))) == [(1, 2, 64)]
    assert allocations(db, trace(start("a"), dump(1, peak))) == [(1, 0, 64)]


def test_flawed_dumps_are_listed(db):
    content = trace(start("a"), dump(1, totals(1, 9, 1)), dump(2, totals(1, 5, 1), extra={7: 1}))
    assert allocations(db, content) == [(1, 1, 9)]
    overran, shrank = (reason for _, reason in problems(db))
    assert "process 10 ended early" in overran
    assert "lower than in the heap dump before" in shrank


def test_cpu_samples_are_the_default_metric(db):
    content = trace(start("a", "b"), dump(1, totals(1, 8, 1)), sample(2))
    assert stacks(db, content) == {("b",): 1}
    assert stacks(db, content, metric="size") == {("a",): 8}


def test_symbols_go_by_path_build_id_and_address(db):
    def symbols(name, path="/lib/a.so", build_id=BUILD_ID):
        lines = [{1: name + "_inlined", 2: "a.h", 3: 3}, {1: name, 2: "a.c", 3: 7}]
        return {SYMBOLS: {1: path, 2: build_id, 3: {1: 32, 2: lines}}}

    wrong = [symbols("wrong", path="/lib/b.so"), symbols("wrong", build_id=b"x")]
    content = trace(start(["main", "", "leaf"]), sample(), symbols("found"), *wrong)
    assert rows(
        db, "SELECT name, source_file, line_number FROM flamegraph(?) ORDER BY depth", content
    ) == [
        ("main", None, None),
        ("found", "a.c", 7),
        ("found_inlined", "a.h", 3),
        ("leaf", None, None),
    ]


@pytest.mark.parametrize(
    ("path", "process", "name"),
    [
        ("data/app/com.app-1/base.apk", {}, "com.Real.run"),
        ("data/app/~~xy==/com.app-z==/base.apk", {}, "com.Real.run"),
        ("data/app/com.other-1/base.apk", {3: "com.app"}, "a.b"),
        ("memfd:jit-cache", {}, "com.Real.run"),
        ("system/app/App.apk", {3: "com.app:remote"}, "com.Real.run"),
        ("system/app/App.apk", {3: "renamed", 5: 1010123}, "com.Real.run"),
        ("system/app/App.apk", {3: "com.other"}, "a.b"),
    ],
)
def test_deobfuscation_keeps_to_its_package(db, path, process, name):
    content = trace(
        start(["a.b"], path=path),
        sample(),
        {PROCESS_TREE: {1: {1: 10, **process}}},
        {PACKAGES: {1: {1: "com.app", 2: 10123}}},
        proguard({1: "b", 2: "run"}),
    )
    assert stacks(db, content) == {(name,): 1}


@pytest.mark.parametrize(
    ("line", "stack"),
    [
        (None, ("com.Real.other | com.Real.outer | lib.Util.inner",)),
        (2, ("com.Real.outer", "lib.Util.inner")),
        (4, ("com.Real.other",)),
    ],
)
def test_lines_choose_among_methods_of_one_obfuscated_name(db, line, stack):
    methods = [("lib.Util.inner", 1, 3), ("outer", 1, 3), ("other", 4, 9)]
    content = trace(
        start(["a.b"], path="data/app/com.app-1/base.apk", line=line),
        sample(),
        proguard(*({1: "b", 2: name, 3: first, 4: last} for name, first, last in methods)),
    )
    assert stacks(db, content) == {stack: 1}


def test_a_trace_without_samples_is_an_empty_profile(db):
    assert stacks(db, trace(snapshot({BOOTTIME: 1}), {FTRACE: b"\xff"}), strict=True) == {}
    import_profile(db, trace({SEQUENCE: 1, HEAP_GRAPH: {1: 10}}))
    assert "a heap dump has no objects" in problems(db)[0][1]


def test_a_last_packet_that_is_cut_off(db):
    whole = trace(start("a"), sample())
    assert stacks(db, import_profile(db, whole + trace(sample())[:-3])) == {("a",): 1}
    assert problems(db) == [(None, f"offset {len(whole)}: the last packet is cut off")]
    with pytest.raises(sqlite3.Error, match=r"perfetto: offset \d+: the file is cut off"):
        stacks(db, whole[:-3])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (b"\0\0\0", "a field is malformed"),
        (trace({PERF_SAMPLE: b"\x0a\x7f"}), "a field runs past the end"),
        (trace({DEFLATED: b"not zlib"}), "damaged gzip data"),
        (trace({DEFLATED: zlib.compress(trace(sample()))[:-2]}), "compressed data is cut off"),
        (trace({DEFLATED: zlib.compress(trace(sample())[:-2])}), "last packet is cut off"),
        (trace({DEFLATED: zlib.compress(trace({DEFLATED: b""}))}), "more than other packets"),
        (trace(dump(1, totals(1, 2**63, 1))), "overflows"),
    ],
)
def test_damage_is_an_error_with_its_offset(db, damage, cause):
    sound = trace(start("a"), sample())
    with pytest.raises(sqlite3.Error, match=f"perfetto: offset {len(sound)}: .*{cause}"):
        import_profile(db, sound + damage + trace(sample()))


def test_a_blob_keeps_both_kinds_of_samples_and_their_process(db, tmp_path):
    path = tmp_path / "both.pftrace"
    tree = {PROCESS_TREE: {1: {1: 10, 3: "app"}}}
    path.write_bytes(
        trace(start("a", "b"), sample(ts=1), sample(ts=9), dump(5, totals(2, 8, 1)), tree)
    )
    blob = scalar(db, "SELECT flamegraph_read(?, ?)", str(path), json.dumps({"ts_end": 5}))
    assert stacks(db, blob, group_by=["process"]) == {("app", "a"): 1}
    assert stacks(db, blob, group_by=["process"], metric="size") == {("app", "b"): 8}


def test_a_blob_of_both_kinds_counts_and_selects_as_the_trace_does(db):
    heap = dump(5, totals(1, 100, 7))
    content = trace(start(["a"]), sample(cpu=0), sample(cpu=1), heap)
    assert scalar(db, "SELECT samples FROM flamegraph_info(flamegraph_read(?))", content) == 2
    on_one_cpu = scalar(db, "SELECT flamegraph_read(?, json_object('cpu', 1))", content)
    assert metrics(db, on_one_cpu) == metrics(db, content, cpu=1)
    with pytest.raises(sqlite3.Error, match="cpu needs"):
        scalar(db, "SELECT flamegraph_read(?, json_object('cpu', 1))", trace(start(["a"]), heap))


@pytest.mark.parametrize(
    "options",
    [{"metric": "size", "cpu": 0}, {"metric": "size", "tid": 11}, {"labels": {"heap": "malloc"}}],
)
def test_selecting_by_what_only_the_other_kind_of_sample_has(db, options):
    content = trace(start(["a"]), sample(), dump(5, totals(1, 100, 7)))
    with pytest.raises(sqlite3.Error, match="samples of the metric .* lack"):
        stacks(db, content, **options)


def test_names_from_descriptors_that_are_packets_of_their_own(db):
    process, thread = {43: {1: 10, 6: "app"}}, {44: {1: 10, 2: 11, 5: "worker"}}
    content = trace(start("a"), process, thread, sample())
    assert stacks(db, content, group_by=["process", "thread"]) == {("app", "worker", "a"): 1}


def test_the_older_field_clears_a_sequence_too(db):
    older = {SEQUENCE: 1, 41: 1, INTERNED: tables("b")}
    content = trace(start("a"), sample(), {SEQUENCE: 1, DROPPED: 1}, older, sample(ts=2))
    assert stacks(db, content, strict=True) == {("a",): 1, ("b",): 1}


@pytest.mark.parametrize("first", [{1: "shop/order.proto", 2: "shop"}, {3: "a"}, {8: {1: 1}}])
def test_another_protobuf_file_is_not_an_empty_trace(db, first):
    with pytest.raises(sqlite3.Error, match="not a profile"):
        stacks(db, trace({**first, 4: {1: "Order"}}))
