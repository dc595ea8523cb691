"""Writes JFR chunks. A type is a list of fields, "name type": * marks a constant, [] an array."""

import struct

START_NS = 1_700_000_000_000_000_000
START_TICKS = 1000
PRIMITIVES = ["boolean", "byte", "char", "short", "int", "long", "float", "double"]
STRING = "java.lang.String"
THREAD, CLASS = "java.lang.Thread", "java.lang.Class"
SYMBOL, METHOD, STACK = "jdk.types.Symbol", "jdk.types.Method", "jdk.types.StackTrace"
FRAME, FRAME_TYPE, STATE = "jdk.types.StackFrame", "jdk.types.FrameType", "jdk.types.ThreadState"

_EVENT = ["startTime long", f"eventThread *{THREAD}", f"stackTrace *{STACK}"]
_SAMPLE = ["startTime long", f"sampledThread *{THREAD}", f"stackTrace *{STACK}", f"state *{STATE}"]
_OBJECT = [*_EVENT, f"objectClass *{CLASS}"]
TYPES = {
    **{name: [] for name in [*PRIMITIVES, STRING]},
    SYMBOL: [f"string {STRING}"],
    STATE: [f"name {STRING}"],
    FRAME_TYPE: [f"description {STRING}"],
    CLASS: [f"name *{SYMBOL}", "modifiers int"],
    METHOD: [f"type *{CLASS}", f"name *{SYMBOL}", "hidden boolean"],
    THREAD: [f"osName {STRING}", "osThreadId long", f"javaName {STRING}", "virtual boolean"],
    STACK: ["truncated boolean", f"frames []{FRAME}"],
    FRAME: [f"method *{METHOD}", "lineNumber int", "bytecodeIndex int", f"type *{FRAME_TYPE}"],
    "jdk.ExecutionSample": _SAMPLE,
    "jdk.NativeMethodSample": _SAMPLE,
    "profiler.WallClockSample": [*_SAMPLE, "samples int"],
    "jdk.CPUTimeSample": _EVENT,
    "jdk.CPUTimeSamplesLost": ["startTime long", "lostSamples int"],
    "jdk.ObjectAllocationInNewTLAB": [*_OBJECT, "allocationSize long", "tlabSize long"],
    "jdk.ObjectAllocationOutsideTLAB": [*_OBJECT, "allocationSize long"],
    "jdk.ObjectAllocationSample": [*_OBJECT, "weight long"],
    "profiler.LiveObject": [*_OBJECT, "allocationSize long"],
    "jdk.JavaMonitorEnter": [*_EVENT, "duration long", f"monitorClass *{CLASS}"],
    "jdk.ThreadPark": [*_EVENT, "duration long", f"parkedClass *{CLASS}"],
    "profiler.NativeLock": [*_EVENT, "duration long"],
    "profiler.Malloc": [*_EVENT, "size long"],
    "jdk.JVMInformation": ["startTime long", f"javaArguments {STRING}", "pid long"],
}


def number(value):
    value %= 2**64
    out = bytearray()
    while value >= 0x80 and len(out) < 8:
        out.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes([*out, value])


def string(text):
    """Bytes are taken for a string that is encoded already."""
    if isinstance(text, bytes):
        return text
    return b"\0" if text is None else b"\3" + number(len(text.encode())) + text.encode()


def sized(type_id, body):
    """An event, with its size padded to four bytes as the JVM does."""
    size = 4 + len(number(type_id)) + len(body)
    padded = [size & 0x7F | 0x80, size >> 7 & 0x7F | 0x80, size >> 14 & 0x7F | 0x80, size >> 21]
    return bytes(padded) + number(type_id) + body


def frame(name, line=0, kind="Interpreted"):
    """`name` is "class method"."""
    class_name, method = name.split(" ") if isinstance(name, str) else name
    return {
        "method": {"type": {"name": class_name}, "name": method},
        "lineNumber": line,
        "type": kind,
    }


def stack(*frames, truncated=False):
    """From the root on."""
    listed = [frame(each) if isinstance(each, str) else each for each in reversed(frames)]
    return {"truncated": truncated, "frames": listed}


