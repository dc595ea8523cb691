"""flamegraph_speedscope, flamegraph_cpuprofiles and flamegraph_trace_events."""

import json
import random
import sqlite3
import subprocess
from collections import Counter

import pytest
from json_profiles import as_cpuprofile, cpuprofile, encode, node, random_samples, wall_by_stack
from support import ROOT, SUPPORT, import_profile, metrics, rows, scalar, stacks

SPEEDSCOPE = ROOT / "build" / "tools" / "node_modules" / "speedscope"
PERF = (
    b"sh 5/5 1.000000900: 10 cycles:\n\t1 start (/bin/sh)\n\n"
    b"app 5/5 1.000002100: 20 cycles:\n\t2 work (/bin/app)\n\t1 main (/bin/app)\n\n"
    b"helper 5/6 1.000003000: 30 cycles:\n\t1 main (/bin/app)\n\n"
)


def write(db, form, source="p", **options):
    """The documents that a writer gives."""
    query = {
        "speedscope": "SELECT flamegraph_speedscope(?, ?)",
        "trace_events": "SELECT flamegraph_trace_events(?, ?)",
        "cpuprofiles": "SELECT cpuprofile FROM flamegraph_cpuprofiles(?, ?)",
    }[form]
    return [text.encode() for (text,) in rows(db, query, source, json.dumps(options))]


def import_random(db, seed):
    """Imports a profile of several threads, and gives the samples of each tid."""
    rng = random.Random(seed)
    threads = {tid: random_samples(rng) for tid in range(10, rng.randint(11, 14))}
    import_profile(db, encode([as_cpuprofile(s, rng, tid=tid) for tid, s in threads.items()]))
    return threads


@pytest.mark.parametrize("seed", range(15))
def test_round_trips(db, seed):
    threads = import_random(db, seed)
    timed = "SELECT tid, ts, flamegraph_stack_text(callsite_id) FROM flamegraph_samples(?)"
    places = "SELECT DISTINCT name, source_file, line_number FROM flamegraph(?)"
    for form in "speedscope", "cpuprofiles", "trace_events":
        import_profile(db, b"\n".join(write(db, form)), form, strict=True)
        assert stacks(db, form) == sum(map(wall_by_stack, threads.values()), Counter())
        assert set(rows(db, places, form)) == set(rows(db, places, "p"))
        if form != "speedscope":
            assert sorted(rows(db, timed, form)) == sorted(rows(db, timed, "p"))


@pytest.mark.skipif(not SPEEDSCOPE.exists(), reason="npm install --prefix build/tools speedscope")
@pytest.mark.parametrize("form", ["speedscope", "cpuprofiles", "trace_events"])
def test_speedscope_itself_finds_the_same_weights(db, tmp_path, form):
    # In Chrome's forms it would hide a function named (root).
    options = {"rename": [[r"^\(root\)$", "root"]]}
    import_random(db, 5)
    files = []
    for content in write(db, form, **options):
        files.append(tmp_path / str(len(files)))
        files[-1].write_bytes(content)
    command = ["node", SUPPORT / "speedscope_import.cjs", SPEEDSCOPE, *files]
    found = Counter()
    for line in subprocess.run(command, capture_output=True, check=True).stdout.splitlines():
        for profile in json.loads(line):
            scale = {"nanoseconds": 1, "microseconds": 1000}[profile["unit"]]
            for stack, weight in profile["stacks"]:
                found[tuple(stack)] += weight * scale
    assert found == stacks(db, "p", **options)


