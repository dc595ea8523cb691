#include "store/save.h"

#include "query/calls/summary.h"
#include "store/saver.h"

enum { ROWS_PER_REPORT = 1 << 14 };

void saver_start_table(Saver *saver, RangedTable table, const char *columns) {
  inserter_start(&saver->inserter, saver->call, saver->schema, table, columns,
                 saver->ranges[table].last + 1);
}

bool saver_add(Saver *saver, const Cell *cells) {
  Task *task = &saver->call->task;
  if (++saver->rows_saved % ROWS_PER_REPORT == 0 && task->progress && task_ok(task))
    task->progress(task, saver->rows_saved, saver->rows_in_all);
  return inserter_add(&saver->inserter, cells);
}

bool saver_finish_table(Saver *saver) {
  saver->ranges[saver->inserter.table].last = saver->inserter.next_id - 1;
  return inserter_finish(&saver->inserter);
}

// New ids lie past every range too, as users may have deleted the last rows of one.
static bool start_ranges(Saver *saver) {
  for (RangedTable table = TABLE_PROCESS; table < RANGED_TABLE_COUNT; table++) {
    int64_t last = call_integer(
        saver->call, 0,
        "SELECT max(0, coalesce((SELECT max(%s) FROM \"%w\".%s), 0), coalesce(max(last_id), 0)) "
        "FROM \"%w\".flamegraph_range WHERE table_name = %Q",
        table_id_column(table), saver->schema, table_name(table), saver->schema, table_name(table));
    if (last > INT64_MAX / 2)
      return task_fail(&saver->call->task, "table %s has run out of ids", table_name(table));
    saver->ranges[table] = (IdRange){last + 1, last};
  }
  return task_ok(&saver->call->task);
}

static bool save_ranges(Saver *saver) {
  for (RangedTable table = TABLE_PROCESS; table < RANGED_TABLE_COUNT; table++)
    if (saver->ranges[table].last >= saver->ranges[table].first)
      call_execute(saver->call,
                   "INSERT INTO \"%w\".flamegraph_range(profile, table_name, first_id, last_id) "
                   "VALUES (%Q, %Q, %lld, %lld)",
                   saver->schema, saver->name, table_name(table), saver->ranges[table].first,
                   saver->ranges[table].last);
  return task_ok(&saver->call->task);
}

static bool save_notes(Saver *saver, const char *path) {
  Call *call = saver->call;
  const Profile *profile = saver->profile;
  ProfileSummary summary;
  profile_summarize(&call->task, profile, &(Selection){.window = WHOLE_WINDOW}, &summary);
  Buffer metadata = {.task = &call->task};
  append_metadata_json(&metadata, profile);
  call_execute(call,
               "INSERT INTO \"%w\".flamegraph_profile(name, format, path, upids, samples, "
               "lost_samples, problems, metadata) SELECT %Q, %Q, %Q, group_concat(upid), %lld, "
               "%lld, %lld, %Q FROM \"%w\".process WHERE upid BETWEEN %lld AND %lld",
               saver->schema, saver->name, pool_string(&profile->strings, profile->format), path,
               summary.samples, profile->lost_samples, profile->problem_count,
               buffer_string(&metadata), saver->schema, saver->ranges[TABLE_PROCESS].first,
               saver->ranges[TABLE_PROCESS].last);
  buffer_free(&metadata);
  for (size_t i = 0; i < profile->problems.count; i++) {
    Problem problem = profile->problems.items[i];
    call_execute(call,
                 "INSERT INTO \"%w\".flamegraph_problem(profile, line, reason) "
                 "VALUES (%Q, nullif(%lld, %lld), %Q)",
                 saver->schema, saver->name, problem.line, NO_NUMBER,
                 pool_string(&profile->strings, problem.reason));
  }
  return task_ok(&call->task);
}

bool save_profile(Call *call, const char *schema, const char *name, const char *path,
                  const Profile *profile) {
  Saver *saver = NEW(&call->task, Saver, 1);
  if (!saver) return false;
  saver->call = call;
  saver->profile = profile;
  saver->schema = schema;
  saver->name = name;
  saver->rows_in_all = profile->symbols.count + profile->frames.count + profile->callsites.count;
  for (size_t i = 0; i < profile->series.count; i++)
    saver->rows_in_all += profile->series.items[i].count;
  bool ok = start_ranges(saver) && save_stacks(saver) && save_origins(saver);
  for (uint32_t i = 0; ok && i < profile->series.count; i++) ok = save_series(saver, i);
  ok = ok && save_ranges(saver) && save_notes(saver, path);
  memory_free(saver->label_set_ids);
  memory_free(saver);
  return ok;
}
