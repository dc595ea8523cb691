"""flamegraph_import, flamegraph_drop and the tables."""

import gzip
import sqlite3
import subprocess
from contextlib import closing

import pytest
from perfetto_tables import SMALL
from support import (
    DATA,
    EXTENSION,
    connect,
    import_profile,
    metrics,
    problems,
    rows,
    scalar,
    stacks,
)

DEMO = DATA / "demo.perf.txt"
ROOTS = "SELECT sum(cumulative_count) FROM experimental_flamegraph('perf', NULL, '>=0', NULL, ?) WHERE depth = 0"


def row_counts(db):
    tables = rows(
        db, "SELECT name FROM sqlite_schema WHERE type = 'table' AND name != 'flamegraph_retired'"
    )
    return {name: scalar(db, f"SELECT count(*) FROM {name}") for (name,) in tables}


def test_a_real_recording_keeps_every_sample(db):
    samples = DEMO.read_text().count("cpu-clock:")
    assert scalar(db, "SELECT flamegraph_import(?)", str(DEMO)) == str(DEMO)
    [(upids, *profile)] = rows(db, "SELECT upids, format, path, samples FROM flamegraph_profile")
    assert profile == ["perf-script", str(DEMO), samples]
    assert scalar(db, ROOTS, upids) == scalar(db, "SELECT count(*) FROM perf_sample") == samples


def test_each_import_has_processes_of_its_own(db):
    import_profile(db, b"a;b 3\n", "one")
    import_profile(db, gzip.compress(b"a;c 4\n"), "two")
    groups = rows(db, "SELECT upids FROM flamegraph_profile ORDER BY name")
    assert [scalar(db, ROOTS, upids) for (upids,) in groups] == [3, 4]
    assert scalar(db, ROOTS, None) == 7
    with pytest.raises(
        sqlite3.Error, match="^flamegraph: there are several profiles.*'one', 'two'"
    ):
        rows(db, "SELECT * FROM flamegraph()")


def test_a_row_stands_for_its_count_or_else_for_one(db):
    import_profile(db, b"a 0.25\nb 1.5\n", "fractions")
    assert scalar(db, ROOTS, None) == 1.75
    assert stacks(db, "fractions") == {("a",): 0.25, ("b",): 1.5}
    scalar(db, "SELECT flamegraph_drop('fractions')")
    import_profile(db, b"a 4096\nb 8\n", as_metric="read", unit="bytes")
    assert scalar(db, ROOTS, None) == 2
    assert metrics(db, "p") == {"read": 4104}


def test_drop_removes_all_that_only_it_used(db):
    import_profile(db, b"a;b 3\n", "kept")
    before = row_counts(db)
    import_profile(db, DEMO.read_bytes() + b"\nstray line\n", "dropped")
    assert len(problems(db, "dropped")) == 1
    assert scalar(db, "SELECT flamegraph_drop('dropped')") == "dropped"
    assert row_counts(db) == before
    assert stacks(db, "") == {("a", "b"): 3}
    with pytest.raises(sqlite3.Error, match="no profile is named 'dropped'.*'kept'"):
        scalar(db, "SELECT flamegraph_drop('dropped')")


def test_a_taken_name_needs_replace_and_a_failure_keeps_the_old_profile(db):
    import_profile(db, b"old 1\n")
    with pytest.raises(sqlite3.Error, match="'p' exists.*replace"):
        import_profile(db, b"new 1\n")
    db.execute("CREATE TRIGGER t BEFORE INSERT ON perf_sample BEGIN SELECT raise(FAIL, 'no'); END")
    before = row_counts(db)
    with pytest.raises(sqlite3.Error, match="flamegraph_import: no"):
        import_profile(db, b"new 1\n", replace=True)
    assert (row_counts(db), stacks(db, "p"), db.in_transaction) == (before, {("old",): 1}, False)
    db.execute("DROP TRIGGER t")
    import_profile(db, b"new 1\n", replace=True)
    assert stacks(db, "p") == {("new",): 1}


def test_an_import_belongs_to_the_callers_transaction(db):
    db.execute("BEGIN")
    import_profile(db, b"a 1\n")
    assert stacks(db, "p") == {("a",): 1}
    db.execute("ROLLBACK")
    assert row_counts(db) == {}