class Chunk:
    """Values are dicts by field. An int in place of a constant is its id."""

    def __init__(self, types=(), start_ns=START_NS, ticks_per_second=10**9, first_id=2):
        self.types = {**TYPES, **dict(types)}
        self.ids = {name: first_id + i for i, name in enumerate(self.types)}
        self.start_ns, self.ticks_per_second = start_ns, ticks_per_second
        self.pools = {}
        self.events = b""

    def constant(self, kind, value):
        encoded = self.value(kind, value)
        pool = self.pools.setdefault(kind, {})
        return pool.setdefault(encoded, len(pool) + 1)

    def value(self, kind, value):
        if kind.startswith("[]"):
            items = value or []
            return number(len(items)) + b"".join(self.value(kind[2:], item) for item in items)
        if kind.startswith("*"):
            is_id = value is None or isinstance(value, int)
            return number((value or 0) if is_id else self.constant(kind[1:], value))
        if kind == STRING:
            return string(value)
        if kind in PRIMITIVES:
            code = {"boolean": "B", "byte": "B", "float": ">f", "double": ">d"}.get(kind)
            return struct.pack(code, value or 0) if code else number(value or 0)
        fields = [field.split(" ") for field in self.types[kind]]
        if not isinstance(value, dict):
            value = {fields[0][0]: value}
        return b"".join(self.value(inner, value.get(name)) for name, inner in fields)

    def event(self, kind, frames=None, ticks=0, thread=None, **fields):
        fields = {
            "startTime": START_TICKS + ticks,
            "stackTrace": stack(*frames) if isinstance(frames, list) else frames,
            "eventThread": thread,
            "sampledThread": thread,
            **fields,
        }
        self.events += sized(self.ids[kind], self.value(kind, fields))
        return self

    def sample(self, frames, state="STATE_RUNNABLE", **fields):
        return self.event("jdk.ExecutionSample", frames, state=state, **fields)

    def metadata(self):
        strings = {}

        def element(tag, attributes, children=()):
            words = [tag, *(str(word) for pair in attributes.items() for word in pair)]
            tag, *pairs = (number(strings.setdefault(word, len(strings))) for word in words)
            parts = [tag, number(len(attributes)), *pairs, number(len(children)), *children]
            return b"".join(parts)

        def field(name, kind):
            attributes = {"name": name, "class": self.ids.get(kind.lstrip("[]*"), 999)}
            attributes |= {"constantPool": "true"} if "*" in kind else {}
            attributes |= {"dimension": 1} if "[]" in kind else {}
            return element("field", attributes, [element("annotation", {"class": 0})])

        classes = [
            element("class", {"name": name, "id": self.ids[name]}, [field(*f.split()) for f in own])
            for name, own in self.types.items()
        ]
        root = element("root", {}, [element("metadata", {}, classes), element("region", {})])
        return sized(0, b"\0\0\0" + number(len(strings)) + b"".join(map(string, strings)) + root)

    def __bytes__(self):
        """The constants follow the events, in a chain with an event for each pool."""
        body, last = self.events, 0
        for kind, pool in self.pools.items():
            here = 68 + len(body)
            entries = b"".join(number(key) + encoded for encoded, key in pool.items())
            start = b"\0\0" + number(last - here if last else 0) + b"\0\1"
            body += sized(1, start + number(self.ids[kind]) + number(len(pool)) + entries)
            last = here
        metadata_at = 68 + len(body)
        body += self.metadata()
        places = 68 + len(body), last, metadata_at
        times = self.start_ns, 10**9, START_TICKS, self.ticks_per_second
        return struct.pack(">4sHH7qI", b"FLR\0", 2, 1, *places, *times, 1) + body


def small_recording():
    ui = {"javaName": "ui", "osThreadId": 11}
    calls = [frame("app/Main main", 3), frame("app/Main draw", 9)]
    first = Chunk().event("jdk.JVMInformation", javaArguments="app.Main --fast", pid=10)
    first.event("jdk.ThreadPark", calls, 1, ui, duration=50, parkedClass="app/Queue")
    first.sample(calls, ticks=5, thread=ui).sample(calls[:1], "STATE_SLEEPING", ticks=2).sample(99)
    second = Chunk(start_ns=START_NS + 10**9, first_id=200)
    second.sample([*calls, frame("libc.so.6 _ZN2ui4fillEv", kind="C++")], thread=ui)
    second.event("jdk.ObjectAllocationSample", calls, 3, ui, objectClass="[B", weight=64)
    second.event("profiler.LiveObject", calls, 4, ui, objectClass="[B", allocationSize=16)
    return bytes(first) + bytes(second)
