"""Many profiles in one database. Each is a window of one recording, so no two are equal."""

from __future__ import annotations

import functools
import gzip
import shlex
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import workloads
from measure import SETUP, Case, Cost, Other, Shell, Steps, output_of, size_of, time_command
from workloads import FULL, TENTH

MANY = 10_000
FEW = 25
TOP_OF_EACH = "SELECT count(*), sum(self_value) FROM run, flamegraph_top(profile)"
TOP_OF_MERGE = """SELECT count(*), sum(self_value)
                  FROM flamegraph_top((SELECT flamegraph_merge(profile) FROM run))"""


def _cut(shell: Shell, path: str, recording: str, windows: int, every: int, options: str) -> str:
    """Makes a database whose table `run` has every so many of a recording's equal windows."""
    return shell.make_database(
        path,
        f"""CREATE TABLE run(id INTEGER PRIMARY KEY, profile BLOB);
        WITH whole(p) AS MATERIALIZED (SELECT flamegraph_open('{recording}', '{options}')),
             span AS MATERIALIZED (SELECT ts_start AS origin, (ts_end - ts_start) / {windows} + 1 AS width
                                   FROM whole, flamegraph_info(p))
        INSERT INTO run(profile)
        SELECT flamegraph_pack((SELECT p FROM whole), json_object(
          'ts_start', origin + value * width, 'ts_end', origin + (value + 1) * width,
          'forget', json_array('times', 'cpus', 'threads')))
        FROM span, generate_series(0, {windows - 1}, {every})""",
    )


def library(shell: Shell, size: int) -> Iterator[Case]:
    """The peer gets the same profiles, as gzipped pprof files."""
    database = _cut(shell, "library.db", workloads.go_recording(FULL), 200, FULL // size, "{}")
    folder = Path("library")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    write = f"SELECT writefile('{folder}/' || id, flamegraph_pprof(profile)) FROM run"
    shell.time_steps(database, [(SETUP, write)])
    for file in list(folder.iterdir()):
        file.with_suffix(".pb.gz").write_bytes(gzip.compress(file.read_bytes(), compresslevel=6))
        file.unlink()

    @functools.cache
    def merged_top() -> float:
        pprof = shlex.quote(output_of("go tool -n pprof").strip())  # to leave out go's own start
        return time_command(f"{pprof} -symbolize=none -top {folder}/*")

    pprof = Other("pprof's top of the merge", merged_top)
    yield Case("top of their merge", shell.time_process(database, TOP_OF_MERGE), pprof)
    yield Case("top of each", shell.time_process(database, TOP_OF_EACH), pprof)
    gzipped = Other("gzipped pprof", lambda: size_of(*folder.iterdir()).amount)
    yield Case("their size", size_of(database), gzipped)


@functools.cache
def _small_profiles(shell: Shell) -> str:
    """MANY profiles of 25 samples each."""
    recording = workloads.trace(TENTH)
    windows = workloads.SAMPLES_PER_SIZE // 25
    return _cut(shell, "small.db", recording, windows, windows // MANY, '{"metric": "samples"}')


def values(shell: Shell, size: int) -> Iterator[Case]:
    sql = f"""ATTACH '{_small_profiles(shell)}' AS small;
              CREATE TABLE run AS SELECT * FROM small.run LIMIT {MANY * size // FULL}"""
    database = shell.make_database("values.db", sql)
    yield Case("top of their merge", shell.time_process(database, TOP_OF_MERGE))
    yield Case("top of each", shell.time_process(database, TOP_OF_EACH))
    yield Case("their size", size_of(database))


def _single_profile_steps(database: str) -> dict[str, Steps]:
    """Work on the last FEW imports, which are the same profiles in a database of any size."""
    with closing(sqlite3.connect(database)) as db:
        last = db.execute(
            """SELECT name, upids, last_id FROM flamegraph_profile JOIN flamegraph_range ON profile = name
               WHERE table_name = 'stack_profile_callsite' AND CAST(name AS INT) <= ? ORDER BY 1""",
            [FEW],
        ).fetchall()
    templates = {
        "one profile's top": "SELECT count(*) FROM flamegraph_top('{name}')",
        "one callsite's stack": "SELECT count(*) FROM flamegraph_stack({callsite})",
        "a drop": "SELECT flamegraph_drop('{name}')",
        "the last import": "SELECT flamegraph_import(profile, '' || id) FROM small.run WHERE id = {name}",
    }
    work = {
        title: [(title, sql.format(name=name, callsite=callsite)) for name, _, callsite in last]
        for title, sql in templates.items()
    }
    # Only the first call in a process, as later ones would find its tables in the cache.
    title = "`experimental_flamegraph` of one import's upids"
    sql = f"SELECT count(*) FROM experimental_flamegraph('perf', NULL, NULL, NULL, '{last[0][1]}')"
    return {title: [(title, sql)], **work}


def _among_imports(shell: Shell, count: int) -> dict[str, Cost]:
    # Waiting for the disk costs the same in any database, and would hide all else.
    start = f"ATTACH '{_small_profiles(shell)}' AS small; PRAGMA synchronous = OFF"
    database = shell.make_database(
        "imports.db",
        f"""{start}; BEGIN;
        SELECT flamegraph_import(profile, '' || id) FROM small.run WHERE id <= {count} ORDER BY id DESC;
        COMMIT""",
    )
    return {
        title: shell.time_steps(database, [(SETUP, start), *steps])[title]
        for title, steps in _single_profile_steps(database).items()
    }


def imports(shell: Shell, size: int) -> Iterator[Case]:
    among_few = _among_imports(shell, FEW)
    for title, cost in _among_imports(shell, MANY * size // FULL).items():
        yield Case(title, cost, Other(f"among {FEW}", lambda t=title: among_few[t].amount))