def test_imports_and_queries_in_one_statement(db):
    query = """SELECT flamegraph_import(CAST(value AS BLOB), 'p', '{"replace": true}'),
                      flamegraph_folded('p') FROM json_each('["a 1", "b 2"]')"""
    assert rows(db, query) == [("p", "a 1\n"), ("p", "b 2\n")]


def test_deleted_rows_do_not_pass_to_the_next_import(db):
    import_profile(db, b"a 1\nb 2\n", "one")
    db.execute("DELETE FROM perf_sample WHERE id = (SELECT max(id) FROM perf_sample)")
    import_profile(db, b"c 4\n", "two")
    assert (stacks(db, "one"), stacks(db, "two")) == ({("a",): 1}, {("c",): 4})


def test_importing_under_a_write_is_refused(db):
    with pytest.raises(sqlite3.Error, match="call it from a plain SELECT"):
        db.execute("CREATE TABLE names AS SELECT flamegraph_import(?)", (b"a 1\n",))
    assert row_counts(db) == {}


@pytest.mark.parametrize("tables", [SMALL, "CREATE TABLE Process(x)"])
def test_someone_elses_tables_are_left_alone(db, tables):
    db.executescript(tables)
    with pytest.raises(sqlite3.Error, match="not ours; ATTACH"):
        import_profile(db, b"a 1\n")
    db.execute("ATTACH ':memory:' AS profiles")
    import_profile(db, b"a 1\n", schema="profiles")
    assert stacks(db, "p", schema="profiles") == {("a",): 1}


def test_two_databases_need_the_option_schema(db):
    import_profile(db, b"a 1\n")
    db.execute("ATTACH ':memory:' AS other")
    import_profile(db, b"b 1\n", schema="other")
    with pytest.raises(sqlite3.Error, match="both 'main' and 'other'"):
        stacks(db, "p")
    with pytest.raises(sqlite3.Error, match="'nowhere'; the databases are main"):
        stacks(db, "p", schema="nowhere")
    assert stacks(db, "p", schema="main") == {("a",): 1}


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        (None, "NULL.*readfile"),
        ("absent.txt", "absent.txt: cannot open the file: No such file"),
        (str(DATA), "Is a directory"),
        (b"", "empty"),
        (b"Dear reader,\nthis is a letter.\n", "looks like text, starting with 'Dear reader,'"),
        (b"FLR\0\0\2", "jfr: offset 0: .*cut off"),
        (gzip.compress(b"a;b 1\n" * 99)[:-9], "cut off"),
    ],
)
def test_unusable_input_changes_nothing(db, argument, message):
    with pytest.raises(sqlite3.Error, match=f"^flamegraph_import: .*{message}"):
        scalar(db, "SELECT flamegraph_import(?)", argument)
    assert row_counts(db) == {}


def test_the_file_is_plain_sqlite(tmp_path):
    with closing(connect(tmp_path / "p.db")) as db:
        import_profile(db, b"main;work 3\n")
    with closing(sqlite3.connect(tmp_path / "p.db")) as plain:
        query = """SELECT f.name, c.depth, s.flamegraph_count FROM perf_sample s
                   JOIN thread USING (utid) JOIN process USING (upid)
                   JOIN stack_profile_callsite c ON c.id = s.callsite_id
                   JOIN stack_profile_frame f ON f.id = c.frame_id
                   JOIN stack_profile_mapping m ON m.id = f.mapping"""
        assert rows(plain, query) == [("work", 1, 3)]
        assert scalar(plain, "PRAGMA user_version") == 0


def test_progress_rises_to_the_files_size(db):
    reports = []
    db.create_function("report", 2, lambda done, total: reports.append((done, total)))
    import_profile(db, DEMO, progress="report")
    size = DEMO.stat().st_size
    assert reports == sorted(reports)
    assert reports[0][0] < size
    assert reports[-1] == (size, size)
    with pytest.raises(sqlite3.Error, match="'progress': no such function: absent"):
        import_profile(db, DEMO, "q", progress="absent")


def test_a_compressed_pipe_with_progress_on_stderr():
    packed = subprocess.run(["zstd", "-c"], input=b"a;b 5\n", capture_output=True).stdout
    query = """SELECT flamegraph_folded(flamegraph_read('/dev/stdin', '{"progress": true}'))"""
    command = ["sqlite3", "-cmd", f".load {EXTENSION}", ":memory:", query]
    done = subprocess.run(command, input=packed, capture_output=True)
    assert done.stdout == b"a;b 5\n\n"
    assert b"100%" in done.stderr
