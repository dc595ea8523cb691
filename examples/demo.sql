-- `make demo`: opens a recording of examples/wordstats.c, prints its call tree and draws it.
CREATE TABLE run AS SELECT flamegraph_open('tests/data/demo.perf.txt') AS profile;
SELECT flamegraph_text(profile, json_object('min_pct', 8)) FROM run;
SELECT 'Wrote ' || :svg || '.' FROM run
WHERE writefile(:svg, flamegraph_svg(profile, json_object('title', 'wordstats')));
