"""flamegraph_open, flamegraph_pack and flamegraph_problems, and the bytes of a packed profile."""

import gzip
import json
import os
import random
import re
import sqlite3
import struct
import subprocess
import sys

import packed_format
import pytest
from packed_format import COUNTED, Packed, known, sealed
from random_profiles import MAKERS, Sample, samples_of
from small_profiles import FOLDED, INPUTS, LIBRARY, PERF_SCRIPT
from support import (
    DATA,
    ROOT,
    SUPPORT,
    import_profile,
    metrics,
    open_profile,
    pack,
    rows,
    scalar,
    stacks,
)

DEMO = DATA / "demo.perf.txt"
PROBLEMS = "SELECT line, reason FROM flamegraph_problems(?)"


def test_a_library_in_a_table_of_the_users(db):
    db.execute("CREATE TABLE run(id INTEGER PRIMARY KEY, host TEXT, profile BLOB)")
    for host in "aab":
        db.execute("INSERT INTO run VALUES (NULL, ?, flamegraph_open(?))", (host, str(DEMO)))
    count = DEMO.read_text().count("cpu-clock:")
    query = """SELECT host, samples FROM (SELECT host, flamegraph_merge(profile) m FROM run GROUP BY 1),
               flamegraph_info(m)"""
    assert rows(db, query) == [("a", 2 * count), ("b", count)]
    assert rows(db, "SELECT name FROM sqlite_schema") == [("run",)]
    assert scalar(db, "SELECT max(length(profile)) FROM run") < len(
        gzip.compress(DEMO.read_bytes())
    )


@pytest.mark.parametrize("wrap", [bytes, gzip.compress])
def test_saved_to_a_file_it_is_one_more_format(db, tmp_path, wrap):
    packed = open_profile(db, PERF_SCRIPT)
    path = tmp_path / "saved"
    path.write_bytes(wrap(packed))
    assert open_profile(db, path) == open_profile(db, path, format="packed") == packed
    import_profile(db, path)
    assert scalar(db, "SELECT format FROM flamegraph_profile") == "perf-script"
    read = scalar(db, "SELECT flamegraph_read(?, '{\"cpu\": 1}')", str(path))
    assert stacks(db, read) == {("main",): 500}


def test_a_pipe_is_read_once_for_all_rows(db):
    reading, writing = os.pipe()
    os.write(writing, PERF_SCRIPT)
    os.close(writing)
    query = "SELECT flamegraph_open(?) FROM (VALUES (1), (2))"
    assert rows(db, query, f"/dev/fd/{reading}") == [(pack(db, PERF_SCRIPT),)] * 2
    os.close(reading)


def test_open_has_the_options_of_files(db, tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "a.so").write_bytes(LIBRARY)
    (tmp_path / "kallsyms").write_text("ffffffff80000000 T _text\nffffffff80000004 T schedule\n")
    (tmp_path / "perf.data").write_bytes(INPUTS["perf.data"])
    reports = []
    db.create_function("report", 2, lambda done, total: reports.append((done, total)))
    options = {"symfs": str(tmp_path), "kallsyms": str(tmp_path / "kallsyms")}
    packed = open_profile(db, tmp_path / "perf.data", progress="report", **options)
    import_profile(db, tmp_path / "perf.data", **options)
    assert pack(db, "p") == packed
    assert [stack[-2:] for stack in stacks(db, packed)] == [("leaf", "schedule")]
    assert reports[-1] == (len(INPUTS["perf.data"]),) * 2


def test_one_metric_is_packed_with_its_count(db):
    packed = pack(db, PERF_SCRIPT, metric="page-faults")
    assert metrics(db, packed) == {"page-faults": 7, "samples:page-faults": 1}
    assert stacks(db, packed) == {("main", "[libc.so.6]"): 7}


def test_a_profile_without_samples(db):
    packed = pack(db, PERF_SCRIPT, pid=99)
    assert (samples_of(db, packed), stacks(db, packed), pack(db, packed)) == ([], {}, packed)
    assert rows(db, "SELECT * FROM flamegraph_top(?)", packed) == []


