"""bpftrace, bcc and DTrace: recordings of examples/wordstats.c, and the other shapes they print."""

import itertools
import json
import sqlite3
from collections import Counter

import pytest
from stack_texts import BPFTRACE_JSON
from support import DATA, metrics, rows, stacks


def reasons(db, content):
    return [reason for _, reason in rows(db, "SELECT * FROM flamegraph_problems(?)", content)]


# ---- Recordings. The expected values are what FlameGraph's stackcollapse scripts give.


def by_leaf(found):
    leaves = Counter()
    for stack, count in found.items():
        leaves[stack[-1].removeprefix("wordstats`")] += count
    return leaves


def test_a_recording_of_bpftrace(db):
    """bpftrace 0.23: profile:hz:99 /pid == PID/ { @[kstack, ustack, comm] = count(); }"""
    content = (DATA / "demo-bpftrace.txt").read_bytes()
    found = stacks(db, content, strict=True)
    assert by_leaf(found) == {
        **{"find_entry": 22, "make_text": 9, "same_word": 4, "word_size": 4, "hash_word": 4},
        **{"next_random": 2, "sift_down": 2, "count_words": 2},
    }
    assert found["wordstats", "0x7fbede7aaca8", "main", "worker", "count_words", "find_entry"] == 11
    assert reasons(db, content) == []


def test_a_recording_of_bcc(db):
    """bcc 0.26: profile-bpfcc -p PID 1"""
    content = (DATA / "demo-bcc.txt").read_bytes()
    found = stacks(db, content, strict=True)
    assert by_leaf(found) == {
        **{"find_entry": 21, "make_text": 12, "same_word": 4, "word_size": 3, "count_words": 2},
        **{"next_random": 2, "sift_down": 2, "hash_word": 2, "rank_words": 1},
    }
    assert found["wordstats", "start_thread", "worker", "count_words", "find_entry"] == 7
    query = "SELECT DISTINCT pid, process FROM flamegraph_samples(?)"
    assert rows(db, query, content) == [(9753, "wordstats")]


def test_a_recording_of_dtrace(db):
    """DTrace 2.0 on Linux: profile-99 /pid == PID/ { @[pid, stack(), ustack()] = count(); }

    stackcollapse.pl takes the pids for counts, so it was given the text without them.
    """
    content = (DATA / "demo-dtrace.txt").read_bytes()
    found = stacks(db, content, strict=True)
    assert by_leaf(found) == {
        **{"find_entry": 21, "make_text": 11, "count_words": 4, "next_random": 3, "sift_down": 3},
        **{"hash_word": 2, "same_word": 2, "word_size": 1, "rank_words": 1},
        "vmlinux`finish_task_switch": 1,
    }
    assert {stack[0] for stack in found} == {"9765"}
    assert max(found, key=len)[3:5] == (
        "wordstats`make_text",
        "vmlinux`asm_sysvec_apic_timer_interrupt",
    )
    assert reasons(db, content) == []


# ---- DTrace

KERNEL, USER = ["vmlinux`vfs_read", "vmlinux`entry_SYSCALL_64"], ["libc.so.6`read", "shop`main"]
COLUMNS = {"execname": "  %-50s", "pid": " %8d", "arg0": " %16d"}


def aggregation(keys, entries):
    """As dt_print_aggs in DTrace's dt_consume.c. An entry has a value for each key, and a count."""
    text = "\n"
    for *values, count in entries:
        for key, value in zip(keys, values):
            if key in COLUMNS:
                text += COLUMNS[key] % value
            else:
                text += "\n" + "".join(f"{'':14}{frame}+0x1c\n" for frame in value)
        text += f" {count:16}\n"
    return text.encode()


def has_wide_number_between_stacks(keys):
    stacks_at = [at for at, key in enumerate(keys) if key not in COLUMNS]
    return (
        len(stacks_at) == 2 and keys[stacks_at[1] - 1] == "arg0" and stacks_at[1] - stacks_at[0] > 1
    )


KEY_ORDERS = [
    keys
    for size in (1, 2, 3, 4)
    for keys in itertools.permutations([*COLUMNS, "stack", "ustack"], size)
    if "stack" in keys and not has_wide_number_between_stacks(keys)
]


@pytest.mark.parametrize("newline", [b"\n", b"\n\n"])
@pytest.mark.parametrize("without_kernel", [0, 1, 2])
@pytest.mark.parametrize("command", ["my shop", "Worker 7", "kworker/0:1"])
def test_dtraces_keys_in_any_order(db, command, without_kernel, newline):
    """stack() is empty where the probe fired in the program."""
    for keys in KEY_ORDERS:
        entries, expected = [], {}
        for n, count in enumerate([1, 20, 300]):
            values = {"execname": command, "pid": 4240 + n, "arg0": 500 + n, "ustack": USER}
            values["stack"] = [] if n == without_kernel else [f"zfs`step_{n}", *KERNEL]
            entries.append([*(values[key] for key in keys), count])
            frames = values["stack"] + (USER if "ustack" in keys else [])
            path = [str(values[key]) for key in keys if key in COLUMNS] + frames[::-1]
            expected[tuple(path or ["[no stack]"])] = count
        content = aggregation(keys, entries).replace(b"\n", newline)
        assert stacks(db, content) == expected, keys
        assert reasons(db, content) == [], keys


