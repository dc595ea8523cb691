"""The Firefox Profiler's Gecko and processed forms."""

import gzip
import sqlite3
import uuid

import pytest
from firefox_files import encode, everything, gecko, gecko_of, gecko_thread, processed
from perf_data_files import elf_file
from support import DATA, built_with, import_profile, metrics, problems, rows, scalar, stacks

SAMPLES = "SELECT ts, pid, tid, process, thread, value, labels FROM flamegraph_samples(?)"
SYMBOLS = """SELECT name, source_file, line_number, flamegraph_column, flamegraph_start_line
    FROM stack_profile_symbol ORDER BY id"""
SCRIPT = '{"category":"JavaScript"}'
BUILD_ID = bytes(range(1, 21))


def leaves(*locations):
    """A Gecko profile with one sample in each location."""
    numbers = range(len(locations))
    thread = gecko_thread(locations, [[None, n] for n in numbers], [[n, n] for n in numbers])
    return encode(gecko_of(thread))


@pytest.mark.parametrize("version", [30, 41, 50, 56, 58, 60, 66, 70])
@pytest.mark.parametrize("sort_keys", [False, True])
def test_every_processed_layout_gives_the_same(db, version, sort_keys):
    import_profile(db, encode(processed(version), sort_keys=sort_keys), strict=True)
    assert stacks(db, "p") == {("main",): 1, ("main", "draw"): 3}
    assert rows(db, SAMPLES, "p") == [
        (1500000, 7, 8, "app", "Main", 1, SCRIPT),
        (2500000, 7, 8, "app", "Main", 1, "{}"),
        (4000000, 7, 8, "app", "Main", 2, SCRIPT),
    ]
    assert rows(db, SYMBOLS) == [("draw", "app.js", 5, 2, 3)]
    assert stacks(db, "p", granularity="library") == {
        ("[libui.so]",): 1,
        ("[libui.so]", "[app.js]"): 3,
    }
    assert scalar(db, "SELECT format FROM flamegraph_info('p')") == "firefox"


@pytest.mark.parametrize(
    "content",
    [
        encode(gecko()),
        encode(gecko(), sort_keys=True),
        encode({"label": "a", "frames": [], "profile": gecko(), "version": 2}),
        gzip.compress(b"\xef\xbb\xbf" + encode(gecko(), indent=1).replace(b"\n", b"\r\n")),
    ],
    ids=["plain", "rows before their schema", "wrapped", "as Windows saves it"],
)
def test_the_gecko_form(db, content):
    import_profile(db, content, strict=True)
    assert stacks(db, "p") == {("main",): 1, ("main", "draw"): 3}
    assert rows(db, SAMPLES, "p")[0] == (1500000, 7, 8, "app", "Main", 1, SCRIPT)
    assert rows(db, SYMBOLS) == [("draw", "app.js", 5, 2, 3)]


@pytest.mark.parametrize(
    ("location", "name", "library"),
    [
        ("f(int) (in libxul.so)", "f(int)", "libxul.so"),
        ("f (in libxul.so) + 12", "f", "libxul.so"),
        ("f (in libxul.so) (a.cpp:3)", "f", "libxul.so"),
        ("get x (http://host:80/a.js:1:2)[3]", "get x", "http://host:80/a.js"),
        ("f (loader.js -> b.js:4)", "f", "b.js"),
        ("http://host/a.js:7:1", "(anonymous):7", "http://host/a.js"),
        ("js::RunScript (eager)", "js::RunScript (eager)", None),
        ("0x1234", "0x1234", None),
    ],
)
def test_a_gecko_location_is_a_function_and_its_library(db, location, name, library):
    import_profile(db, leaves(location))
    assert stacks(db, "p") == {(name,): 1}
    query = "SELECT nullif(m.name, '') FROM stack_profile_frame f LEFT JOIN stack_profile_mapping m"
    assert scalar(db, f"{query} ON m.id = f.mapping") == library


def test_functions_on_one_line_stay_apart(db):
    content = leaves("e (m.js:1:5)", "e (m.js:1:40)", "t (m.js:1:90)", "m.js:1:7", "m.js:1:9")
    names = ["e:1:5", "e:1:40", "t", "(anonymous):1:7", "(anonymous):1:9"]
    assert stacks(db, content) == {(name,): 1 for name in names}


