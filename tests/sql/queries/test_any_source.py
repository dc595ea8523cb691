"""Options and rows are the same whichever way a profile is passed."""

import gzip
import json
import sqlite3

import pytest
from small_profiles import FOLDED, PERF_SCRIPT
from support import DATA, import_profile, metrics, open_profile, rows, scalar

WAYS = {
    "file": "SELECT ?",
    "import": "SELECT flamegraph_import(?1, hex(?1))",
    "packed": "SELECT flamegraph_open(?)",
    "read": "SELECT flamegraph_read(?)",
    "merged": "SELECT flamegraph_merge(?)",
}
CALLS = [
    *(f"SELECT * FROM flamegraph{name}(?1, ?2)" for name in ["", "_top", "_samples", "_problems"]),
    *(f"SELECT flamegraph_{name}(?1, ?2)" for name in ["pack", "folded", "svg"]),
    "SELECT * FROM flamegraph_top_diff(?1, ?1, ?2)",
    "SELECT flamegraph_merge(?1, NULL, ?2)",
    "SELECT flamegraph_merge_deepest(?1, ?1, ?2)",
]


@pytest.fixture(params=WAYS)
def source(db, request):
    return lambda content: scalar(db, WAYS[request.param], content)


def test_a_unit_takes_the_z_scores_of_counts_away(db, source):
    sides = source(b"a 1000000\nb 1000000\n"), source(b"a 1010000\nb 1000000\n")
    query = "SELECT max(z_score) FROM flamegraph_top_diff(?, ?, ?)"
    assert scalar(db, query, *sides, None) > 3
    assert scalar(db, query, *sides, '{"unit": "nanoseconds"}') is None
    assert scalar(db, query, *sides, '{"as_metric": "wall"}') is None
    assert scalar(db, query, *sides, None) > 3


def test_bare_weights_take_a_name_and_a_unit(db, source):
    profile, options = source(b"a 5\n"), '{"as_metric": "read", "unit": "bytes"}'
    for query in [
        "flamegraph_metrics(?1, ?2)",
        "flamegraph_metrics(flamegraph_pack(?1, ?2))",
        "flamegraph_metrics((SELECT flamegraph_merge(?1, NULL, ?2)))",
    ]:
        assert rows(db, f"SELECT * FROM {query}", profile, options) == [("read", "bytes", 5, 1)]
    assert metrics(db, profile) == {"samples": 5}


def test_weights_that_have_a_name_cannot_be_given_another(db, source):
    profile = source(PERF_SCRIPT)
    for options in {"unit": "bytes"}, {"as_metric": "read"}:
        with pytest.raises(sqlite3.Error, match="convert nothing.* its metrics are cycles"):
            metrics(db, profile, **options)
        with pytest.raises(sqlite3.Error, match="^flamegraph_open: .*convert nothing"):
            open_profile(db, PERF_SCRIPT, **options)
    assert metrics(db, profile, as_metric="cycles", unit="count") == metrics(db, profile)


@pytest.mark.parametrize("call", CALLS)
def test_strict_refuses_what_was_skipped_however_long_ago(db, source, call):
    flawed, whole = source(FOLDED), source(b"a;b 1\n")
    assert rows(db, call, flawed, None)
    with pytest.raises(sqlite3.Error, match="because of the option strict"):
        rows(db, call, flawed, '{"strict": true}')
    assert rows(db, call, whole, '{"strict": true}') == rows(db, call, whole, None)


@pytest.mark.parametrize("call", CALLS)
def test_an_unknown_format_is_an_error(db, source, call):
    with pytest.raises(sqlite3.Error, match="unknown format 'nonsense'"):
        rows(db, call, source(b"a 1\n"), json.dumps({"format": "nonsense"}))


def test_options_in_place_of_a_name_are_an_error(db):
    with pytest.raises(sqlite3.Error, match="looks like options, which come third"):
        rows(db, "SELECT flamegraph_import(?, '{\"strict\": true}')", b"a 1\n")


def test_an_argument_that_is_left_out_reads_as_null(db):
    assert rows(db, "SELECT name, options FROM flamegraph_top(?)", b"a 1\n") == [("a", None)]


