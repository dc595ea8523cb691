"""A small input for each reader, which uses as much of the format as it can."""

import gzip
import zlib

import archives
import call_graphs
import firefox_files as firefox
import heap_snapshots
import hprof_files
import jfr_files as jfr
import json_profiles as js
import otlp_files as otlp
import perf_data_files as perf
import perfetto_graphs
import perfetto_traces as perfetto
import stack_texts
import switch_files as switches
from perfspect_reports import WHOLE as PERFSPECT
from pprof_files import Pprof
from support import DATA, built_with

FOLDED = b"main;parse 1.5\nmain;draw;_ZN2ui4fillEv 0.25\nstray\nmain 2\n"
PERF_SCRIPT = b"""\
# hostname : box
app 10/11 [002] 5.000002: 300 cycles:
\t    1010 leaf+0x4 (inlined)
  util.h:7
\t    1010 work+0x10 (/bin/app)
  app.c:20
\t    1100 main+0x8 (/bin/app)
  app.c:40

app 10/10 [001] 5.000001: 500 cycles:
\t    1100 main+0x8 (/bin/app)
  app.c:40

app 10/11 [002] 5.000003: 7 page-faults:
\t    2000 [unknown] (/lib/libc.so.6)
\t    1100 main+0x8 (/bin/app)
  app.c:40

"""
LIBRARY = perf.elf_file([("leaf", 0, 0x10), ("_ZN2ui4fillEv", 0x10, 0x20)])


def pprof() -> bytes:
    made = Pprof(("samples", "count"), ("cpu", "nanoseconds")).comment("a remark")
    made.sample(["main", "serve"], 3, 30, labels=[("user", "ann"), ("size", 64)])
    made.sample(["main", "serve"], 1, 10, labels=[("user", "bob")])
    return bytes(made.sample(["main"], 2, 25))


def perfetto_trace() -> bytes:
    lines = [{1: "inlined", 2: "a.h", 3: 3}, {1: "found", 2: "a.c", 3: 7}]
    late = perfetto.trace(
        perfetto.sample(2, ts=1, cpu=1),
        {perfetto.SYMBOLS: {1: "/lib/a.so", 2: perfetto.BUILD_ID, 3: {1: 32, 2: lines}}},
        {perfetto.PROCESS_TREE: {1: {1: 10, 3: "com.app"}, 2: {1: 11, 2: "ui", 3: 10}}},
        {perfetto.PACKAGES: {1: {1: "com.app", 2: 10123}}},
        perfetto.proguard({1: "b", 2: "run"}),
    )
    return perfetto.trace(
        perfetto.snapshot({perfetto.MONOTONIC: 0, perfetto.BOOTTIME: 5}),
        perfetto.start(["main", "", "a.b"], ["main"]),
        perfetto.sample(ts=2, clock=perfetto.MONOTONIC),
        perfetto.sample(9),
        perfetto.dump(100, perfetto.totals(1, 64, 2)),
        perfetto.dump(200, perfetto.totals(1, 96, 3, 32, 1)),
        {perfetto.DEFLATED: zlib.compress(late)},
    )


def perf_recording(library: str = "/lib/a.so") -> perf.Recording:
    layout = perf.USUAL | perf.IDENTIFIER | perf.CPU
    made = perf.Recording([perf.Event("cycles", layout), perf.Event("faults", layout, id=2)])
    made.comm("app")
    made.mmap(library, 0x7000, offset=perf.CODE_OFFSET)
    made.kernel_mmap("[kernel.kallsyms]_text", 2**64 - 2**31, 0x1000, 2**64 - 2**31)
    made.fork(2, 2, 1)
    made.sample(perf.IN_KERNEL, 2**64 - 2**31 + 8, perf.IN_USER, 0x7004, 0x7018)
    made.end_round()
    made.sample(perf.IN_USER, 0x7018, pid=2, event=1)
    return made


def heapprofile() -> bytes:
    leaf = js.node(2, "grow", "app.js", 3, selfSize=64, children=[])
    head = js.node(1, "(root)", selfSize=0, children=[leaf])
    return js.encode({"head": head, "samples": [{"size": 64, "nodeId": 2, "ordinal": 1}]})


