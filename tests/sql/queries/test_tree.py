"""flamegraph_tree as a table: its sources, errors, life and limits."""

import json
import sqlite3
from contextlib import closing

import pytest
from support import connect, rows, scalar

CALLS = """
CREATE TABLE calls(id, parent_id, name, value, lib, bytes);
INSERT INTO calls VALUES (1, NULL, 'main', 1, 'app', 0), (2, 1, 'parse', 2, 'app', 10),
  (3, 2, 'malloc', 4, 'libc', 20), (4, 1, 'malloc', 8, 'libc', 40);
CREATE VIRTUAL TABLE t USING flamegraph_tree(calls);
"""


def view(db, columns="depth, name, cumulative_value", **options):
    return rows(db, f"SELECT {columns} FROM t(?)", json.dumps(options))


def total(db, table="t"):
    return scalar(db, f"SELECT sum(self_value) FROM {table}")


def create(db, values, further=""):
    db.execute(f"CREATE TABLE s(id, parent_id, name, value{further})")
    db.execute(f"INSERT INTO s VALUES {values}")
    db.execute("CREATE VIRTUAL TABLE t USING flamegraph_tree(s)")


def fails(message):
    return pytest.raises(sqlite3.DatabaseError, match=message)


def objects(db):
    return sorted(name for (name,) in rows(db, "SELECT name FROM sqlite_schema"))


@pytest.fixture
def calls(db):
    db.executescript(CALLS)
    return db


def test_columns(calls):
    cursor = calls.execute("SELECT * FROM t")
    assert " ".join(column[0] for column in cursor.description) == (
        "id parent_id depth name self_value cumulative_value parent_cumulative_value "
        "x_start x_end lib bytes self_bytes cumulative_bytes"
    )
    assert [row[:9] for row in cursor] == [
        (0, None, 1, "main", 1, 15, None, 0, 15),
        (1, 0, 2, "malloc", 8, 8, 15, 0, 8),
        (2, 0, 2, "parse", 2, 6, 15, 8, 14),
        (3, 2, 3, "malloc", 4, 4, 6, 8, 12),
    ]


def test_subquery_with_columns_in_any_order_and_any_name(calls):
    calls.execute("""CREATE VIRTUAL TABLE "a ""b' c" USING flamegraph_tree((
        SELECT bytes AS "x ""y", 2 * value AS Value, name, parent_id, id FROM calls))""")
    query = """SELECT cumulative_value, "cumulative_x ""y" FROM "a ""b' c"(?) WHERE depth = 1"""
    assert rows(calls, query, json.dumps({"values": ["value", 'x "y']})) == [(30, 70)]


def test_table_imported_from_csv(db):
    create(db, "('1', '', 'a', ''), ('2', '1', 'b', '1.5'), ('3', '1.0', 'c', '2')")
    assert view(db) == [(1, "a", 3.5), (2, "c", 2.0), (2, "b", 1.5)]


def test_empty_source_keeps_its_columns(db):
    db.execute("CREATE TABLE s(id, parent_id, name, value, file TEXT, bytes)")
    db.execute("CREATE VIRTUAL TABLE t USING flamegraph_tree(s)")
    assert view(db, view="pivot", pattern="a", aggregates={"file": "one_or_summary"}) == []
    db.execute("INSERT INTO s VALUES (1, NULL, 'a', 1, 'a.c', 7)")
    assert view(db, "self_bytes", values=["bytes"]) == [(7,)]


def test_wide_source(db):
    create(db, "(1, NULL, 'a', 1" + ", 2" * 150 + ")", "".join(f", c{i}" for i in range(150)))
    assert view(db, "cumulative_c149", values=["c149"]) == [(2,)]


def test_grouping_tells_types_apart(db):
    values = ["1", "'1'", "x'31'", "NULL", "''", "1.0"]
    create(db, ",".join(f"({i}, NULL, 'a', 1, {v})" for i, v in enumerate(values)), ", g")
    found = view(db, "g, self_value", grouping=["g"])
    assert found == [(1.0, 2), ("1", 1), (b"1", 1), (None, 1), ("", 1)]


