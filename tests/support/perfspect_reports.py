"""Builds PerfSpect reports."""


def sections(*pairs):
    return "".join(f"########## {name} ##########\n{text}" for name, text in pairs).encode()


FP = "db;scan 12\nweb;main;serve 5\nkworker/0:1;work 3\n"
DWARF = "db;main;query;scan 2\nweb;main 1\nonly;x;y 4\ndb;main;query;scan 1\n"
MERGED = {
    ("db", "main", "query", "scan"): 8,
    ("web", "main", "serve"): 5,
    ("kworker/0:1", "work"): 3,
}
WHOLE = sections(
    ("maximum depth", " 30 \n"),
    ("perf_event", "cycles:P\n\n"),
    ("asprof_arguments", "-t -F vtable\n"),
    ("perf_dwarf", DWARF),
    ("perf_fp", FP),
    ("async-profiler 10 shop", "Failed to inject profiler into 10\nmore 1\n"),
    ("async-profiler 11 shop", "Main.run;Cart.add 4\n"),
    ("async-profiler 12 shop", "Main.run 2\n"),
    ("async-profiler 13 ", "Main.run 1\n"),
    ("async-profiler 14 idle", "\n"),
    ("async-profiler 15 java -cp a;b App", "Main.run 3\n"),
)
