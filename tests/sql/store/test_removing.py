"""Dropping, deleting, renaming and replacing imports loses nothing else."""

import random
import shutil
import sqlite3
from contextlib import closing

import pytest
from small_profiles import INPUTS
from support import DATA, connect, import_profile, pack, rows, scalar, stacks

KINDS = ["folded", "perf-script", "perfetto", "pprof"]  # between them they fill every table
BOOKKEEPING = {"flamegraph_format", "flamegraph_retired"}


def names(db):
    return [name for (name,) in rows(db, "SELECT name FROM flamegraph_profile ORDER BY 1")]


def filled_tables(db):
    tables = rows(db, "SELECT name FROM sqlite_schema WHERE type = 'table'")
    return {name for (name,) in tables if rows(db, f"SELECT 1 FROM {name}")}


def everything(db):
    return {name: pack(db, name) for name in names(db)}


@pytest.fixture
def runs(db):
    db.execute("CREATE TABLE run(name, day)")
    for day in range(10):
        db.execute("INSERT INTO run VALUES (?, ?)", (import_profile(db, b"a 1", f"r{day}"), day))
    return db


# ---- The functions that write.


@pytest.mark.parametrize(
    "query",
    [
        "SELECT flamegraph_drop(name) FROM run ORDER BY day DESC LIMIT -1 OFFSET 7",
        "SELECT flamegraph_drop(name) FROM run ORDER BY day DESC LIMIT 3",
        "/* a */ ; -- b\n SELECT flamegraph_drop(name) FROM run ORDER BY day DESC LIMIT 3",
        "SELECT flamegraph_drop(name) FROM run GROUP BY name ORDER BY max(day) DESC LIMIT 3",
        "SELECT * FROM (SELECT flamegraph_drop(name), day FROM run) ORDER BY day DESC LIMIT 3",
        "SELECT (SELECT flamegraph_drop(name) FROM run ORDER BY day DESC)",
        """SELECT flamegraph_import(CAST('b 1' AS BLOB), name, '{"replace": true}')
           FROM run ORDER BY day DESC LIMIT 3""",
    ],
)
def test_a_write_for_rows_that_a_limit_leaves_out_is_refused(runs, query):
    before = everything(runs)
    with pytest.raises(sqlite3.Error, match="beside ORDER BY and LIMIT.*DELETE FROM"):
        rows(runs, query)
    assert everything(runs) == before


@pytest.mark.parametrize(
    ("query", "days"),
    [
        ("flamegraph_drop(name) FROM run WHERE day < 3 ORDER BY day DESC", [2, 1, 0]),
        ("flamegraph_drop(name) FROM run LIMIT 2 OFFSET 7", [7, 8]),
        ("flamegraph_drop(name) FROM (SELECT name FROM run ORDER BY day DESC LIMIT 2)", [9, 8]),
        ("flamegraph_drop(name) FROM flamegraph_profile ORDER BY name DESC LIMIT 2", [9, 8]),
        ("flamegraph_drop('r4') FROM run ORDER BY day DESC LIMIT 1", [4]),
        ("name FROM run WHERE day = 99 AND flamegraph_drop('r1') NOT NULL", []),
        ("name FROM run WHERE day = 99 AND flamegraph_import(CAST('a 1' AS BLOB)) NOT NULL", []),
        ("flamegraph_drop('r1') FROM run WHERE day = 99", []),
    ],
)
def test_a_drop_removes_just_what_it_prints(runs, query, days):
    assert rows(runs, f"SELECT {query}") == [(f"r{day}",) for day in days]
    assert names(runs) == [f"r{day}" for day in range(10) if day not in days]


def test_what_writes_is_not_marked_deterministic(db):
    query = """SELECT name, flags & 0x800 FROM pragma_function_list
               WHERE name IN ('flamegraph_drop', 'flamegraph_import') ORDER BY 1"""
    assert rows(db, query) == [("flamegraph_drop", 0), ("flamegraph_import", 0)]


@pytest.mark.parametrize("action", ["CASCADE", "SET NULL", "RESTRICT"])
def test_replacing_spares_the_rows_that_refer_to_a_profile(db, action):
    import_profile(db, b"a 1\n")
    db.executescript(
        f"""PRAGMA foreign_keys = ON; CREATE TABLE tag(name REFERENCES flamegraph_profile
            ON DELETE {action} ON UPDATE {action}); INSERT INTO tag VALUES ('p')"""
    )
    import_profile(db, b"b 2\n", replace=True)
    assert rows(db, "SELECT name, samples FROM tag JOIN flamegraph_profile USING (name)") == [
        ("p", 2)
    ]
    assert stacks(db, "p") == {("b",): 2}


# ---- DELETE and UPDATE.


def test_keeping_the_newest(runs):
    runs.execute(
        """DELETE FROM flamegraph_profile
           WHERE name IN (SELECT name FROM run ORDER BY day DESC LIMIT -1 OFFSET 7)"""
    )
    assert names(runs) == [f"r{day}" for day in range(3, 10)]
    assert scalar(runs, "SELECT sum(count) FROM experimental_flamegraph('perf')") == 7
    assert scalar(runs, "SELECT count(*) FROM stack_profile_callsite") == 7


@pytest.fixture(params=["extension", "plain"])
def both(tmp_path, request):
    """A connection that queries, and the one that deletes and renames."""
    path = tmp_path / "p.db"
    with (
        closing(connect(path)) as db,
        closing(sqlite3.connect(path, isolation_level=None)) as plain,
    ):
        for connection in db, plain:
            connection.executescript("PRAGMA synchronous = OFF; PRAGMA trusted_schema = OFF")
        yield db, plain if request.param == "plain" else db


