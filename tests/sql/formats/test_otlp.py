"""OpenTelemetry profiles."""

import json
import sqlite3

import pytest
from otlp_files import LAYOUTS, Export, everything
from support import DATA, import_profile, metrics, problems, rows, scalar, stacks
from wire import message

SAMPLES = "SELECT ts, pid, tid, process, thread, cpu, value FROM flamegraph_samples(?)"


def labels(db, source):
    found = rows(db, "SELECT labels FROM flamegraph_samples(?)", source)
    return [json.loads(text) for (text,) in found]


def one_sample(name, value, layout="1.10"):
    made = Export(layout)
    return made.profile(made.sample([name], [value]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dictionary_leads", [False, True])
def test_both_layouts_give_the_same(db, layout, dictionary_leads):
    made = everything(layout)
    import_profile(db, made.dictionary() + made.resources() if dictionary_leads else made.file())
    assert scalar(db, "SELECT format FROM flamegraph_info('p')") == "otlp"
    assert sorted(rows(db, "SELECT name, unit, total FROM flamegraph_metrics('p')")) == [
        ("alloc_space", "bytes", 96),
        ("cpu", "nanoseconds", 90),
    ]
    assert stacks(db, "p") == {("main",): 40, ("main", "work", "inlined"): 50}
    assert rows(db, SAMPLES, "p") == [
        (5, 7, 8, "app", "io", 1, 20),
        (7, 7, None, "app", None, None, 40),
        (9, 7, 8, "app", "io", 1, 30),
    ]
    assert labels(db, "p")[1] == {
        "process.pid": "7",
        "process.executable.name": "app",
        "trace_id": "01" * 16,
        "span_id": "02" * 8,
    }
    assert rows(
        db,
        """SELECT s.name, source_file, line_number, flamegraph_column, flamegraph_start_line,
        rel_pc, m.name, build_id FROM stack_profile_symbol s
        JOIN stack_profile_frame f USING (symbol_set_id)
        JOIN stack_profile_mapping m ON m.id = f.mapping ORDER BY 1""",
    ) == [
        ("inlined", "util.h", 4, 2, 3, 0x1010, "/bin/app", "abcd"),
        ("work", "app.c", 12, None, 10, 0x1010, "/bin/app", "abcd"),
    ]
    assert problems(db) == []


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("attributes", [[], [("a", "x")], [("a", "x"), ("b", "y")]])
@pytest.mark.parametrize(
    ("values", "times", "total"),
    [
        ([], [5], 1),
        ([], [5, 6, 7], 3),
        ([1], [], 1),
        ([2], [], 2),
        ([1], [5], 1),
        ([2, 1], [5, 6], 3),
    ],
)
def test_small_numbers_are_not_taken_for_the_other_layout(
    db, layout, attributes, values, times, total
):
    made = Export(layout)
    content = made.profile(made.sample(["f"], values, times, attributes)).file()
    assert stacks(db, content) == {("f",): total}
    assert labels(db, content)[0] == dict(attributes)


def test_samples_that_fit_both_layouts_are_refused(db):
    made = Export("1.9")
    made.profile(made.sample(["f"], [1], [5]), more={11: made.attribute("a", "x")})
    with pytest.raises(sqlite3.Error, match=r"both 1\.9 and 1\.10"):
        import_profile(db, made.file())


def test_values_that_do_not_pair_with_timestamps_count_in_full(db):
    made = Export()
    import_profile(
        db, made.profile(made.sample(["f"], [70], [5, 6]), made.sample([], [1]), start=3).file()
    )
    assert rows(db, "SELECT ts, value FROM flamegraph_samples('p')") == [(3, 1), (5, 70)]
    assert stacks(db, "p") == {("f",): 70, ("[no stack]",): 1}
    assert len(problems(db)) == 1


def test_attributes_of_every_type_become_text(db):
    made = Export()
    made.resource = {"host": "outer", "service": "shop"}
    attributes = [("host", "inner"), ("on", True), ("size", -3, "By"), ("load", 0.25)]
    attributes += [("id", b"\x0a\xff"), ("list", ["a", [1, 2], {"k": "v"}])]
    assert labels(db, made.profile(made.sample(["f"], [1], [], attributes)).file()) == [
        {"host": "inner", "service": "shop", "on": "true", "size": "-3 By", "load": "0.25"}
        | {"id": "0aff", "list": "a,[1,2],[k=v]"}
    ]


def test_one_type_in_two_units_is_two_metrics(db):
    made = Export()
    for value, unit in [(1, "count"), (20, "ns"), (300, "nanoseconds")]:
        made.profile(made.sample(["f"], [value]), kind=("cpu", unit))
    assert metrics(db, made.file()) == {"cpu": 1, "cpu:nanoseconds": 320}


@pytest.mark.parametrize(
    "write",
    [
        Export.file,
        lambda made: made.dictionary() + made.resources(),
        lambda made: len(made.file()).to_bytes(4, "big") + made.file(),
    ],
    ids=["appended", "dictionaries first", "with lengths"],
)
def test_each_export_in_a_file_has_its_own_dictionary(db, write):
    content = write(one_sample("f", 20)) + write(one_sample("g", 30, "1.9"))
    assert stacks(db, content) == {("f",): 20, ("g",): 30}
    for size in range(len(content) // 2 + 1, len(content)):
        with pytest.raises(sqlite3.Error, match=r"otlp: offset \d+: "):
            stacks(db, content[:size])


def older_layouts():
    yield one_sample("f", 1).resources(), r"before 1\.7"
    made = one_sample("f", 1)
    del made.tables[7]
    yield made.file(), r"layout of 1\.7"
    made = Export("1.9")
    yield made.profile(made.sample(["f"], [9]), more={8: bytes(16)}).file(), r"layout of 1\.8"
    yield b'{"resourceProfiles": []}', "JSON form"


@pytest.mark.parametrize(("content", "name"), list(older_layouts()), ids=range(4))
def test_other_layouts_are_refused_by_name(db, content, name):
    with pytest.raises(sqlite3.Error, match=f"otlp: .*{name}"):
        import_profile(db, content)


@pytest.mark.parametrize(
    ("table", "name"),
    [
        (1, "mapping"),
        (2, "location"),
        (3, "function"),
        (4, "link"),
        (5, "string"),
        (6, "attribute"),
        (7, "stack"),
    ],
)
def test_a_missing_entry_is_an_error_with_its_offset(db, table, name):
    made = everything()
    made.tables[table].pop()
    with pytest.raises(sqlite3.Error, match=rf"otlp: offset [1-9]\d*: there is no {name} \d+"):
        import_profile(db, made.file())


def test_an_export_of_spans_is_refused_by_name(db):
    span = {1: bytes(range(100, 116)), 2: bytes(8), 5: "GET /"}
    with pytest.raises(sqlite3.Error, match="traces, not profiles"):
        import_profile(db, message({1: {2: {2: span}}}))


def test_what_async_profilers_converter_writes(db):
    import_profile(db, DATA / "demo-jfr-converter.otlp.gz", strict=True)
    query = "SELECT name, self_value FROM flamegraph_top('p') ORDER BY 2 DESC LIMIT 2"
    assert rows(db, query) == [("Demo.leafA", 165), ("Demo.größe", 61)]
    assert metrics(db, "p") == {"cpu": 338}