def test_sums_that_overflow_can_be_packed_and_asked_in_parts(db):
    huge = b"".join(b"app 1/%d 1.0: %d cycles:\n\t1 f (a)\n\n" % (i, 2**62) for i in (1, 2))
    packed = open_profile(db, huge)
    assert stacks(db, packed, tid=2) == {("f",): 2**62}
    with pytest.raises(sqlite3.Error, match="overflows"):
        rows(db, "SELECT * FROM flamegraph_top(?)", packed)


def test_pack_takes_the_only_import_and_sees_it_replaced(db):
    query = """SELECT flamegraph_import(CAST(value AS BLOB), 'p', '{"replace": true}'),
                      flamegraph_folded(flamegraph_pack('p')), flamegraph_folded(flamegraph_pack())
               FROM json_each('["a 1", "b 2"]')"""
    assert rows(db, query) == [("p", "a 1\n", "a 1\n"), ("p", "b 2\n", "b 2\n")]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("flamegraph_open('absent')", "flamegraph_open: absent: cannot open the file"),
        ("flamegraph_open(NULL)", "flamegraph_open: the input is NULL"),
        ("flamegraph_open(x'')", "flamegraph_open: the input is empty"),
        ("flamegraph_open(?1, '{\"replace\": 1}')", "option 'replace' does not apply"),
        ('flamegraph_open(?1, \'{"format": "packed"}\')', "lacks the signature of a packed"),
        ("flamegraph_pack('perf.data')", r"pass flamegraph_open\('perf.data'\)"),
        ('flamegraph_pack(?1, \'{"hide_frame": "a"}\')', "option 'hide_frame' does not apply"),
        ("flamegraph_pack(?1, '{\"ts_start\": 1}')", "'ts_start' needs timestamps"),
        ("* FROM experimental_flamegraph('perf', 0, '', 0, '', '', NULL)", "not NULL .readfile"),
        ("* FROM experimental_flamegraph('graph', 0, '', 0, '', '', ?1)", "which no source has"),
    ],
)
def test_bad_calls_are_named(db, call, message):
    with pytest.raises(sqlite3.Error, match=message):
        rows(db, f"SELECT {call}", *[FOLDED] * ("?" in call))


# ---- Problems.


def test_problems_keep_their_lines_and_reasons(db):
    import_profile(db, FOLDED)
    expected = [(3, "no weight at the end of the line: 'stray'")]
    for source in FOLDED, "p", open_profile(db, FOLDED), pack(db, "p", forget=["times"]):
        assert rows(db, PROBLEMS, source) == expected
    assert rows(db, PROBLEMS, PERF_SCRIPT) == []


def test_pprof_says_that_it_has_only_counted_them(db):
    [(line, reason)] = rows(db, PROBLEMS, scalar(db, "SELECT flamegraph_read(?)", FOLDED))
    assert (line, reason[:26]) == (None, "1 in all, without reasons:")


def test_the_first_thousand_problems_are_listed_and_all_are_counted(db):
    packed = open_profile(db, b"a 1\n" * 2000 + b"stray\n" * 1500, format="folded")
    assert [line for line, _reason in rows(db, PROBLEMS, packed)] == list(range(2001, 3001))
    assert scalar(db, "SELECT problems FROM flamegraph_info(?)", packed) == 1500


# ---- Damage. Each reader of BLOBs has its own way in: the cache, the stored top, and past both.

READERS = [
    "SELECT * FROM flamegraph_metrics(?)",
    "SELECT * FROM flamegraph_top(?)",
    "SELECT flamegraph_merge(?)",
]


@pytest.fixture
def packed(db):
    return open_profile(db, INPUTS["perfetto"])


@pytest.mark.parametrize("query", READERS)
def test_every_cut_is_an_error(db, packed, query):
    for size in range(len(packed)):
        message = "empty|not a profile" if size < 4 else f"packed: it is cut off after {size} "
        with pytest.raises(sqlite3.Error, match=message):
            rows(db, query, packed[:size])
    with pytest.raises(sqlite3.Error, match=f"gives {len(packed)} bytes, and there are"):
        rows(db, query, packed + packed)


