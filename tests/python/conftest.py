"""These tests use the installed package, which .ci/hosts puts in build/tools/venv."""

import os
from contextlib import closing
from pathlib import Path

import apsw
import pytest
import sqlite_flamegraph as fg


@pytest.fixture(scope="session")
def root():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def demo(root):
    return root / "tests" / "data" / "demo.perf.txt"


@pytest.fixture(params=["sqlite3", "apsw"])
def conn(request):
    if request.param == "sqlite3":
        connection = fg.connect()
    else:
        connection = apsw.Connection(":memory:")
        fg.load(connection)
    with closing(connection):
        yield connection


@pytest.fixture
def endless_file():
    """A path whose reader gets one stack, and then waits for ever."""
    reading, writing = os.pipe()
    os.write(writing, b"main;work 1\n")
    yield f"/dev/fd/{reading}"
    os.close(reading)
    os.close(writing)
