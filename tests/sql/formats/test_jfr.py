"""Java Flight Recorder files."""

import gzip
import json
import sqlite3
import struct

import jfr_files as jfr
import pytest
from jfr_files import START_NS, Chunk, frame, stack
from support import DATA, import_profile, metrics, open_profile, problems, rows, scalar, stacks

JDK = (DATA / "demo-jdk17.jfr.gz").read_bytes()  # of tests/bench/Orders.java
ASYNC_PROFILER = (DATA / "demo-async-profiler.jfr.gz").read_bytes()
CALLS = ["app/Main main", "app/Main run"]
PATH = ("app.Main.main", "app.Main.run")
ONE = bytes(Chunk().sample(CALLS))


def by_root(db, source, group, **options):
    query = "SELECT name, cumulative_value FROM flamegraph(?, ?) WHERE parent_id IS NULL"
    return dict(rows(db, query, source, json.dumps({"group_by": group, **options})))


def heaviest(db, source, metric):
    query = "SELECT name, self_value FROM flamegraph_top(?, json_object('metric', ?)) LIMIT 1"
    return rows(db, query, source, metric)[0]


def lost(db, source):
    return scalar(db, "SELECT lost_samples FROM flamegraph_info(?)", source)


def patched(chunk, offset, code, value):
    return chunk[:offset] + struct.pack(code, value) + chunk[offset + struct.calcsize(code) :]


def test_a_recording_of_the_jdk_agrees_with_jfr_print(db):
    import_profile(db, JDK, strict=True)
    assert metrics(db, "p") == {
        "samples": 319,
        "samples:wall": 319,
        "alloc_size": 2355408824,
        "alloc_count": 339,
        "lock_time": 430228380,
        "lock_count": 62,
    }
    assert heaviest(db, "p", "samples") == ("java.util.Formatter.parse", 13)
    assert heaviest(db, "p", "lock_count") == ("Orders.book", 53)
    assert by_root(db, "p", "label:class", metric="alloc_size")["byte[]"] == 364963480
    assert by_root(db, "p", "thread") == {
        "clerk-0": 85,
        "clerk-1": 85,
        "clerk-2": 66,
        "clerk-3": 83,
    }
    assert rows(db, "SELECT pid, name FROM process WHERE pid") == [(11315, "Orders")]
    assert scalar(db, "SELECT min(ts) FROM perf_sample") == 1798279250_140287451


def test_a_recording_of_jdk_11_agrees_with_jfr_print(db):
    import_profile(db, DATA / "demo-jdk11.jfr.gz", strict=True)
    assert metrics(db, "p") == {
        "samples": 48,
        "samples:wall": 48,
        "alloc_size": 295450480,
        "alloc_count": 247,
        "lock_time": 34824626,
        "lock_count": 7,
    }
    assert heaviest(db, "p", "samples") == ("java.lang.StringUTF16.checkIndex", 5)


def test_a_recording_of_jdk_25_with_virtual_threads_agrees_with_jfr_view_and_print(db):
    import_profile(db, DATA / "demo-jdk25.jfr.gz", strict=True)
    totals = metrics(db, "p")
    assert (totals["samples"], totals["samples:wall"], totals["lock_time"]) == (118, 148, 307668182)
    assert (totals["samples:cpu_time"], lost(db, "p")) == (427, 11)
    assert heaviest(db, "p", "samples:cpu_time") == ("Post.weigh", 343)
    assert by_root(db, "p", "thread", metric="samples:cpu_time") == {
        "courier-1": 139,
        "courier-2": 109,
        "[virtual]": 87,
        "sorter": 88,
        "main": 2,
        "ForkJoinPool-1-worker-1": 2,
    }


def test_a_recording_of_async_profiler_in_several_chunks(db):
    assert metrics(db, ASYNC_PROFILER, strict=True) == {
        "samples": 338,
        "samples:wall": 8038,
        "alloc_size": 811601664,
        "alloc_count": 534,
        "lock_time": 9545464181,
        "lock_count": 565,
    }
    assert heaviest(db, ASYNC_PROFILER, "samples") == ("Demo.leafA", 165)
    assert heaviest(db, ASYNC_PROFILER, "samples:wall") == ("__futex_abstimed_wait_common", 7680)


