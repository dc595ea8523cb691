// flamegraph_merge_deepest(fp, dwarf)
#include "formats/writers.h"
#include "functions/functions.h"
#include "functions/source.h"
#include "query/merge/deepest.h"

static bool open_side(Call *call, sqlite3_value *argument, const char *name, const Options *options,
                      Source *source) {
  return source_open(call, argument, options, source) || task_locate(&call->task, "%s", name);
}

static bool run(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  Task *task = &call->task;
  Options options;
  Source fp = {0}, dwarf = {0};
  if (options_parse(call, arguments[2], OPTIONS_OF_SOURCE, &options) &&
      open_side(call, arguments[0], "fp", &options, &fp) &&
      open_side(call, arguments[1], "dwarf", &options, &dwarf)) {
    Profile *merged = deepest_profile(task, fp.indexed->profile, dwarf.indexed->profile);
    Buffer out = {.task = task};
    if (merged) pprof_write(merged, &out);
    profile_free(merged);
    result_buffer(context, &out, SQLITE_BLOB);
  }
  source_close(&dwarf);
  source_close(&fp);
  options_free(&options);
  return task_ok(task);
}

const SqlFunction FLAMEGRAPH_MERGE_DEEPEST = {
    .name = "flamegraph_merge_deepest", .least_arguments = 2, .most_arguments = 3, .run = run};
