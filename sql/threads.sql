-- Writes one SVG for each thread, the busiest first, and lists them. Needs the shell's writefile.
--   :profile  a profile, or an import's name; default: the only import
--   :prefix   of the files' paths; default 'thread-'
WITH threads AS (
  -- A file is named by its rank, since a thread's name may hold anything.
  SELECT coalesce(:prefix, 'thread-') || row_number() OVER (ORDER BY sum(value) DESC, pid, tid)
           || '.svg' AS file,
         pid, tid, max(thread) AS thread, sum(value) AS value
  FROM flamegraph_samples(coalesce(:profile, ''))
  WHERE coalesce(tid, thread) IS NOT NULL
  GROUP BY pid, coalesce(tid, thread)
)
SELECT file, pid, tid, thread, value,
       writefile(file, flamegraph_svg(coalesce(:profile, ''), json_object(
         'title', trim(coalesce(thread, 'thread') || ' ' || coalesce(tid, '')),
         'pid', pid, 'tid', tid,
         'thread', iif(tid IS NULL, '^\Q' || replace(thread, '\E', '\E\\E\Q') || '\E$', NULL)
       ))) AS bytes
FROM threads
ORDER BY value DESC, pid, tid;
