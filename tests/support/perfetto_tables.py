"""Random tables in Perfetto's shape, and a naive experimental_flamegraph over them."""

import operator
import re

SCHEMA = """
CREATE TABLE stack_profile_mapping(id, name);
CREATE TABLE stack_profile_symbol(id, symbol_set_id, name, source_file, line_number);
CREATE TABLE stack_profile_frame(id, name, mapping, symbol_set_id, deobfuscated_name);
CREATE TABLE stack_profile_callsite(id, parent_id, frame_id);
CREATE TABLE thread(utid, upid);
CREATE TABLE perf_sample(ts, utid, callsite_id);
CREATE TABLE heap_profile_allocation(ts, upid, callsite_id, count, size);
"""
SMALL = (
    SCHEMA
    + """
INSERT INTO stack_profile_mapping VALUES (0, 'app');
INSERT INTO stack_profile_frame VALUES
  (0, 'main', 0, NULL, NULL), (1, 'parse', 0, NULL, NULL), (2, 'draw', 0, NULL, NULL);
INSERT INTO stack_profile_callsite VALUES (0, NULL, 0), (1, 0, 1), (2, 0, 2);
INSERT INTO thread VALUES (1, 1), (2, 2);
INSERT INTO perf_sample VALUES (10, 1, 1), (20, 1, 1), (30, 2, 2), (40, 2, 0), (50, 1, NULL);
INSERT INTO heap_profile_allocation VALUES (10, 1, 1, 2, 64), (20, 1, 1, -1, -32), (20, 2, 2, 0, 8);
"""
)
GRAPH = """
CREATE TABLE heap_graph_class(id, name, deobfuscated_name, kind);
INSERT INTO heap_graph_class VALUES (1, 'b', 'Cache', 'KIND_NORMAL'), (2, 'Zone', NULL, 'KIND_NORMAL'),
  (3, 'Weak', NULL, 'KIND_WEAK_REFERENCE'), (4, 'Bitmap', NULL, 'KIND_NORMAL');
CREATE TABLE heap_graph_object(id, upid, graph_sample_ts, type_id, self_size, native_size, root_type);
INSERT INTO heap_graph_object VALUES
  (1, 7, 100, 1, 10, 0, 'ROOT_JNI'), (2, 7, 100, 2, 20, 0, 'ROOT_JNI'), (3, 7, 100, 3, 4, 0, NULL),
  (4, 7, 100, 4, 8, 1000, NULL), (5, 7, 100, 4, 99, 0, NULL), (6, 8, 200, 2, 5, 0, 'ROOT_VM');
CREATE TABLE heap_graph_reference(owner_id, owned_id, field_name);
INSERT INTO heap_graph_reference VALUES (1, 4, 'f'), (2, 4, 'f'), (1, 3, 'f'), (1, NULL, 'f'),
  (3, 5, 'java.lang.ref.Reference.referent');
"""
NAMES = ["main", "Parse", "parse", "draw", "größe", None]
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "=": operator.eq,
    ">=": operator.ge,
    ">": operator.gt,
}


def random_tables(rng):
    """Rows by table, shuffled, with gaps in the ids and parents above their children."""
    symbols, frames, callsites = [], [], []
    for frame in rng.sample(range(40), 8):
        symbol_set = len(symbols) if rng.random() < 0.4 else None
        for _ in range(rng.randint(1, 3) if symbol_set is not None else 0):
            place = rng.choice(["a.c", "b.c"]), rng.randrange(9)
            symbols.append((len(symbols), symbol_set, rng.choice(NAMES), *place))
        plain = rng.choice([None, None, "plain"])
        frames.append((frame, rng.choice(NAMES), rng.choice([3, 7]), symbol_set, plain))
    for callsite in rng.sample(range(-5, 90), rng.randint(1, 30)):
        parent = rng.choice([None, *(row[0] for row in callsites)])
        callsites.append((callsite, parent, rng.choice(frames)[0]))
    ids = [row[0] for row in callsites]
    signs = [rng.choice([1, 1, -1]) for _ in range(25)]
    tables = {
        "stack_profile_mapping": [(3, "app"), (7, "libc")],
        "stack_profile_symbol": symbols,
        "stack_profile_frame": frames,
        "stack_profile_callsite": callsites,
        "thread": [(1, 1), (2, 1), (3, 2), (4, 3), (5, None)],
        "perf_sample": [
            (rng.randrange(50), rng.randint(1, 5), rng.choice([None, *ids])) for _ in range(40)
        ],
        "heap_profile_allocation": [
            (rng.randrange(50), rng.randint(1, 3), rng.choice(ids), s * rng.randrange(3), s * 16)
            for s in signs
        ],
    }
    for rows in tables.values():
        rng.shuffle(rows)
    return tables


def store(db, tables):
    db.executescript(SCHEMA)
    for table, rows in tables.items():
        for row in rows:
            db.execute(f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row)


def merged_nodes(tables):
    """{path: (source_file, line_number)} in order of creation, and each callsite's path."""
    mappings = dict(tables["stack_profile_mapping"])
    frames = {row[0]: row[1:] for row in tables["stack_profile_frame"]}
    callsites = {row[0]: row[1:] for row in tables["stack_profile_callsite"]}
    symbols = sorted(tables["stack_profile_symbol"], reverse=True)
    nodes = {}

    def visit(callsite):
        parent, frame = callsites[callsite]
        path = () if parent is None else visit(parent)
        name, mapping, symbol_set, plain = frames[frame]
        functions = [row[2:] for row in symbols if row[1] == symbol_set]
        for function, *place in functions or [(plain or name, None, None)]:
            path = (*path, (function, mappings[mapping]))
            nodes.setdefault(path, place)
        return path

    return nodes, {callsite: visit(callsite) for callsite in sorted(callsites)}


def naive_rows(tables, kind, ts, constraint, upids, focus):
    """The columns from `id` to `line_number`, less those that repeat arguments."""
    nodes, path_of = merged_nodes(tables)
    terms = [(sign, int(bound)) for sign, bound in re.findall(r"([<=>]+)(\d+)", constraint or "")]
    if kind == "perf":
        process_of = dict(tables["thread"])
        samples = [
            (when, path_of[callsite], (1, 1, 0, 0))
            for when, utid, callsite in tables["perf_sample"]
            if callsite is not None
            and (upids is None or process_of[utid] in upids)
            and all(COMPARISONS[sign](when, bound) for sign, bound in terms)
        ]
        ts = terms[0][1] + {">": 1, "<": -1}.get(terms[0][0], 0) if terms else 0
    else:
        samples = [
            (when, path_of[callsite], (count, size, max(count, 0), max(size, 0)))
            for when, upid, callsite, count, size in tables["heap_profile_allocation"]
            if (upids is None or upid in upids) and (ts is None or when <= ts)
        ]
    kept = list(nodes) if samples else []
    if focus:
        needle = focus.encode().lower()
        hits = [p for p in kept if any(needle in (n or "").encode().lower() for n, _ in p)]
        kept = [p for p in kept if any(hit[: len(p)] == p for hit in hits)]
    rows = []
    for path in kept:
        own = [s for s in samples if s[1] == path]
        below = [s for s in samples if s[1][: len(path)] == path and s[1] in kept]
        sums = [sum(s[2][i] for s in group) for i in range(4) for group in (own, below)]
        when = max((s[0] for s in own), default=ts) if kind == "perf" else ts
        parent = kept.index(path[:-1]) if len(path) > 1 else None
        rows.append((len(rows), when, len(path) - 1, *path[-1], *sums, parent, *nodes[path]))
    return rows