def test_a_function_that_ran_at_two_columns_is_one(db):
    thread = gecko_thread(["e (m.js:1:5)"], [[None, 0], [None, 1]], [[0, 1], [1, 2]])
    thread["frameTable"]["data"] = [[0, False, 1, 8], [0, False, 1, 20]]
    assert stacks(db, encode(gecko_of(thread))) == {("e",): 2}


def test_nested_processes_count_from_the_outermost_start(db):
    def process(pid, start, *children):
        thread = gecko_thread([f"in{pid}"], [[None, 0]], [[0, 1]], pid=pid, tid=pid)
        return gecko_of(thread, start=start, processes=list(children))

    content = encode(process(1, 1000, process(2, 1002.5, process(3, 1010))))
    query = "SELECT ts, pid, flamegraph_stack_text(stack) FROM flamegraph_samples(?)"
    assert rows(db, query, content) == [(1e6, 1, "in1"), (3.5e6, 2, "in2"), (11e6, 3, "in3")]


def test_inlined_functions_allocations_and_cpu_time(db):
    import_profile(db, encode(everything()))
    assert metrics(db, "p") == {"samples": 4, "cpu_time": 8000, "alloc_size": 64}
    assert stacks(db, "p") == {("main",): 1, ("main", "draw"): 1, ("main", "draw", "0x20"): 2}
    assert rows(db, "SELECT name FROM stack_profile_symbol WHERE inlined") == [("draw",)]


def test_native_allocations_leave_out_frees(db):
    document = processed()
    document["threads"][0]["nativeAllocations"] = {
        "stack": [0, 1, 1],
        "time": [1, 2, 3],
        "weight": [8, -8, 32],
    }
    assert stacks(db, encode(document), metric="malloc_size") == {
        ("main",): 8,
        ("main", "draw"): 32,
    }


@pytest.mark.parametrize(
    ("kind", "weights", "totals"),
    [
        ("tracing-ms", [0.5, 9, 1, 2], {"time": 3500000}),
        ("bytes", [10, 9, 20, 30], {"bytes": 60}),
        ("samples", [0.25, 9, -1, 2], {"samples": 1.25}),
        ("samples", None, {"samples": 3}),
    ],
)
def test_the_weight_type_decides_the_metric(db, kind, weights, totals):
    document = processed()
    document["threads"][0]["samples"] |= {"weightType": kind, "weight": weights}
    assert metrics(db, encode(document)) == totals


def test_a_profile_without_samples_is_empty(db):
    document = gecko_of(gecko_thread([], [], []))
    assert stacks(db, encode(document)) == {}


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("meta preprocessedProfileVersion", 71, "version 71 of the processed form"),
        ("shared stackTable frame", [0, 2], "row 1 names frame 2, but there are 2"),
        ("shared stackTable frame", [0, None], "row 1 has no frame"),
        ("shared stackTable prefixOffset", [0, 2], "parent of stack 1 does not come before"),
        ("shared stackTable prefixOffset", [0], "2 frames but 1 prefixes"),
        ("shared frameTable func", [0, 5], "row 1 names function 5"),
        ("shared frameTable lib", [1, -1], "row 0 names library 1"),
        ("shared funcTable name", [0, 9], "row 1 names string 9"),
        ("threads 0 samples stack", [0, 0, 0, 2], "row 3 names stack 2"),
        ("threads 0 samples stack", [0, 0, 0, "x"], "expected a 64-bit integer"),
        ("threads 0 samples weight", [1], "1 rows for 4 stacks"),
        ("threads 0 samples timeDeltas", [1, None, 1, 1], "row 1 has no time"),
        ("threads 0 samples weightType", "joules", "expected samples, tracing-ms or bytes"),
    ],
)
def test_damage_is_an_error_with_its_offset(db, path, value, message):
    document = inner = processed()
    *keys, last = path.split()
    for key in keys:
        inner = inner[int(key) if key.isdigit() else key]
    inner[last] = value
    with pytest.raises(sqlite3.Error, match=rf"firefox: offset [1-9]\d*: .*{message}"):
        import_profile(db, encode(document))


