"""In a Perfetto trace each use of a pid, on each machine, is a process."""

import json
import random
from collections import Counter

import pytest
from perfetto_traces import (
    BOOTTIME,
    FTRACE,
    MACHINE,
    MONOTONIC,
    PROCESS_TREE,
    SNAPSHOT,
    TIMESTAMP,
    TRACK,
    clock_sync,
    dump,
    freed_task,
    new_task,
    process,
    sample,
    snapshot,
    start,
    totals,
    trace,
)
from support import import_profile, rows, scalar, stacks
from wire import packed

WITHOUT_TIMES = '{"forget": ["times"]}'


def owners(db, source, columns="process"):
    return rows(db, f"SELECT {columns} FROM flamegraph_samples(?) ORDER BY ts", source)


@pytest.mark.parametrize("seed", range(10))
def test_samples_find_their_process_in_any_order_of_packets(db, seed):
    rng = random.Random(seed)
    names, packets, expected = {}, [], Counter()
    for ts in range(1, 200):
        pid = rng.randrange(10, 13)
        if pid not in names or rng.random() < 0.2:
            names[pid] = f"since {ts}"
            packets.append(new_task(ts, pid, names[pid]))
        packets.append(sample(ts=ts, pid=pid, tid=pid + rng.choice([0, 10]), cpu=ts % 3))
        expected[names[pid], "a"] += 1
    in_order = trace(start("a"), *packets)
    ftrace_first = trace(start("a"), *sorted(packets, key=lambda packet: FTRACE not in packet))
    rng.shuffle(packets)
    for content in in_order, ftrace_first, trace(start("a"), *packets):
        assert stacks(db, content, group_by=["process"], strict=True) == expected
    for content in in_order, ftrace_first:
        summed = scalar(db, "SELECT flamegraph_open(?, ?)", content, WITHOUT_TIMES)
        assert stacks(db, summed, group_by=["process"]) == expected


def test_without_times_a_late_word_of_reuse_is_a_problem(db):
    samples = [start("a"), sample(ts=10), sample(ts=30)]
    query = "SELECT reason FROM flamegraph_problems(flamegraph_open(?, ?))"
    [(reason,)] = rows(db, query, trace(*samples, new_task(20, 10, "b")), WITHOUT_TIMES)
    assert "was used again" in reason
    assert rows(db, query, trace(*samples, new_task(5, 10, "b")), WITHOUT_TIMES) == []


def test_an_ended_process_gives_up_its_pid(db):
    content = trace(
        start("a"),
        *(sample(ts=ts) for ts in (10, 30)),
        process(40, "second"),
        process(1, "first"),
        freed_task(20, 10),
    )
    assert owners(db, content) == [("first",), ("second",)]


def test_namesakes_stay_two_processes_when_copied(db):
    content = trace(
        start("a"), new_task(1, 10, "cc"), sample(ts=2), new_task(3, 10, "cc"), sample(ts=4)
    )
    query = "SELECT flamegraph_pack(?, json_object('forget', json_array('addresses')))"
    for source in content, import_profile(db, content):
        found = owners(db, scalar(db, query, source), "upid, pid, process")
        assert found == [(2, 10, "cc"), (3, 10, "cc")]


def test_a_tid_that_is_used_again_within_a_process(db):
    compact = {1: packed([25, 10]), 5: ["late", "latest"], 3: packed([11, 11]), 6: packed([0, 1])}
    content = trace(
        start("a"),
        process(1, "app"),
        *(sample(ts=ts) for ts in (10, 30)),
        {FTRACE: {4: compact}},
        {FTRACE: {2: {1: 5, 4: {5: "early", 6: 11}}}},
        new_task(20, 11, "app"),
    )
    assert owners(db, content, "upid, process, thread") == [
        (2, "app", "early"),
        (2, "app", "latest"),
    ]


def test_ftrace_is_brought_to_the_primary_clock(db):
    clocks = snapshot({MONOTONIC: 0, BOOTTIME: 1000})
    clocks[SNAPSHOT][2] = MONOTONIC
    samples = [sample(ts=ts, clock=MONOTONIC) for ts in (10, 30)]
    content = trace(clocks, start("a"), *samples, new_task(1020, 10, "second"))
    assert owners(db, content) == [(None,), ("second",)]


def test_a_second_track_for_a_pid_is_another_process(db):
    def track(ts, uuid, name):
        return {TIMESTAMP: ts, TRACK: {1: uuid, 3: {1: 10, 6: name}}}

    tracks = [track(1, 7, "first"), track(15, 7, "first"), track(20, 8, "second")]
    content = trace(start("a"), *tracks, *(sample(ts=ts) for ts in (10, 17, 30)))
    assert owners(db, content, "upid, process") == [(2, "first"), (2, "first"), (3, "second")]


def test_a_heaps_last_dump_may_come_after_its_process_has_gone(db):
    dumps = [dump(10, totals(1, 64, 1)), dump(30, totals(1, 96, 2))]
    content = trace(start("a"), process(1, "app"), freed_task(20, 10), *dumps)
    assert stacks(db, content, group_by=["process"]) == {("app", "a"): 96}


def test_each_machine_has_its_own_pids_and_sequences(db):
    guest = [start("g"), process(1, "guest"), sample(ts=20), new_task(25, 10, "guest's next")]
    content = trace(
        start("h"),
        process(1, "host"),
        *({**packet, MACHINE: 7} for packet in guest),
        sample(ts=30),
    )
    assert stacks(db, content, group_by=["process"]) == {("guest", "g"): 1, ("host", "h"): 1}
    assert owners(db, content, "labels") == [('{"machine":"7"}',), ("{}",)]
    written = json.loads(scalar(db, "SELECT flamegraph_speedscope(?)", content))
    assert len(written["profiles"]) == 2


@pytest.mark.parametrize("position", [0, 3])
def test_another_machines_times_are_brought_to_the_recording_ones(db, position):
    guest = [start("g"), sample(ts=2500), new_task(2400, 10, "guest")]
    guest.insert(position, clock_sync((1000, 5010), (1020, 5030), (10**11, 10**11)))
    content = trace(start("h"), sample(ts=6000), *({**packet, MACHINE: 7} for packet in guest))
    assert owners(db, content, "ts, process") == [(6000, None), (6500, "guest")]


def test_a_kernel_worker_is_not_named_after_its_last_queue(db):
    tree = {1: {1: 10, 2: 2, 3: "kworker/45:2-mm_percpu_wq", 9: 1}}
    import_profile(db, trace(start("a"), {PROCESS_TREE: tree}, sample(tid=10)))
    query = "SELECT p.name, cmdline, t.name FROM process p JOIN thread t USING (upid)"
    assert rows(db, query) == [("kworker/45:2",) * 3]
