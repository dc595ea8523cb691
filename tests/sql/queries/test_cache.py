"""The cache is never stale, and is used where it should be."""

import random
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress

import pytest
from perfetto_tables import SMALL
from support import EXTENSION, connect, rows, scalar

TOTAL = "SELECT sum(count) FROM experimental_flamegraph('perf')"
TABLES = [
    "stack_profile_mapping",
    "stack_profile_symbol",
    "stack_profile_frame",
    "stack_profile_callsite",
    "thread",
    "perf_sample",
    "heap_profile_allocation",
]
AS_VIEWS = "".join(
    f"ALTER TABLE {t} RENAME TO base_{t}; CREATE VIEW {t} AS SELECT * FROM base_{t};"
    for t in TABLES
)


def answer(db, kind):
    try:
        return rows(db, "SELECT name, count, size, ts FROM experimental_flamegraph(?)", kind)
    except sqlite3.OperationalError as error:
        return "no such table" if "no such table" in str(error) else str(error)


def fresh_answer(db, kind):
    """From a new connection, given a copy of exactly what `db` sees now."""
    with closing(connect()) as fresh:
        for table in TABLES:
            with suppress(sqlite3.OperationalError):
                seen = db.execute(f"SELECT * FROM {table}")
                names = [column[0] for column in seen.description]
                fresh.execute(f"CREATE TABLE {table}({','.join(names)})")
                fresh.executemany(
                    f"INSERT INTO {table} VALUES ({','.join('?' * len(names))})", seen
                )
        return answer(fresh, kind)


def random_write(rng, prefix):
    n = rng.randrange(1000)
    return rng.choice(
        [
            f"INSERT INTO {prefix}perf_sample VALUES ({n}, 1, {n % 3})",
            f"DELETE FROM {prefix}perf_sample WHERE ts % 5 = {n % 5}",
            f"UPDATE {prefix}stack_profile_frame SET name = 'f{n}' WHERE id = {n % 3}",
            f"UPDATE {prefix}heap_profile_allocation SET size = size + sign(size)",
            f"INSERT INTO aside.perf_sample VALUES ({n}, 2, 2)",
        ]
    )


def random_change(rng, prefix, spare):
    n = rng.randrange(1000)
    return rng.choice(
        [
            *["BEGIN", "COMMIT", "ROLLBACK", "SAVEPOINT s", "ROLLBACK TO s", "RELEASE s", "VACUUM"],
            *[random_write(rng, prefix) for _ in range(6)],
            f"CREATE TEMP TABLE perf_sample AS SELECT {n} AS ts, 1 AS utid, 2 AS callsite_id",
            f"CREATE TEMP VIEW perf_sample AS SELECT * FROM main.perf_sample WHERE ts < {n}",
            "UPDATE temp.perf_sample SET ts = ts + 1",
            "DROP TABLE temp.perf_sample",
            "DROP VIEW temp.perf_sample",
            "ALTER TABLE main.perf_sample RENAME TO hidden",
            "ALTER TABLE main.hidden RENAME TO perf_sample",
            f"ATTACH '{spare}' AS aside",
            "ATTACH ':memory:' AS aside",
            f"CREATE TABLE aside.perf_sample AS SELECT {n} AS ts, 2 AS utid, 1 AS callsite_id",
            "DETACH aside",
        ]
    )


@pytest.mark.parametrize("journal", ["delete", "wal"])
@pytest.mark.parametrize("prefix", ["", "base_"], ids=["tables", "views"])
@pytest.mark.parametrize("seed", range(3))
def test_never_stale(tmp_path, seed, prefix, journal):
    rng = random.Random(seed)
    path, spare = tmp_path / "main.db", tmp_path / "spare.db"
    # A statement that Python kept would go on reading a table that another has come to shadow.
    settings = {"timeout": 0, "cached_statements": 0}
    with closing(connect(path, **settings)) as db, closing(connect(path, **settings)) as other:
        db.executescript("PRAGMA synchronous = OFF;" + SMALL + (AS_VIEWS if prefix else ""))
        shutil.copy(path, spare)
        db.execute(f"PRAGMA journal_mode = {journal}")
        other.execute("PRAGMA synchronous = OFF")
        answers = set()
        for _ in range(400):
            with suppress(sqlite3.OperationalError):
                if rng.random() < 0.2:
                    other.execute(random_write(rng, prefix))
                else:
                    db.execute(random_change(rng, prefix, spare))
            if rng.random() < 0.7:
                kind = rng.choice(["perf", "perf", "native"])
                got = answer(db, kind)
                assert got == fresh_answer(db, kind)
                answers.add(repr(got))
        assert len(answers) > 30


