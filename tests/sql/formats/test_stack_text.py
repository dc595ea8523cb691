import gzip
import sqlite3

import pytest
from stack_texts import ALL, BCC, BPFTRACE, DTRACE, JSTACK, PERF_REPORT, SAMPLE
from support import DATA, import_profile, metrics, problems, rows, scalar, stacks

EXPECTED = {
    "bcc": {("my codec", "main", "read", "-", "vfs_read"): 11, ("my codec", "main", "encode"): 6},
    "bpftrace": {("idle",): 2, ("pack", "main", "read", "vfs_read"): 3, ("pack", "main", "crc"): 4},
    "dtrace": {
        ("shop", "shop`main", "libc.so.1`read", "unix`copyout"): 2,
        ("till", "0x4010a0", "shop`Cart::operator+"): 5,
    },
    "jstack": {
        ("shop.App.main", "shop.Cart.total"): 1,
        ("java.lang.Thread.run", "java.lang.Object.wait"): 1,
        ("jdk.internal.vm.Continuation.run", "java.lang.VirtualThread.run", "shop.Mail.send"): 1,
    },
    "perf-report": {("pack", "deflate"): 14, ("check", "crc"): 6},
    "sample": {
        ("main",): 5,
        ("main", "-[Tile shade:]"): 15,
        ("main", "-[Tile shade:]", "[Metal]"): 45,
        ("main", "[unknown]"): 25,
        ("watch",): 88,
        ("[no stack]",): 2,
    },
}
CHANGES = {
    "clean": lambda text: text,
    "crlf": lambda text: text.replace(b"\n", b"\r\n"),
    "trailing spaces": lambda text: text.replace(b"\n", b" \n"),
    "double spaced": lambda text: text.replace(b"\n", b"\n\n"),
    "no last newline": bytes.rstrip,
    "comments": lambda text: b"# a note that ends in 7\n" * 1000 + text,
    "utf-16": lambda text: text.decode().encode("utf-16"),
    "gzip": gzip.compress,
}


def origins(db, content, columns):
    return rows(db, f"SELECT DISTINCT {columns} FROM flamegraph_samples(?)", content)


def units(db, content):
    return rows(db, "SELECT name, unit, total FROM flamegraph_metrics(?)", content)


@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("dialect", ALL)
def test_files_as_people_save_them(db, dialect, change):
    content = CHANGES[change](ALL[dialect])
    assert stacks(db, content, strict=True) == EXPECTED[dialect]
    assert scalar(db, "SELECT format FROM flamegraph_info(?)", content) == "stack-text"


@pytest.mark.parametrize("dialect", ["bcc", "bpftrace", "dtrace", "jstack", "sample"])
def test_a_text_that_is_cut_in_a_line_has_no_made_up_name(db, dialect):
    text = ALL[dialect]
    names = {name for stack in EXPECTED[dialect] for name in stack} | {"7", "grow"}
    for size in range(len(text)):
        found = stacks(db, text + text[:size])
        assert {name for stack in found for name in stack} <= names, text[:size]


@pytest.mark.parametrize(
    ("text", "end"),
    [
        (BCC, b"    encode\n"),
        (BCC, b"        11\n\n  "),
        (BPFTRACE, b"    crc+22\n"),
        (BPFTRACE, b"main+52\n, pack]:"),
        (JSTACK, b"\tat shop.App.ma"),
        (JSTACK, b"shop.Cart)\n\t"),
        (JSTACK, b"(Cart.java:9)\n"),
        (SAMPLE, b"[0x701c]\n"),
    ],
)
def test_a_visible_cut_is_a_problem(db, text, end):
    cut = text[: text.index(end) + len(end)]
    import_profile(db, cut)
    assert any("cut off" in reason for _, reason in problems(db))
    with pytest.raises(sqlite3.Error, match="cut off.*strict"):
        stacks(db, cut, strict=True)


def test_bcc_names_the_process(db):
    assert origins(db, BCC, "pid, process, tid") == [(410, "my codec", None)]


def test_stackcount_with_intervals(db):
    text = b"06:05:14\n  submit_bio\n    --\n  write\n    tar [15069]\n    5\n\nDetaching...\n"
    assert stacks(db, text, strict=True) == {("tar", "write", "-", "submit_bio"): 5}
    assert origins(db, text, "pid, process") == [(15069, "tar")]


