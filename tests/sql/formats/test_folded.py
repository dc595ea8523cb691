import gzip
import json
import os
import random
import sqlite3
from collections import Counter

import pytest
from support import connect, import_profile, metrics, problems, rows, scalar, stacks

CLEAN = "main;a 1\nmain;b 2\n"
CLEAN_STACKS = {("main", "a"): 1, ("main", "b"): 2}


def read(db, text, **options):
    return stacks(db, text.encode(), **options)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("main;thread 123 4\nmain 1\n", {("main", "thread 123"): 4, ("main",): 1}),
        ("main;thread 123 4\n", {("main", "thread 123"): 4}),
        ("worker 1 5\nworker 2 7\n", {("worker 1",): 5, ("worker 2",): 7}),
        ("main (a.c);load (a.c); 10\n", {("main (a.c)", "load (a.c)"): 10}),
        ("a;b 1\n 5\n", {("a", "b"): 1, ("[no stack]",): 5}),
        ("a;;b 1\n;c 2\n", {("a", "[unknown]", "b"): 1, ("[unknown]", "c"): 2}),
        ("app;-;schedule_[k] 3\n", {("app", "-", "schedule_[k]"): 3}),
        ("a+0x1f;operator+;b+12 1\na+0x2 2\n", {("a", "operator+", "b+12"): 1, ("a",): 2}),
        ("#<Class:Cart>;add 3\n# samples: 3\n#note\n", {("#<Class:Cart>", "add"): 3}),
        ("a;b 0.25\na 1.5\na;c 1e-3\n", {("a", "b"): 0.25, ("a",): 1.5, ("a", "c"): 0.001}),
        ("a;b 10\na;c -10\n", {("a", "b"): 10, ("a", "c"): -10}),
        ("a;b 1\nc 1\na;b 2\n", {("a", "b"): 3, ("c",): 1}),
        ("a;bc 1\na;b 2\na;b;c 3\n", {("a", "bc"): 1, ("a", "b"): 2, ("a", "b", "c"): 3}),
        ("a 9223372036854775807\n", {("a",): 2**63 - 1}),
        ("f ffffffff81000000 3\n", {("f ffffffff81000000",): 3}),
        ("a;at 1.500000: tick: x 3\n", {("a", "at 1.500000: tick: x"): 3}),
        ("main                    100\n", {("main",): 100}),
    ],
)
def test_what_tools_write(db, text, expected):
    assert read(db, text, strict=True) == expected


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace(" ", "\t").encode(),
        CLEAN.replace(" ", "   ").replace("\n", " \n\n  ").encode(),
        CLEAN.rstrip().encode(),
        ("# a comment that ends in 7\n" * 2000 + CLEAN).encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
    ],
    ids=range(9),
)
def test_files_as_people_save_them(db, content):
    assert stacks(db, content, strict=True) == CLEAN_STACKS


def test_a_first_line_longer_than_what_detection_looks_at(db):
    names = [f"function_{i}" for i in range(5000)]
    content = (";".join(names) + " 2\n").encode()
    assert scalar(db, "SELECT count(*) FROM flamegraph(?)", content) == 5000


def test_skipped_lines_are_listed(db):
    content = b"Profiling started\nmain;a 1\nmain;x\n17\nmain;b 2\nmain;c"
    import_profile(db, content)
    assert stacks(db, "p") == CLEAN_STACKS
    assert problems(db) == [
        (1, "no weight at the end of the line: 'Profiling started'"),
        (3, "no weight at the end of the line: 'main;x'"),
        (4, "no weight at the end of the line: '17'"),
        (6, "the last line is cut off before its weight: 'main;c'"),
    ]
    with pytest.raises(sqlite3.Error, match=r"line 1: no weight.*strict"):
        import_profile(db, content, "q", strict=True)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("main 1 2\nmain;a 3 4\n", {}, "difffolded"),
        ("a;b 1\na;c 9223372036854775808\n", {}, "line 2: the weight .* overflows"),
        ("a;b 9223372036854775807\na;c 0.5\n", {}, "line 2: .*overflows"),
        ("a;b\na;c\n", {"format": "folded"}, "no line is a stack.*line 1"),
        ("Dear all,\nsee chapter 1\nand\nthe rest.\n", {}, "looks like text"),
        ('{"a":\n{"b": 1\n}}', {}, "other JSON"),
    ],
)
def test_refusals_name_their_cause(db, text, options, message):
    with pytest.raises(sqlite3.Error, match=message):
        read(db, text, **options)


