-- Who calls a function, and how much of its weight each caller brings.
--   :function  its exact name
--   :profile   a profile, or an import's name; default: the only import
WITH around AS MATERIALIZED (
  SELECT id, parent_id, depth, name, map_name, cumulative_value
  FROM flamegraph(coalesce(:profile, ''), json_object(
    'view', 'pivot', 'max_depth', 2,
    -- Without this, a function that calls itself would hide who called it first.
    'collapse_recursion', 'direct',
    'pattern', '^\Q' || replace(:function, '\E', '\E\\E\Q') || '\E$'))
)
SELECT name AS caller, map_name, sum(cumulative_value) AS value,
       round(100.0 * sum(cumulative_value)
             / (SELECT sum(cumulative_value) FROM around WHERE depth = -1), 1) AS pct_of_function
FROM around
WHERE depth = -2
GROUP BY name, map_name
ORDER BY abs(value) DESC, caller;