def test_stackcounts_command_before_the_frames_or_without_any(db):
    text = b"Tracing 1 functions\n    tar [7]\n  write\n  main\n    5\n\n    cat [8]\n    2\n"
    assert stacks(db, text, strict=True) == {("tar", "main", "write"): 5, ("cat",): 2}
    assert origins(db, text, "pid, process") == [(7, "tar"), (8, "cat")]


def test_dtraces_java_frames_may_end_in_a_semicolon(db):
    frames = ["libjvm.so`call", "a/B.name()Ljava/lang/String;", "a/B.file()Ljava/io/File;"]
    text = "".join(f"              {frame}\n" for frame in frames) + "                3\n"
    assert stacks(db, text.encode(), strict=True) == {tuple(reversed(frames)): 3}


def test_a_dump_of_a_threadmxbean_has_the_names_and_states_of_jstack(db):
    text = b"""\
"main" prio=5 Id=3 RUNNABLE
\tat app//shop.App$$Lambda/0x01.run(Unknown Source)
\tat app//shop.App.main(App.java:1)

"Finalizer" daemon prio=8 Id=13 WAITING on java.lang.Object@76ed5528
\tat java.base@25.0.2/java.lang.Object.wait0(Native Method)
\t-  waiting on java.lang.Object@76ed5528
\t...
"""
    import_profile(db, text, strict=True)
    main = ("shop.App.main", "shop.App$$Lambda/0x01.run")
    assert stacks(db, "p") == {main: 1, ("java.lang.Object.wait0",): 1}
    assert stacks(db, "p", metric="runnable") == {main: 1}
    assert problems(db) == [(8, "the stack lacks its outer frames")]


def test_a_blocked_thread_does_not_take_the_name_of_its_locks_owner(db):
    text = b"""\
"a "good" worker" prio=5 Id=12 BLOCKED on java.lang.Object@28c4711c owned by "main" Id=1
\tat shop.Cart.total(Cart.java:4)
\t-  blocked on java.lang.Object@28c4711c
"""
    assert origins(db, text, "thread, labels") == [('a "good" worker', '{"state":"BLOCKED"}')]


def test_jhsdbs_frames_are_no_locks(db):
    text = b"""\
"main" #1 prio=5 tid=0x00007f0000001000 nid=0x2a waiting on condition [0x00007f0000100000]
   java.lang.Thread.State: TIMED_WAITING (sleeping)
   JavaThread state: _thread_blocked
 - java.lang.Thread.sleep(long) @bci=0 (Interpreted frame)
\t- locked <0x00000000f18ea800> (a shop.Cart)
 - shop.App.main(java.lang.String[]) @bci=3, line=4 (Interpreted frame)
"""
    assert stacks(db, text, strict=True) == {("shop.App.main", "java.lang.Thread.sleep"): 1}


def test_time_off_the_cpu_is_no_count_of_samples(db):
    text = b"Tracing off-CPU time (us) of all threads by user + kernel stack.\n"
    text += b"^C    schedule\n    -                db (7)\n        1500\n"
    assert units(db, text) == [("time", "microseconds", 1500)]
    assert origins(db, text, "pid, tid, thread") == [(None, 7, "db")]


def test_the_counts_can_be_named(db):
    assert metrics(db, DTRACE, as_metric="read", unit="bytes") == {"read": 7}


@pytest.mark.parametrize(
    ("frame", "expected"),
    [
        ("add", ("add", None, None)),
        ("face detect+12", ("face detect", None, None)),
        ("ffffffff81785085 schedule", ("schedule", None, None)),
        ("b'tcp_sendmsg'", ("tcp_sendmsg", None, None)),
        ("main+0x9 [a.out]", ("main", "a.out", None)),
        (
            "#4  0x0000007fa0bffd14 sleep+0x94 (/lib/libc.so+0x9ed14)",
            ("sleep", "/lib/libc.so", None),
        ),
        ("[unknown] [libc.so.6]", ("[libc.so.6]", "libc.so.6", None)),
        ("memcpy@plt+4", ("memcpy@plt", None, None)),
        ("crc+18@/src/crc.c:7", ("crc", None, 7)),
        ("waker:           swapper/0 0", ("swapper/0", None, None)),
    ],
)
def test_frames_of_tracers(db, frame, expected):
    text = f"    {frame}\n    -                app (1)\n        1\n".encode()
    query = "SELECT name, nullif(map_name, ''), line_number FROM flamegraph(?) WHERE self_value"
    assert rows(db, query, text) == [expected]


