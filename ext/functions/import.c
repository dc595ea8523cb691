// flamegraph_import and flamegraph_drop.
#include "store/import.h"
#include "functions/functions.h"
#include "functions/source.h"
#include "sqlite/progress.h"

static bool import(Call *call, sqlite3_value *input, const char *path, const Options *options,
                   const Destination *destination) {
  Progress progress = {0};
  Profile *profile = NULL;
  if (store_check(call, destination) && progress_begin(&progress, call, options, true))
    profile = source_read(call, input, &options->read);
  progress.is_storing = true;
  bool is_stored = profile && store_import(call, destination, path, profile);
  // The profile is in by now, so a failure of the last report must not pass for the import's.
  if (is_stored && !progress_complete(&progress)) call->task.status = TASK_OK;
  progress_end(&progress);
  profile_free(profile);
  return is_stored;
}

// Made before the write, as a lack of memory afterwards would report a failure that is none.
static Buffer result_beforehand(Task *task, const char *name) {
  Buffer result = {.task = task};
  buffer_append_valid(&result, text_of(name));
  buffer_string(&result);
  return result;
}

static bool run_import(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  Task *task = &call->task;
  bool is_blob = sqlite3_value_type(arguments[0]) == SQLITE_BLOB;
  const char *path = is_blob ? NULL : argument_string(task, arguments[0], "a path");
  const char *name = argument_string(task, arguments[1], "the name");
  if (!name) name = path ? path : "blob";
  if (!*name) task_fail(task, "the name must not be empty");
  Buffer result = result_beforehand(task, name);
  Options options = {0};
  if (task_ok(task) && options_parse(call, arguments[2],
                                     OPTIONS_OF_SOURCE | OPTIONS_FILE | OPTIONS_REPLACE, &options))
    import(call, arguments[0], path, &options,
           &(Destination){options.schema, name, options.replace});
  options_free(&options);
  return result_buffer(context, &result, SQLITE_TEXT);
}

const SqlFunction FLAMEGRAPH_IMPORT = {.name = "flamegraph_import",
                                       .least_arguments = 1,
                                       .most_arguments = 3,
                                       .has_side_effects = true,
                                       .run = run_import};

static bool run_drop(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  const char *name = argument_string(&call->task, arguments[0], "the name");
  if (!name) return task_fail(&call->task, "the name is NULL");
  Buffer result = result_beforehand(&call->task, name);
  Options options;
  if (options_parse(call, arguments[1], OPTIONS_SCHEMA, &options))
    store_drop(call, options.schema, name);
  options_free(&options);
  return result_buffer(context, &result, SQLITE_TEXT);
}

const SqlFunction FLAMEGRAPH_DROP = {.name = "flamegraph_drop",
                                     .least_arguments = 1,
                                     .most_arguments = 2,
                                     .has_side_effects = true,
                                     .run = run_drop};