def test_reals_as_text(db):
    create(db, "(1, NULL, 'a', 1, 2.0), (2, NULL, 'a', 1, 1e20), (3, NULL, 'a', 1, -0.25)", ", r")
    assert view(db, "r", aggregates={"r": "concat_with_comma"}) == [("2.0,1e+20,-0.25",)]
    assert view(db, "r", grouping=["r"], show_stack="^2$") == [(2.0,)]


def test_more_show_stack_patterns_than_bits_in_a_word(calls):
    assert view(calls, "self_value", show_stack=["main"] * 70 + ["parse"]) == [(0,), (2,), (4,)]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ("(7, NULL, 'a', 1), (7, NULL, 'b', 1)", r"id 7\b"),
        ("(7, 9, 'a', 1)", "id 7 has the missing parent_id 9"),
        ("(7, 7, 'a', 1)", "id 7 is its own ancestor"),
        ("(1, NULL, 'a', 1), (7, 8, 'a', 1), (8, 7, 'a', 1)", "id 7 is its own ancestor"),
        ("(1, NULL, 'a', 1), (7, 1, 'a', -2)", "'value' of the row with id 7: -2 is negative"),
        ("(7, NULL, 'a', -0.5)", "id 7: -0.5 is negative"),
        ("(7, NULL, 'a', 'many')", "id 7: 'many' is text"),
        ("(1, NULL, 'a', 1 << 62), (7, 1, 'b', 1 << 62)", "id 7: a sum overflows"),
        ("(1, NULL, 'a', 1 << 62), (7, NULL, 'b', 1 << 62)", "id 7: a sum overflows"),
        ("(1, NULL, 'a', 1e308), (7, 1, 'b', 1e308)", "id 7: a sum overflows"),
        ("(1, NULL, 'a', 1), (NULL, 1, 'b', 1)", "row 2 of the source: it has no id"),
        ("(1, 'top', 'a', 1)", "row 1 of the source: parent_id is 'top'"),
    ],
)
@pytest.mark.parametrize("kind", ["top_down", "bottom_up"])
def test_bad_rows_are_named(db, values, message, kind):
    create(db, values)
    with fails(f"^flamegraph_tree: .*{message}"):
        view(db, view=kind)


def test_overflow_that_a_filter_leaves_out(db):
    create(db, "(1, NULL, 'a', 1 << 62), (2, NULL, 'a', 1 << 62), (3, NULL, 'b', 5)")
    assert view(db, hide_stack="a") == [(1, "b", 5)]


def test_overflow_of_an_aggregate(db):
    create(db, "(1, NULL, 'a', 1, 1 << 62), (7, NULL, 'a', 1, 1 << 62)", ", n")
    with fails("'n' of the row with id 7: a sum overflows"):
        view(db, aggregates={"n": "sum"})


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"values": ["size"]}, "'size' is not among the source's columns: id, .*, bytes"),
        ({"values": ["lib"]}, "'lib' of the row with id 1: 'app' is text"),
        ({"grouping": ["lib", "LIB"]}, "names 'LIB' twice"),
        ({"aggregates": {"lib": "sum"}}, "'app' is text"),
        ({"aggregates": {"lib": "max"}}, "one_or_summary"),
        ({"aggregates": {"name": "sum"}}, "further columns: lib, bytes"),
        ({"aggregates": {"bytes": "sum"}, "grouping": ["bytes"]}, "grouping column too"),
        ({"metric": "wall"}, "does not apply"),
        ({"view": "pivot"}, "pattern"),
    ],
)
def test_bad_options(calls, options, message):
    with fails(message):
        view(calls, **options)


