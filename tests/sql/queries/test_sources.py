"""Sources, options, and the functions that describe a profile."""

import json
import os
import sqlite3

import pytest
from perfetto_tables import SMALL
from support import import_profile, metrics, rows, scalar, stacks

PERF = b"""app 7/7 [001] 1.000000: 10 cycles:
\t20 _ZN4shop4Cart3addEi (/opt/app)
\t10 main (/opt/app)

pool 7/8 [002] 2.000000: 30 cycles:
\t99 [unknown] (/lib/libz.so)
\t10 main (/opt/app)

pool 7/8 [002] 3.000000: 5 faults:
\t10 main (/opt/app)

"""


@pytest.fixture
def perf(db):
    import_profile(db, PERF)
    return db


def test_metrics_are_kept_apart(perf):
    blob = scalar(perf, "SELECT flamegraph_read(?)", PERF)
    for source in ("p", PERF, blob):
        assert rows(perf, "SELECT name, total, is_default FROM flamegraph_metrics(?)", source) == [
            ("cycles", 40, 1),
            ("samples:cycles", 2, 0),
            ("faults", 5, 0),
            ("samples:faults", 1, 0),
        ]
    assert scalar(perf, "SELECT count(*) FROM perf_sample") == 2
    assert metrics(perf, "p", tid=8, metric="cycles") == {"cycles": 30}


def test_info(perf):
    assert rows(perf, "SELECT * FROM flamegraph_info('p')") == [
        ("perf-script", 3, 0, 0, 75.0, 10**9, 3 * 10**9, "{}")
    ]
    query = """SELECT samples, ts_end FROM flamegraph_info('p', '{"metric": "cycles", "cpu": 1}')"""
    assert rows(perf, query) == [(1, 10**9)]


def test_samples_and_their_stacks(perf):
    query = """SELECT ts, pid, tid, process, thread, cpu, value, count, labels,
               flamegraph_stack_text(callsite_id) FROM flamegraph_samples('p')"""
    assert rows(perf, query) == [
        (10**9, 7, 7, "app", "app", 1, 10, 1, "{}", "main;shop::Cart::add"),
        (2 * 10**9, 7, 8, "app", "pool", 2, 30, 1, "{}", "main;[libz.so]"),
    ]
    query = """SELECT f.* FROM flamegraph_samples('p', '{"tid": 8}') s,
               flamegraph_stack(s.callsite_id) f"""
    assert rows(perf, query) == [
        (0, "main", "/opt/app", None, None),
        (1, "[libz.so]", "/lib/libz.so", None, None),
    ]
    assert scalar(perf, "SELECT flamegraph_stack_text(NULL)") is None
    assert ("_ZN4shop4Cart3addEi",) in rows(
        perf, "SELECT name FROM experimental_flamegraph('perf')"
    )


@pytest.mark.parametrize(
    "condition",
    [
        "s.tid = r.tid AND s.ts BETWEEN r.a AND r.b",
        "s.ts > r.a AND s.ts < r.b",
        "s.ts >= r.a + 0.5 AND s.ts <= r.b - 0.5",
        "s.ts = r.a",
        "s.tid = r.tid OR s.ts > r.b",
    ],
)
def test_sample_lookups_find_what_a_scan_finds(db, condition):
    text = "".join(f"t {n % 3 + 1} 0.{n // 2:06}: 1 e:\n\t1 f{n} (a)\n\n" for n in range(40))
    import_profile(db, text.encode())
    db.executescript(
        """CREATE TEMP TABLE copy AS SELECT * FROM flamegraph_samples();
           CREATE TEMP TABLE r(tid, a, b);
           INSERT INTO r VALUES (1, 2000, 9000), (3, -5, 1e30), (9, 0, 0), (2, NULL, 5000)"""
    )
    query = (
        "SELECT r.rowid, s.callsite_id FROM r CROSS JOIN {} s ON " + condition + " ORDER BY 1, 2"
    )
    assert rows(db, query.format("flamegraph_samples()")) == rows(db, query.format("copy")) != []


