-- `make demo`: imports a recording of examples/wordstats.c, prints its call tree and draws it.
SELECT 'Imported ' || flamegraph_import('tests/data/demo.perf.txt', 'demo') || '.';
SELECT flamegraph_text('demo', json_object('min_pct', 8));
SELECT 'Wrote ' || :svg || '.'
WHERE writefile(:svg, flamegraph_svg('demo', json_object('title', 'wordstats')));