@pytest.mark.parametrize(
    ("entry", "root"),
    [
        ("%s %d\n", ()),
        ("shop%s%d\n", ("shop",)),
        ("4242%s%d\n", ("4242",)),
        ("%sshop %d\n", ("shop",)),
    ],
)
def test_printa_with_a_format(db, entry, root):
    text = entry % ("\nshop`price+0x1c\nshop`main+0x40\n", 2) + entry % ("\n0x4010a0\n", 5)
    assert stacks(db, text.encode(), strict=True) == {
        (*root, "shop`main", "shop`price"): 2,
        (*root, "0x4010a0"): 5,
    }


def test_printa_with_frames_that_have_no_module(db):
    text = "\nnode`write+0x1c\nsave at /shop.js line 12\nnode`main+0x40\n 30\n"
    text += "\nnode`read+0x1c\nnode`main+0x40\n 40\n"
    expected = {
        ("node`main", "save at /shop.js line 12", "node`write"): 30,
        ("node`main", "node`read"): 40,
    }
    assert stacks(db, text.encode(), strict=True) == expected
    # Above a stack, such a line may as well be a title.
    content = (text + "\nload at /shop.js line 5\nnode`main+0x40\n 50\n").encode()
    assert stacks(db, content) == {**expected, ("node`main",): 50}
    assert reasons(db, content) == ["neither a frame nor a count: 'load at /shop.js line 5'"]


def test_a_count_as_narrow_as_a_pid(db):
    text = "".join(f"\n{'':14}shop`step_{count}\n{'':8}{count}\n" for count in (7, 12))
    assert stacks(db, text.encode(), strict=True) == {("shop`step_7",): 7, ("shop`step_12",): 12}


def user_stacks(**counts):
    return aggregation(["ustack"], [([f"shop`{name}"], count) for name, count in counts.items()])


FIRING = b"  1   4152                      :tick-1s \n"


@pytest.mark.parametrize(
    ("content", "warning"),
    [
        (user_stacks(a=1, b=5) + user_stacks(c=2, d=3), "another aggregation may start here"),
        (user_stacks(a=1, b=5) + user_stacks(b=1000, a=4000), "come again"),
        (FIRING + user_stacks(a=1, b=5) + FIRING + user_stacks(a=2, c=2, b=9), "come again"),
        (FIRING + user_stacks(a=1, b=5) + FIRING + user_stacks(a=2, b=4), None),
        (user_stacks(a=9, b=5, c=1), None),
    ],
)
def test_aggregations_that_may_not_add_up_are_a_problem(db, content, warning):
    assert [warning in reason for reason in reasons(db, content)] == ([True] if warning else [])


def test_aggregations_without_stacks_are_left_out(db):
    others = aggregation(["execname"], [("shop", 6)])[1:] + aggregation([], [(6,)])[1:]
    content = user_stacks(a=1, b=5) + others
    assert stacks(db, content) == {("shop`a",): 1, ("shop`b",): 5}
    assert [reason[:24] for reason in reasons(db, content)] == ["this belongs to no stack"] * 2


# ---- bpftrace


def printing(name="", **counts):
    entries = (f"@{name}[\n    {frame}+4\n]: {count}\n" for frame, count in counts.items())
    return "".join(entries).encode() + b"\n"


@pytest.mark.parametrize(
    ("content", "is_repeated"),
    [
        (printing(a=1, b=5) + printing(c=1, a=2, b=9), True),
        (printing(a=3) * 3, True),
        (printing(a=1, b=2)[:-1] + printing(a=2, c=5) + printing(b=2, a=3, c=8), True),
        (printing(a=1, b=5) + printing(a=2, b=4), False),
        (printing(a=1, b=5) + printing(a=2, c=7) + printing(a=1, b=7), False),
        (printing("reads", a=1, b=5) + printing("writes", a=1, b=5), False),
    ],
)
def test_a_map_that_was_not_cleared_is_a_problem(db, content, is_repeated):
    assert ["without clear()" in reason for reason in reasons(db, content)] == [True] * is_repeated


def test_the_time_of_each_printing_is_no_problem(db):
    content = b"09:00:01\n" + printing(a=2) + b"09:00:02\n" + printing(a=1)
    assert stacks(db, content, strict=True) == {("a",): 3}


@pytest.mark.parametrize(
    ("name", "unit"),
    [
        ("read_bytes", "bytes"),
        ("usecs", "microseconds"),
        ("wait_ns", "nanoseconds"),
        ("us", "count"),
    ],
)
def test_a_maps_name_can_give_its_unit(db, name, unit):
    query = "SELECT name, unit FROM flamegraph_metrics(?)"
    assert rows(db, query, printing(name, a=1)) == [(name, unit)]


