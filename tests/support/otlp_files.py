"""Builds exports of OpenTelemetry profiles."""

import struct

from wire import message, packed, varint

# The numbers of a sample's values, attributes and link.
LAYOUTS = {"1.9": (2, 3, 4), "1.10": (4, 2, 3)}


class Export:
    def __init__(self, layout="1.10"):
        self.layout = LAYOUTS[layout]
        self.tables = {number: [b""] for number in range(1, 8)}
        self.profiles = []
        self.resource = {}

    def entry(self, table, value):
        encoded = message(value) if isinstance(value, dict) else value
        if encoded not in self.tables[table]:
            self.tables[table].append(encoded)
        return self.tables[table].index(encoded)

    def string(self, text):
        return self.entry(5, text.encode())

    def attribute(self, key, value, unit=""):
        return self.entry(6, {1: self.string(key), 2: any_value(value), 3: self.string(unit)})

    def line(self, name, file="", line=0, column=0, start=0):
        function = self.entry(3, {1: self.string(name), 3: self.string(file), 4: start})
        return {1: function, 2: line, 3: column}

    def sample(self, stack, values=(), times=(), attributes=(), link=None):
        """The stack is outermost first, and has names or Location messages."""
        frames = [{3: self.line(frame)} if isinstance(frame, str) else frame for frame in stack]
        locations = [self.entry(2, frame) for frame in reversed(frames)]
        at_values, at_attributes, at_link = self.layout
        return {
            1: self.entry(7, {1: packed(locations) or None}),
            at_values: packed(values) or None,
            at_attributes: packed(self.attribute(*pair) for pair in attributes) or None,
            at_link: link and self.entry(4, {1: link[0], 2: link[1]}),
            5: struct.pack(f"<{len(times)}Q", *times) or None,
        }

    def profile(self, *samples, kind=("samples", "count"), start=0, more=None):
        fields = {1: {1: self.string(kind[0]), 2: self.string(kind[1])}, 2: list(samples)}
        time = varint(3 << 3 | 1) + struct.pack("<Q", start)
        self.profiles.append(message(fields | (more or {})) + time)
        return self

    def resources(self):
        pairs = [{1: key, 2: any_value(value)} for key, value in self.resource.items()]
        return message({1: {1: {1: pairs}, 2: {2: self.profiles}}})

    def dictionary(self):
        return message({2: self.tables})

    def file(self):
        return self.resources() + self.dictionary()


def any_value(value):
    if isinstance(value, bytes):
        return {7: value}
    if isinstance(value, float):
        return varint(4 << 3 | 1) + struct.pack("<d", value)
    if isinstance(value, list):
        return {5: {1: [any_value(item) for item in value]}}
    if isinstance(value, dict):
        return {6: {1: [{1: key, 2: any_value(item)} for key, item in value.items()]}}
    return {{str: 1, bool: 2, int: 3}[type(value)]: value}


def everything(layout="1.10"):
    made = Export(layout)
    made.resource = {"process.pid": 7, "process.executable.name": "app"}
    build_id = made.attribute("process.executable.build_id.gnu", "abcd")
    mapping = made.entry(
        1, {1: 0x7000, 2: 0x9000, 3: 0x1000, 4: made.string("/bin/app"), 5: build_id}
    )
    lines = [made.line("inlined", "util.h", 4, 2, 3), made.line("work", "app.c", 12, 0, 10)]
    thread = [("thread.id", 8), ("thread.name", "io"), ("cpu.logical_number", 1)]
    made.profile(
        made.sample(["main", {1: mapping, 2: 0x7010, 3: lines}], [20, 30], [5, 9], thread),
        made.sample(["main"], [40], [7], link=(b"\1" * 16, b"\2" * 8)),
        kind=("cpu", "ns"),
    )
    return made.profile(made.sample(["main", "grow"], [64, 32]), kind=("alloc_space", "By"))
