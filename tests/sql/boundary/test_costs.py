"""Costs follow what is asked for. They are counted in SQLite's steps and bytes, never in time."""

import subprocess
import sys
from contextlib import closing

import pytest
from support import SUPPORT, connect, import_profile, rows, scalar


def steps(db, query, *parameters):
    """Of SQLite's virtual machine, in the query and in every statement that the extension runs."""
    counted = []
    db.set_progress_handler(lambda: counted.append(1), 1)
    rows(db, query, *parameters)
    db.set_progress_handler(None, 1)
    return len(counted)


def wide(count):
    return b"".join(b"main;g%d;f%d 1\n" % (i % 10, i) for i in range(count))


@pytest.fixture(scope="module")
def libraries(tmp_path_factory):
    """Two databases, with 40 imports and with 400."""
    folder = tmp_path_factory.mktemp("libraries")
    with closing(connect()) as db:
        for i in range(400):
            import_profile(db, wide(5) + b"stray\n", f"r{i}")
            if i + 1 in (40, 400):
                db.execute("VACUUM INTO ?", (str(folder / str(i + 1)),))
    return folder / "40", folder / "400"


@pytest.mark.parametrize(
    "statement",
    [
        "SELECT flamegraph_import(CAST('a;b 1' AS BLOB), 'new')",
        "SELECT flamegraph_import(CAST('a;b 1' AS BLOB), 'r7', '{\"replace\": true}')",
        "SELECT flamegraph_drop('r7')",
        "DELETE FROM flamegraph_profile WHERE name = 'r7'",
        "UPDATE flamegraph_profile SET name = 'new' WHERE name = 'r7'",
        "SELECT * FROM flamegraph_top('r7')",
        "SELECT * FROM flamegraph_problems('r7')",
        "SELECT flamegraph_stack_text(100)",
        "SELECT flamegraph_agg(callsite_id) FROM flamegraph_samples('r7')",
        "SELECT * FROM experimental_flamegraph('perf', NULL, NULL, NULL, NULL, NULL, 'r7')",
    ],
)
def test_one_profile_costs_the_same_among_many(libraries, statement):
    counts = []
    for path in libraries:
        with closing(connect(path)) as db:
            db.execute("BEGIN")
            counts.append(steps(db, statement))
    assert counts[1] - counts[0] < 10


@pytest.mark.parametrize(
    "source",
    ["'p'", "?1", "flamegraph_read(?1)", "flamegraph_pack(?1)", "flamegraph_pprof('p')"],
)
def test_a_self_join_grows_as_its_rows_do(source):
    query = f"""SELECT count(*), length(?1) FROM flamegraph({source}) child
                JOIN flamegraph({source}) parent ON parent.id = child.parent_id"""
    counts = []
    for count in 300, 3000:
        with closing(connect()) as db:
            import_profile(db, wide(count))
            counts.append(steps(db, query, wide(count)))
            assert rows(db, query, wide(count))[0][0] == count + 10
    assert counts[1] < 11 * counts[0]


@pytest.mark.parametrize("function", ["flamegraph_pack", "flamegraph_pprof", "flamegraph_read"])
def test_a_source_of_constants_is_made_once_for_all_rows(db, function):
    """A call on a profile this large polls for interrupts, which a trace shows."""
    statements = []
    db.set_trace_callback(statements.append)
    query = f"""SELECT samples FROM json_each(?2) CROSS JOIN
                flamegraph_info({function}(?1, '{{"metric": "samples"}}'))"""
    polls = []
    for outer in "[1]", "[1]", "[1, 2, 3, 4]":
        statements.clear()
        assert set(rows(db, query, wide(70_000), outer)) == {(70_000,)}
        polls.append(sum(sql.endswith("SELECT 1") for sql in statements))
    assert 0 < polls[1] == polls[2]


@pytest.mark.parametrize(
    ("function", "condition"),
    [
        ("flamegraph", "f.id = k.key"),
        ("flamegraph", "f.parent_id = k.key"),
        ("flamegraph_samples", "f.tid = k.key"),
        ("flamegraph_samples", "f.ts = k.key"),
        ("flamegraph_samples", "f.ts BETWEEN k.key AND k.key"),
    ],
)
def test_a_join_from_text_costs_what_one_from_integers_does(db, function, condition):
    text = b"".join(
        b"app 1/%d 0.%09d: 1 cycles:\n\t1 f%d (a)\n\t2 m (a)\n\n" % (i, i, i) for i in range(1, 500)
    )
    import_profile(db, text)
    scalar(db, "SELECT count(*) FROM flamegraph('p')")
    found = []
    for kind in "INTEGER", "TEXT":
        db.execute(f"CREATE TEMP TABLE {kind}s(key {kind})")
        db.executemany(f"INSERT INTO {kind}s VALUES (?)", [(i,) for i in range(200)])
    for kind in "INTEGER", "TEXT":
        query = f"SELECT count(*) FROM {kind}s k CROSS JOIN {function}('p') f ON {condition}"
        found.append((scalar(db, query), steps(db, query)))
    (count, integer_steps), (text_count, text_steps) = found
    assert text_count == count >= 199
    assert text_steps <= 1.1 * integer_steps < 20_000


# ---- Memory. A heap limit holds for the whole process, and cannot be raised again.

UNDER_A_LIMIT = """
import sys
from support import connect, rows
db = connect(sys.argv[1])
db.executescript("PRAGMA cache_size = 10; PRAGMA hard_heap_limit = 12000000")
for query in sys.argv[2:]:
    try:
        print(len(rows(db, query)))
    except MemoryError:
        print("full")
"""


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    """Four profiles, each of which takes over a quarter of that limit, as imports and packed."""
    path = tmp_path_factory.mktemp("large") / "p.db"
    with closing(connect(path)) as db:
        for name in b"abcd":
            content = b"".join(b"%c%01000d 1\n" % (name, i) for i in range(3000))
            import_profile(db, content, chr(name))
        db.execute(
            "CREATE TABLE run AS SELECT name, flamegraph_pack(name) p FROM flamegraph_profile"
        )
    return path


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM flamegraph_metrics('{}')",
        "SELECT total FROM run, flamegraph_metrics(p) WHERE run.name = '{}'",
    ],
    ids=["import", "packed"],
)
def test_what_fits_a_heap_limit_without_the_cache_fits_with_it(large, query):
    plain = "SELECT length(randomblob(10000000))"
    queries = [plain, *(query.format(name) for name in "abcdab"), plain]
    command = [sys.executable, "-B", "-c", UNDER_A_LIMIT, large, *queries]
    done = subprocess.run(command, cwd=SUPPORT, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["1"] * len(queries)


def test_a_pass_over_many_profiles_fits_a_heap_limit(large):
    queries = [
        "SELECT total FROM run, flamegraph_metrics(p)",
        "SELECT total FROM run, flamegraph_metrics(run.name)",
        "SELECT flamegraph_stack_text(first_id) FROM flamegraph_range "
        "WHERE table_name = 'stack_profile_callsite'",
    ]
    command = [sys.executable, "-B", "-c", UNDER_A_LIMIT, large, *queries]
    done = subprocess.run(command, cwd=SUPPORT, capture_output=True, text=True, check=True)
    assert done.stdout.split() == ["4"] * len(queries)
