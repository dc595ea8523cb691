-- The functions that take the most themselves.
--   :profile  a profile, or an import's name; default: the only import
--   :limit    how many; default 20
SELECT name, map_name, self_value, round(self_pct, 1) AS self_pct,
       round(cumulative_pct, 1) AS cumulative_pct
FROM flamegraph_top(coalesce(:profile, ''))
WHERE self_value != 0
LIMIT coalesce(:limit, 20);