@pytest.mark.parametrize("order", [1, -1])
def test_the_kernels_stack_is_innermost_in_either_order(db, order):
    keys = [
        "\n    vfs_read+18\n    entry_SYSCALL_64_after_hwframe+118\n",
        "\n    read+4\n    main+40\n",
    ]
    assert stacks(db, f"@[{', '.join(keys[::order])}]: 3\n".encode()) == {
        ("main", "read", "entry_SYSCALL_64_after_hwframe", "vfs_read"): 3
    }


def test_bpftraces_json(db):
    """The key of @bytes is escaped twice, as by bpftrace 0.23."""
    assert stacks(db, BPFTRACE_JSON, strict=True) == {
        ("idle",): 2,
        ("pack", "main", "read", "vfs_read"): 3,
    }
    query = """SELECT path, map_name, self_value FROM flamegraph(?, '{"metric": "bytes"}')"""
    assert rows(db, query, BPFTRACE_JSON)[-1] == ('["pack","7","grow"]', "/opt/pack", 4096)


def message(kind, data):
    return json.dumps({"type": kind, "data": data}).encode() + b"\n"


def test_long_keys_all_through_a_large_json_stay_whole(db):
    expected = {tuple(f"step_{n}_{depth}" for depth in range(40)): n for n in range(1, 3000)}
    keys = {"\n" + "".join(f"    {f}+4\n" for f in stack[::-1]): n for stack, n in expected.items()}
    assert stacks(db, message("map", {"@": keys}), strict=True) == expected


def test_what_else_bpftraces_json_holds_is_a_problem(db):
    content = BPFTRACE_JSON + b"".join(
        [
            message("map", {"@total": 9}),
            message("map", {"@start": {"41": 123456, "42": 123457}}),
            message("hist", {"@us": {"\n    read+4\n": [{"min": 1, "max": 1, "count": 7}]}}),
            message("stats", {"@size": {"\n    read+4\n": {"count": 2, "total": 6}}}),
            message("value", {"@no map": {"\n    read+4\n": 1}}),
            message("lost_events", {"events": 3}),
        ]
    )
    assert metrics(db, content) == {"samples": 5, "bytes": 4096}
    assert [reason[:25] for reason in reasons(db, content)] == [
        "the map @total has an ent",
        "the map @start has an ent",
        "the map @us has no single",
        "the map @size has no sing",
        "bpftrace says that it los",
    ]


# ---- bcc


def test_offcputime_without_a_title_is_still_time(db):
    stack = b"    bpf_prog_26ce0159c83ff26f_sched_switch\n    schedule\n    -     db (7)\n        1500\n"
    query = "SELECT name, unit FROM flamegraph_metrics(?)"
    assert rows(db, query, stack) == [("time", "microseconds")]
    assert rows(db, query, b"Sampling at 49 Hertz\n" + stack) == [("samples", "count")]


def test_libbpfs_wakeuptime_indents_with_tabs(db):
    text = b"Tracing blocked time (us) by kernel stack\n\n\ttarget:          db\n"
    text += b"\tffffffff813c4c34 try_to_wake_up+0x324\n\t          waker: swapper/1\n\t973548\n"
    assert stacks(db, text, strict=True) == {("swapper/1", "try_to_wake_up", "db"): 973548}
    assert metrics(db, text) == {"time": 973548}


def test_stackcounts_separator_is_no_frame_beside_an_empty_stack(db):
    text = b"Tracing 1 functions\n    --\n  calloc\n  main\n    5\n\n  submit_bio\n    --\n    2\n"
    assert stacks(db, text, strict=True) == {("main", "calloc"): 5, ("submit_bio",): 2}


# ---- All three

HISTOGRAM_BY_NUMBER = b"""\
                2
           value  ------------- Distribution ------------- count
               1 |@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@@ 1

"""


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (
            b"\n              shop`a+0x1\n\n           value  ------------- Distribution\n",
            "histogram",
        ),
        (HISTOGRAM_BY_NUMBER * 3, "line 2: this is a histogram"),
        ((FIRING + b"              shop`a+0x1\n\n") * 2, "line 2: no count follows"),
        (b"2\nshop`a+0x1\n5\nshop`b+0x1\n", "count comes before its stack"),
        (BPFTRACE_JSON[:-20], r"offset \d+: the JSON is cut off"),
        (BPFTRACE_JSON.replace(b"4096", b"%d" % 2**63), r"offset \d+: the count .* overflows"),
        (BPFTRACE_JSON.splitlines()[0], "printed no map"),
        (message("map", {"@n": 9}), "no stack can be read; the map @n"),
    ],
)
def test_refusals_name_their_cause(db, content, error):
    with pytest.raises(sqlite3.Error, match=error):
        stacks(db, content)