def test_a_stack_without_a_count_does_not_join_the_next(db):
    import_profile(db, BCC.replace(b"        11\n", b""))
    assert stacks(db, "p") == {("my codec", "main", "encode"): 6}
    assert problems(db)[0] == (3, "no count follows this stack")


def test_each_of_bpftraces_maps_is_a_metric(db):
    assert metrics(db, BPFTRACE) == {"samples": 9, "bytes": 4096}
    query = """SELECT path, map_name FROM flamegraph(?, '{"metric": "bytes"}') WHERE self_value"""
    assert rows(db, query, BPFTRACE) == [('["pack","7","main","grow"]', "/opt/pack")]


def test_a_map_called_count_is_no_heap(db):
    import_profile(db, b"@count[\n    read+4\n]: 3\n")
    assert metrics(db, "p") == {"@count": 3}
    assert scalar(db, "SELECT count(*) FROM heap_profile_allocation") == 0


def test_other_maps_are_one_problem_each(db):
    starts = b"".join(b"@start[%d]: 123456789\n" % tid for tid in range(2000))
    histogram = b"@us[\n    read+4\n]:\n[1, 2)     5 |@@@@@|\n[2, 4)     1 |@    |\n"
    import_profile(db, starts + histogram + BPFTRACE)
    assert metrics(db, "p") == {"samples": 9, "bytes": 4096}
    assert [(line, reason[:21]) for line, reason in problems(db)] == [
        (1, "the map @start has an"),
        (2003, "the map @us has no si"),
    ]


def test_thread_dumps_have_times_threads_states_and_lines(db):
    assert metrics(db, JSTACK) == {"samples": 3, "runnable": 1}
    assert origins(db, JSTACK, "ts / 1000000000, tid, thread, labels ->> 'state'") == [
        (1709283600, 42, "main", "RUNNABLE"),
        (1709283600, 43, 'the "mail" pool', "WAITING"),
        (1709283602, None, "worker-1", None),
    ]
    query = "SELECT source_file, line_number FROM flamegraph(?) WHERE name = 'java.lang.Thread.run'"
    assert rows(db, query, JSTACK) == [("Thread.java", 840)]


def test_an_exception_in_the_log_joins_no_thread(db):
    log = b"java.io.IOException: closed\n\tat shop.Log.write(Log.java:1)\n"
    import_profile(db, JSTACK + log)
    assert stacks(db, "p") == EXPECTED["jstack"]
    assert len(problems(db)) == 2


def test_real_thread_dumps_count_deadlocked_threads_once(db):
    content = (DATA / "demo-jstack.txt").read_bytes()  # one from jstack -l, one from jcmd
    assert metrics(db, content, strict=True) == {"samples": 12, "runnable": 4}
    found = stacks(db, content)
    assert found["Shop.main", "Shop.total"] == 2
    assert sum(count for stack, count in found.items() if stack[-1] == "Shop.lockBoth") == 4


def test_sample_has_threads_libraries_and_lines(db):
    assert origins(db, SAMPLE, "pid, process, tid, thread") == [
        (512, "tiler", 4001, "com.apple.main-thread"),
        (512, "tiler", 4002, "disk watcher"),
    ]
    query = "SELECT map_name, source_file, line_number FROM flamegraph(?) WHERE name = 'main'"
    assert rows(db, query, SAMPLE) == [("tiler", "main.c", 12)]


def test_activity_monitors_sample_with_queues_that_move_between_threads(db):
    text = b"""\
Sampling process 512 for 3 seconds with 1 millisecond of run time between samples
Sampling completed, processing symbols...
Analysis of sampling tiler (pid 512) every 1 millisecond

Call graph:
    9 Thread_4001: Main Thread   DispatchQueue_<multiple>
      9 closure #1 in Tile.draw(_:)  (in Tiler (GPU)) + 20  [0x1039d9a2c]  /<compiler-generated>:0
    2 Thread_<multiple>   DispatchQueue_73: tiles.load  (serial)
      2 load(int (*) [2])  (in tiler) + 8  [0x18632ac10]

Total number in stack (recursive counted multiple, when >=5):
"""
    expected = {("closure #1 in Tile.draw(_:)",): 9, ("load(int (*) [2])",): 2}
    assert stacks(db, text, strict=True) == expected
    assert origins(db, text, "tid, thread") == [(4001, "Main Thread"), (None, "tiles.load")]