@pytest.mark.parametrize(
    "argument",
    [
        "{}",
        "coalesce(?, {})",
        "flamegraph_pack({})",
        "flamegraph_open({})",
        "flamegraph_read(coalesce(?, {}))",
        "flamegraph_pack(CAST('x 1' AS BLOB), json_object('as_metric', s))",
        "iif(s = 'b', flamegraph_read(CAST('b 1' AS BLOB)), {})",
    ],
)
@pytest.mark.parametrize(
    "query",
    [
        "SELECT f.name FROM t, {function}({}) f",
        "SELECT (SELECT name FROM {function}({})) FROM t",
    ],
)
def test_each_row_has_the_answer_for_its_own_blob(db, query, argument):
    function = "flamegraph_metrics" if "as_metric" in argument else "flamegraph"
    query = query.format(argument.format("CAST(s || ' 1' AS BLOB)"), function=function)
    db.execute('CREATE TABLE t AS SELECT value AS s FROM json_each(\'["a", "b", "c", "a"]\')')
    for _ in range(20):  # a mistake shows only when the allocator gives an address again
        assert rows(db, query, *[None] * query.count("?")) == [("a",), ("b",), ("c",), ("a",)]


def test_lookups_in_packed_profiles_of_one_size(db):
    profiles = [open_profile(db, b"%s 1\n" % name) for name in (b"a", b"b")]
    query = "SELECT name FROM (VALUES (?), (?)), flamegraph(column1) WHERE id = 0"
    assert rows(db, query, *profiles) == [("a",), ("b",)]


def test_a_merge_joins_one_binary_in_two_folders_as_a_diff_does(db, source):
    runs = [
        source(b"app 1 1.0: 1 cycles:\n\t10 work (%s)\n\n" % path)
        for path in (b"/srv/v1/app", b"/srv/v2/app", b"/srv/v2/other")
    ]
    assert scalar(db, "SELECT count(*) FROM flamegraph_top_diff(?, ?)", *runs[:2]) == 1
    for total in [
        "SELECT flamegraph_merge(column1) FROM (VALUES (?), (?), (?))",
        """SELECT flamegraph_agg(stack, value) FROM (VALUES (?), (?), (?)),
           flamegraph_samples(column1)""",
    ]:
        query = f"SELECT name, self_value FROM flamegraph_top(({total}))"
        assert rows(db, query, *runs) == [("work", 2), ("work", 1)]


@pytest.mark.parametrize("profiler", ["perf_text", "simpleperf", None])
def test_an_export_has_the_samples_of_every_profiler(db, tmp_path, profiler):
    export = tmp_path / "export.db"
    export.write_bytes(gzip.decompress((DATA / "perfetto-export.db.gz").read_bytes()))
    db.execute("ATTACH ? AS export", (str(export),))
    queries = ["SELECT * FROM experimental_flamegraph('perf')", "SELECT * FROM flamegraph_top()"]
    before = [rows(db, query) for query in queries]
    db.execute("UPDATE __intrinsic_profiler_sample SET source = ?", (profiler,))
    assert scalar(db, "SELECT count(*) FROM perf_sample") == 0
    assert [rows(db, query) for query in queries] == before != [[], []]


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT name FROM flamegraph_top('p')",
        "SELECT name FROM flamegraph_top('p', '{\"schema\": \"main\"}')",
        "SELECT name FROM flamegraph_top()",
        "SELECT name FROM flamegraph_top(flamegraph_pack(CAST('a 1' AS BLOB)))",
        "SELECT name FROM experimental_flamegraph('perf')",
        "SELECT flamegraph_stack_text(1)",
        "SELECT name FROM tree",
        "SELECT flamegraph_import(CAST('b 1' AS BLOB), 'a')",
        "SELECT replace(flamegraph_drop('p'), 'p', 'a')",
    ],
)
def test_a_locked_unrelated_database_blocks_nothing(db, tmp_path, statement):
    import_profile(db, b"a 1\n")
    db.executescript(
        """CREATE TABLE calls AS SELECT 1 id, NULL parent_id, 'a' name, 1 value;
           CREATE VIRTUAL TABLE tree USING flamegraph_tree(calls)"""
    )
    other = sqlite3.connect(tmp_path / "other.db", isolation_level=None)
    other.execute("CREATE TABLE t(x)")
    db.executescript(f"ATTACH '{tmp_path}/other.db' AS other; PRAGMA busy_timeout = 0")
    other.execute("BEGIN EXCLUSIVE")
    with pytest.raises(sqlite3.Error, match="locked"):
        rows(db, "SELECT * FROM other.t")
    assert rows(db, statement) == [("a",)]
    other.close()


def test_a_blob_argument_outlives_the_row_that_it_came_from(db):
    db.execute("CREATE TABLE input(upids, profile)")
    profiles = [b"a 1\n", b"b;c 2\n"]
    db.executemany("INSERT INTO input VALUES (?, ?)", zip([b"1,7", b"9,1"], profiles))
    query = """SELECT DISTINCT upid_group, arg_source FROM input,
               experimental_flamegraph('perf', NULL, NULL, NULL, upids, NULL, profile)"""
    assert rows(db, query) == list(zip(["1,7", "9,1"], profiles))