def test_cpuprofile_layout(db):
    nodes = [
        node(1, "(root)", children=[7, 8]),
        node(7, "(idle)"),
        node(8, "main", "a.js", 0, children=[5, 6]),
        node(5, "late", "a.js", 4),
        node(6, "early", "b.js"),
    ]
    source = cpuprofile(nodes=nodes, samples=[6, 7, 5, 6], timeDeltas=[1, 2, 3, 4], tid=9)
    [(pid, tid, text)] = rows(
        db, "SELECT pid, tid, cpuprofile FROM flamegraph_cpuprofiles(?)", encode(source)
    )
    written = json.loads(text)
    keys = "functionName", "url", "scriptId", "lineNumber", "columnNumber"
    assert [
        (n["id"], *map(n["callFrame"].get, keys), n["hitCount"], n["children"])
        for n in written.pop("nodes")
    ] == [
        (1, "(root)", "", "0", -1, -1, 0, [2, 3, 4]),
        (2, "(program)", "", "0", -1, -1, 0, []),
        (3, "(idle)", "", "0", -1, -1, 1, []),
        (4, "main", "a.js", "1", 0, -1, 0, [5, 6]),
        (5, "early", "b.js", "2", -1, -1, 2, []),
        (6, "late", "a.js", "1", 4, -1, 1, []),
    ]
    times = {"startTime": 1001, "endTime": 1010, "timeDeltas": [0, 2, 3, 4]}
    assert (pid, tid, written) == (None, 9, {"samples": [5, 3, 6, 5], "tid": 9, **times})


def test_chunks_close_at_ten_nodes_or_a_hundred_samples(db):
    nodes = [node(1, "(root)")] + [node(i, f"f{i}", "a.js", i, parent=1) for i in range(2, 20)]
    samples = [*range(2, 20)] + [2] * 150
    source = encode(cpuprofile(nodes=nodes, samples=samples, timeDeltas=[1] * len(samples)))
    events = json.loads(write(db, "trace_events", source)[0])
    assert [e["name"] for e in events] == ["Profile"] + ["ProfileChunk"] * 4
    assert {(e["ph"], e["cat"], e["id"]) for e in events} == {
        ("P", "disabled-by-default-v8.cpu_profiler", "0x1")
    }
    chunks = [e["args"]["data"] for e in events[1:]]
    sizes = [(len(c["cpuProfile"]["nodes"]), len(c["cpuProfile"]["samples"])) for c in chunks]
    assert sizes == [(10, 7), (10, 10), (1, 100), (0, 51)]
    assert [line for c in chunks for line in c["lines"]] == [i + 1 for i in samples]
    sent = [n for c in chunks for n in c["cpuProfile"]["nodes"]]
    assert [(n["id"], n.get("parent")) for n in sent] == [(1, None)] + [
        (i, 1) for i in range(2, 22)
    ]
    assert [n["callFrame"]["codeType"] for n in sent] == ["other"] * 3 + ["JS"] * 18


def test_a_renamed_thread_stays_one(db):
    query = "SELECT pid, tid, thread, cpuprofile ->> 'timeDeltas' FROM flamegraph_cpuprofiles(?)"
    assert rows(db, query, PERF) == [(5, 5, "app", "[0,2]"), (5, 6, "helper", "[0]")]
    titles = [p["name"] for p in json.loads(write(db, "speedscope", PERF)[0])["profiles"]]
    assert titles == ["app (5)", "helper (6)"]
    [trace] = write(db, "trace_events", PERF)
    assert stacks(db, trace, metric="samples", thread="helper") == {("main",): 1}


def test_writers_honour_options(db):
    for form in "speedscope", "cpuprofiles", "trace_events":
        [content] = write(db, form, PERF, tid=5, metric="samples", hide_frame="main")
        assert stacks(db, content, metric="samples") == {("start",): 1, ("work",): 1}


def test_speedscope_keeps_fractions_and_units(db):
    [content] = write(db, "speedscope", b"a;b 1.5\na 2\na;b 0.25\n", as_metric="m", unit="bytes")
    assert metrics(db, content) == {"bytes": 3.75}
    assert stacks(db, content) == {("a", "b"): 1.75, ("a",): 2}


def test_what_a_form_cannot_hold_is_an_error(db):
    for form in "cpuprofiles", "trace_events":
        with pytest.raises(sqlite3.Error, match="timestamps"):
            write(db, form, b"a;b 1\n")
    with pytest.raises(sqlite3.Error, match="negative"):
        write(db, "speedscope", b"a 1\nb -2\n")


def test_an_empty_selection_is_a_valid_file(db):
    assert write(db, "cpuprofiles", PERF, tid=99) == []
    for form in "speedscope", "trace_events":
        [content] = write(db, form, PERF, tid=99)
        assert scalar(db, "SELECT samples FROM flamegraph_info(?)", content) == 0