def test_perfettos_tables_are_a_source(db):
    db.executescript(SMALL)
    assert metrics(db, "") == {
        "samples": 4,
        "size": 40,
        "count": 1,
        "alloc_size": 72,
        "alloc_count": 2,
    }
    assert stacks(db, "", ts_start=20, ts_end=40) == {("main", "parse"): 1, ("main", "draw"): 1}


def test_a_heap_window_shows_what_changed_between_two_dumps(db):
    db.executescript(SMALL + "DELETE FROM perf_sample")
    assert stacks(db, "", ts_end=10) == {("main", "parse"): 64}
    query = """SELECT name, cumulative_value, cumulative_pct, x_start, x_end
               FROM flamegraph('', '{"ts_start": 10, "ts_end": 20}')"""
    assert rows(db, query) == [
        ("main", -24, -60.0, 0, 40),
        ("parse", -32, -80.0, 0, 32),
        ("draw", 8, 20.0, 32, 40),
    ]


def test_lines_tell_frames_apart_at_that_granularity(db):
    db.executescript(
        SMALL
        + """INSERT INTO stack_profile_symbol VALUES (0, 0, 'f', 'a.c', 9), (1, 1, 'f', 'a.c', 4);
             UPDATE stack_profile_frame SET symbol_set_id = id - 1 WHERE id > 0"""
    )
    query = (
        "SELECT source_file, line_number, self_value FROM flamegraph_top('', ?) WHERE name = 'f'"
    )
    assert rows(db, query, None) == [("a.c", 4, 3)]
    assert rows(db, query, '{"granularity": "line"}') == [("a.c", 9, 2), ("a.c", 4, 1)]
    folded = scalar(db, """SELECT flamegraph_folded('', '{"granularity": "line"}')""")
    assert "main;f (a.c:9) 2\n" in folded


def test_labels_select_and_group(db):
    db.executescript(
        SMALL
        + """ALTER TABLE heap_profile_allocation ADD heap_name;
             UPDATE heap_profile_allocation SET heap_name = iif(upid = 1, 'malloc', 'art')"""
    )
    blob = scalar(db, """SELECT flamegraph_pprof('', '{"metric": "size"}')""")
    import_profile(db, blob, schema="temp")
    for source in (blob, "p"):
        got = stacks(db, source, schema="temp", labels={"heap": "^a"}, group_by="label:heap")
        assert got == {("art", "main", "draw"): 8}
    assert scalar(db, "SELECT sum(size) FROM experimental_flamegraph('native')") == 40
    with pytest.raises(sqlite3.Error, match="label 'hep'; the labels are heap"):
        stacks(db, blob, labels={"hep": ""})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"veiw": "pivot"}, "unknown option 'veiw'; the options are schema, .*view, pattern"),
        ({"title": "x"}, "option 'title' does not apply here"),
        ({"metric": "time"}, "unknown metric 'time'; the metrics are samples"),
        ({"view": "up"}, "option 'view': unknown value 'up'; use one of top_down, bottom_up"),
        ({"view": "pivot"}, "need the option 'pattern'"),
        ({"pattern": "a"}, "applies to the views pivot and from_frame"),
        ({"max_depth": 1.5}, "'max_depth': must be an integer"),
        ({"max_depth": -1}, "must not be negative"),
        ({"min_pct": "1"}, "must be a number from 0 to 100, not a string"),
        ({"strict": 2}, "must be a boolean"),
        ({"pid": ["1"]}, "must be an integer or an array of integers"),
        ({"hide_frame": "a("}, r"pattern 'a\(': missing closing parenthesis at offset 2"),
        ({"hide_frame": '["a", "b"]'}, "JSON array that got quoted"),
        ({"rename": ["a", "b"]}, r"array of \[pattern, replacement\] pairs"),
        ({"rename": [["a", "$7"]]}, "option 'rename': .*unknown substring"),
        ({"group_by": ["label:"]}, "use one of process, thread, cpu, label:NAME"),
        ({"format": "xml"}, "unknown format 'xml'; the formats are .*folded"),
        ({"ts_start": 0}, "'ts_start' needs timestamps"),
        ({"cpu": 0}, "'cpu' needs CPU numbers"),
        ({"thread": "a"}, "'thread' needs thread names"),
        ({"group_by": ["process"]}, "'group_by' needs processes"),
        ({"show_stack": "(a+)+$"}, "backtracks too much"),
        ('{"view": "top_down", "view": "pivot"}', "given twice"),
        ("[]", "must be a JSON object"),
        ("view=pivot", "options 'view=pivot': malformed JSON"),
    ],
)
def test_bad_options_are_named(db, options, message):
    text = options if isinstance(options, str) else json.dumps(options)
    with pytest.raises(sqlite3.Error, match=f"^flamegraph: .*{message}"):
        rows(db, "SELECT * FROM flamegraph(?, ?)", b"a" * 60 + b"! 1\n", text)


