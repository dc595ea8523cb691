"""Everything that the library offers is tested and in the manual, and nothing else is offered."""

import re
import subprocess
from pathlib import Path

from registry import registered_names
from support import EXTENSION, ROOT


def words(*paths):
    return {word for path in paths for word in re.findall(r"\w+", path.read_text())}


def test_the_listing_finds_each_kind():
    kinds = {"flamegraph_svg", "flamegraph_agg", "flamegraph_top", "flamegraph_tree"}
    assert kinds <= registered_names()


def test_every_function_has_a_test():
    """Besides test_faults.py, which names them all but checks no answer for being right."""
    tests = set(ROOT.glob("tests/sql/*/test_*.py"))
    tests -= {Path(__file__), ROOT / "tests/sql/boundary/test_faults.py"}
    assert registered_names() - words(*tests) == set()


def test_every_function_is_in_the_manual():
    assert registered_names() - words(ROOT / "docs" / "sql.md") == set()


def test_only_the_entry_points_are_exported():
    command = ["nm", "--dynamic", "--defined-only", "--format=just-symbols", EXTENSION]
    exported = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    ours = {name for name in exported if not name.startswith("__")}  # those are a sanitizer's
    assert ours == {"sqlite3_flamegraph_init", "sqlite3_flamegraph_safe_init"}
