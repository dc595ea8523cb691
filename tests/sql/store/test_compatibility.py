"""What a release has stored, every later one must read.

Never regenerate the files format-1.* and packed-1.*.
"""

import json
import shutil
import sqlite3
from contextlib import closing

import pytest
from perfetto_traces import of_every_profiler
from support import DATA, ROOT, connect, import_profile, metrics, rows, scalar, stacks

BLOB = (DATA / "format-1.pprof").read_bytes()
PACKED = {
    name: (DATA / f"packed-1.{name}.fgp").read_bytes()
    for name in ("perf", "labels", "trace", "fractions")
}
MAIN, SERVE, GROW = ("main",), ("main", "serve"), ("main", "grow")
LEAF, LIBC = ("main", "work", "leaf"), ("main", "[libc.so.6]")
JAVA = ("main", "found", "inlined", "com.Real.run")
FRACTIONS = {("main", "parse"): 1.5, ("main", "draw", "ui::fill"): 0.25}
# By profile: each metric's unit and stacks, the default metric first.
STORED = {
    "perf": {
        "cycles": ("count", {MAIN: 500, LEAF: 300}),
        "samples:cycles": ("count", {MAIN: 1, LEAF: 1}),
        "page-faults": ("count", {LIBC: 7}),
        "samples:page-faults": ("count", {LIBC: 1}),
    },
    "labels": {
        "cpu": ("nanoseconds", {MAIN: 25, SERVE: 40}),
        "samples": ("count", {MAIN: 2, SERVE: 4}),
    },
    "trace": {
        "samples": ("count", {MAIN: 1, JAVA: 1}),
        "size": ("bytes", {JAVA: 64}),
        "count": ("count", {JAVA: 2}),
        "alloc_size": ("bytes", {JAVA: 96}),
        "alloc_count": ("count", {JAVA: 3}),
    },
    "heap": {
        "inuse_space": ("bytes", {MAIN: 8, GROW: 64}),
        "inuse_objects": ("count", {MAIN: 1, GROW: 1}),
        "alloc_space": ("bytes", {MAIN: 8, GROW: 256}),
        "alloc_objects": ("count", {MAIN: 1, GROW: 4}),
    },
    "fractions": {"samples": ("count", {MAIN: 2, **FRACTIONS})},
}
LINES = [
    ("main", "/bin/app", "app.c", 40),
    ("work", "/bin/app", "app.c", 20),
    ("leaf", "/bin/app", "util.h", 7),
]


@pytest.fixture
def old(tmp_path):
    with closing(connect(shutil.copy(DATA / "format-1.db", tmp_path))) as db:
        yield db


def everything(db, source):
    listed = rows(db, "SELECT name, unit FROM flamegraph_metrics(?) ORDER BY -is_default", source)
    return {name: (unit, stacks(db, source, metric=name)) for name, unit in listed}


def lines(db, source):
    query = "SELECT name, map_name, source_file, line_number FROM flamegraph(?, ?)"
    return rows(db, query, source, json.dumps({"metric": "cycles", "granularity": "line"}))


@pytest.mark.parametrize("name", STORED)
def test_every_metric_of_every_profile(old, name):
    found = everything(old, name)
    assert found == STORED[name]
    assert next(iter(found)) == next(iter(STORED[name]))


@pytest.mark.parametrize("name", PACKED)
def test_every_metric_of_every_packed_profile(db, name):
    found = everything(db, PACKED[name])
    assert found == STORED[name]
    assert next(iter(found)) == next(iter(STORED[name]))