def test_each_kind_of_event_has_its_metric_in_a_fixed_order(db):
    chunk = Chunk(ticks_per_second=2_500_000_000)
    chunk.event("profiler.Malloc", CALLS, size=7)
    chunk.event("profiler.NativeLock", CALLS, duration=25)
    chunk.event("jdk.ThreadPark", CALLS, duration=250)
    chunk.event("jdk.JavaMonitorEnter", CALLS, duration=2500)
    chunk.event("profiler.LiveObject", CALLS, allocationSize=24)
    chunk.event("jdk.ObjectAllocationInNewTLAB", CALLS, allocationSize=16, tlabSize=4000)
    chunk.event("jdk.ObjectAllocationInNewTLAB", CALLS, allocationSize=300)
    chunk.event("jdk.ObjectAllocationOutsideTLAB", CALLS, allocationSize=2**60)
    chunk.event("profiler.WallClockSample", CALLS, state="STATE_SLEEPING", samples=40)
    chunk.event("jdk.NativeMethodSample", CALLS, state="STATE_RUNNABLE")
    chunk.event("jdk.CPUTimeSample", CALLS)
    content = bytes(chunk.sample(CALLS, "STATE_DEFAULT").sample(CALLS, "STATE_DEFAULT"))
    assert list(metrics(db, content).items()) == [
        ("samples", 2),
        ("samples:cpu_time", 1),
        ("samples:wall", 41),
        ("alloc_size", 2**60 + 4300),
        ("alloc_count", 3),
        ("size", 24),
        ("count", 1),
        ("lock_time", 1100),
        ("lock_count", 2),
        ("native_lock_time", 10),
        ("native_lock_count", 1),
        ("malloc_size", 7),
        ("malloc_count", 1),
    ]
    assert stacks(db, content) == {PATH: 2}
    assert by_root(db, content, "label:state", metric="samples:wall") == {
        "SLEEPING": 40,
        "RUNNABLE": 1,
    }


@pytest.mark.parametrize("options", [{}, {"forget": ["times"]}])
def test_runnable_threads_are_the_cpu_unless_any_chunk_has_samples_of_it(db, options):
    wall = bytes(Chunk().sample(CALLS).sample(CALLS).sample(CALLS, "STATE_SLEEPING"))
    cpu = bytes(Chunk().sample(CALLS, "STATE_DEFAULT"))
    assert metrics(db, open_profile(db, wall, **options)) == {"samples": 2, "samples:wall": 3}
    for content in wall + cpu, cpu + wall:
        packed = open_profile(db, content, **options)
        assert metrics(db, packed) == {"samples": 1, "samples:runnable": 2, "samples:wall": 3}
        assert stacks(db, packed) == {PATH: 1}


def test_two_measures_of_allocation_are_not_added(db):
    sampled = bytes(Chunk().event("jdk.ObjectAllocationSample", CALLS, weight=90))
    tlab = bytes(Chunk().event("jdk.ObjectAllocationInNewTLAB", CALLS, tlabSize=100))
    assert metrics(db, sampled) == {"alloc_size": 90, "alloc_count": 1}
    assert metrics(db, sampled + tlab) == {
        "alloc_size": 100,
        "alloc_count": 1,
        "sampled_alloc_size": 90,
        "sampled_alloc_count": 1,
    }


def test_perfettos_heap_does_not_add_live_objects_to_their_allocations(db):
    chunk = Chunk().event("jdk.ObjectAllocationSample", CALLS, weight=90)
    content = bytes(chunk.event("profiler.LiveObject", CALLS, allocationSize=24))
    import_profile(db, content)
    query = "SELECT sum(size), sum(count) FROM experimental_flamegraph('native'{})"
    assert rows(db, query.format("")) == [(24, 1)]
    assert rows(db, query.format(", NULL" * 5 + ", ?"), content) == [(24, 1)]
    assert metrics(db, "p")["alloc_size"] == 90


