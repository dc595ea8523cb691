import json
import random
import sqlite3
from collections import Counter
from fractions import Fraction

import pytest
from perfspect_reports import DWARF, FP, MERGED, WHOLE, sections
from support import import_profile, metrics, problems, rows, scalar, stacks


@pytest.mark.parametrize("line_end", [b"\n", b"\r\n"])
def test_a_whole_report(db, line_end):
    import_profile(db, WHOLE.replace(b"\n", line_end))
    assert metrics(db, "p") == {"native": 16, "java": 10}
    assert stacks(db, "p") == MERGED
    assert stacks(db, "p", metric="java") == {
        ("shop", "Main.run", "Cart.add"): 4,
        ("shop (12)", "Main.run"): 2,
        ("java (13)", "Main.run"): 1,
        ("java -cp a;b App", "Main.run"): 3,
    }
    assert json.loads(scalar(db, "SELECT metadata FROM flamegraph_profile")) == {
        "maximum depth": "30",
        "perf_event": "cycles:P",
        "asprof_arguments": "-t -F vtable",
    }
    assert problems(db) == [
        (17, "the section 'async-profiler 10 shop' says: Failed to inject profiler into 10"),
        (26, "the section 'async-profiler 14 idle' is empty"),
    ]


@pytest.mark.parametrize("name", ["perf_fp", "perf_dwarf"])
def test_one_native_side_is_kept_as_it_is(db, name):
    assert stacks(db, sections((name, DWARF))) == stacks(db, DWARF.encode())


def test_java_alone(db):
    content = sections(("perf_fp", ""), ("async-profiler 1 shop", "run 2\n"))
    assert metrics(db, content) == {"java": 2}


def test_no_stacks_at_all(db):
    with pytest.raises(sqlite3.Error, match=r"perfspect: .*both empty"):
        import_profile(db, sections(("perf_fp", ""), ("perf_dwarf", "")))


def test_lines_that_end_in_cr_are_not_taken_for_folded_stacks(db):
    with pytest.raises(sqlite3.Error, match="lines end in CR alone"):
        import_profile(db, WHOLE.replace(b"\n", b"\r"))


def test_what_is_skipped_is_listed(db):
    import_profile(db, b"hello\n" + sections(("perf_fp", "a;b 1\nnoise\n"), ("other", "c 1\n")))
    assert stacks(db, "p") == {("a", "b"): 1}
    assert [line for line, _ in problems(db)] == [1, 4, 5]


def test_a_banner_in_folded_stacks_is_a_comment(db):
    assert metrics(db, sections(("monday", "a;b 1\n"))) == {"samples": 1}


def deepest(db, fp, dwarf):
    return scalar(db, "SELECT flamegraph_merge_deepest(?, ?)", fp, dwarf)


def naive_deepest(fp, dwarf):
    def mean_depth(side, process):
        depths = [len(stack) for stack in side if stack[0] == process]
        return Fraction(sum(depths), len(depths) or 1)

    ratio = Fraction(fp.total(), dwarf.total())
    scaled = {stack: int(weight * ratio + Fraction(1, 2)) for stack, weight in dwarf.items()}
    merged = {}
    for process in {stack[0] for stack in fp}:
        side = scaled if mean_depth(dwarf, process) > mean_depth(fp, process) else fp
        merged |= {stack: value for stack, value in side.items() if stack[0] == process and value}
    return merged


@pytest.mark.parametrize("seed", range(30))
def test_merge_against_a_naive_model(db, seed):
    rng = random.Random(seed)
    sides, texts = [], []
    for _ in range(2):
        side, text = Counter(), ""
        heaviest = rng.choice([3, 2**55])
        for _ in range(rng.randint(1, 20)):
            stack = (rng.choice("pqrs"), *rng.choices("ab", k=rng.randint(0, 3)))
            weight = rng.randint(1, heaviest)
            side[stack] += weight
            text += f"{';'.join(stack)} {weight}\n"
        sides.append(side)
        texts.append(text)
    expected = naive_deepest(*sides)
    assert stacks(db, deepest(db, *(text.encode() for text in texts))) == expected
    framed = [Counter({s: weight for s, weight in side.items() if len(s) > 1}) for side in sides]
    report = sections(*zip(["perf_fp", "perf_dwarf"], texts))
    expected = naive_deepest(*framed) if all(framed) else framed[0] or framed[1]
    assert stacks(db, report, format="perfspect") == expected


def test_a_process_without_frames_does_not_make_its_side_shallow(db):
    dwarf, fp = "app 10\napp;main;run;work 10\n", "app;run;work 20\n"
    import_profile(db, sections(("perf_dwarf", dwarf), ("perf_fp", fp)))
    assert stacks(db, "p") == {("app", "main", "run", "work"): 20}
    assert problems(db) == [(2, "a process without frames: 'app 10'")]


def recording(*samples):
    return "".join(
        f"{who} 5.000100: 10 cycles:\n" + "".join(f"\t{line}\n" for line in frames) + "\n"
        for who, *frames in samples
    ).encode()


def test_recordings_get_their_processes_as_roots(db):
    fp = recording(
        ("db 7/7", "10 scan (/db)"),
        ("worker 7/8", "14 scan (/db)"),
        ("web 9/9", "10 serve (/web)", "20 main (/web)"),
    )
    dwarf = recording(
        ("db 7/7", "10 step (inlined)", "10 scan (/db)"), ("web 9/9", "20 main (/web)")
    )
    expected = {("db", "scan", "step"): 15, ("web", "main", "serve"): 10}
    import_profile(db, fp, "fp")
    blob = scalar(db, "SELECT flamegraph_pprof(?)", fp)
    for source in fp, "fp", blob:
        merged = deepest(db, source, dwarf)
        assert stacks(db, merged) == expected
        assert metrics(db, merged) == {"cycles": 25}
    assert stacks(db, deepest(db, merged, merged)) == expected
    assert rows(db, "SELECT map_name FROM flamegraph(?) WHERE name = 'step'", merged) == [("/db",)]


def test_empty_sides(db):
    empty = b"a;b 0\n"
    assert stacks(db, deepest(db, empty, DWARF.encode())) == stacks(db, DWARF.encode())
    assert stacks(db, deepest(db, FP.encode(), empty)) == stacks(db, FP.encode())
    with pytest.raises(sqlite3.Error, match=r"flamegraph_merge_deepest: .*both empty"):
        deepest(db, empty, empty)


def test_negative_halves_round_away_from_zero(db):
    merged = deepest(db, b"p;a 1\n", b"p;a;b 3\np;a;c -1\n")
    assert stacks(db, merged) == {("p", "a", "b"): 2, ("p", "a", "c"): -1}
    with pytest.raises(sqlite3.Error, match="total is 0"):
        deepest(db, b"p;a 1\n", b"p;a;b 1\np;a;c -1\n")


def test_the_merge_keeps_the_count_of_problems(db):
    merged = deepest(db, b"p;a 1\nnoise\n", b"p;a 1\nnoise\n")
    assert scalar(db, "SELECT problems FROM flamegraph_info(?)", merged) == 2