@pytest.mark.parametrize("source", [str, PACKED.get], ids=["stored", "packed"])
def test_samples_keep_their_times_threads_and_labels(old, source):
    query = "SELECT ts, pid, tid, process, thread, cpu, value, count FROM flamegraph_samples(?)"
    assert rows(old, query, source("perf")) == [
        (5000001000, 10, 10, "app", "app", 1, 500, 1),
        (5000002000, 10, 11, "app", "app", 2, 300, 1),
    ]
    assert rows(old, query, source("trace")) == [
        (1, 10, 11, "com.app", "ui", 1, 1, 1),
        (7, 10, 11, "com.app", "ui", 0, 1, 1),
    ]
    query = "SELECT ts, value, count, labels FROM flamegraph_samples(?)"
    assert rows(old, query, source("labels")) == [
        (None, 30, 3, '{"size":"64","user":"ann"}'),
        (None, 10, 1, '{"user":"bob"}'),
        (None, 25, 2, "{}"),
    ]
    assert lines(old, source("perf")) == LINES
    window = {"metric": "alloc_size", "ts_start": 100, "labels": {"heap": "^libc.malloc$"}}
    assert stacks(old, source("trace"), **window) == {JAVA: 32}


def test_the_public_tables(old):
    assert rows(old, "SELECT * FROM flamegraph_profile ORDER BY upids") == [
        ("perf", "perf-script", None, "2", 3, 0, 0, "{}"),
        ("labels", "pprof", None, "3", 6, 0, 0, '{"comments":"a remark"}'),
        ("trace", "perfetto", None, "5", 2, 0, 2, "{}"),
        ("heap", "pprof", None, "6", 5, 0, 0, "{}"),
        ("fractions", "folded", None, "7", 3, 0, 1, "{}"),
    ]
    notes = "format, samples, lost_samples, problems, metadata"
    for name in STORED:
        stored = rows(old, f"SELECT {notes} FROM flamegraph_profile WHERE name = ?", name)
        assert rows(old, f"SELECT {notes} FROM flamegraph_info(?)", name) == stored
    listed = rows(old, "SELECT profile, line FROM flamegraph_problem")
    assert listed == [("trace", None), ("trace", None), ("fractions", 3)]


def test_perfettos_function_and_a_stored_tree(old):
    query = """SELECT cumulative_count, cumulative_size
               FROM experimental_flamegraph(?, NULL, NULL, ?)
               WHERE depth = 0 AND cumulative_count"""
    assert rows(old, query, "perf", 3) == [(6, 6)]
    assert rows(old, query, "native", 5) == [(2, 64)]
    assert rows(old, query, "native", 6) == [(2, 72)]
    query = """SELECT name, cumulative_bytes FROM tree('{"values": ["value", "bytes"]}')"""
    assert rows(old, query) == [("main", 16), ("draw", 16)]


def test_an_old_database_takes_imports_and_drops(old):
    import_profile(old, BLOB, "new")
    scalar(old, "SELECT flamegraph_drop('labels')")
    assert everything(old, "new") == everything(old, BLOB)
    assert everything(old, "trace") == STORED["trace"]
    assert scalar(old, "PRAGMA integrity_check") == "ok"


def test_an_old_database_gains_perfettos_columns_at_its_next_import(old, db):
    def columns(connection):
        query = """SELECT t.name, c.name, c.type FROM sqlite_schema t, pragma_table_info(t.name) c
                   WHERE t.name IN ('process', 'stack_profile_mapping', 'perf_sample',
                                    'flamegraph_sample') ORDER BY 1, cid"""
        return rows(connection, query)

    before = columns(old)
    assert everything(old, "trace") == STORED["trace"]
    assert columns(old) == before
    assert ("perf_sample", "cpu_mode", "TEXT") not in before
    for connection in old, db:
        import_profile(connection, of_every_profiler(), "new")
    assert columns(old) == columns(db)
    query = """SELECT cpu_mode, unwind_error, perf_session_id, cmdline
               FROM perf_sample JOIN thread USING (utid) JOIN process USING (upid) WHERE ts = 10"""
    assert rows(old, query) == [("kernel", "invalid_map", 0, "/bin/first --fast")]
    assert scalar(old, "SELECT max(load_bias) FROM stack_profile_mapping") == 0x200
    assert everything(old, "trace") == STORED["trace"]


