"""Everything that the library offers is tested and in the manual, and nothing else is offered."""

import ast
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from registry import registered_names
from support import EXTENSION, ROOT, SUPPORT


def statements(source):
    """A file's own, and those of the helpers in tests/support that it imports from."""
    for statement in ast.parse(source).body:
        yield statement
        if isinstance(statement, ast.ImportFrom):
            for helper in SUPPORT.glob(f"{statement.module}.py"):
                yield from statements(helper.read_text())


def held_strings(source):
    """The strings in a file's tests, and in the constants, helpers and fixtures that they use.

    Docstrings and the patterns of expected errors are left out.
    """
    definitions = defaultdict(list)
    for statement in statements(source):
        if isinstance(statement, (ast.FunctionDef, ast.ClassDef)):
            definitions[statement.name].append(statement)
        elif isinstance(statement, ast.Assign):
            for target in statement.targets:
                definitions[ast.unparse(target)].append(statement.value)
    pending = [ast.Name(name) for name in definitions if name.startswith("test_")]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value
        elif isinstance(node, (ast.Name, ast.arg)):
            pending += definitions.pop(node.id if isinstance(node, ast.Name) else node.arg, [])
        elif not (
            (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
            or (isinstance(node, ast.keyword) and node.arg == "match")
        ):
            pending += ast.iter_child_nodes(node)


def names_in_sql(source):
    """What the tests' SQL calls or reads from, outside its own comments and quotes."""
    names = set()
    for text in held_strings(source):
        sql = re.sub(r"'[^']*'|--.*|/\*(?s:.*?)\*/", " ", text)
        names.update(re.findall(r"(\w+)\(", sql), re.findall(r"\b(?:FROM|JOIN|USING) (\w+)", sql))
    return names


def test_only_the_sql_of_tests_counts():
    source = '''
"""SELECT in_a_docstring()"""
QUERY = "SELECT in_a_constant()"
FORGOTTEN = "SELECT in_an_unused_constant()"
def table(db): db.execute("CREATE VIRTUAL TABLE t USING in_a_fixture")
def helper(db): db.execute("SELECT in_an_unused_helper()")
def test_it(db, table):
    """SELECT in_a_tests_docstring()"""
    # SELECT in_a_comment()
    with raises(Error, match="in_a_message()"):
        db.execute(f"SELECT called({QUERY}), 'in_quotes()' /* in_a_remark() */ -- in_another()")
    assert "in_prose is named"
'''
    assert names_in_sql(source) == {"in_a_constant", "in_a_fixture", "called"}


def test_the_listing_finds_each_kind():
    kinds = {"flamegraph_svg", "flamegraph_agg", "flamegraph_top", "flamegraph_tree"}
    assert kinds <= registered_names()


def test_every_function_has_a_test():
    """Besides test_faults.py, which names them all but checks no answer for being right."""
    tests = set(ROOT.glob("tests/sql/*/test_*.py"))
    tests -= {Path(__file__), ROOT / "tests/sql/boundary/test_faults.py"}
    tested = {name for path in tests for name in names_in_sql(path.read_text())}
    assert registered_names() - tested == set()


def test_every_function_is_in_the_manual():
    words = re.findall(r"\w+", (ROOT / "docs" / "sql.md").read_text())
    assert registered_names() - set(words) == set()


def test_only_the_entry_points_are_exported():
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", EXTENSION]
    exported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    ours = {name for name in exported if not name.startswith("__")}  # those are a sanitizer's
    assert ours == {"sqlite3_flamegraph_init", "sqlite3_flamegraph_safe_init"}