def test_the_class_is_a_label_spelled_as_in_java(db):
    chunk = Chunk()
    for weight, name in enumerate(["a/B$C", "[[J", "[La/B;", "[Z"], 1):
        chunk.event("jdk.ObjectAllocationSample", CALLS, objectClass=name, weight=weight)
    assert by_root(db, bytes(chunk), "label:class", metric="alloc_size") == {
        "a.B$C": 1,
        "long[][]": 2,
        "a.B[]": 3,
        "boolean[]": 4,
    }


def test_a_method_is_one_function_in_every_tier_and_keeps_its_lines(db):
    chunk = Chunk()
    for line, kind in (7, "Interpreted"), (7, "JIT compiled"), (8, "Inlined"), (-1, "Native"):
        chunk.sample([frame("a/B run", line, kind)])
    assert stacks(db, bytes(chunk)) == {("a.B.run",): 4}
    query = 'SELECT line_number, self_value FROM flamegraph(?, \'{"granularity": "line"}\')'
    assert dict(rows(db, query, bytes(chunk))) == {7: 2, 8: 1, None: 1}


def test_native_frames_of_async_profiler_have_a_library_and_no_class(db):
    native = [frame("libjvm.so JVM::run", kind="C++"), frame("libc.so.6 read", kind="Native")]
    content = bytes(Chunk().sample([*native, frame(" vfs_read", kind="Kernel"), frame(" stub")]))
    assert rows(db, "SELECT name, map_name FROM flamegraph(?) ORDER BY depth", content) == [
        ("JVM::run", "libjvm.so"),
        ("read", "libc.so.6"),
        ("vfs_read", None),
        ("stub", None),
    ]


def test_each_chunk_has_its_own_types_constants_and_clock(db):
    later = Chunk(start_ns=START_NS + 10**9, ticks_per_second=2 * 10**9, first_id=300)
    later.sample(["b/B other"], ticks=10).sample(["b/B other"], ticks=-4)
    import_profile(db, ONE + bytes(later) + bytes(Chunk().sample(["c/C third"], ticks=3)))
    assert stacks(db, "p") == {PATH: 1, ("b.B.other",): 2, ("c.C.third",): 1}
    times = rows(db, "SELECT ts - ? FROM perf_sample ORDER BY ts", START_NS)
    assert times == [(0,), (3,), (10**9 - 2,), (10**9 + 5,)]


def test_a_process_lasts_while_its_chunks_follow_on(db):
    first = Chunk().sample(CALLS, thread={"javaName": "ui", "osName": "cut", "osThreadId": 5})
    first.event("jdk.JVMInformation", javaArguments="/opt/shop.jar --port 80", pid=4)
    second = Chunk(start_ns=START_NS + 10**9).sample(
        CALLS, thread={"osName": "GC", "osThreadId": 6}
    )
    stranger = Chunk(start_ns=START_NS + 10**11).sample(CALLS, thread={"virtual": True})
    import_profile(db, bytes(first) + bytes(second) + bytes(stranger))
    query = """SELECT pid, process.name, tid, thread.name
               FROM perf_sample JOIN thread USING (utid) LEFT JOIN process USING (upid) ORDER BY ts"""
    assert rows(db, query) == [
        (4, "shop.jar", 5, "ui"),
        (4, "shop.jar", 6, "GC"),
        (None, None, None, "[virtual]"),
    ]


EXTRA = ["ratio float", "mean double", "flag byte", f"tags []{jfr.STRING}", "spans []Span"]


@pytest.mark.parametrize(
    "types",
    [
        {
            "Span": ["id long", "parts []int"],
            **{
                name: [*EXTRA, *jfr.TYPES[name], "after char"]
                for name in ("jdk.ExecutionSample", jfr.STACK, jfr.FRAME, jfr.METHOD)
            },
        },
        {name: jfr.TYPES[name][::-1] for name in ("jdk.ExecutionSample", jfr.FRAME, jfr.STACK)},
        {jfr.STACK: [f"frames []*{jfr.FRAME}"], jfr.SYMBOL: [f"string *{jfr.STRING}"]},
        {
            name: [field.replace("*", "") for field in jfr.TYPES[name]]
            for name in ("jdk.ExecutionSample", jfr.FRAME, jfr.METHOD, jfr.CLASS)
        },
    ],
    ids=["more fields", "another order", "more constants", "no constants"],
)
def test_layouts_come_from_the_metadata(db, types):
    extra = {"ratio": 0.5, "flag": 255, "tags": ["a", None], "spans": [{"id": -1, "parts": [1, 2]}]}
    chunk = Chunk(types).sample(CALLS, thread={"javaName": "ui"}, **extra)
    assert stacks(db, bytes(chunk), group_by="thread", strict=True) == {("ui", *PATH): 1}


