"""Progress bars for the option `progress`."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, Optional, Union

from tqdm import tqdm

from ._interrupts import interrupt_kept, keep_dropped

Report = Callable[[int, Optional[int]], object]
Progress = Union[bool, Report, None]

PROGRESS_FUNCTION = "flamegraph_python_progress"
_QUIET_SECONDS = 0.5


class _Current(threading.local):
    report: Report | None = None


_current = _Current()


@keep_dropped
def report_progress(*done_and_total: Any) -> None:
    if _current.report:
        _current.report(*done_and_total)


@contextmanager
def reporter(progress: Progress, label: str, unit: str) -> Iterator[Report | None]:
    """What to call with (done, total), if anything. A bar appears only once the work is long."""
    if progress is None:
        progress = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
    if callable(progress) or not progress:
        yield progress or None
        return
    label = "".join(c if c.isprintable() else "?" for c in label)
    with tqdm(desc=label, unit=unit, unit_scale=unit == "B", delay=_QUIET_SECONDS) as bar:

        def draw(done: int, total: int | None) -> None:
            bar.total = total
            bar.update(done - bar.n)

        yield draw


@contextmanager
def progress_bar(label: str = "", progress: Progress = None) -> Iterator[str | None]:
    """Yields the value to give the option `progress` of one call in your own SQL.

    `progress` is True for a bar, False for none, or a function of (done, total). By default there
    is a bar in a terminal and in a notebook.
    """
    outer = _current.report
    with reporter(progress, label, "B") as report, interrupt_kept():
        try:
            _current.report = report
            yield PROGRESS_FUNCTION if report else None
        finally:
            _current.report = outer