@pytest.mark.parametrize("query", READERS)
def test_every_flipped_bit_is_an_error(db, packed, query):
    causes = [(4, "not a profile"), (8, "signature is damaged"), (12, "newer|header is damaged")]
    causes += [(16, "cut off|its header gives"), (len(packed), "checksum does not match")]
    for at in range(len(packed)):
        message = next(cause for end, cause in causes if at < end)
        for bit in range(8):
            with pytest.raises(sqlite3.Error, match=message):
                rows(db, query, packed[:at] + bytes([packed[at] ^ 1 << bit]) + packed[at + 1 :])


@pytest.mark.parametrize("query", READERS)
def test_a_newer_version_is_an_error(db, packed, query):
    with pytest.raises(sqlite3.Error, match="a newer sqlite-flamegraph .* format 2.* upgrade"):
        rows(db, query, sealed(packed[:8] + struct.pack("<I", 2) + packed[12:]))


def test_a_damaged_copy_does_not_pass_for_the_row_before(db, packed):
    query = "SELECT samples FROM (VALUES (?), (?)), flamegraph_info(column1)"
    with pytest.raises(sqlite3.Error, match="checksum does not match"):
        rows(db, query, packed, packed[:-1] + b"?")


@pytest.mark.parametrize("table", COUNTED)
@pytest.mark.parametrize("count", [40_000, 2**32 - 1])
def test_a_wrong_count_under_a_right_checksum_is_an_error(db, packed, table, count):
    at = 36 + 4 * COUNTED.index(table)
    with pytest.raises(sqlite3.Error, match="^flamegraph_metrics: packed: the "):
        metrics(db, sealed(packed[:at] + struct.pack("<I", count) + packed[at + 4 :]))


def with_number(packed, table, column, value):
    """Sets a column of a table of one row, whose block is then five numbers with no planes."""
    reader = packed_format.Reader(packed, Packed(packed).offsets[table])
    for _ in range(packed_format.TABLES[table].index(column)):
        reader.column(1)
    assert -64 <= value < 64
    assert packed[reader.at + 1 : reader.at + 3] == b"\0\0"
    at = reader.at + 3
    return sealed(packed[:at] + bytes([value << 1 ^ value >> 7]) + packed[at + 1 :])


@pytest.mark.parametrize(
    ("query", "table", "column", "value", "message"),
    [
        (READERS[0], "notes", "lost samples", -1, "a count is negative"),
        (READERS[0], "notes", "problems", -1, "a count is negative"),
        (READERS[0], "notes", "skipped", -1, "a count is negative"),
        (READERS[1], "top", "magnitude", -1, "its magnitude is negative"),
        (READERS[1], "top's functions", "name", 1, "one has no name"),
    ],
)
def test_an_impossible_number_under_a_right_checksum_is_an_error(
    db, query, table, column, value, message
):
    with pytest.raises(sqlite3.Error, match=f"packed: the {table}: {message}"):
        rows(db, query, with_number(open_profile(db, b"a 1\n"), table, column, value))


@pytest.mark.parametrize("word", [b"samples", b"count"])
@pytest.mark.parametrize("byte", [b"\0", b"\x1b", b"\xff"])
def test_a_metric_that_a_terminal_could_not_show_is_an_error(db, word, byte):
    packed = open_profile(db, b"a 1\n")
    with pytest.raises(sqlite3.Error, match="the metrics: .* not printable"):
        metrics(db, sealed(packed.replace(word, byte + word[1:])))


def test_a_string_that_is_there_twice_is_an_error(db):
    """Or one function would have two rows."""
    packed = open_profile(db, b"left 1\nrite 2\n")
    with pytest.raises(sqlite3.Error, match="the strings: one is there twice"):
        metrics(db, sealed(packed.replace(b"rite", b"left")))


def test_a_heap_that_an_import_would_change_is_an_error(db):
    found = (ROOT / "tests/fuzz/inputs/packed/more-in-use-than-allocated").read_bytes()
    with pytest.raises(sqlite3.Error, match="the metrics: more is in use than was allocated"):
        metrics(db, sealed(found))


# ---- The bytes, as docs/formats/packed.md describes them.


def long_recording():
    """Its samples take two blocks, and its names two pieces."""
    rng = random.Random(1)
    names = [rng.randbytes(3000).hex() for _ in range(200)]
    return "".join(
        f"app 1/{i % 3 + 1} {i / 1000:.6f}: {rng.randrange(2**40)} cycles:\n"
        f"\t1 {names[i] if i < len(names) else 'f'} (a)\n\n"
        for i in range(33_000)
    ).encode()