def test_the_blob_which_merges_four_of_those_profiles(db):
    samples = ("count", {MAIN: 4, SERVE: 4, **FRACTIONS})
    expected = {**STORED["perf"], **STORED["heap"], **STORED["labels"], "samples": samples}
    assert everything(db, BLOB) == expected
    assert stacks(db, BLOB, labels={"user": "ann", "size": "64"}) == {SERVE: 30}
    thread = {"pid": 10, "tid": 11, "process": "^app$", "thread": "^app$"}
    assert stacks(db, BLOB, metric="cycles", **thread) == {LEAF: 300}
    assert lines(db, BLOB) == LINES
    assert rows(db, "SELECT lost_samples, problems FROM flamegraph_info(?)", BLOB) == [(0, 1)]


def test_packed_profiles_keep_their_notes_and_problems(db):
    query = """SELECT format, samples, lost_samples, problems, ts_start, ts_end, metadata
               FROM flamegraph_info(?)"""
    assert [row for packed in PACKED.values() for row in rows(db, query, packed)] == [
        ("perf-script", 3, 0, 0, 5000001000, 5000003000, "{}"),
        ("pprof", 6, 0, 0, None, None, '{"comments":"a remark"}'),
        ("perfetto", 2, 0, 2, 1, 200, "{}"),
        ("folded", 3, 0, 1, None, None, "{}"),
    ]
    query = "SELECT line, reason FROM flamegraph_problems(?)"
    assert [row for packed in PACKED.values() for row in rows(db, query, packed)] == [
        (None, "offset 165: a sample's stack is empty, or was never sent"),
        (None, "3 samples keep the time of a clock that no snapshot relates to the trace's own"),
        (3, "no weight at the end of the line: 'stray'"),
    ]
    with pytest.raises(sqlite3.Error, match="line 3: no weight at the end of the line"):
        metrics(db, PACKED["fractions"], strict=True)


@pytest.mark.parametrize("options", ["{}", '{"hide_stack": "no match"}'], ids=["kept", "computed"])
def test_the_top_of_a_packed_profile(db, options):
    query = """SELECT name, map_name, source_file, line_number, self_value, cumulative_value,
                      self_pct, self_samples FROM flamegraph_top(?, ?)"""
    assert rows(db, query, PACKED["perf"], options) == [
        ("main", "/bin/app", "app.c", 40, 500, 800, 62.5, 1),
        ("leaf", "/bin/app", "util.h", 7, 300, 300, 37.5, 1),
        ("work", "/bin/app", "app.c", 20, 0, 300, 0, 0),
    ]
    query = "SELECT name, self_value, cumulative_value FROM flamegraph_top(?, ?)"
    assert rows(db, query, PACKED["fractions"], options) == [
        ("main", 2, 3.75),
        ("parse", 1.5, 1.5),
        ("ui::fill", 0.25, 0.25),
        ("draw", 0, 0.25),
    ]


def test_a_stack_value(db):
    stack = (DATA / "packed-1.stack").read_bytes()
    query = "SELECT name, map_name, source_file, line_number FROM flamegraph_stack(?)"
    assert rows(db, query, stack) == LINES
    assert stacks(db, scalar(db, "SELECT flamegraph_agg(?, 300)", stack)) == {LEAF: 300}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM flamegraph('perf')",
        "SELECT * FROM experimental_flamegraph('perf')",
        "SELECT flamegraph_stack_text(1)",
        "SELECT flamegraph_import(CAST('a 1' AS BLOB))",
        "SELECT flamegraph_drop('perf')",
    ],
)
def test_a_newer_database_is_refused(old, query):
    metrics(old, "perf")
    old.execute("UPDATE flamegraph_format SET version = 999")
    with pytest.raises(sqlite3.Error, match="format version 999, which is newer.*upgrade"):
        rows(old, query)


def test_the_version_is_the_headers(db):
    header = (ROOT / "include" / "flamegraph.h").read_text()
    assert f'FLAMEGRAPH_VERSION "{scalar(db, "SELECT flamegraph_version()")}"' in header


def test_a_newer_blob_is_refused(db):
    assert BLOB.count(b"flamegraph version 1") == 1
    with pytest.raises(sqlite3.Error, match="newer.*BLOB format 9.*upgrade"):
        metrics(db, BLOB.replace(b"flamegraph version 1", b"flamegraph version 9"))
