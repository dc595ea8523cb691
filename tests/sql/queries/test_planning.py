"""Table functions inside larger queries."""

import sqlite3

import pytest
from perfetto_tables import SMALL
from support import connect, rows, scalar

PERF = "experimental_flamegraph('perf', NULL, '>=0', NULL, NULL, NULL)"


@pytest.fixture
def small(db):
    db.executescript(SMALL)
    return db


@pytest.mark.parametrize(
    "query",
    [
        "SELECT c.name, p.name FROM {0} c LEFT JOIN {0} p ON p.id = c.parent_id",
        "SELECT c.name, p.name FROM {0} p CROSS JOIN {0} c ON c.parent_id = p.id",
        "SELECT name, (SELECT count(*) FROM {0} c WHERE c.parent_id = p.id) FROM {0} p",
        "SELECT name FROM {0} WHERE id = 1 OR parent_id = 0 OR id = 0",
        "SELECT name FROM {0} WHERE id = 0 OR parent_id = 0 ORDER BY name",
        "SELECT name FROM {0} WHERE id IN (2, 0, 7, -1, NULL, 1.5, '1')",
        "SELECT name FROM {0} WHERE parent_id = 0.0 AND id = '2'",
        "SELECT name FROM {0} WHERE parent_id IS NULL",
        "SELECT name FROM {0} WHERE upid IS NULL AND ts > 15",
        "SELECT name FROM (SELECT name FROM {0} ORDER BY name LIMIT 2)",
        """WITH RECURSIVE walk(id, path) AS (
             SELECT id, name FROM {0} WHERE parent_id IS NULL
             UNION ALL SELECT c.id, path || ';' || name FROM walk JOIN {0} c ON c.parent_id = walk.id)
           SELECT path FROM walk""",
    ],
)
def test_behaves_like_a_table_of_its_rows(small, query):
    small.execute(f"CREATE TABLE copy AS SELECT * FROM {PERF}")
    expected = sorted(rows(small, query.format("copy")), key=repr)
    assert expected
    assert sorted(rows(small, query.format(PERF)), key=repr) == expected


def test_arguments_from_another_table(small):
    query = """SELECT t.upid, sum(f.count)
               FROM experimental_flamegraph('perf', NULL, '>15', t.upid) f, thread t GROUP BY 1"""
    assert rows(small, query) == [(1, 1), (2, 2)]


def test_or_over_two_sets_of_arguments_loses_no_row(small):
    query = """SELECT arg_profile_type, count(*) FROM experimental_flamegraph
               WHERE (arg_profile_type = 'perf' AND id < 9) OR (arg_profile_type = 'native' AND id < 8)
               GROUP BY 1"""
    assert rows(small, query) == [("native", 3), ("perf", 3)]


def assert_refused(db, query, cause):
    with pytest.raises(sqlite3.OperationalError, match=f"{cause}.*MATERIALIZED"):
        rows(db, query.format(PERF))


RIGHT_JOIN = "SELECT count(*) FROM thread t RIGHT JOIN {} f ON f.id = t.utid"
MANY_CONDITIONS = "SELECT count(*) FROM {} WHERE " + " AND ".join(
    f"id > -{n}" for n in range(1, 20)
)
OR_IN_A_JOIN = """SELECT count(*) FROM thread t CROSS JOIN {} f
                  WHERE f.id = t.utid OR f.parent_id = t.utid - 1"""


def test_a_right_join_is_refused_on_3_40_and_answered_later(small):
    if sqlite3.sqlite_version_info < (3, 41):
        assert_refused(small, RIGHT_JOIN, "RIGHT or FULL JOIN")
    else:
        assert scalar(small, RIGHT_JOIN.format(PERF)) == 3


def test_a_null_argument_beside_many_conditions_is_refused(small):
    assert_refused(small, MANY_CONDITIONS, "so many conditions")


def test_a_null_argument_under_an_or_is_answered_until_3_46_and_refused_later(small):
    if sqlite3.sqlite_version_info < (3, 47):
        assert scalar(small, OR_IN_A_JOIN.format(PERF)) == 3
    else:
        assert_refused(small, OR_IN_A_JOIN, "under this OR")


@pytest.mark.parametrize("query", [RIGHT_JOIN, MANY_CONDITIONS, OR_IN_A_JOIN])
def test_the_advice_of_a_refusal_works_on_every_version(small, query):
    assert scalar(small, f"WITH m AS MATERIALIZED (SELECT * FROM {PERF}) {query.format('m')}") == 3


def test_stored_view_under_an_untrusted_schema(small):
    small.execute(f"CREATE VIEW tree AS SELECT name FROM {PERF}")
    small.execute("PRAGMA trusted_schema = OFF")
    assert len(rows(small, "SELECT * FROM tree")) == 3


def test_a_view_that_reads_itself_is_an_error(small):
    small.execute("DROP TABLE perf_sample")
    small.execute(f"CREATE VIEW perf_sample AS SELECT ts, 1 AS utid, id AS callsite_id FROM {PERF}")
    with pytest.raises(sqlite3.Error, match="does a view read itself"):
        rows(small, f"SELECT * FROM {PERF}")


def test_attached_and_read_only(db, tmp_path):
    path = tmp_path / "tables.db"
    writer = connect(path)
    writer.executescript(SMALL)
    writer.close()
    reader = connect(f"file:{path}?mode=ro", uri=True)
    assert scalar(reader, f"SELECT sum(count) FROM {PERF}") == 4
    reader.execute("ATTACH ':memory:' AS other")
    reader.close()
    db.execute("ATTACH ? AS 'odd \"name'", (str(path),))
    db.execute("PRAGMA query_only = ON")
    assert scalar(db, f"SELECT sum(count) FROM {PERF}") == 4
    assert scalar(db, "SELECT sum(self_value) FROM flamegraph()") == 4
