"""Our pprof in Go's own tools, and pprof's rule for dropping frames."""

import gzip
import json
import random
import re
import shutil
import sqlite3
import subprocess

import pytest
from pprof_files import DROP_FRAMES, FUNCTION, KEEP_FRAMES, LOCATION, PERIOD, SAMPLE, Pprof
from support import DATA, import_profile, open_profile, rows, scalar, stacks
from wire import packed

GO_CPU = DATA / "demo-go-cpu.pb.gz"
needs_go = pytest.mark.skipif(not shutil.which("go"), reason="needs Go")
COPIES = [
    "flamegraph_read(?1)",
    "flamegraph_pprof(flamegraph_open(?1))",
    "flamegraph_pprof('p') WHERE ?1 NOT NULL",
    "flamegraph_merge(flamegraph_open(?1))",
]


def go_tool(*arguments):
    done = subprocess.run(["go", "tool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def saved(path, content):
    path.write_bytes(content)
    return path


def metadata(db, source):
    return json.loads(scalar(db, "SELECT metadata FROM flamegraph_info(?)", source))


@needs_go
@pytest.mark.parametrize("copy", COPIES)
def test_a_copy_does_not_differ_from_its_source(db, tmp_path, copy):
    import_profile(db, GO_CPU)
    ours = saved(tmp_path / "ours.pb", scalar(db, f"SELECT {copy}", GO_CPU.read_bytes()))
    report = go_tool("pprof", "-top", "-symbolize=none", f"-diff_base={GO_CPU}", ours)
    assert "Showing nodes accounting for 0, 0% of 1.06s total" in report

    def header(path):
        raw = go_tool("pprof", "-raw", "-symbolize=none", path)
        return re.findall(r"^(?:PeriodType|Period|Time|Duration): .*", raw, re.MULTILINE)

    assert header(ours) == header(GO_CPU)
    assert len(header(ours)) == 4


@needs_go
def test_a_merged_fleet_serves_as_default_pgo(db, tmp_path):
    query = "SELECT flamegraph_merge(?) FROM (VALUES (1), (2), (3))"
    ours = saved(tmp_path / "default.pgo", scalar(db, query, open_profile(db, GO_CPU)))
    theirs = tmp_path / "theirs.pb.gz"
    go_tool("pprof", "-proto", "-symbolize=none", f"-output={theirs}", GO_CPU, GO_CPU, GO_CPU)

    def edges(path):
        """Shares, as the tool weighs by whichever metric comes first."""
        found = re.findall(r"(.+)\n(.+)\n(-?\d+) (\d+)\n", go_tool("preprofile", "-i", path))
        total = sum(int(edge[3]) for edge in found)
        return {edge[:3]: round(int(edge[3]) / total, 9) for edge in found}

    assert edges(ours) == edges(theirs)
    assert len(edges(ours)) > 3


def recorded(time, period, unit="nanoseconds"):
    made = Pprof().sample(["main"], 1).add(9, time).add(10, 5).add(PERIOD, period)
    return bytes(made.add(11, {1: made.string("cpu"), 2: made.string(unit)}))


def test_a_merge_has_the_earliest_time_and_the_longest_period(db):
    query = "SELECT flamegraph_merge(column1) FROM (VALUES (?), (?), (?))"
    merged = scalar(db, query, recorded(30, 1), recorded(20, 7), recorded(40, 2))
    assert metadata(db, merged) == {
        "time_nanos": "20",
        "duration_nanos": "15",
        "period": "7",
        "period_type": "cpu/nanoseconds",
    }
    unlike = scalar(db, query, recorded(30, 1), recorded(20, 1, "cycles"), recorded(40, 1))
    assert metadata(db, unlike) == {"time_nanos": "20", "duration_nanos": "15"}


def dropping(drop, keep, samples):
    """Each stack is a list of locations from the root, and each of those a list of functions."""
    made, functions, locations = Pprof(), {}, {}
    made.add(DROP_FRAMES, made.string(drop)).add(KEEP_FRAMES, made.string(keep))
    for stack, value in samples:
        for names in map(tuple, stack):
            for name in names:
                if name not in functions:
                    functions[name] = len(functions) + 1
                    made.add(FUNCTION, {1: functions[name], 2: made.string(name)})
            if names not in locations:
                locations[names] = len(locations) + 1
                lines = [{1: functions[name]} for name in reversed(names)]
                made.add(LOCATION, {1: locations[names], 4: lines})
        made.add(SAMPLE, {1: packed([locations[tuple(it)] for it in reversed(stack)]), 2: value})
    return bytes(made)


def test_a_dropped_function_and_its_callees_count_as_their_caller(db):
    content = dropping(
        "malloc|tc_.*|operator\\(\\)",
        "tc_keep",
        [
            ([["main"], ["malloc"], ["sbrk"]], 1),
            ([["main"], ["work", "tc_new(unsigned long)", "grow"], ["mmap"]], 2),
            ([["main"], ["tc_keep"]], 4),
            ([["malloc"], ["hook"], ["xmalloc"]], 8),
            ([["main"], ["operator()(int)"]], 16),
        ],
    )
    expected = {
        ("main",): 17,
        ("main", "work"): 2,
        ("main", "tc_keep"): 4,
        ("malloc", "hook", "xmalloc"): 8,
    }
    merged = scalar(db, "SELECT flamegraph_merge(?)", content)
    for source in content, open_profile(db, content), merged:
        assert stacks(db, source, drop_frames=True) == expected
        assert len(stacks(db, source)) == 5
        top = "SELECT self_value FROM flamegraph_top(?, '{\"drop_frames\": true}') LIMIT 1"
        assert rows(db, top, source) == [(17,)]
    assert stacks(db, b"main;malloc 1\n", drop_frames=True) == {("main", "malloc"): 1}


def test_a_bad_pattern_in_the_file_is_named(db):
    with pytest.raises(sqlite3.Error, match="the profile's drop_frames"):
        stacks(db, dropping("[", "", [([["main"]], 1)]), drop_frames=True)


@needs_go
@pytest.mark.parametrize("seed", range(3))
def test_frames_are_dropped_as_pprof_drops_them(db, tmp_path, seed):
    rng, names = random.Random(seed), ["a", "b", "c", "d1", "d2", "d3"]
    samples = [
        ([rng.sample(names, rng.randint(1, 3)) for _ in range(rng.randint(1, 5))], 2**i)
        for i in range(40)
    ]
    content, pruned = dropping("d.", "d3", samples), tmp_path / "pruned.pb.gz"
    ours = saved(tmp_path / "ours.pb", scalar(db, "SELECT flamegraph_read(?)", content))
    go_tool("pprof", "-proto", "-symbolize=none", f"-output={pruned}", ours)
    expected = stacks(db, gzip.decompress(pruned.read_bytes()))
    assert stacks(db, content, drop_frames=True) == expected != stacks(db, content)
