"""Ctrl-C for the sqlite3 module.

Python runs signal handlers only while it runs Python, so a long call must call back now and then.
The sqlite3 module then drops whatever the handler raises; it is kept here and raised afterwards.
"""

from __future__ import annotations

import signal
import sqlite3
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial, wraps
from types import FrameType
from typing import Any, TypeVar, cast

Function = TypeVar("Function", bound=Callable[..., Any])


class _Dropped(threading.local):
    exception: BaseException | None = None


_dropped = _Dropped()


def is_shared_by_threads(conn: sqlite3.Connection) -> bool:
    """Whether check_same_thread is off. Callbacks can then deadlock in the sqlite3 module: one
    thread holds the connection and waits for the interpreter, another the reverse."""
    with ThreadPoolExecutor(1) as other_thread:
        return other_thread.submit(conn.cursor).exception() is None


def new_signal_check() -> Callable[[], bool]:
    """A callback that runs the pending signal handlers, and says whether one raised."""

    # A function would meet the exception on entry, before its `try`. A generator resumes inside.
    def answers() -> Iterator[bool]:
        has_raised = False
        while True:
            try:
                yield has_raised
                while True:
                    yield False
            except GeneratorExit:
                return
            except BaseException as exception:
                _dropped.exception, has_raised = exception, True

    generator = answers()
    next(generator)
    return partial(next, generator, False)


def keep_dropped(function: Function) -> Function:
    """Notes what a callback raises, before the sqlite3 module drops it."""

    def keeping(*arguments: Any) -> Any:
        try:
            return function(*arguments)
        except BaseException as exception:
            _dropped.exception = exception
            raise

    return cast(Function, keeping)


def _raise_dropped() -> None:
    exception, _dropped.exception = _dropped.exception, None
    if exception:
        raise exception from None


def raise_dropped(function: Function) -> Function:
    """Makes a function raise the exception that stopped its statement, not SQLite's error."""

    @wraps(function)
    def raising(*arguments: Any, **keywords: Any) -> Any:
        _dropped.exception = None
        try:
            return function(*arguments, **keywords)
        finally:
            _raise_dropped()

    return cast(Function, raising)


@contextmanager
def interrupt_kept() -> Iterator[None]:
    """Raises KeyboardInterrupt from the block even if it struck on entry to a callback."""
    handler = signal.getsignal(signal.SIGINT)
    kept: Callable[[int, FrameType | None], Any] | None = None
    if callable(handler) and threading.current_thread() is threading.main_thread():
        kept = keep_dropped(handler)
        signal.signal(signal.SIGINT, kept)
    _dropped.exception = None
    try:
        yield
    finally:
        if kept:
            signal.signal(signal.SIGINT, handler)
        _raise_dropped()


class InterruptibleCursor(sqlite3.Cursor):
    execute = raise_dropped(sqlite3.Cursor.execute)
    executemany = raise_dropped(sqlite3.Cursor.executemany)
    executescript = raise_dropped(sqlite3.Cursor.executescript)
    fetchone = raise_dropped(sqlite3.Cursor.fetchone)
    fetchmany = raise_dropped(sqlite3.Cursor.fetchmany)
    fetchall = raise_dropped(sqlite3.Cursor.fetchall)
    __next__ = raise_dropped(sqlite3.Cursor.__next__)


class InterruptibleConnection(sqlite3.Connection):
    def cursor(self, factory: Any = InterruptibleCursor) -> Any:
        return super().cursor(factory)

    def execute(self, sql: str, parameters: Any = (), /) -> Any:
        return self.cursor().execute(sql, parameters)

    def executemany(self, sql: str, parameters: Any, /) -> Any:
        return self.cursor().executemany(sql, parameters)

    def executescript(self, script: str, /) -> Any:
        return self.cursor().executescript(script)
