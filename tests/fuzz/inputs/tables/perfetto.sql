-- perfetto
SELECT * FROM experimental_flamegraph('perf');
