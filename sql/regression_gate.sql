-- Lists the functions that got slower by more than noise, then fails if there are any.
-- Under `sqlite3 -bail` that is a non-zero exit status.
--   :base, :target  profiles, or names of imports; default 'before' and 'after'
--   :min_delta_pct  the least growth of a function's own share, in points; default 1
--   :min_z_score    default 3. Profiles without sample counts are judged by the growth alone
DROP TABLE IF EXISTS temp.regression;
CREATE TEMP TABLE regression AS
SELECT name, round(base_pct, 1) AS base_pct, round(self_pct, 1) AS self_pct,
       round(delta_pct, 1) AS delta_pct, round(z_score, 1) AS z_score
FROM flamegraph_top_diff(coalesce(:base, 'before'), coalesce(:target, 'after')) AS change
WHERE change.delta_pct >= coalesce(:min_delta_pct, 1)
  AND (change.z_score IS NULL OR change.z_score >= coalesce(:min_z_score, 3));

SELECT * FROM temp.regression ORDER BY delta_pct DESC, name;

DROP TABLE IF EXISTS temp.regression_gate;
CREATE TEMP TABLE regression_gate(
  regressions CONSTRAINT "no function may regress" CHECK (regressions = 0),
  samples CONSTRAINT "the target must have samples" CHECK (samples)
);
INSERT INTO temp.regression_gate
SELECT (SELECT count(*) FROM temp.regression),
       EXISTS (SELECT 1 FROM flamegraph_top(coalesce(:target, 'after')));