def test_a_report_has_events_and_commands(db):
    assert metrics(db, PERF_REPORT) == {"samples:cpu-clock": 20, "samples:page-faults": 2}
    assert origins(db, PERF_REPORT, "thread") == [("zip 1",), ("unzip",)]
    assert scalar(db, "SELECT lost_samples FROM flamegraph_info(?)", PERF_REPORT) == 3


def test_a_real_report_with_its_callees_first(db):
    root = ("__libc_start_call_main", "main")
    assert stacks(db, (DATA / "demo-perf-report.txt").read_bytes(), strict=True) == {
        (*root, "sort_rows"): 15,
        (*root, "serve", "sort_rows"): 14,
        (*root, "serve"): 6,
        root: 4,
    }


def report(lines):
    title = "# Samples: 2K of event 'cpu-clock'\n# Event count (approx.): 9000000\n"
    return f"{title}# Overhead  Command\n   100.00%  app\n{lines}".encode()


@pytest.mark.parametrize(
    ("lines", "metric"),
    [
        ("2000 main;a\n345 main;b\n", ("samples", "count", 2345)),
        ("8000000 main;a\n1000000 main;b\n", ("cpu-clock", "nanoseconds", 9000000)),
        ("60.25% main;a\n39.50% main;b\n", ("percent", "percent", 99.75)),
    ],
)
def test_what_a_reports_values_are(db, lines, metric):
    assert units(db, report(lines)) == [metric]


@pytest.mark.parametrize("line", ["7 main;run;work\n", "7 work;run;main\n"])
def test_a_report_without_titles_is_turned_by_its_roots(db, line):
    assert stacks(db, f"   100.00%  app\n{line}".encode()) == {("main", "run", "work"): 7}


@pytest.mark.parametrize("line", ["7 0x7f;main;run;work\n", "7 work;run;main;0x7f\n"])
def test_a_report_is_turned_also_where_mains_caller_has_no_name(db, line):
    import_profile(db, f"   100.00%  app\n{line}".encode())
    assert stacks(db, "p") == {("0x7f", "main", "run", "work"): 7}
    assert problems(db) == []


def test_a_guess_at_the_root_is_a_problem(db):
    import_profile(db, b"   100.00%  app\n7 run;work\n")
    [(_, reason)] = problems(db)
    assert reason.startswith("nothing tells which end of a stack is its root")


def test_stacks_below_perfs_threshold_are_missed(db):
    import_profile(db, report("1500 main;a\n"))
    [(_, reason)] = problems(db)
    assert "add up to 1500 of 2000" in reason


CHILDREN = b"# Samples: 2  of event 'cycles'\n# Children      Self  Symbol\n"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CHILDREN + b"   100.00%     0.00%  [.] main\n2 main;a\n", "line 3: .*repeats each stack"),
        (report("      |\n      ---main\n"), "line 5: .*drawn as trees.*-g folded"),
        (report(""), "without folded stacks"),
        (report(f"{2**63} main;a\n"), "line 5: the count .* overflows"),
        (SAMPLE.replace(b"! 45", b"! 61"), "line 9: more samples than its caller"),
        (SAMPLE.replace(b"! 45", b"!   45"), "line 9: the indentation fits no caller"),
        (SAMPLE.replace(b"! 45", b"! x"), "line 9: not a count and a frame"),
        (SAMPLE[:80], "ends before its call graph"),
        (b"@[\n    a+1\n]: count 2, average 3, total 6\n", "no stack can be read; line 3"),
        (DTRACE + b"           value  ------------- Distribution ---\n", "line 15: .*histogram"),
        (BCC.replace(b" 11\n", b" %d\n" % 2**63), "line 8: the count .* overflows"),
    ],
)
def test_refusals_name_their_cause(db, content, message):
    with pytest.raises(sqlite3.Error, match=message):
        stacks(db, content)


@pytest.mark.parametrize("dialect", ["bcc", "bpftrace", "jstack"])
def test_naming_the_format_finds_stacks_in_a_log(db, dialect):
    content = b"the server is starting\n" * 2000 + ALL[dialect]
    assert stacks(db, content, format="stack-text") == EXPECTED[dialect]


def test_a_first_stack_longer_than_what_detection_looks_at(db):
    content = b"".join(b"              app`function_%d+0x1\n" % i for i in range(5000))
    assert (
        scalar(db, "SELECT count(*) FROM flamegraph(?)", content + b"                2\n") == 5000
    )
