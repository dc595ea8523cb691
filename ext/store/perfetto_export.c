#include "store/perfetto_export.h"

#include "base/pool.h"

// hash_text of the view's definition in trace_processor v58.2. Any other is read as it stands.
#define KNOWN_VIEW_HASH 0xe1ab48e81c836457U

char *perfetto_export_samples(Call *call) {
  const char *schema = NULL;
  // SQLite looks in temp, which is database 1, before main.
  for (int i = 0; (schema = sqlite3_db_name(call->db, i < 2 ? 1 - i : i)) != NULL; i++) {
    sqlite3_stmt *row = call_prepare(call,
                                     "SELECT sql FROM \"%w\".sqlite_schema WHERE name = "
                                     "'perf_sample' COLLATE NOCASE AND type IN ('table', 'view')",
                                     schema);
    Text definition = call_step(call, row) ? column_text(&call->task, row, 0) : (Text){0};
    bool is_known = definition.data && hash_text(definition) == KNOWN_VIEW_HASH;
    sqlite3_finalize(row);
    if (is_known)
      return call_format(call,
                         "(SELECT s.ts, task.utid, s.callsite_id "
                         "FROM \"%w\".__intrinsic_profiler_sample AS s "
                         "LEFT JOIN \"%w\".__intrinsic_profiler_task_context AS task "
                         "ON task.id = s.task_context_id WHERE s.source = 'linux.perf')",
                         schema, schema);
    if (definition.data) break;
  }
  return NULL;
}