def test_lenient_spellings_of_options(db):
    options = {"max_depth": 1.0, "strict": 1, "metric": None, "hide_frame": "[xy]"}
    query = "SELECT name FROM flamegraph(?, ?)"
    assert rows(db, query, b"x;a;b 1\n", json.dumps(options)) == [("a",)]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("SELECT * FROM flamegraph(NULL)", "not NULL .readfile"),
        ("SELECT * FROM flamegraph_top(5)", "not a number"),
        ("SELECT * FROM flamegraph('cpu.pb')", r"flamegraph_open\('cpu.pb'\).*profiles are 'p'"),
        ("SELECT * FROM flamegraph('{}')", "options come after the source"),
        ("SELECT * FROM flamegraph_samples(x'00')", "not a profile"),
        ("SELECT * FROM flamegraph_stack(404)", "callsite 404 is not in"),
        ("SELECT flamegraph_folded(1, 2, 3)", "wrong number of arguments"),
        ("""SELECT flamegraph_read(CAST('a 1' AS BLOB), '{"ts_end": 1}')""", "need timestamps"),
    ],
)
def test_bad_sources_are_named(perf, query, message):
    with pytest.raises(sqlite3.Error, match=message):
        rows(perf, query)


def test_an_empty_database_says_how_to_get_data_in(db):
    with pytest.raises(sqlite3.Error, match="no profile here.*flamegraph_import"):
        rows(db, "SELECT * FROM flamegraph()")


def test_names_leave_as_valid_text(db):
    import_profile(db, b"caf\xe9;long enough \xf0\x9f\x94\xa5\xc3 2\n")
    names = [("caf\ufffd",), ("long enough \U0001f525\ufffd",)]
    assert rows(db, "SELECT name FROM flamegraph()") == names
    assert rows(db, "SELECT name FROM experimental_flamegraph('perf')") == names
    assert scalar(db, "SELECT flamegraph_folded()") == f"{names[0][0]};{names[1][0]} 2\n"


@pytest.mark.parametrize("join", ["CROSS JOIN", "LEFT JOIN"])
def test_a_join_reads_a_pipe_once(db, join):
    reading, writing = os.pipe()
    os.write(writing, b"a;b 1\n")
    os.close(writing)
    query = f"""SELECT count(*) FROM (VALUES (1), (2), (3))
                {join} flamegraph(flamegraph_read(?, json_object('strict', true)))"""
    assert scalar(db, query, f"/dev/fd/{reading}") == 6
    os.close(reading)


def test_a_file_is_read_again_for_other_options_and_runs(db, tmp_path):
    path = tmp_path / "a.folded"
    query = """SELECT m.name, total FROM (VALUES ('x'), ('y')) v
               CROSS JOIN flamegraph_metrics(
                 flamegraph_read(?, json_object('as_metric', column1))) m"""
    for weight in (1, 2):
        path.write_text(f"a {weight}\n")
        assert rows(db, query, str(path)) == [("x", weight), ("y", weight)]


def test_long_fractions_beside_large_weights_lose_decimals_and_not_the_profile(db):
    weights = {"a": 10000 / 3, "b": 5e15, "c": -2 / 3, "d": 12345678901.123456}
    text = "".join(f"{name} {weight}\n" for name, weight in weights.items()).encode()
    import_profile(db, text)
    summed = scalar(db, "SELECT flamegraph_agg(key, value) FROM json_each(?)", json.dumps(weights))
    for source in (text, "p", summed):
        assert stacks(db, source) == {(name,): round(w, 2) for name, w in weights.items()}
    total = scalar(db, "SELECT sum(count) FROM experimental_flamegraph('perf')")
    assert total == pytest.approx(sum(weights.values()))