def test_a_cut_file_and_an_unknown_gecko_version_are_refused(db):
    with pytest.raises(sqlite3.Error, match=r"offset \d+: the JSON is cut off"):
        import_profile(db, encode(gecko())[:-3])
    with pytest.raises(sqlite3.Error, match="version 37 of the Gecko form"):
        import_profile(db, encode(gecko() | {"meta": {"version": 37}}))


@pytest.mark.parametrize("is_same_build", [True, False])
def test_gecko_addresses_are_named_by_the_file_with_their_breakpad_id(db, tmp_path, is_same_build):
    functions = [("caller", 0, 0x10), ("leaf", 0x10, 0x10)]
    (tmp_path / "a.so").write_bytes(elf_file(functions, BUILD_ID if is_same_build else b"x" * 20))
    breakpad_id = uuid.UUID(bytes_le=BUILD_ID[:16]).hex.upper() + "0"
    library = {"path": str(tmp_path / "a.so"), "breakpadId": breakpad_id}
    library |= {"start": 0x7000, "end": 0x8000, "offset": 0}
    # The same address is a return into one function, and the first instruction of the next.
    thread = gecko_thread(["0x7010"], [[None, 0], [0, 0]], [[1, 1]])
    (tmp_path / "p.json").write_bytes(encode(gecko_of(thread, libs=[library])))
    import_profile(db, tmp_path / "p.json")
    is_named = is_same_build and built_with("LIBDW")
    assert stacks(db, "p") == {("caller", "leaf") if is_named else ("0x7010", "0x7010"): 1}
    assert len(problems(db)) == (not is_named)


def test_samply_gives_the_functions_of_the_perf_data_that_it_imported(db):
    query = """SELECT name, self_value, cumulative_value
        FROM flamegraph_top(?, '{"metric": "samples"}') WHERE name GLOB 'leaf_*' ORDER BY 1"""
    import_profile(db, DATA / "demo-samply.json.gz", symfs=str(DATA))
    import_profile(db, DATA / "demo-fp.perf.data", "perf", symfs=str(DATA))
    assert metrics(db, "p")["samples"] == 258
    assert rows(db, query, "p") == rows(db, query, "perf")
    named = [("leaf_a", 52, 53), ("leaf_b", 148, 148), ("leaf_c", 0, 51)]
    assert rows(db, query, "p") == (named if built_with("LIBDW") else [])


def test_a_recording_of_firefox_in_the_gecko_form(db):
    """Two content processes of a run, without their markers."""
    import_profile(db, (DATA / "demo-firefox.json.gz").read_bytes(), strict=True)
    query = "SELECT process, sum(value) FROM flamegraph_samples('p') GROUP BY 1"
    assert dict(rows(db, query)) == {"Web Content": 9, "file:// Content": 88}
    query = """SELECT name, cumulative_value FROM flamegraph_top('p')
        WHERE map_name = 'file:///demo/page.html' AND name IN ('leafA', 'leafB', 'work')"""
    assert dict(rows(db, query)) == {"leafA": 49, "leafB": 24, "work": 73}


def test_a_recording_of_vernier_counts_its_allocations(db):
    """The figures are sums of the file's own columns."""
    import_profile(db, (DATA / "demo-vernier.json.gz").read_bytes())
    assert metrics(db, "p") == {"samples": 197 + 219, "alloc_count": 1200}


@pytest.mark.parametrize(("product", "first_time"), [("Firefox", 1.5e6), ("Ruby/Vernier", None)])
def test_verniers_retained_objects_have_no_times(db, product, first_time):
    document = processed()
    document["meta"]["product"] = product
    document["threads"][0]["samples"] |= {"weightType": "bytes", "weight": [10, 9, 20, 30]}
    query = "SELECT min(ts), sum(value) FROM flamegraph_samples(?)"
    assert rows(db, query, encode(document)) == [(first_time, 60)]


def test_no_file_is_opened_for_a_blob(db):
    import_profile(db, (DATA / "demo-samply.json.gz").read_bytes(), symfs=str(DATA))
    assert any(stack[-1] == "0x123d" for stack in stacks(db, "p"))
    assert any("no file is opened for a BLOB" in reason for _, reason in problems(db))
