// Loads one import: its ranges of the tables, under the metrics that it was stored with.
#include "base/bounds.h"
#include "store/loader.h"

static bool load_notes(Loader *loader, const char *name) {
  Call *call = loader->call;
  Task *task = &call->task;
  Profile *profile = loader->builder->profile;
  sqlite3_stmt *row = call_prepare(call,
                                   "SELECT format, lost_samples, problems, metadata "
                                   "FROM \"%w\".flamegraph_profile WHERE name = %Q",
                                   loader->schema, name);
  if (call_step(call, row)) {
    profile->format = builder_string(loader->builder, column_text(task, row, 0));
    profile->lost_samples = sqlite3_column_int64(row, 1);
    profile->problem_count = sqlite3_column_int64(row, 2);
    // json_each is a virtual table, which the cache would take for a source that may change.
    CacheEntry *loading = call->loading;
    call->loading = NULL;
    sqlite3_stmt *member = call_prepare(call,
                                        "SELECT key, value FROM temp.json_each(%Q) "
                                        "WHERE key IS NOT NULL AND value IS NOT NULL",
                                        column_text(task, row, 3).data);
    call->loading = loading;
    while (call_step(call, member))
      builder_metadata(loader->builder, column_text(task, member, 0), column_text(task, member, 1));
    sqlite3_finalize(member);
  }
  sqlite3_finalize(row);
  return task_ok(task) || task_locate(task, "table flamegraph_profile");
}

static bool load_metrics(Loader *loader, const char *name, int64_t series, int *value_index) {
  Call *call = loader->call;
  Task *task = &call->task;
  Profile *profile = loader->builder->profile;
  sqlite3_stmt *row = call_prepare(
      call,
      "SELECT coalesce(name, ''), coalesce(unit, ''), decimals, coalesce(value_index, -1), "
      "is_default "
      "FROM \"%w\".flamegraph_metric WHERE profile = %Q AND series = %lld ORDER BY position",
      loader->schema, name, series);
  int count = 0;
  while (call_step(call, row)) {
    uint32_t metric =
        builder_metric(loader->builder, column_text(task, row, 0), column_text(task, row, 1));
    int64_t decimals = sqlite3_column_int64(row, 2);
    if (decimals < 0 || decimals > LIMIT_DECIMALS) task_fail(task, "decimals is out of range");
    if (!task_ok(task)) break;
    profile->metrics.items[metric].decimals = (unsigned)decimals;
    value_index[count++] = sqlite3_column_int(row, 3);
    if (sqlite3_column_int(row, 4)) profile->default_metric = metric;
  }
  sqlite3_finalize(row);
  if (!count) task_fail(task, "series %lld has no metric", (long long)series);
  return task_ok(task) || task_locate(task, "table flamegraph_metric");
}

static bool load_series(Loader *loader, const char *name, sqlite3_stmt *row) {
  Task *task = &loader->call->task;
  RangedTable table = table_named(column_text(task, row, 1));
  if (table != TABLE_PERF_SAMPLE && table != TABLE_OTHER_SAMPLE && table != TABLE_ALLOCATION)
    return task_fail(task, "table flamegraph_series names a table that holds no samples");
  IdRange range = {sqlite3_column_int64(row, 2), sqlite3_column_int64(row, 3)};
  unsigned flags = (sqlite3_column_int(row, 4) ? SERIES_TIMED : SERIES_UNTIMED) |
                   (table == TABLE_ALLOCATION ? SERIES_HEAP : 0);
  int value_index[LIMIT_METRICS];
  return builder_series(loader->builder, flags) != NONE &&
         load_metrics(loader, name, sqlite3_column_int64(row, 0), value_index) &&
         (table == TABLE_ALLOCATION ? load_allocations(loader, &range)
                                    : load_samples(loader, table, &range, value_index));
}

bool load_import(Loader *loader, const char *name) {
  Call *call = loader->call;
  IdRange ranges[RANGED_TABLE_COUNT];
  loader->ranges = ranges;
  if (catalog_ranges(call, loader->schema, name, ranges) && load_notes(loader, name) &&
      load_stacks(loader) && load_processes(loader) && load_threads(loader) &&
      load_labels(loader)) {
    sqlite3_stmt *row = call_prepare(call,
                                     "SELECT series, table_name, first_id, last_id, is_timed FROM "
                                     "\"%w\".flamegraph_series WHERE profile = %Q ORDER BY series",
                                     loader->schema, name);
    while (call_step(call, row)) load_series(loader, name, row);
    sqlite3_finalize(row);
    if (!loader->builder->profile->series.count)
      task_fail(&call->task, "table flamegraph_series has no row for it");
  }
  loader->ranges = NULL;
  return task_ok(&call->task) || task_locate(&call->task, "profile '%.100s'", name);
}
