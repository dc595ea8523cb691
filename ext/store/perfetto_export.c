#include "store/perfetto_export.h"

#include "base/pool.h"
#include "store/catalog.h"

// hash_text of the view's definition in trace_processor v58.2. Any other is read as it stands.
#define KNOWN_VIEW_HASH 0xe1ab48e81c836457U

char *perfetto_export_samples(Call *call) {
  const char *schema = catalog_lookup(call, "perf_sample");
  if (!schema) return NULL;
  sqlite3_stmt *row = call_prepare(call,
                                   "SELECT sql FROM \"%w\".sqlite_schema "
                                   "WHERE name = 'perf_sample' AND type = 'view'",
                                   schema);
  Text definition = call_step(call, row) ? column_text(&call->task, row, 0) : (Text){0};
  bool is_known = definition.data && hash_text(definition) == KNOWN_VIEW_HASH;
  sqlite3_finalize(row);
  if (!is_known || !catalog_check_not_virtual(call, schema, "__intrinsic_profiler_sample") ||
      !catalog_check_not_virtual(call, schema, "__intrinsic_profiler_task_context"))
    return NULL;
  return call_format(call,
                     "(SELECT s.ts, task.utid, s.callsite_id "
                     "FROM \"%w\".__intrinsic_profiler_sample AS s "
                     "LEFT JOIN \"%w\".__intrinsic_profiler_task_context AS task "
                     "ON task.id = s.task_context_id WHERE s.source = 'linux.perf')",
                     schema, schema);
}
