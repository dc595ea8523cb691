"""Prints the library's path, for the sqlite3 shell, Datasette and other hosts."""

from . import loadable_path

print(loadable_path())
