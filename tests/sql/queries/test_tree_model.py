"""flamegraph_tree against a model that works on whole paths."""

import json
import random
import re
from collections import deque

import pytest
from support import rows

COLUMNS = ("id", "parent_id", "name", "value", "lib", "bytes", "cost")
FURTHER = COLUMNS[4:]
NAMES = ("main", "run", "Run", "malloc", "free", None)
PATTERNS = ("^run$", "(?i)run", "ma", "free", "libc", "^64$", r"0\.5", "absent", "")


def parents_first(source):
    by_id, placed = {row["id"]: row for row in source}, {}
    for row in source:
        waiting = []
        while row and row["id"] not in placed:
            waiting.append(row)
            row = by_id.get(row["parent_id"])
        placed.update((ancestor["id"], ancestor) for ancestor in reversed(waiting))
    return list(placed.values())


def aggregate(mode, values):
    values = [value for value in values if value is not None]
    if not values:
        return None
    if mode == "sum":
        return sum(values)
    if mode == "concat_with_comma":
        return ",".join(map(str, values))
    distinct = len(set(values))
    return str(values[0]) if distinct == 1 else f"{values[0]} and {distinct} others"


class Node:
    def __init__(self, row, depth, width):
        self.row, self.depth = row, depth
        self.own, self.cumulative = [0] * width, [0] * width
        self.children, self.members = {}, []


def add(sums, terms):
    sums[:] = [a + b for a, b in zip(sums, terms)]


class Model:
    def __init__(self, source, options):
        self.options, self.values = options, options.get("values", ["value"])
        self.identity = ["name", *options.get("grouping", [])]
        self.total = sum(row[self.values[0]] or 0 for row in source)
        self.paths, self.folded = {None: []}, {}
        for row in parents_first(source):
            path = self.paths[row["parent_id"]]
            if not any(self.matches(pattern, row) for pattern in options.get("hide_frame", [])):
                path = [*path, row]
            self.paths[row["id"]] = path
            if path:
                self.folded.setdefault(path[-1]["id"], []).append(row)
        self.halves = {1: Node(None, 0, 0), -1: Node(None, 0, 0)}
        self.merge(options.get("view", "top_down"))

    def matches(self, pattern, row):
        values = [row[column] for column in self.identity if row[column] is not None]
        texts = [f"{value:.15g}" if isinstance(value, float) else str(value) for value in values]
        return any(re.search(pattern, text) for text in texts)

    def counts(self, path):
        def on_stack(pattern):
            return any(self.matches(pattern, row) for row in path)

        shown = all(map(on_stack, self.options.get("show_stack", [])))
        return shown and not any(map(on_stack, self.options.get("hide_stack", [])))

    def own(self, kept):
        counts = self.counts(self.paths[kept])
        return [sum(counts * (row[c] or 0) for row in self.folded[kept]) for c in self.values]

    def insert(self, direction, path, weight):
        node, nodes = self.halves[direction], []
        for row in path:
            frame = tuple(row[column] for column in self.identity)
            if frame not in node.children:
                node.children[frame] = Node(row, node.depth + direction, len(weight))
            node = node.children[frame]
            add(node.cumulative, weight)
            nodes.append(node)
        add(nodes[0 if direction < 0 else -1].own, weight)
        return nodes

    def merge(self, view):
        anchors = {}
        for kept in self.folded:
            path, own = self.paths[kept], self.own(kept)
            if view == "bottom_up":
                if any(own):
                    anchors[kept] = own
                continue
            start = 0
            if view != "top_down":
                found = (
                    i
                    for i in range(len(path))[::-1]
                    if self.matches(self.options["pattern"], path[i])
                )
                if (start := next(found, None)) is None:
                    continue
            if view == "pivot":
                add(anchors.setdefault(path[start]["id"], [0] * len(own)), own)
            node = self.insert(1, path[start:], own)[-1]
            if self.counts(path):
                node.members += self.folded[kept]
        for kept, weight in anchors.items():
            path, counts = self.paths[kept][::-1], self.counts(self.paths[kept])
            for node, row in zip(self.insert(-1, path, weight), path):
                node.members += self.folded[row["id"]] if counts else []

    def packed(self, node, x):
        for child in sorted(node.children.values(), key=lambda child: -child.cumulative[0]):
            wide = child.cumulative[0] >= self.total * self.options.get("min_pct", 0) / 100
            shallow = abs(child.depth) <= self.options.get("max_depth", abs(child.depth))
            if any(child.cumulative) and wide and shallow:
                yield child, x
            x += child.cumulative[0]

    def further(self, node):
        for column in FURTHER:
            mode = self.options.get("aggregates", {}).get(column)
            if mode:
                yield aggregate(mode, [row[column] for row in node.members])
            else:
                yield node.row[column] if column in self.identity else None
        for column in ("bytes", "cost"):
            for sums in (node.own, node.cumulative):
                yield sums[self.values.index(column)] if column in self.values else None

    def rows(self):
        roots = [root for half in self.halves.values() for root in self.packed(half, 0)]
        queue = deque((*root, None) for root in sorted(roots, key=lambda root: root[1]))
        result = []
        while queue:
            node, x, parent = queue.popleft()
            queue.extend((*child, len(result)) for child in self.packed(node, x))
            width, above = node.cumulative[0], None if parent is None else result[parent][5]
            head = len(result), parent, node.depth, node.row["name"], node.own[0], width, above
            result.append((*head, x, x + width, *self.further(node)))
        return result


