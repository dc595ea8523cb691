"""Ctrl-C and progress."""

import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import contextmanager

import pytest
import sqlite_flamegraph as fg

READ = "SELECT flamegraph_read(?)"


@contextmanager
def ctrl_c_soon(handler=signal.default_int_handler):
    previous = signal.signal(signal.SIGINT, handler)
    timer = threading.Timer(0.15, os.kill, (os.getpid(), signal.SIGINT))
    timer.start()
    try:
        yield
    finally:
        timer.join()
        signal.signal(signal.SIGINT, previous)


def assert_empty_and_usable(conn):
    fg.import_profile(conn, b"".join(b"main;f%d 1\n" % i for i in range(50000)), "next")
    assert conn.execute("SELECT name FROM flamegraph_profile").fetchall() == [("next",)]


@pytest.mark.parametrize("progress", [False, True])
def test_ctrl_c_stops_an_import(conn, endless_file, progress):
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        fg.import_profile(conn, endless_file, progress=progress)
    assert_empty_and_usable(conn)


def test_ctrl_c_stops_the_users_own_call(conn, endless_file):
    for _ in range(2):
        with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
            conn.execute(READ, (endless_file,)).fetchall()
    assert_empty_and_usable(conn)


def test_ctrl_c_stops_a_later_row(conn, demo, endless_file):
    query = "SELECT flamegraph_read(column1) FROM (VALUES (?), (?), (?))"
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        list(conn.execute(query, (str(demo), str(demo), endless_file)))


def test_ctrl_c_stops_plain_sql_on_our_connection():
    conn = fg.connect()
    with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
        conn.execute(
            "WITH RECURSIVE n AS (SELECT 1 UNION ALL SELECT 1 FROM n) SELECT count(*) FROM n"
        )
    assert_empty_and_usable(conn)


def test_a_loaded_connection_stops_and_keeps_its_progress_handler(endless_file):
    conn = sqlite3.connect(":memory:")
    steps = iter(range(10**9, 0, -1))
    # No Python code, so the signal cannot be noticed here.
    conn.set_progress_handler(map(bool, map((0).__mul__, steps)).__next__, 1)
    fg.load(conn)
    with ctrl_c_soon(), pytest.raises(sqlite3.OperationalError, match="interrupted"):
        conn.execute(READ, (endless_file,))
    before = next(steps)
    assert_empty_and_usable(conn)
    assert next(steps) < before - 1


def test_a_signal_handler_decides_what_happens(conn, endless_file):
    with ctrl_c_soon(lambda *_: sys.exit(3)), pytest.raises(SystemExit):
        conn.execute(READ, (endless_file,)).fetchall()
    reading, writing = os.pipe()
    os.write(writing, b"a 1\n")
    with ctrl_c_soon(lambda *_: os.close(writing)):
        assert fg.import_profile(conn, f"/dev/fd/{reading}", "p") == "p"
    os.close(reading)


def test_ctrl_c_is_not_lost_among_short_imports(conn):
    def import_for_ever():
        for _ in range(20000):
            fg.import_profile(conn, b"a 1", "p", replace=True, progress=lambda *_: None)

    for _ in range(5):
        with ctrl_c_soon(), pytest.raises(KeyboardInterrupt):
            import_for_ever()


def test_a_function_gets_progress_even_under_an_open_cursor(conn, demo):
    reports = []
    for (name,) in conn.execute("VALUES ('a'), ('b'), ('c')"):
        fg.import_profile(conn, demo, name, progress=lambda *report: reports.append(report))
        assert reports[-1] == (demo.stat().st_size,) * 2
        reports.clear()


def test_the_functions_exception_stops_the_import(conn, demo):
    with pytest.raises(ZeroDivisionError):
        fg.import_profile(conn, demo, progress=lambda *_: 1 / 0)
    assert_empty_and_usable(conn)


def test_own_sql_can_report_progress(conn, demo):
    reports = []
    with fg.progress_bar(progress=lambda *report: reports.append(report)) as bar:
        query = "SELECT flamegraph_read(?, json_object('progress', ?))"
        conn.execute(query, (str(demo), bar)).fetchall()
    assert reports[-1] == (demo.stat().st_size,) * 2


def stderr_of_import(seconds, is_terminal):
    ours, theirs = os.openpty() if is_terminal else os.pipe()
    if is_terminal:
        subprocess.run(["stty", "rows", "24", "cols", "80"], stdin=theirs, check=True)
    code = (
        "import sqlite_flamegraph as fg; conn = fg.connect(); print(flush=True);"
        "fg.import_profile(conn, '/dev/stdin')"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], stderr=theirs, **pipes) as child:
        child.stdout.readline()
        time.sleep(seconds)
        child.stdin.write(b"main;work 1\n")
    assert child.returncode == 0
    os.write(theirs, b".")
    written = os.read(ours, 65536).decode()
    os.close(ours)
    os.close(theirs)
    return written[:-1]


def test_only_a_long_import_on_a_terminal_shows_a_bar():
    assert "stdin: 100%|" in stderr_of_import(1, is_terminal=True)
    assert stderr_of_import(0, is_terminal=True) == ""
    assert stderr_of_import(1, is_terminal=False) == ""