def test_naming_the_format_settles_two_numbers(db):
    assert read(db, "a 1 2\nb 3 4\n", format="folded") == {("a 1",): 2, ("b 3",): 4}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, ("samples", "count")),
        ({"as_metric": "off_cpu", "unit": "microseconds"}, ("off_cpu", "microseconds")),
        ({"as_metric": "calls"}, ("calls", "count")),
        ({"unit": "bytes"}, ("value", "bytes")),
    ],
)
def test_what_the_weights_are(db, options, expected):
    query = "SELECT name, unit, total FROM flamegraph_metrics(?, ?)"
    assert rows(db, query, CLEAN.encode(), json.dumps(options)) == [(*expected, 3)]


def folded(db, source, **options):
    return scalar(db, "SELECT flamegraph_folded(?, ?)", source, json.dumps(options))


def test_writing_sorts_and_adds_up(db):
    content = b"b;y 1\na;z 2.5\nb 4\nb;x -1\na;z 1\nc 0\n"
    assert folded(db, content) == "a;z 3.5\nb 4\nb;x -1\nb;y 1\n"


def test_writing_adds_up_one_name_in_two_libraries(db):
    sample = "app 71 5.000100: 10 cycles:\n\t1000 run (/lib/{})\n\n"
    assert folded(db, (sample.format("a.so") + sample.format("b.so")).encode()) == "run 20\n"


def test_names_that_are_written_alike_have_their_callees_merged(db):
    text = b"a;x;deep 1\na;z 2\nb;x;deep 4\nb;y 8\nb 16\nc;x 32\n"
    written = folded(db, text, rename=[["^a$", "f;g"], ["^b$", "f:g"]])
    assert written == "c;x 32\nf:g 16\nf:g;x;deep 5\nf:g;y 8\nf:g;z 2\n"


def test_written_names_cannot_break_a_line(db):
    rename = [["^a$", "# x"], ["^b$", "[u8; 4]\r\nz"]]
    written = folded(db, b"a;b 1\n", rename=rename)
    assert written == "#_x;[u8: 4]  z 1\n"
    assert metrics(db, written.encode(), strict=True) == {"samples": 1}


@pytest.mark.parametrize("root", ["#", " ## x", "\t#", "\n# x"])
def test_a_written_root_is_never_a_comment(db, root):
    written = folded(db, b"a 1\nb 2\n", rename=[["^a$", root]])
    assert metrics(db, written.encode(), strict=True) == {"samples": 3}


@pytest.mark.parametrize("seed", range(20))
def test_round_trip(db, seed):
    rng = random.Random(seed)
    names = ["a", "ab", "a b", "t 7", "#x", "größe", "<T as U>::f", "f(int, char)", "1", "x" * 70]
    scale = rng.choice([1, 4])
    lines = [
        (tuple(rng.choices(names, k=rng.randint(1, 6))), rng.randint(-5, 1000)) for _ in range(200)
    ]
    if seed % 2:
        lines.sort()
    sums = Counter()
    for stack, weight in lines:
        sums[stack] += weight / scale
    expected = {stack: weight for stack, weight in sums.items() if weight}
    content = "".join(f"{';'.join(stack)} {weight / scale}\n" for stack, weight in lines).encode()
    assert stacks(db, content, strict=True) == expected

    written = folded(db, content)
    order = [tuple(line.rpartition(" ")[0].split(";")) for line in written.splitlines()]
    assert order == sorted(expected)
    assert stacks(db, written.encode(), strict=True) == expected
    assert folded(db, written.encode()) == written


def test_a_large_file_reads_the_same_on_one_core_and_on_all(db):
    rng = random.Random(1)
    names = [f"module::function_{n}" for n in range(40)]
    lines = sorted(";".join(rng.choices(names, k=rng.randint(1, 9))) for _ in range(30_000))
    expected = Counter(tuple(line.split(";")) for line in lines)
    lines = [f"{line} 1" for line in lines]
    lines.insert(20_000, "stray")
    text = "\r\n".join(lines).encode()
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, {min(cores)})
    try:
        alone = connect()
    finally:
        os.sched_setaffinity(0, cores)
    query = "SELECT flamegraph_read(?)"
    assert scalar(alone, query, text) == scalar(db, query, text)
    alone.close()
    import_profile(db, text)
    assert stacks(db, "p") == expected
    assert problems(db) == [(20_001, "no weight at the end of the line: 'stray'")]