def random_source(rng, count):
    ids = rng.sample(range(-count, 9 * count), count)
    source = []
    for i, row_id in enumerate(ids):
        parent = rng.choice(ids[max(0, i - 4) : i]) if i and rng.random() > 0.1 else None
        further = ["app", "libc", None], [0, 0, 64, 4096, None], [0.0, 0.5, 2.0, None]
        choices = map(rng.choice, (NAMES, [0, 0, 1, 1, 2, 1 << 40, None], *further))
        source.append(dict(zip(COLUMNS, (row_id, parent, *choices))))
    if rng.random() < 0.3:
        rng.shuffle(source)
    return source


def random_options(rng):
    options = {"view": rng.choice(["top_down", "bottom_up", "pivot", "from_frame"])}
    if options["view"] in ("pivot", "from_frame"):
        options["pattern"] = rng.choice(PATTERNS)
    optional = {
        "show_stack": rng.sample(PATTERNS, rng.randint(1, 2)),
        "hide_stack": rng.sample(PATTERNS[:-1], 1),
        "hide_frame": rng.sample(PATTERNS[:-1], rng.randint(1, 2)),
        "values": rng.sample(["value", "bytes", "cost"], rng.randint(1, 3)),
        "grouping": rng.sample(FURTHER, rng.randint(1, 2)),
        "min_pct": rng.choice([1, 25]),
        "max_depth": rng.randint(1, 4),
    }
    options.update({key: value for key, value in optional.items() if rng.random() < 0.3})
    if rng.random() < 0.4:
        modes = ["concat_with_comma", "one_or_summary", "sum"]
        free = [column for column in FURTHER if column not in options.get("grouping", [])]
        options["aggregates"] = {c: rng.choice(modes[: 2 if c == "lib" else 3]) for c in free}
    return options


def create(db, source):
    db.execute("CREATE TABLE s(id, parent_id, name, value, lib TEXT, bytes, cost)")
    db.executemany("INSERT INTO s VALUES (?,?,?,?,?,?,?)", [tuple(r.values()) for r in source])
    db.execute("CREATE VIRTUAL TABLE t USING flamegraph_tree(s)")


@pytest.mark.parametrize("seed", range(60))
def test_random_trees_and_options(db, seed):
    rng = random.Random(seed)
    source = random_source(rng, rng.choice([1, 8, 40, 90]))
    create(db, source)
    for _ in range(25):
        options = random_options(rng)
        expected = Model(source, options).rows()
        assert rows(db, "SELECT * FROM t(?)", json.dumps(options)) == expected, options


@pytest.mark.parametrize("seed", range(4))
def test_long_paths_that_repeat_themselves(db, seed):
    rng = random.Random(seed)
    source = []
    for i in range(1000):
        parent = {0: None, 900: 700}.get(i, i - 1)
        name = "free" if rng.random() < 0.002 else NAMES[i % (seed + 1)]
        value = int(rng.random() < 0.06)
        source.append(dict(zip(COLUMNS, (i, parent, name, value, None, None, None))))
    create(db, source)
    for options in ({"view": "bottom_up"}, {"view": "pivot", "pattern": "free"}):
        assert rows(db, "SELECT * FROM t(?)", json.dumps(options)) == Model(source, options).rows()


def test_many_siblings(db):
    source = [
        dict(zip(COLUMNS, (i, None if i < 50 else 0, f"f{i}", i % 7, None, i, None)))
        for i in range(200)
    ]
    create(db, source)
    assert rows(db, "SELECT * FROM t") == Model(source, {}).rows()
