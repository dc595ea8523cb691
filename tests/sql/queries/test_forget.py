"""The option `forget`."""

import json
import random
import sqlite3
from collections import Counter

import pytest
from random_profiles import MAKERS, naive_top, perf_script, samples_of, summed, top_of
from small_profiles import INPUTS
from support import import_profile, metrics, open_profile, pack, rows, scalar

WORDS = ["times", "cpus", "threads", "labels", "addresses", "lines"]


def forgetting(samples, words):
    def frame(name, library, file, line, address):
        line = None if "lines" in words else line
        return name, library, file, line, 0 if "addresses" in words else address

    blanks = {
        "times": {"ts": None},
        "cpus": {"cpu": None},
        "threads": {"pid": None, "tid": None},
        "labels": {"labels": ()},
    }
    blank = {field: value for word in words for field, value in blanks.get(word, {}).items()}
    return [s._replace(**blank, stack=tuple(frame(*it) for it in s.stack)) for s in samples]


def choices(rng):
    return [*([word] for word in WORDS), WORDS, *(rng.sample(WORDS, n) for n in (2, 2, 3, 4))]


def nonzero(sums):
    return {key: value for key, value in sums.items() if value}


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("seed", range(5))
def test_samples_that_become_equal_are_added_up(db, make, seed):
    rng = random.Random(seed)
    content, samples = make(rng)
    import_profile(db, content)
    for words in choices(rng):
        expected = summed(forgetting(samples, words))
        results = [open_profile(db, content, forget=words), pack(db, "p", forget=words)]
        for packed in results:
            found = samples_of(db, packed)
            assert (summed(found), len(found)) == (expected, len(expected)), words
            assert metrics(db, packed) == metrics(db, "p")
            assert top_of(db, packed) == naive_top(samples)
            import_profile(db, packed, "again", replace=True)
            assert metrics(db, "again") == metrics(db, "p")
        assert results[0] == results[1], words
        assert pack(db, results[0], forget=words) == results[0], words


@pytest.mark.parametrize("make", MAKERS)
@pytest.mark.parametrize("seed", range(3))
def test_read_and_merge_forget_too(db, make, seed):
    rng = random.Random(seed)
    content, samples = make(rng)
    import_profile(db, content)
    merge = "SELECT flamegraph_merge(column1, NULL, ?2) FROM (VALUES (?1), ('p'), (flamegraph_open(?1)))"
    for words in choices(rng):
        options = json.dumps({"forget": words})
        left = forgetting(samples, [*words, "times", "cpus"])
        read = scalar(db, "SELECT flamegraph_read(?, ?)", content, options)
        assert nonzero(summed(samples_of(db, read))) == nonzero(summed(left)), words
        assert metrics(db, read) == metrics(db, "p")
        merged = scalar(db, merge, content, options)
        assert nonzero(summed(samples_of(db, merged))) == nonzero(summed(left * 3)), words


@pytest.mark.parametrize("name", INPUTS)
def test_no_format_loses_weight_or_gains_problems(db, name):
    whole = open_profile(db, INPUTS[name])
    small = open_profile(db, INPUTS[name], forget=WORDS)
    for query in "SELECT * FROM flamegraph_metrics(?)", "SELECT * FROM flamegraph_problems(?)":
        assert rows(db, query, small) == rows(db, query, whole)
    assert top_of(db, small) == top_of(db, whole)


def test_what_is_forgotten_can_still_select(db):
    content, samples = perf_script(random.Random(1))
    part = [s for s in samples if s.ts >= 1_000_020_000 and s.cpu == 1 and s.tid != 10]
    options = {"ts_start": 1_000_020_000, "cpu": 1, "tid": [11, 20], "forget": WORDS}
    for packed in open_profile(db, content, **options), pack(db, content, **options):
        assert Counter(summed(samples_of(db, packed))) == Counter(summed(forgetting(part, WORDS)))
    assert part
    labelled = open_profile(db, INPUTS["pprof"], labels={"user": "ann"}, forget=WORDS)
    assert metrics(db, labelled) == {"samples": 3, "cpu": 30}


@pytest.mark.parametrize(
    ("word", "selection"),
    [
        ("times", {"ts_start": 1}),
        ("cpus", {"cpu": 1}),
        ("threads", {"tid": 10}),
        ("threads", {"process": "app"}),
        ("labels", {"labels": {"heap": "."}}),
    ],
)
def test_selecting_by_it_later_is_an_error(db, word, selection):
    packed = open_profile(db, INPUTS["perfetto"], forget=[word])
    with pytest.raises(sqlite3.Error, match="needs .*has none|no .*label"):
        metrics(db, packed, **selection)


def test_bad_uses_are_named(db):
    with pytest.raises(sqlite3.Error, match="'forget': unknown value 'time'; use one of times, "):
        pack(db, b"a 1", forget=["time"])
    with pytest.raises(sqlite3.Error, match="^flamegraph_import: option 'forget' does not apply"):
        import_profile(db, b"a 1", forget=["times"])
    assert pack(db, INPUTS["pprof"], forget=[]) == pack(db, INPUTS["pprof"])