@pytest.mark.parametrize(
    ("argument", "message"),
    [
        ("", "one argument"),
        ("SELECT id, parent_id FROM calls", "parentheses"),
        ("absent", "no such table"),
        ("scratch", "as temp.u"),
        ("(SELECT id, parent_id, name FROM calls)", "no column 'value'"),
        ("(SELECT *, 1 AS depth, 2 AS source_depth FROM calls)", "source_depth; rename"),
        ("u", "circular|recursive"),
    ],
)
def test_failed_creation_leaves_nothing(calls, argument, message):
    calls.execute("CREATE TEMP TABLE scratch AS SELECT * FROM calls")
    before = objects(calls)
    for begin in ("SELECT 1", "BEGIN"):
        calls.execute(begin)
        with fails(message):
            calls.execute(f"CREATE VIRTUAL TABLE u USING flamegraph_tree({argument})")
        assert objects(calls) == before


def test_rename_and_drop_take_the_views_along(calls):
    calls.execute("ALTER TABLE t RENAME TO [new tree]")
    calls.execute("ALTER TABLE calls RENAME TO c")
    assert objects(calls) == ["c", "new tree", "new tree_tree_columns", "new tree_tree_source"]
    assert total(calls, "[new tree]") == 15
    calls.executescript("BEGIN; ALTER TABLE [new tree] RENAME TO u; DROP TABLE u; ROLLBACK")
    assert total(calls, "[new tree]") == 15
    calls.execute("DROP TABLE [new tree]")
    assert objects(calls) == ["c"]


@pytest.mark.parametrize(
    "damage", ["DROP TABLE calls", "DROP VIEW t_tree_source; DROP VIEW t_tree_columns"]
)
def test_broken_table_can_be_dropped(tmp_path, damage):
    with closing(connect(tmp_path / "a.db")) as db:
        db.executescript(CALLS + damage)
    with closing(connect(tmp_path / "a.db")) as db:
        with fails("no such table"):
            total(db)
        db.execute("DROP TABLE t")
        assert set(objects(db)) <= {"calls"}


def test_attached_table_reads_its_own_schema(calls, tmp_path):
    with closing(connect(tmp_path / "a.db")) as other:
        other.executescript(CALLS + "UPDATE calls SET value = 100; VACUUM")
    calls.execute("ATTACH ? AS other", (str(tmp_path / "a.db"),))
    calls.execute("CREATE VIRTUAL TABLE temp.u USING flamegraph_tree(other.calls)")
    assert [total(calls, table) for table in ("t", "other.t", "u")] == [15, 400, 400]


def test_results_follow_the_source(tmp_path):
    with closing(connect(tmp_path / "a.db")) as db, closing(connect(tmp_path / "a.db")) as other:
        db.executescript(CALLS)
        for writer, change, expected in [
            (db, "SELECT 1", 15),
            (db, "UPDATE calls SET value = 2 WHERE id = 1", 16),
            (other, "DELETE FROM calls WHERE id = 4", 8),
            (db, "BEGIN", 8),
            (db, "UPDATE calls SET value = 1", 3),
            (db, "ROLLBACK", 8),
            (other, "ALTER TABLE calls ADD COLUMN later", 8),
            (db, "CREATE TEMP TABLE calls(id, parent_id, name, value)", 8),
        ]:
            writer.execute(change)
            assert [total(db), total(db)] == [expected, expected], change


def test_source_that_is_not_deterministic(db):
    values = iter(range(1, 9))
    db.create_function("next_value", 0, lambda: next(values))
    db.execute("""CREATE VIRTUAL TABLE t USING flamegraph_tree((
        SELECT 1 AS id, NULL AS parent_id, 'a' AS name, next_value() AS value))""")
    assert [total(db), total(db)] == [1, 2]


def test_stored_subquery_has_the_rights_of_a_view(tmp_path):
    with closing(connect(tmp_path / "a.db")) as db:
        db.create_function("host_function", 0, lambda: 1)
        db.executescript(CALLS + "CREATE VIEW stored AS SELECT * FROM t")
        db.execute("""CREATE VIRTUAL TABLE u USING flamegraph_tree((
            SELECT id, parent_id, name, host_function() AS value FROM calls))""")
    with closing(connect(tmp_path / "a.db")) as db:
        db.create_function("host_function", 0, lambda: 1)
        db.execute("PRAGMA trusted_schema = OFF")
        assert total(db, "stored") == 15
        with fails("unsafe use of host_function"):
            total(db, "u")


