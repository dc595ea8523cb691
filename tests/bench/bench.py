"""Times the extension beside its peers, at one size and at ten times that.

    bench.py EXTENSION WORK_DIR [query|tree|trace|text|perf-data ...]

Workloads are made in WORK_DIR on first use. The peers are inferno on PATH, perf, and the
trace_processor that TRACE_PROCESSOR names; without that one its time is estimated.
"""

import os
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

GENERATOR = Path(__file__).resolve().with_name("make_workload.py")
TRACE_PROCESSOR = os.environ.get("TRACE_PROCESSOR")
SIZES = (1, 10)
RUNS = 3
FIRST_TS = 1_000_000_000

SCAN = """SELECT sum(ts + utid + callsite_id) FROM perf_sample;
SELECT sum(id + parent_id + frame_id) FROM stack_profile_callsite;"""
# trace_processor v58.2's time for each case, in multiples of SCAN's on the same machine.
SCANS = {
    "first call": 3.2,
    "all samples": 3.1,
    "1% window": 2.6,
    "focus": 3.4,
    "heap": 2.9,
    "top down": 0.37,
    "bottom up": 2.0,
    "pivot": 0.5,
    "filtered": 0.32,
    "trace to database": 18,
}
# The unary plus lets SQLite 3.40 index the subquery; without it the join is quadratic.
TREE_SOURCE = """CREATE TEMP TABLE src AS SELECT c.id, c.parent_id, f.name, coalesce(n, 0) AS value
FROM stack_profile_callsite c JOIN stack_profile_frame f ON f.id = c.frame_id
LEFT JOIN (SELECT callsite_id, count(*) AS n FROM perf_sample GROUP BY 1) s
ON s.callsite_id = +c.id ORDER BY c.id;"""
CLOCK = "SELECT 'clock ' || CAST((julianday('now') - 2461000) * 86400000 AS INT) AS t;\n"


class Run(NamedTuple):
    seconds: float
    megabytes: float
    output: str


class Result(NamedTuple):
    seconds: float
    megabytes: float
    peer: str = ""
    peer_seconds: float = 0.0


def run(command, script=""):
    with tempfile.TemporaryFile("w+") as given, tempfile.TemporaryFile("w+") as printed:
        given.write(script)
        given.seek(0)
        start = time.perf_counter()
        process = subprocess.Popen(
            command, shell=isinstance(command, str), stdin=given, stdout=printed
        )
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        process.returncode = status
        if status:
            sys.exit(f"failed: {command}")
        printed.seek(0)
        return Run(seconds, usage.ru_maxrss / 1024, printed.read())


