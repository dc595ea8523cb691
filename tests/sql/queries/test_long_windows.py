"""Long windows of a cached profile, which are answered from sums over blocks of its samples."""

import random
from collections import Counter
from contextlib import closing

import pytest
from support import connect, import_profile, open_profile, rows

COUNT = 100_000  # six blocks, the last of them longer
STACKS = [("main",), ("main", "a"), ("main", "a", "b"), ("main", "b"), ("idle",)]


@pytest.fixture(scope="module")
def recording():
    """A connection with the import, its packed form, and (ts, pid, stack, period) of each sample."""
    rng, ts, samples = random.Random(1), 10**9, []
    for i in range(COUNT):
        ts += 1000 * rng.randrange(3)
        stack = rng.choice(STACKS[: 2 + i * 4 // COUNT])
        samples.append((ts, rng.choice([10, 20]), stack, rng.randint(1, 10**6)))
    frames = {it: "".join(f"\t1 {name} (app)\n" for name in reversed(it)) for it in STACKS}
    text = "".join(
        f"app {pid}/{pid} {ts / 1e9:.6f}: {period} cycles:\n{frames[stack]}\n"
        for ts, pid, stack, period in samples
    )
    with closing(connect()) as db:
        import_profile(db, text.encode())
        yield db, open_profile(db, text.encode()), samples


def windows(samples, seed):
    """The whole thrice, and then long ones whose ends are anywhere, and near blocks' borders."""
    rng = random.Random(seed)
    border = 16384 + 8 * len(STACKS)
    places = [(0, COUNT - 1)] * 3 + [(border, 4 * border), (border - 1, 5 * border + 1)]
    places += [(rng.randrange(30_000), rng.randrange(70_000, COUNT)) for _ in range(4)]
    for i, (first, last) in enumerate(places):
        start, end, pids = (
            samples[first][0],
            samples[last][0] + 1,
            [[10, 20], [10, 20], [20]][i % 3],
        )
        yield start, end, pids, [s for s in samples if start <= s[0] < end and s[1] in pids]


@pytest.mark.parametrize("is_packed", [False, True], ids=["import", "packed"])
def test_top(recording, is_packed):
    db, packed, samples = recording
    query = """SELECT name, self_value, cumulative_value, self_samples FROM flamegraph_top(
                 ?, json_object('ts_start', ?, 'ts_end', ?, 'pid', json(?)))"""
    for start, end, pids, taken in windows(samples, 1):
        periods, counts = Counter(), Counter()
        for _ts, _pid, stack, period in taken:
            periods[stack] += period
            counts[stack] += 1
        expected = {
            (
                name,
                sum(periods[it] for it in STACKS if it[-1] == name),
                sum(periods[it] for it in STACKS if name in it),
                sum(counts[it] for it in STACKS if it[-1] == name),
            )
            for stack in counts
            for name in stack
        }
        assert set(rows(db, query, packed if is_packed else "p", start, end, str(pids))) == expected


@pytest.mark.parametrize("is_packed", [False, True], ids=["tables", "packed"])
def test_experimental_flamegraph(recording, is_packed):
    db, packed, samples = recording
    upid_of = dict(rows(db, "SELECT pid, upid FROM process"))
    query = f"""SELECT id, parent_id, name, count, cumulative_count, ts FROM
                experimental_flamegraph('perf', NULL, ?, NULL, ?, NULL{", ?" * is_packed})"""
    for start, end, pids, taken in windows(samples, 2):
        counts, latest = Counter(s[2] for s in taken), {s[2]: s[0] for s in taken}
        upids = ",".join(str(upid_of[pid]) for pid in pids)
        paths = {None: ()}
        for id_, parent, name, *found in rows(
            db, query, f">={start},<{end}", upids, *[packed] * is_packed
        ):
            path = paths[id_] = (*paths[parent], name)
            below = sum(counts[it] for it in STACKS if it[: len(path)] == path)
            assert found == [counts[path], below, latest.get(path, start)]
        assert set(paths.values()) == {(), *STACKS}
