"""What the library registers, as SQLite lists it."""

import sqlite3
from contextlib import closing

from support import EXTENSION, rows

LISTING = "SELECT name FROM pragma_function_list UNION SELECT name FROM pragma_module_list"


def registered_names() -> set[str]:
    """Functions and modules, less those for the extension's own use."""
    with closing(sqlite3.connect(":memory:")) as db:
        before = set(rows(db, LISTING))
        db.enable_load_extension(True)
        db.load_extension(EXTENSION)
        added = {name for (name,) in set(rows(db, LISTING)) - before}
    return {name for name in added if not name.startswith("flamegraph_internal_")}