def median_run(command, script="", runs=RUNS):
    return sorted(run(command, script) for _ in range(runs))[runs // 2]


def shell(database):
    return ["sqlite3", "-bail", "-cmd", f".load '{EXTENSION}'", database]


def time_steps(command, steps):
    """Runs (name, SQL) in one process. Gives each name's median seconds, and the peak memory."""
    done = run(command, CLOCK + "".join(f"{sql}\n{CLOCK}" for _, sql in steps))
    marks = [int(ms) for ms in re.findall(r"clock (\d+)", done.output)]
    times = {}
    for (name, _), start, end in zip(steps, marks, marks[1:]):
        times.setdefault(name, []).append(max(end - start, 1) / 1000)
    return {name: statistics.median(all) for name, all in times.items()}, done.megabytes


def generate(made, samples, stacks, *outputs):
    if not Path(made).exists():
        print(f"making {made}", file=sys.stderr)
        run([sys.executable, GENERATOR, f"--samples={samples}", f"--stacks={stacks}", *outputs])


def recording(size):
    """The paths of one recording as tables and as a trace."""
    tables, trace = f"tables-{size}.db", f"trace-{size}.pftrace"
    generate(tables, 500_000 * size, 4000 * size, "--db", tables, "--trace", trace)
    return tables, trace


def beside_perfetto(size, steps):
    tables, trace = recording(size)
    ours, megabytes = time_steps(shell(tables), steps)
    if TRACE_PROCESSOR:
        plain = [(name, sql.replace("TEMP ", "").replace("temp.", "")) for name, sql in steps]
        peer = "trace_processor"
        theirs = time_steps([TRACE_PROCESSOR, "query", "-f", "-", trace], plain)[0]
    else:
        peer, scan = "trace_processor (estimated)", median_run(["sqlite3", tables], SCAN).seconds
        theirs = {name: scans * scan for name, scans in SCANS.items()}
    return {
        name: Result(ours[name], megabytes, peer, theirs[name]) for name in ours if name in SCANS
    }


def imported(size):
    path = f"imported-{size}.db"
    Path(path).unlink(missing_ok=True)
    return path, run(shell(path), f"SELECT flamegraph_import('{recording(size)[1]}');")


def query(size):
    """No two calls have the same arguments."""
    call = "SELECT count(*), sum(cumulative_size) FROM experimental_flamegraph"
    everyone = "NULL, (SELECT group_concat(upid) FROM process)"
    one = "(SELECT upid FROM process WHERE pid = 1000), NULL"
    span = 5 * 10**9 * size
    steps = [("first call", f"{call}('perf', NULL, '>=0', {everyone}, NULL);")]
    own = [("load", "SELECT count(*) FROM flamegraph();")]
    for n in range(1, 6):
        early, start = FIRST_TS + n * span // 5000, FIRST_TS + n * span // 50
        steps += [
            ("all samples", f"{call}('perf', NULL, '>={early}', {everyone}, NULL);"),
            (
                "1% window",
                f"{call}('perf', NULL, '>={start},<={start + span // 100}', {one}, NULL);",
            ),
            ("focus", f"{call}('perf', NULL, '>=0', {everyone}, 'flush_{n}');"),
            ("heap", f"{call}('native', {FIRST_TS + n * span // 5}, NULL, {one}, NULL);"),
        ]
        for kind, options in [
            ("window", f"'ts_start', {early}"),
            ("filter", f"'hide_frame', 'flush_{n}'"),
        ]:
            source = f"('', json_object({options}))"
            own += [
                (
                    f"flamegraph, {kind}",
                    f"SELECT count(*), sum(cumulative_value) FROM flamegraph{source};",
                ),
                (
                    f"top, {kind}",
                    f"SELECT count(*), sum(cumulative_value) FROM flamegraph_top{source};",
                ),
                (f"svg, {kind}", f"SELECT length(flamegraph_svg{source});"),
            ]
    results = beside_perfetto(size, steps)
    times, megabytes = time_steps(shell(imported(size)[0]), own)
    yardstick = "our 'all samples'", results["all samples"].seconds
    return results | {name: Result(times[name], megabytes, *yardstick) for name in list(times)[1:]}


def tree(size):
    call = """SELECT count(*), sum(cumulative_value), max(x_end)
              FROM fg(__intrinsic_flamegraph_config('value', 'value', {}, {}));"""
    views = {
        "top down": "'view', 'TOP_DOWN'",
        "bottom up": "'view', 'BOTTOM_UP'",
        "pivot": "'view', 'PIVOT', 'view_pattern', 'flush_1', ''",
        "filtered": "'filter', 'SHOW_STACK', 'flush_1', '', 'filter', 'HIDE_FRAME', 'alloc_', ''",
    }
    steps = [
        ("", TREE_SOURCE),
        ("", "CREATE VIRTUAL TABLE temp.fg USING __intrinsic_flamegraph(src);"),
    ]
    for n in range(5):
        unique = f"'filter', 'HIDE_STACK', '^absent{n}$', ''"
        steps += [(name, call.format(view, unique)) for name, view in views.items()]
    return beside_perfetto(size, steps)


def trace(size):
    tables, path = recording(size)
    ours = imported(size)[1]
    if TRACE_PROCESSOR:
        peer = "trace_processor", run([TRACE_PROCESSOR, "query", path, "SELECT 1"]).seconds
    else:
        scan = median_run(["sqlite3", tables], SCAN).seconds
        peer = "trace_processor (estimated)", SCANS["trace to database"] * scan
    return {"trace to database": Result(ours.seconds, ours.megabytes, *peer)}


def convert(source, function, target, peer, peer_command):
    sql = f"SELECT writefile('{target}', flamegraph_{function}(flamegraph_read('{source}')));"
    ours = median_run(shell(":memory:"), sql)
    if not shutil.which("inferno-flamegraph"):
        return Result(ours.seconds, ours.megabytes)
    return Result(ours.seconds, ours.megabytes, peer, median_run(peer_command).seconds)


def from_text(name, path):
    """Both sides draw the same folded file: ours, with the thread as the root as inferno has it."""
    folded = f"{path}.folded"
    read = median_run(shell(":memory:"), f"SELECT length(flamegraph_read('{path}'));")
    by_thread = f"""flamegraph_folded(flamegraph_read('{path}'), '{{"group_by": ["thread"]}}')"""
    run(shell(":memory:"), f"SELECT writefile('{folded}', {by_thread});")
    collapse, draw = (
        f"inferno-collapse-perf {path} > peer.out",
        f"inferno-flamegraph {folded} > peer.out",
    )
    return {
        f"{name}, read only": Result(read.seconds, read.megabytes),
        f"{name} to folded": convert(path, "folded", "ours.out", "inferno", collapse),
        f"{name}'s folded to SVG": convert(folded, "svg", "ours.out", "inferno", draw),
    }


def text(size):
    path = f"script-{size}.txt"
    generate(path, 20_000 * size, 2000 * size, "--perf-script", path)
    return from_text("perf text", path)


def perf_data(size):
    """A real recording: the Go toolchain building net/http, sampled at 500 Hz and at 5 kHz."""
    path = f"go-{size}.data"
    record = f"perf record -q -e cpu-clock -F {500 * size} -g -o {path} go build -a net/http"
    if not Path(path).exists() and subprocess.run(record, shell=True).returncode:
        Path(path).unlink(missing_ok=True)
        print("perf-data needs perf and go, and leave to record", file=sys.stderr)
        return {}
    script = f"perf script --no-inline -i {path} 2>/dev/null"
    run(f"{script} > go-{size}.txt")
    pipeline = f"{script} | inferno-collapse-perf | inferno-flamegraph > peer.out"
    ours = convert(path, "svg", "ours.out", "perf script, inferno", pipeline)
    return {"Go perf.data to SVG": ours, **from_text("Go text", f"go-{size}.txt")}


def report(suite):
    small, large = (suite(size) for size in SIZES)
    for name, ours in large.items():
        ratio = f"{ours.peer_seconds / ours.seconds:.1f}x" if ours.peer else ""
        growth = f"{ours.seconds / small[name].seconds:.1f}x, {ours.megabytes / small[name].megabytes:.1f}x"
        cells = [
            name,
            f"{ours.seconds:.3f} s",
            f"{ours.megabytes:.0f} MB",
            ratio,
            ours.peer,
            growth,
        ]
        print("| " + " | ".join(cells) + " |", flush=True)


if __name__ == "__main__":
    suites = {"query": query, "tree": tree, "trace": trace, "text": text, "perf-data": perf_data}
    if len(sys.argv) < 3 or not set(sys.argv[3:]) <= set(suites):
        sys.exit(__doc__)
    EXTENSION = Path(sys.argv[1]).resolve()
    Path(sys.argv[2]).mkdir(parents=True, exist_ok=True)
    os.chdir(sys.argv[2])
    print(
        "| work | time | peak memory | faster than | peer | time, memory against a tenth the size |"
    )
    print("|---|---|---|---|---|---|")
    for chosen in sys.argv[3:] or suites:
        report(suites[chosen])