def trace_events() -> bytes:
    nodes = [js.node(1, "(root)"), js.node(2, "main", "app.js", 0, parent=1)]
    events = [js.event("Profile", 5, {"startTime": 5}), js.chunk(9, nodes, [2, 2], [1, 2])]
    return js.encode({"traceEvents": events})


def trace_durations() -> bytes:
    events = [
        js.span("step", 2, 3, cat="job", args={"detail": "first", "filename": "a.py", "line": 4}),
        js.span("main", 0, ph="B"),
        js.span("main", 9, ph="E"),
        js.span("lost", 9, ph="E"),
        js.span("fetch", 1, ph="b", cat="net", id=3),
        js.span("fetch", 4, ph="e", cat="net", id=3),
        js.span("copy", 1, 2.5, tid="stream 7"),
    ]
    return js.encode(events)


def trace_rivals() -> bytes:
    nodes = [js.node(2, "t", "a.js", 0, column=4), js.node(3, "t", "a.js", 0, column=80)]
    events = [
        *js.profiler("0x1", 0, nodes, [2, 3, 2], [1, 4, 4], "SelfProfiling"),
        *js.profiler("0x2", 0, nodes, [3, 2], [2, 2], "Internal"),
    ]
    return js.encode(events)


def speedscope() -> bytes:
    evented = js.evented(("O", 0, 0), ("O", 1, 1), ("C", 1, 2.5), ("C", 0, 4), unit="seconds")
    return js.encode(js.speedscope(js.sampled([[0, 1], [0, 2]], [1, 2], name="ui"), evented))


INPUTS = {
    "callgrind": call_graphs.CALLGRIND,
    "cpuprofile": js.encode(js.cpuprofile()),
    "firefox": firefox.encode(firefox.everything()),
    "firefox.gecko": firefox.encode(firefox.gecko(), sort_keys=True),
    "folded": FOLDED,
    "folded.utf16.gz": gzip.compress(FOLDED.decode().encode("utf-16")),
    "heapprofile": heapprofile(),
    "heapsnapshot": heap_snapshots.small().file(),
    "heaptrack.zst": (DATA / "demo-alloc.heaptrack.zst").read_bytes(),
    "hprof": hprof_files.hotspot().file(),
    "hprof.android": hprof_files.android().file(),
    "jfr": jfr.small_recording(),
    "otlp": otlp.everything().file(),
    "perf-script": PERF_SCRIPT,
    "perf-script.switches": switches.script(switches.STEPS, "plugin"),
    "perf.data": perf_recording().file(),
    "perf.data.switches": switches.recording(switches.STEPS, "64-bit", "cpu").file(),
    "perf.pipe": perf_recording().pipe(),
    "perfetto": perfetto_trace(),
    "perfetto.graphs": perfetto_graphs.everything(),
    "perfetto.profilers": perfetto.of_every_profiler(),
    "perfspect": PERFSPECT,
    "pprof": pprof(),
    "pprof.gz": (DATA / "demo-go-cpu.pb.gz").read_bytes(),
    "pstats": call_graphs.PSTATS,
    "speedscope": speedscope(),
    "stack-text.bcc": stack_texts.BCC,
    "stack-text.bpftrace": stack_texts.BPFTRACE,
    "stack-text.bpftrace-json": stack_texts.BPFTRACE_JSON,
    "stack-text.dtrace": stack_texts.DTRACE,
    "stack-text.jstack": stack_texts.JSTACK,
    "stack-text.perf-report": stack_texts.PERF_REPORT,
    "stack-text.sample": stack_texts.SAMPLE,
    "trace-events": trace_events(),
    "trace-events.durations": trace_durations(),
    "trace-events.rivals": trace_rivals(),
    "trace-events.samples": (DATA / "demo-hermes.json").read_bytes(),
}
if built_with("LIBARCHIVE"):
    INPUTS["folded.tar.xz"] = archives.xz(archives.tar({"README": b"?", "run/p": FOLDED}))
    INPUTS["perfetto.zip"] = archives.zip_file(
        {"symbols.pb": perfetto.trace(perfetto.proguard({1: "b", 2: "go"})), "t": perfetto_trace()}
    )