def test_source_that_reads_its_own_table(calls):
    calls.executescript("""DROP TABLE calls;
        CREATE VIEW calls AS SELECT id, parent_id, name, self_value AS value, lib, bytes FROM t""")
    with fails("nest deeper"):
        total(calls)


def test_joins(calls):
    pairs = "SELECT p.name, c.name FROM t p JOIN t c ON c.parent_id = p.id ORDER BY c.id"
    assert rows(calls, pairs) == [("main", "malloc"), ("main", "parse"), ("parse", "malloc")]
    per_row = """SELECT f.value, (SELECT count(*) FROM t(json_object('hide_frame', f.value)))
        FROM json_each('["parse", "absent", "a"]') f"""
    assert rows(calls, per_row) == [("parse", 2), ("absent", 4), ("a", 0)]
    calls.execute("""CREATE VIRTUAL TABLE u USING flamegraph_tree((
        SELECT id, parent_id, name, self_value AS value FROM t))""")
    assert total(calls, "u") == 15


DEPTH = 100_000


def create_chain(db, name, value, depth=DEPTH):
    db.execute(f"""CREATE TABLE s AS
        WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i + 1 < {depth})
        SELECT i AS id, nullif(i - 1, -1) AS parent_id, {name} AS name, {value} AS value, 1 AS n
        FROM n ORDER BY i DESC""")
    db.execute("CREATE VIRTUAL TABLE t USING flamegraph_tree(s)")


def test_deep_recursion_in_every_view(db):
    create_chain(db, "'f'", 1)
    summary = "count(*), min(depth), max(depth), sum(cumulative_value)"
    triangle = DEPTH * (DEPTH + 1) // 2
    assert view(db, summary) == [(DEPTH, 1, DEPTH, triangle)]
    assert view(db, summary, view="bottom_up") == [(DEPTH, -DEPTH, -1, triangle)]
    assert view(db, summary, view="from_frame", pattern="f") == [(1, 1, 1, DEPTH)]
    assert view(db, summary, view="pivot", pattern="f") == [
        (DEPTH + 1, -DEPTH, 1, triangle + DEPTH)
    ]
    with fails("more than the limit"):
        view(db, view="bottom_up", aggregates={"n": "sum"})
    assert view(db, "n", view="bottom_up", aggregates={"n": "sum"}, max_depth=2) == [
        (DEPTH,),
        (DEPTH - 1,),
    ]


def test_recursion_over_a_deep_join(db):
    create_chain(db, "'f' || i", 1, 20_000)
    assert (
        scalar(
            db,
            """WITH RECURSIVE below(id) AS (
        SELECT 0 UNION ALL SELECT t.id FROM below JOIN t ON t.parent_id = below.id)
        SELECT count(*) FROM below""",
        )
        == 20_000
    )


def test_quadratic_view_is_refused_unless_it_is_cut(db):
    create_chain(db, "'f' || i", 1)
    with fails("5000050000 nodes.*max_depth"):
        view(db, view="bottom_up")
    assert view(db, "count(*)", view="bottom_up", max_depth=2) == [(2 * DEPTH - 1,)]
    assert view(db, "count(*)", view="bottom_up", min_pct=1) == [(0,)]


def test_a_column_whose_name_is_taken_gets_a_prefix(db):
    db.execute("""CREATE VIRTUAL TABLE u USING flamegraph_tree((
      SELECT 1 AS id, NULL AS parent_id, 'a' AS name, 2 AS value, 7 AS depth,
             3 AS size, 9 AS cumulative_size))""")
    options = '{"values": ["size"], "grouping": ["depth", "cumulative_size"]}'
    query = "SELECT depth, source_depth, cumulative_size, source_cumulative_size FROM u(?)"
    assert db.execute(query, (options,)).fetchall() == [(1, 7, 3, 9)]


def test_the_source_may_be_named_after_the_table(calls):
    calls.execute("CREATE TABLE fg_source AS SELECT * FROM calls")
    calls.execute("CREATE VIRTUAL TABLE fg USING flamegraph_tree(fg_source)")
    assert total(calls, "fg") == 15
