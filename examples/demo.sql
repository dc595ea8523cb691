-- `make demo`: imports a recording of examples/wordstats.c and prints its call tree.
.mode list
SELECT 'Imported ' || flamegraph_import('tests/data/demo.perf.txt', 'demo') || '.';
SELECT flamegraph_text('demo', json_object('min_pct', 3));

.mode column
SELECT name, count, cumulative_count FROM experimental_flamegraph('perf')
ORDER BY count DESC LIMIT 3;

.mode list
SELECT char(10) || 'Wrote ' || writefile(:svg, flamegraph_svg('demo', '{"title": "wordstats"}'))
       || ' bytes to ' || :svg;