def test_every_form_of_string(db):
    chunk = Chunk()
    names = [
        b"\2" + jfr.number(chunk.constant(jfr.STRING, "pooled")),
        b"\3\x08\xc3\xa9\xed\xa0\xbd\xed\xb8\x80",
        b"\4\4" + b"".join(map(jfr.number, [0x20AC, 0xD83D, 0xDE00, 0xD83D])),
        b"\5\2\xe9t",
        b"\1",
    ]
    chunk.sample([frame(("A", name)) for name in names])
    assert stacks(db, bytes(chunk)) == {("A.pooled", "A.é😀", "A.€😀\ufffd", "A.ét", "A"): 1}


def test_events_without_a_stack_are_lost(db):
    chunk = Chunk().sample(CALLS).sample([]).sample(None)
    chunk.event("profiler.WallClockSample", samples=10)
    content = bytes(chunk.event("jdk.CPUTimeSamplesLost", lostSamples=100))
    assert stacks(db, content, strict=True) == {PATH: 1, ("[no stack]",): 1}
    assert lost(db, content) == 111


UNFINISHED = patched(ONE, 24, ">q", 0)


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (bytes(Chunk().sample(CALLS).sample(77)), "events whose stack is not in their chunk: 1"),
        (
            bytes(Chunk().sample(CALLS).event("jdk.ThreadPark", CALLS, duration=-5)),
            "events with an impossible time or weight: 1",
        ),
        (
            bytes(Chunk().sample(CALLS).sample(CALLS, ticks=2**63 - 2000)),
            "events with an impossible time or weight: 1",
        ),
        (ONE + UNFINISHED, f"offset {len(ONE)}: the rest is unfinished"),
        (patched(ONE, 64, "B", 3) + b"\x09\x65", f"offset {len(ONE)}: the rest is unfinished"),
    ],
    ids=["no stack", "negative", "far future", "async-profiler killed", "JVM killed"],
)
def test_what_is_passed_over_is_a_problem(db, content, reason):
    import_profile(db, content)
    assert stacks(db, "p") == {PATH: 1}
    assert problems(db) == [(None, reason)]
    with pytest.raises(sqlite3.Error, match=reason):
        metrics(db, content, strict=True)


@pytest.mark.parametrize(
    ("chunk", "paths", "reason"),
    [
        (Chunk().sample(stack(*CALLS, truncated=True)), [PATH], "stackdepth=2048"),
        (Chunk().sample([{"method": 5}]), [("[unknown]",)], "method that is not in their chunk"),
        (Chunk(), [], "has no CPU, wall, allocation or lock events"),
    ],
)
def test_flaws_of_the_recording_are_listed(db, chunk, paths, reason):
    import_profile(db, bytes(chunk), strict=True)
    assert list(stacks(db, "p")) == paths
    [(_, listed)] = problems(db)
    assert reason in listed


def with_constant(types, kind, encoded):
    chunk = Chunk(types)
    chunk.pools[kind] = {encoded: 1}
    return bytes(chunk)


def in_a_circle():
    """Two events of constants, of 10 and 18 bytes, each of which leads to the other."""
    chunk = Chunk()
    chunk.events = b"".join(
        jfr.sized(1, b"\0\0" + jfr.number(step) + b"\0\0") for step in (10, -10)
    )
    return patched(bytes(chunk), 16, ">q", 68)


