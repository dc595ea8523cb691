-- Finds the busiest interval of a profile that has timestamps, and shows what ran in it.
--   :profile      a profile, or an import's name; default: the only import
--   :interval_ms  default 100
WITH span AS (
  SELECT ts_start AS origin, CAST(coalesce(:interval_ms, 100) * 1e6 AS INTEGER) AS length
  FROM flamegraph_info(coalesce(:profile, ''))
), busiest AS (
  SELECT origin, length, (ts - origin) / length * length AS offset_ns
  FROM span, flamegraph_samples(coalesce(:profile, ''))
  GROUP BY offset_ns
  ORDER BY sum(value) DESC, offset_ns
  LIMIT 1
)
-- A profile without timestamps refuses any window, and says why.
SELECT flamegraph_text(coalesce(:profile, ''), json_object(
  'title', printf('Busiest %g ms, %g ms after the first sample: ts_start %d, ts_end %d',
                  length / 1e6, offset_ns / 1e6, origin + offset_ns, origin + offset_ns + length),
  'ts_start', coalesce(origin + offset_ns, 0),
  'ts_end', coalesce(origin + offset_ns + length, 0))) AS spike
FROM busiest;
