"""Builds profiles in the JSON formats, and says what they hold."""

import json
from collections import Counter

NAMES = ["main", "run", "a;b", 'q"\\', "line\nbreak", "naïve", "😀", "<b>", "(root)"]


def encode(document, **arguments):
    return json.dumps(document, **arguments).encode()


def node(id_, name, url="", line=-1, column=-1, **members):
    frame = {"functionName": name, "scriptId": "0", "url": url, "lineNumber": line}
    return {"id": id_, "callFrame": {**frame, "columnNumber": column}, **members}


def cpuprofile(**members):
    """main runs for 20 µs, then work for 30, then main for the last sample."""
    nodes = [
        node(1, "(root)", children=[2]),
        node(2, "main", "app.js", 0, children=[3]),
        node(3, "work", "lib.js", 9),
    ]
    times = {"startTime": 1000, "endTime": 2000, "timeDeltas": [10, 20, 30]}
    return {"nodes": nodes, "samples": [2, 3, 2], **times, **members}


def event(name, ts, data, id_="0x1", pid=7, tid=8, ph="P"):
    header = {"name": name, "ph": ph, "cat": "v8", "id": id_, "pid": pid, "tid": tid, "ts": ts}
    return {**header, "args": {"data": data}}


def chunk(ts, nodes, samples, deltas, **header):
    data = {"cpuProfile": {"nodes": nodes, "samples": samples}, "timeDeltas": deltas}
    return event("ProfileChunk", ts, data, **header)


def profiler(id_, start, nodes, samples, deltas, source=None, **header):
    """The events of one whole profile."""
    opening = event("Profile", start, {"startTime": start, "source": source}, id_, **header)
    return [opening, chunk(start + sum(deltas), nodes, samples, deltas, id_=id_, **header)]


def span(name, ts, dur=None, ph="X", **members):
    return {"name": name, "ph": ph, "pid": 1, "tid": 1, "ts": ts, "dur": dur, **members}


def speedscope(*profiles, frames="abc"):
    return {"profiles": profiles, "shared": {"frames": [{"name": name} for name in frames]}}


def sampled(samples, weights, unit="none", name=""):
    return {"type": "sampled", "name": name, "unit": unit, "samples": samples, "weights": weights}


def evented(*events, unit="none", **members):
    events = [{"type": kind, "frame": frame, "at": at} for kind, frame, at in events]
    return {"type": "evented", "name": "", "unit": unit, "events": events, **members}


def shuffled(value, rng):
    """The same document with the keys of each object in a random order."""
    if isinstance(value, dict):
        return {key: shuffled(value[key], rng) for key in rng.sample(list(value), len(value))}
    return [shuffled(item, rng) for item in value] if isinstance(value, list | tuple) else value


def random_samples(rng):
    """(microseconds, stack) in order of recording, which is not quite that of time."""
    times = rng.sample(range(10**6, 10**6 + 5000), rng.randint(2, 250))
    times.sort(key=lambda ts: ts + rng.randint(0, 60))
    pool = [tuple(rng.choices(NAMES, k=rng.randint(1, 7))) for _ in range(rng.randint(1, 12))]
    return [(ts, ("top", *rng.choice(pool))) for ts in times]


def wall_by_stack(samples):
    ordered = sorted(samples)
    wall = Counter()
    for (ts, stack), (later, _) in zip(ordered, ordered[1:], strict=False):
        wall[stack] += (later - ts) * 1000
    return wall


def as_cpuprofile(samples, rng, **members):
    """Nodes have arbitrary ids, come in any order, and name their parent or their children."""
    paths = sorted({stack[:depth] for _, stack in samples for depth in range(len(stack) + 1)})
    ids = dict(zip(paths, rng.sample(range(10**6), len(paths)), strict=True))
    nodes = {
        path: node(ids[path], path[-1], "app.js", NAMES.count(path[-1]) + len(path[-1]))
        for path in paths[1:]
    }
    nodes[()] = node(ids[()], "(root)")
    for path in paths[1:]:
        if rng.random() < 0.5:
            nodes[path]["parent"] = ids[path[:-1]]
        else:
            nodes[path[:-1]].setdefault("children", []).append(ids[path])
    times = [10**6] + [ts for ts, _ in samples]
    return {
        "nodes": rng.sample(list(nodes.values()), len(nodes)),
        "startTime": times[0],
        "samples": [ids[stack] for _, stack in samples],
        "timeDeltas": [later - ts for ts, later in zip(times, times[1:], strict=False)],
        **members,
    }