DAMAGED = {
    "offset 0: this is JFR format 0.9, from before JDK 11": b"FLR\0\0\0\0\x09" + bytes(99),
    "offset 0: this is JFR format 1.0, from before JDK 11": b"FLR\0\0\1\0\0",
    "offset 0: this is JFR format 3.1, which is newer": patched(ONE, 4, ">H", 3),
    "offset 0: a chunk's header is cut off": ONE[:60],
    "offset 0: a chunk's header is damaged": patched(ONE, 56, ">q", 0),
    "offset 0: the recording is unfinished": UNFINISHED,
    "offset 0: a chunk is larger than the limit of 1 GiB": patched(ONE, 8, ">q", 2**30 + 1),
    f"offset {len(ONE)}: a chunk of {len(ONE)} bytes is cut off after 100": ONE + ONE[:100],
    f"offset {len(ONE)}: no chunk starts here": ONE + b"junk",
    f"offset {len(ONE) + 68}: an event is damaged": ONE + patched(ONE, 68, "B", 0x86),
    "offset 68: an event is damaged": patched(ONE, 68, "B", 0),
    "offset 68: the metadata: it is not there": patched(ONE, 24, ">q", 68),
    "the metadata: it is damaged": ONE[:-1] + b"\1",
    "the metadata: a field of A has the undeclared type 999": bytes(Chunk({"A": ["b Absent"]})),
    "offset 69: the constants: they are damaged": patched(ONE, 16, ">q", 69),
    "offset 68: the constants: they are damaged": with_constant({"A": ["a A"]}, "A", b"\0"),
    "the constants: they are damaged": with_constant({}, jfr.SYMBOL, b"\7"),
    "the constants: they are": in_a_circle(),
    "offset 68: profiler.Malloc has no number 'size'": bytes(
        Chunk({"profiler.Malloc": ["startTime long"]}).event("profiler.Malloc")
    ),
}


@pytest.mark.parametrize("message", DAMAGED)
def test_damage_is_an_error_with_its_place(db, message):
    with pytest.raises(sqlite3.Error, match=f"jfr: .*{message}"):
        metrics(db, DAMAGED[message])


def test_the_first_of_several_damaged_chunks_is_named(db, tmp_path):
    whole, path = gzip.decompress(JDK), tmp_path / "joined.jfr"
    damaged = patched(ONE, 16, ">q", 69)
    path.write_bytes(whole * 2 + damaged + whole + damaged)
    with pytest.raises(sqlite3.Error, match=f"offset {2 * len(whole) + 69}: the constants"):
        open_profile(db, path)
    path.write_bytes(whole * 6 + ONE[:100])
    with pytest.raises(sqlite3.Error, match=f"offset {6 * len(whole)}: .* cut off after 100"):
        open_profile(db, path)


def test_a_file_is_read_in_pieces_as_a_blob_is_whole(db, tmp_path):
    path = tmp_path / "joined.jfr"
    path.write_bytes(gzip.decompress(JDK) * 5)
    assert metrics(db, open_profile(db, path))["samples"] == 5 * 319


def test_frames_with_numbers_of_every_length(db):
    chunk, wanted = Chunk(), {}
    for shift in range(12):
        sizes = [(shift + 5 * depth) % 64 for depth in range(40)]
        frames = [{**frame(f"A m{n}", 1), "bytecodeIndex": 2**n} for n in sizes]
        chunk.sample(frames).sample(frames[::-1])
        for order in sizes, sizes[::-1]:
            wanted[tuple(f"A.m{n}" for n in order)] = 1
    assert stacks(db, bytes(chunk), strict=True) == wanted


def test_forgetting_times_keeps_the_sums_and_can_select_by_them_first(db):
    chunk = Chunk().sample(None).sample(None)
    for ticks in 1, 2, 3:
        chunk.event("profiler.Malloc", CALLS, ticks, size=10**ticks)
    summed = open_profile(db, bytes(chunk), forget=["times"])
    assert (metrics(db, summed), lost(db, summed)) == ({"malloc_size": 1110, "malloc_count": 3}, 2)
    late = open_profile(db, bytes(chunk), forget=["times"], ts_start=START_NS + 2)
    assert metrics(db, late) == {"malloc_size": 1100, "malloc_count": 2}


def test_damage_is_found_in_a_chunk_that_is_listed_beside_another(db):
    first = gzip.decompress(JDK)
    with pytest.raises(sqlite3.Error, match=f"offset {len(first) + 68}: an event is damaged"):
        metrics(db, first + patched(ONE, 68, "B", 0))