@pytest.fixture
def counted(db):
    """perf_sample as a view that counts its scans in `calls`."""
    calls = []

    def setup(deterministic):
        db.executescript(SMALL + "ALTER TABLE perf_sample RENAME TO base")
        db.create_function(
            "seen", 1, lambda ts: calls.append(ts) or ts, deterministic=deterministic
        )
        db.execute(
            """CREATE VIEW perf_sample AS SELECT seen(ts) AS ts, t.utid, coalesce(callsite_id, NULL)
               AS callsite_id FROM base LEFT JOIN thread t USING (utid)"""
        )
        return lambda: calls.count(10)

    return setup


def test_a_deterministic_view_is_loaded_once(db, counted):
    scans = counted(deterministic=True)
    assert [scalar(db, TOTAL) for _ in range(3)] == [4, 4, 4]
    assert scans() == 1


def test_any_other_view_is_loaded_once_for_each_statement(db, counted):
    scans = counted(deterministic=False)
    correlated = """SELECT (SELECT sum(count) FROM experimental_flamegraph('perf', NULL, NULL, thread.upid))
                    FROM thread"""
    assert rows(db, correlated) == [(2,), (2,)]
    assert scans() == 1
    assert scalar(db, TOTAL) == 4
    assert scans() == 2


def test_a_view_of_the_clock_is_not_cached(db, counted):
    scans = counted(deterministic=True)
    db.execute(
        "CREATE TEMP VIEW perf_sample AS SELECT * FROM main.perf_sample WHERE ts < unixepoch()"
    )
    assert [scalar(db, TOTAL) for _ in range(2)] == [4, 4]
    assert scans() >= 2


def test_a_write_transaction_loads_once_for_each_statement(db, counted):
    scans = counted(deterministic=True)
    db.execute(
        """CREATE TABLE totals AS SELECT sum(f.count)
           FROM thread t, experimental_flamegraph('perf', NULL, NULL, t.upid) f GROUP BY t.upid"""
    )
    assert rows(db, "SELECT * FROM totals") == [(2,), (2,)]
    assert scans() == 1


def test_a_paused_statement_does_not_lend_its_rows_to_another(db):
    db.executescript(SMALL)
    db.executescript("BEGIN; SAVEPOINT s; DELETE FROM perf_sample WHERE ts > 10")
    paused = db.execute("SELECT count FROM experimental_flamegraph('perf')")
    db.execute("ROLLBACK TO s")
    assert scalar(db, TOTAL) == 4
    assert paused.fetchall() == [(0,), (1,), (0,)]


@pytest.mark.skipif(not hasattr(sqlite3.Connection, "serialize"), reason="needs Python 3.11")
def test_deserializing_replaces_the_answer(db):
    db.executescript(SMALL)
    before = db.serialize()
    db.execute("DELETE FROM perf_sample WHERE ts > 10")
    for image, total in [(db.serialize(), 1), (before, 4)] * 2:
        db.deserialize(image)
        assert scalar(db, TOTAL) == total


def test_uncommitted_rows_of_a_shared_cache():
    name = "file:shared_by_two?mode=memory&cache=shared"
    with closing(connect(name, uri=True)) as db, closing(connect(name, uri=True)) as other:
        db.executescript(SMALL + "PRAGMA read_uncommitted = ON")
        assert scalar(db, TOTAL) == 4
        other.executescript("BEGIN; DELETE FROM perf_sample WHERE ts > 10")
        assert scalar(db, TOTAL) == 1
        other.execute("ROLLBACK")
        assert scalar(db, TOTAL) == 4


def test_the_connection_closes_and_can_load_the_extension_again():
    script = f"""{SMALL}
.load {EXTENSION}
SELECT length(flamegraph_folded());
.load {EXTENSION}
{TOTAL};
"""
    done = subprocess.run(["sqlite3", "-bail"], input=script, capture_output=True, text=True)
    assert (done.stdout.split(), done.stderr) == (["32", "4"], "")
