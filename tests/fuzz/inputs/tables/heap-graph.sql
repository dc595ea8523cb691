-- heap graph
SELECT * FROM experimental_flamegraph('graph');