@pytest.mark.parametrize("recursive_triggers", [0, 1])
@pytest.mark.parametrize("seed", range(2))
def test_random_changes_against_a_dictionary(both, seed, recursive_triggers):
    (db, writer), rng, model, callsites = both, random.Random(seed), {}, []
    writer.execute(f"PRAGMA recursive_triggers = {recursive_triggers}")
    for step in range(70):
        name, other = rng.choices(["a", "b", "it's", "d"], k=2)
        action = rng.choice(["import", "import", "delete", "rename", "drop"]) if step else "import"
        if action == "import":
            content = INPUTS[rng.choice(KINDS)]
            model[import_profile(db, content, name, replace=True)] = pack(db, content)
            callsites += rows(db, "SELECT DISTINCT callsite_id FROM flamegraph_samples(?)", name)
        elif action == "delete":
            writer.execute("DELETE FROM flamegraph_profile WHERE name IN (?, ?)", (name, other))
            model = {key: it for key, it in model.items() if key not in (name, other)}
        elif name in model and action == "rename":
            rows(
                writer,
                "UPDATE OR REPLACE flamegraph_profile SET name = ? WHERE name = ?",
                other,
                name,
            )
            model[other] = model.pop(name)
        elif name in model:
            del model[scalar(db, "SELECT flamegraph_drop(?)", name)]
        assert everything(db) == model
    assert len(callsites) == len(set(callsites))
    assert writer.execute("DELETE FROM flamegraph_profile").rowcount == len(model)
    assert filled_tables(db) == BOOKKEEPING


def test_a_deleted_profile_is_unknown_until_a_rollback(db):
    import_profile(db, b"a 1\n")
    assert stacks(db, "p")
    db.executescript("BEGIN; DELETE FROM flamegraph_profile")
    with pytest.raises(sqlite3.Error, match="no profile is named 'p'"):
        stacks(db, "p")
    db.execute("ROLLBACK")
    assert stacks(db, "p") == {("a",): 1}


@pytest.mark.parametrize(
    ("name", "message"),
    [("'r1'", "UNIQUE"), ("''", "not empty"), ("NULL", "must be text"), ("x'41'", "must be text")],
)
def test_a_bad_new_name_changes_nothing(runs, name, message):
    before = everything(runs)
    with pytest.raises(sqlite3.Error, match=message):
        runs.execute(f"UPDATE flamegraph_profile SET name = {name} WHERE name = 'r0'")
    assert everything(runs) == before


def test_an_attached_store_is_changed_and_not_the_main_one(db):
    import_profile(db, b"a 1\n")
    db.execute("ATTACH ':memory:' AS other")
    import_profile(db, b"b 1\n", schema="other")
    db.execute("UPDATE other.flamegraph_profile SET name = 'q'")
    assert stacks(db, "q", schema="other") == {("b",): 1}
    db.execute("DELETE FROM other.flamegraph_profile")
    assert rows(db, "SELECT * FROM other.perf_sample") == []
    assert stacks(db, "p", schema="main") == {("a",): 1}


@pytest.mark.parametrize(
    "write", ["flamegraph_import(CAST('a 1' AS BLOB), 'new')", "flamegraph_drop('labels')"]
)
def test_a_database_of_release_1_gains_both_at_its_next_write(tmp_path, write):
    path = shutil.copy(DATA / "format-1.db", tmp_path)
    with (
        closing(connect(path)) as db,
        closing(sqlite3.connect(path, isolation_level=None)) as plain,
    ):
        scalar(db, f"SELECT {write}")
        before = everything(db)
        plain.execute("UPDATE flamegraph_profile SET name = 'old ' || name")
        assert everything(db) == {f"old {name}": it for name, it in before.items()}
        plain.execute("DELETE FROM flamegraph_profile")
        assert filled_tables(db) == BOOKKEEPING | {"calls", "tree"}


# ---- Ids.

IDS = """SELECT 'process', upid FROM process UNION ALL SELECT 'thread', utid FROM thread
         UNION ALL SELECT 'frame', id FROM stack_profile_frame
         UNION ALL SELECT 'mapping', id FROM stack_profile_mapping
         UNION ALL SELECT 'callsite', id FROM stack_profile_callsite
         UNION ALL SELECT 'sample', id FROM perf_sample
         UNION ALL SELECT 'allocation', id FROM heap_profile_allocation"""


@pytest.mark.parametrize(
    "removal", ["SELECT flamegraph_drop('p')", "DELETE FROM flamegraph_profile; VACUUM", ""]
)
def test_no_id_is_used_again(db, removal):
    import_profile(db, INPUTS["perfetto"])
    before = set(rows(db, IDS))
    db.executescript(removal)
    import_profile(db, INPUTS["perfetto"], replace=True)
    after = set(rows(db, IDS))
    assert (len(after), after & before) == (len(before), set())
    with pytest.raises(sqlite3.Error, match="callsite 1 is not in stack_profile_callsite"):
        rows(db, "SELECT flamegraph_stack_text(1)")


def test_damage_stays_in_its_profile(db):
    import_profile(db, b"main;kept 1\n", "whole")
    import_profile(db, b"main;lost 1\n", "damaged")
    db.execute("DELETE FROM stack_profile_frame WHERE name = 'lost'")
    query = "SELECT flamegraph_stack_text(callsite_id) FROM flamegraph_samples(?)"
    assert scalar(db, query, "whole") == "main;kept"
    with pytest.raises(sqlite3.Error, match="profile 'damaged': .*frame_id . is not in"):
        rows(db, query, "damaged")
