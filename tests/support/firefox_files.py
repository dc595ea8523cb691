"""One small profile in each of the Firefox Profiler's layouts."""

import json

CATEGORIES = [{"name": "Other", "color": "grey"}, {"name": "JavaScript", "color": "yellow"}]
LIBRARY = {"name": "libui.so", "path": "/lib/libui.so", "codeId": "AB" * 20}


def encode(document, **arguments):
    return json.dumps(document, **arguments).encode()


def table(names, rows):
    return {"schema": {name: at for at, name in enumerate(names.split())}, "data": rows}


def gecko_thread(locations, stacks, samples, **members):
    """Stacks are [prefix, frame], and samples [stack, time]."""
    return {
        "name": "Main",
        "pid": 7,
        "tid": 8,
        "samples": table("stack time eventDelay threadCPUDelta", samples),
        "stackTable": table("prefix frame", stacks),
        "frameTable": table(
            "location relevantForJS line column category", [[at] for at in range(len(locations))]
        ),
        "stringTable": locations,
        **members,
    }


def gecko_of(*threads, start=1000, **members):
    meta = {"version": 36, "startTime": start, "categories": CATEGORIES}
    return {"meta": meta, "libs": [], "threads": list(threads), "processes": [], **members}


def gecko():
    thread = gecko_thread(
        ["main (in /lib/libui.so) + 12", "draw (app.js:3:9)[0]"],
        [[None, 0], [0, 1]],
        [[1, 1.5, 0], [None, 2], [0, 2.5], [1, 4], [1, 4]],
        processName="app",
    )
    thread["frameTable"]["data"][1] = [1, False, 5, 2, 1]
    return gecko_of(thread)


def processed(version=70):
    """The same as gecko(), in the layout of that version."""
    samples = {"stack": [1, None, 0, 1], "weight": [1, 1, 1, 2], "weightType": "samples"}
    samples |= {"timeDeltas": [1.5, 0.5, 0.5, 1.5]} if version >= 50 else {"time": [1.5, 2, 2.5, 4]}
    thread = {"name": "Main", "processName": "app", "pid": "7", "tid": 8, "samples": samples}
    frames = {"func": [0, 1], "address": [16, -1], "category": [None, 1]}
    frames |= {"line": [None, 5], "column": [None, 2]}
    functions = {"name": [0, 1], "resource": [0, -1]}
    functions |= {"lineNumber": [None, 3], "columnNumber": [None, 9]}
    functions |= {"source": [None, 0]} if version >= 58 else {"fileName": [None, 2]}
    resources = {"name": [3]}
    frames |= {"lib": [0, -1]} if version >= 70 else {}
    resources |= {} if version >= 70 else {"lib": [0]}
    parents = {"prefixOffset": [0, 1]} if version >= 66 else {"prefix": [None, 0]}
    meta = {"version": 24, "preprocessedProfileVersion": version, "categories": CATEGORIES}
    shared = {"sources": {"filename": [2]}} if version >= 58 else {}
    document = {"meta": meta, "threads": [thread], "shared": shared}
    (document if version >= 41 else thread)["libs"] = [dict(LIBRARY)]
    (shared if version >= 56 else thread)["stringArray"] = ["main", "draw", "app.js", "libui.so"]
    (shared if version >= 60 else thread).update(
        stackTable={"frame": [0, 1], **parents},
        frameTable=frames,
        funcTable=functions,
        resourceTable=resources,
    )
    return document


def everything():
    """With an address to symbolize, an inlined function, allocations and CPU time."""
    document = processed()
    shared, [thread] = document["shared"], document["threads"]
    document["meta"]["sampleUnits"] = {"threadCPUDelta": "µs"}
    shared["stringArray"] += ["0x20"]
    shared["funcTable"]["name"] += [4]
    shared["frameTable"] |= {"func": [0, 1, 2], "address": [16, 16, 32], "lib": [0, 0, 0]}
    shared["frameTable"]["inlineDepth"] = [0, 1, 0]
    shared["stackTable"] = {"frame": [0, 1, 2], "prefixOffset": [0, 1, 1]}
    thread["samples"] |= {"stack": [1, None, 0, 2], "threadCPUDelta": [3, 4, None, 5]}
    thread["jsAllocations"] = {"stack": [2], "time": [3], "weight": [64], "weightType": "bytes"}
    return document
