"""Perfetto's spelling of flamegraph_tree."""

import sqlite3

import pytest
from support import rows

CONFIG = "__intrinsic_flamegraph_config"


@pytest.fixture
def fg(db):
    db.executescript("""
        CREATE TABLE calls(id, parent_id, name, value, lib, bytes);
        INSERT INTO calls VALUES (1, NULL, 'main', 1, 'app', 0), (2, 1, 'Wrapper', 2, 'app', 10),
          (3, 2, 'malloc', 4, 'libc', 20), (4, 1, 'malloc', 8, 'libc', 40);
        CREATE VIRTUAL TABLE fg USING __intrinsic_flamegraph((SELECT * FROM calls));
    """)
    return db


def test_every_tag(fg):
    assert rows(
        fg,
        """SELECT _tree_id, _tree_parent_id, depth, name, cumulative_value, lib, bytes
        FROM fg(__intrinsic_flamegraph_config('value', 'value', 'grouping', 'lib', 'view', 'PIVOT',
          'view_pattern', '^malloc$', '', 'filter', 'HIDE_FRAME', 'wrapper', 'i',
          'filter', 'SHOW_STACK', '["m"]', '', 'filter', 'HIDE_STACK', 'MAIN', '',
          'aggregate', 'SUM', 'bytes', 'bytes'))""",
    ) == [
        (0, None, 1, "malloc", 12, "libc", 60),
        (1, None, -1, "malloc", 12, "libc", 60),
        (2, 1, -2, "main", 12, "app", 20),
    ]


def test_super_root_ignores_filters(fg):
    [row] = rows(
        fg,
        f"""SELECT * FROM fg({CONFIG}('value', 'bytes', 'filter', 'HIDE_STACK', 'main', ''))
        WHERE __intrinsic_flamegraph_find(_tree_id, 'SUPER_ROOT')""",
    )
    assert row == (0, None, 0, None, None, 15.0, *[None] * 7)
    assert isinstance(row[5], float)


def test_stored_view_without_trust(fg):
    fg.executescript(f"""PRAGMA trusted_schema = OFF;
        CREATE VIEW v AS SELECT cumulative_value FROM fg({CONFIG}('value', 'value'))
        WHERE __intrinsic_flamegraph_find(_tree_id, 'SUPER_ROOT')""")
    assert rows(fg, "SELECT * FROM v") == [(15.0,)]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "at least one 'value'"),
        ("'value'", "'value': argument 2: it is missing"),
        ("'value', NULL", "argument 2: it is NULL"),
        ("'values', 'value'", "view_pattern"),
        ("'value', 'absent'", "'absent' is not among"),
        ("'value', 'value', 'view', 'pivot'", "FROM_FRAME"),
        ("'value', 'value', 'view', 'PIVOT'", "pattern"),
        ("'value', 'value', 'filter', 'HIDE', 'a', ''", "HIDE_FRAME"),
        ("'value', 'value', 'filter', 'HIDE_FRAME', 'a', 'x'", "flags"),
        ("'value', 'value', 'filter', 'HIDE_FRAME', '(', ''", "parenthesis"),
        ("'value', 'value', 'aggregate', 'SUM', 'bytes', 'total'", "name of its input"),
    ],
)
def test_bad_config(fg, arguments, message):
    with pytest.raises(sqlite3.DatabaseError, match=message):
        rows(fg, f"SELECT * FROM fg({CONFIG}({arguments}))")


@pytest.mark.parametrize(
    ("column", "selector", "message"),
    [("_tree_id", "ROOT", "SUPER_ROOT"), ("depth", "SUPER_ROOT", "_tree_id")],
)
def test_bad_find(fg, column, selector, message):
    query = f"""SELECT * FROM fg({CONFIG}('value', 'value'))
        WHERE __intrinsic_flamegraph_find({column}, ?)"""
    with pytest.raises(sqlite3.DatabaseError, match=message):
        rows(fg, query, selector)
