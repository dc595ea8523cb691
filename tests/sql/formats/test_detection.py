"""What is no profile, or one that we do not read, is refused and never misread."""

import sqlite3

import pytest
from small_profiles import PERF_SCRIPT
from stack_texts import BCC, JSTACK
from support import DATA, import_profile, metrics, problems, scalar


def lines(pattern, count=30):
    return "".join(pattern.format(n=n) + "\n" for n in range(count))


ORDINARY = {
    "constants": "#ifndef CODES_H\n" + lines("#define CODE_{n} {n}") + "#endif\n",
    "aligned constants": lines("#define CODE_{n}                   100{n} /* a code */"),
    "code": lines("x = f(x); // see note {n}\nif (x) return;"),
    "far indented code": "void f() {\n" + lines(" " * 24 + "add (a{n})") + "}\n",
    "log": lines("2026-03-01 09:00:{n:02}.120: worker started job\n    at step {n} (queue)"),
    "log of numbers": lines("2026-03-01 09:00:{n:02} done {n}"),
    "sentences": lines("This is the text of chapter {n}"),
    "settings": lines("size_{n} = {n}") + lines("limit_{n}: {n}"),
    "table": lines("{n} 17 {n}"),
    "symbols": lines("00000000000011{n:02} T function_{n}"),
    "dump": lines("00000000000011{n:02} ffff0000ffff0000 ffff0000ffff0000"),
    "arguments": lines("call(\n    first,\n        {n}\n)"),
    "methods that return numbers": lines("  def code_{n}\n    20{n}\n  end\n"),
    "a sample in a manual": lines("Some words.") + PERF_SCRIPT.decode()[:120] + lines("More."),
    "a stack in a manual": lines("Some words.") + BCC.decode(),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_ordinary_text_is_no_profile(db, kind):
    with pytest.raises(sqlite3.Error, match="not a profile: it looks like text"):
        metrics(db, ORDINARY[kind].encode())


def test_json_on_one_line_is_no_sample_of_perf(db):
    text = b'[{"name": "shop", "modules": [{"doc": "Adds a row:' + b" " * 20 + b'add (a, b)"}]}]'
    with pytest.raises(sqlite3.Error, match="not a profile: it looks like other JSON"):
        metrics(db, text)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("folded", b"main;a 1\n"),
        ("perf-script", PERF_SCRIPT),
        ("stack-text", BCC),
        ("stack-text", JSTACK),
    ],
)
def test_much_skipped_is_an_error_unless_the_format_is_named(db, name, text):
    good = text * (20_000 // len(text))
    count = good.count(b"\n")
    import_profile(db, good + b"stray words\n" * (count // 4), "little")
    assert metrics(db, "little") == metrics(db, good)
    content = good + b"stray words\n" * (count // 2)
    message = rf'{count // 2} of \d+ lines .*"format": "{name}".*line {count + 1}: .*stray words'
    with pytest.raises(sqlite3.Error, match=message):
        metrics(db, content)
    packed = scalar(db, "SELECT flamegraph_open(?, json_object('format', ?))", content, name)
    assert metrics(db, packed) == metrics(db, good)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"desc: (none)\ncmd: ./app\ntime_unit: i\n#-----------\nsnapshot=0\n", "massif.*ms_print"),
        (b"memray\0\x0c\0\0\0", "memray transform speedscope"),
        (b"go 1.22 trace\0\0\0\1", "go tool trace -pprof"),
        (b"Nettrace\x14\0\0\0!FastSerialization.1", "dotnet-trace convert"),
        (b"Nettrace\0\0\0\0\6\0\0\0", "dotnet-trace convert"),
        (b'<?xml version="1.0"?>\n<trace-query-result>', "Instruments.*inferno-collapse-xctrace"),
        (b"Weight\tSelf Weight\t\tSymbol Name\n1.00 s  100.0%\t0 s\t \tapp 7\n", "Instruments"),
        (b"Bytes Used\tCount\t\tSymbol Name\n  7.00 MB  100.0%\t9\t \tstart\n", "Instruments"),
        (b"Date/Time:       2014-03-01\nCommand:         app\nSteps:           9\n", "spindump"),
        (b'{"name":"app"}\nDate/Time: 2024\n\nData Source:      Microstackshots\n', "spindump"),
        (b"# tracer: nop\n  app-7 [000] ....  5.000100: sched_switch: prev_pid=7\n", "ftrace"),
    ],
)
def test_what_we_do_not_read_is_named(db, content, message):
    with pytest.raises(sqlite3.Error, match=f"this is .*{message}"):
        metrics(db, content)


@pytest.mark.parametrize(
    ("member", "message"),
    [("data.0", "perf record --threads.*perf script -i"), ("form.template", "Instruments")],
)
def test_a_profilers_folder_is_named(db, tmp_path, member, message):
    (tmp_path / member).touch()
    with pytest.raises(sqlite3.Error, match=f"this is .*{message}"):
        import_profile(db, tmp_path)


def test_a_stray_line_in_a_short_file_is_only_a_problem(db):
    import_profile(db, b"Profiling started\nmain;a 1\n")
    assert [line for line, _ in problems(db)] == [1]


@pytest.mark.parametrize("name", ["demo.callgrind", "demo-jstack.txt", "demo-perf-report.txt"])
def test_lines_that_end_in_cr_alone_are_named(db, name):
    with pytest.raises(sqlite3.Error, match="the lines end in CR alone"):
        metrics(db, (DATA / name).read_bytes().replace(b"\n", b"\r"))
