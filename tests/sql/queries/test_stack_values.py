"""The column `stack` of flamegraph_samples."""

import json
import sqlite3
from contextlib import closing

import pytest
from packed_format import sealed_stack
from small_profiles import INPUTS, PERF_SCRIPT
from support import connect, import_profile, rows, scalar, stacks

USES = [
    "SELECT flamegraph_stack_text(?)",
    "SELECT * FROM flamegraph_stack(?)",
    "SELECT flamegraph_agg(?)",
]


@pytest.fixture
def stack(db):
    return scalar(db, "SELECT stack FROM flamegraph_samples(?) WHERE tid = 11", PERF_SCRIPT)


def test_it_is_hidden(db):
    columns = db.execute("SELECT * FROM flamegraph_samples(?)", (PERF_SCRIPT,)).description
    assert columns[-1][0] == "labels"


def test_it_keeps_libraries_and_lines_without_its_profile(stack):
    with closing(connect()) as other:
        assert rows(other, "SELECT * FROM flamegraph_stack(?)", stack) == [
            (0, "main", "/bin/app", "app.c", 40),
            (1, "work", "/bin/app", "app.c", 20),
            (2, "leaf", "/bin/app", "util.h", 7),
        ]
        assert scalar(other, "SELECT flamegraph_stack_text(?)", stack) == "main;work;leaf"


@pytest.mark.parametrize("name", INPUTS)
def test_it_says_what_the_callsite_id_says(db, name):
    import_profile(db, INPUTS[name])
    for query in [
        "SELECT flamegraph_stack_text(s.{}) FROM flamegraph_samples('p') s",
        "SELECT f.* FROM flamegraph_samples('p') s, flamegraph_stack(s.{}) f",
        """SELECT *, address FROM flamegraph_top((SELECT flamegraph_agg({}, value, count)
             FROM flamegraph_samples('p')), '{{"granularity": "address"}}')""",
    ]:
        assert rows(db, query.format("stack")) == rows(db, query.format("callsite_id")) != []


@pytest.mark.parametrize("granularity", ["function", "line", "address", "library"])
def test_the_sum_of_all_samples_is_the_profile(db, granularity):
    total = scalar(
        db, "SELECT flamegraph_agg(stack, value) FROM flamegraph_samples(?)", PERF_SCRIPT
    )
    query, options = "SELECT flamegraph_folded(?, ?)", json.dumps({"granularity": granularity})
    assert scalar(db, query, total, options) == scalar(db, query, PERF_SCRIPT, options)


def test_equal_stacks_are_equal_values_whichever_profile_they_are_from(db):
    query = """SELECT flamegraph_stack_text(stack), sum(value) FROM (VALUES (?), (?)),
               flamegraph_samples(column1) GROUP BY stack ORDER BY 1"""
    assert rows(db, query, b"a;b 1\nb 2\n", b"c 4\na;b 8\n") == [("a;b", 9), ("b", 2), ("c", 4)]


def test_a_sum_mixes_them_with_ids_and_names(db):
    import_profile(db, b"a;b 1\n")
    query = """SELECT flamegraph_agg(x) FROM (SELECT stack x FROM flamegraph_samples UNION ALL
               SELECT callsite_id FROM flamegraph_samples UNION ALL SELECT 'a;b')"""
    assert stacks(db, scalar(db, query)) == {("a", "b"): 3}


@pytest.mark.parametrize(
    "query",
    [
        "SELECT flamegraph_agg(callsite_id, value) FROM flamegraph_samples(?)",
        "SELECT flamegraph_stack_text(callsite_id) FROM flamegraph_samples(?)",
        "SELECT name FROM flamegraph_samples(?) s, flamegraph_stack(s.callsite_id)",
    ],
)
def test_the_null_callsite_id_of_a_blob_does_not_pass_for_no_stack(db, query):
    assert rows(db, "SELECT DISTINCT callsite_id FROM flamegraph_samples(?)", PERF_SCRIPT) == [
        (None,)
    ]
    with pytest.raises(sqlite3.Error, match="have no callsite_id; pass the column `stack`"):
        rows(db, query, PERF_SCRIPT)


@pytest.mark.parametrize("query", USES)
def test_every_cut_and_every_flipped_byte_is_an_error(db, stack, query):
    for at in range(len(stack)):
        for damaged in stack[:at], stack[:at] + bytes([stack[at] ^ 1]) + stack[at + 1 :]:
            with pytest.raises(sqlite3.Error, match="column `stack`" if at < 4 else "cut off"):
                rows(db, query, damaged)


@pytest.mark.parametrize("query", USES)
def test_a_newer_one_is_an_error(db, stack, query):
    with pytest.raises(sqlite3.Error, match="newer sqlite-flamegraph .* upgrade"):
        rows(db, query, sealed_stack(stack[:4] + b"\4" + stack[5:-4]))


def test_stacks_and_profiles_are_not_taken_for_one_another(db, stack):
    with pytest.raises(sqlite3.Error, match="one stack and not a profile; flamegraph_agg"):
        rows(db, "SELECT * FROM flamegraph_top(?)", stack)
    with pytest.raises(sqlite3.Error, match="flamegraph_merge adds up profiles"):
        rows(db, "SELECT flamegraph_agg(flamegraph_pack(?))", PERF_SCRIPT)