def check_decoder(db, packed):
    decoded = Packed(packed)
    text, tables = decoded.text, decoded.tables
    described = iter(tables["metrics"])
    for series, samples in zip(tables["series"], decoded.samples, strict=True):
        for index in range(series["metrics"]):
            metric = next(described)
            options = {"metric": text(metric["name"])}
            expected, names = [], []
            for sample in samples:
                pid, tid, process, thread, cpu, labels = decoded.origin(sample["origin"])
                value = (
                    sample[index] / 10 ** metric["decimals"]
                    if metric["decimals"]
                    else sample[index]
                )
                origin = sample.get("time"), pid, tid, cpu, tuple(labels.items())
                expected.append(Sample(*origin, decoded.stack(sample["callsite"]), value))
                names.append((process, thread))
            assert samples_of(db, packed, **options) == expected
            query = "SELECT process, thread FROM flamegraph_samples(?, ?)"
            assert rows(db, query, packed, json.dumps(options)) == names

    [notes], [top] = tables["notes"], tables["top"]
    query = "SELECT name, unit, is_default FROM flamegraph_metrics(?)"
    assert rows(db, query, packed) == [
        (text(it["name"]), text(it["unit"]), i == notes["default metric"])
        for i, it in enumerate(tables["metrics"])
    ]
    query = "SELECT format, lost_samples, problems, metadata FROM flamegraph_info(?)"
    [(*info, metadata)] = rows(db, query, packed)
    assert info == [text(notes["format"]), notes["lost samples"], notes["problems"]]
    assert json.loads(metadata) == {text(it["key"]): text(it["value"]) for it in tables["metadata"]}
    listed = [(known(it["line"]), text(it["reason"])) for it in tables["problems"]]
    assert rows(db, PROBLEMS, packed) == listed
    query = """SELECT name, map_name, source_file, line_number, self_value, cumulative_value,
                      self_samples, self_pct FROM flamegraph_top(?, '{"hide_stack": "no match"}')"""
    unit, count_unit = 10 ** top["decimals"], 10 ** top["decimals of counts"]
    assert rows(db, query, packed) == [
        (
            text(it["name"]),
            text(it["library"]),
            text(it["source file"]),
            known(it["line"]),
            it["self"] / unit,
            it["cumulative"] / unit,
            it["self count"] / count_unit if top["has counts"] else None,
            pytest.approx(100 * it["self"] / top["magnitude"]),
        )
        for it in tables["top's functions"]
    ]
    return decoded.reader


@pytest.mark.parametrize("name", INPUTS)
def test_the_page_describes_the_bytes(db, name):
    check_decoder(db, open_profile(db, INPUTS[name]))


@pytest.mark.parametrize("make", MAKERS)
def test_the_page_describes_the_bytes_of_random_profiles(db, make):
    check_decoder(db, open_profile(db, make(random.Random(0))[0]))


def test_the_page_describes_blocks_pieces_and_every_coding(db):
    reader = check_decoder(db, open_profile(db, long_recording()))
    assert (reader.codings, reader.frames > 0) == ({0, 1, 2, 3}, True)


def test_the_pages_example_of_a_column():
    [example] = re.findall(r"takes five bytes: `(.*?)`", packed_format.PAGE)
    assert packed_format.Reader(bytes.fromhex(example), 0).column(20_000) == [1] * 20_000


def test_one_core_gives_the_same_bytes_as_all(db, tmp_path):
    """With enough samples and stacks for the work to be shared."""
    (tmp_path / "many").write_bytes(
        b"".join(b"main;f%d;g%d %d\n" % (i % 97, i % 20_011, i) for i in range(140_000))
    )
    script = """
import os, sys
from support import connect, scalar
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
sys.stdout.buffer.write(scalar(connect(), "SELECT flamegraph_open(?)", sys.argv[1]))
"""
    command = [sys.executable, "-B", "-c", script, tmp_path / "many"]
    alone = subprocess.run(command, cwd=SUPPORT, capture_output=True, check=True).stdout
    assert alone == open_profile(db, tmp_path / "many")
