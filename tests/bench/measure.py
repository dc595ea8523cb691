"""Runs SQL in the sqlite3 shell, and other programs, and says what that cost."""

from __future__ import annotations

import re
import shutil
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from statistics import median
from typing import NamedTuple

RUNS = 3
SETUP = "setup"  # the name of a step that need print nothing
WHOLE = "whole"  # the name under which a process is timed from its start to its exit
_DONE = "step done"

Steps = list[tuple[str, str]]  # names, which may repeat, and their SQL


class Unavailable(Exception):
    """This machine lacks something that a measurement needs."""


class Cost(NamedTuple):
    amount: float
    peak_bytes: int = 0
    unit: str = "seconds"


class Other(NamedTuple):
    """What a case is compared with. It is measured only at the full size."""

    name: str
    measure: Callable[[], float]
    is_estimated: bool = False


class Case(NamedTuple):
    name: str
    cost: Cost
    other: Other | None = None


def size_of(*paths: str | Path) -> Cost:
    return Cost(sum(Path(path).stat().st_size for path in paths), unit="bytes")


def require(*programs: str) -> None:
    for program in programs:
        if not shutil.which(program):
            raise Unavailable(f"`{program}` is not installed")


def output_of(command: str, given: str = "") -> str:
    bash = ["bash", "-o", "pipefail", "-c", command]
    done = subprocess.run(bash, input=given, capture_output=True, text=True, errors="replace")
    if done.returncode:
        sys.exit(f"failed: {command}\n{done.stderr[-2000:]}")
    return done.stdout


def time_command(command: str, runs: int = RUNS) -> float:
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        output_of(command)
        seconds.append(time.perf_counter() - start)
    return median(seconds)


class Shell(NamedTuple):
    """The sqlite3 shell with the extension loaded."""

    extension: Path

    def time_steps(self, database: str, steps: Steps, runs: int = 1) -> dict[str, Cost]:
        """Runs the steps in each of so many processes. Gives each name's median time.

        Its peak of memory is that of the process so far, earlier steps included.
        """
        costs: dict[str, list[Cost]] = defaultdict(list)
        for _ in range(runs):
            for name, cost in self._run(database, steps):
                costs[name].append(cost)
        return {
            name: Cost(median(c.amount for c in each), max(c.peak_bytes for c in each))
            for name, each in costs.items()
        }

    def time_process(self, database: str, sql: str, runs: int = RUNS) -> Cost:
        return self.time_steps(database, [("", sql)], runs)[WHOLE]

    def make_database(self, path: str, sql: str) -> str:
        """Always anew, since what is stored depends on the extension."""
        Path(path).unlink(missing_ok=True)
        self.time_steps(path, [(SETUP, sql)])
        return path

    def _run(self, database: str, steps: Steps) -> Iterator[tuple[str, Cost]]:
        command = ["sqlite3", "-bail", "-init", "/dev/null", "-cmd", f".load '{self.extension}'"]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        launch = time.perf_counter()
        with subprocess.Popen([*command, database], text=True, **pipes) as process:
            _ask(process, "SELECT count(*) FROM sqlite_schema")  # starting is no step's work
            for name, sql in steps:
                start = time.perf_counter()
                answer = _ask(process, sql)
                cost = Cost(time.perf_counter() - start, _peak_bytes(process.pid))
                if name != SETUP and answer.split("|")[0].strip() in ("", "0"):
                    sys.exit(f"nothing came of this, so its time means nothing: {sql}")
                yield name, cost
        yield WHOLE, Cost(time.perf_counter() - launch, cost.peak_bytes)


def _peak_bytes(pid: int) -> int:
    # getrusage would count this Python's memory too, which the shell had until its exec.
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(r"VmHWM:\s*(\d+) kB", status)[0]) * 1024


def _ask(process: subprocess.Popen[str], sql: str) -> str:
    print(f"{sql};\n.print {_DONE}", file=process.stdin, flush=True)
    answer = []
    for line in process.stdout or ():
        if line == f"{_DONE}\n":
            return "".join(answer)
        answer.append(line)
    sys.exit(f"failed: {sql}")
