// flamegraph_merge: the sum of profiles.
#include "functions/merge.h"

#include "formats/writers.h"
#include "functions/functions.h"
#include "functions/source.h"

bool row_options_update(Call *call, sqlite3_value *argument, RowOptions *row, bool *changed) {
  Text json = text_of(argument_string(&call->task, argument, "options, a JSON object,"));
  *changed = !row->is_parsed || !text_equals(json, buffer_text(&row->json));
  if (!*changed || !task_ok(&call->task)) return task_ok(&call->task);
  row_options_free(row);
  *row = (RowOptions){.json = {.task = &call->task}, .is_parsed = true};
  buffer_append(&row->json, json);
  return options_parse(call, argument, OPTIONS_OF_SOURCE, &row->options);
}

void row_options_free(RowOptions *row) {
  options_free(&row->options);
  buffer_free(&row->json);
}

bool result_merge(Task *task, sqlite3_context *context, Merge *merge) {
  Profile *profile = merge_resume(merge, task) ? merge_finish(merge) : NULL;
  Buffer out = {.task = task};
  if (profile) pprof_write(profile, &out);
  profile_free(profile);
  return result_buffer(context, &out, SQLITE_BLOB);
}

enum { SOURCE, ROOT_FRAME, OPTIONS };

typedef struct {
  Merge merge;
  RowOptions row;
  size_t row_count;
} State;

// Its data is NULL for none.
static Text root_name(Task *task, sqlite3_value *argument) {
  if (argument_is_null(argument)) return (Text){0};
  if (sqlite3_value_type(argument) == SQLITE_BLOB)
    task_fail(task, "root_frame must be text or a number, not a BLOB");
  Text name = value_text(task, argument);
  if (text_starts_with(name, TEXT("{\"")) && text_ends_with(name, TEXT("}")))
    task_fail(task, "root_frame looks like options, which come third: pass NULL before them");
  return name;
}

static bool step(Call *call, void *pointer, sqlite3_value **arguments) {
  Task *task = &call->task;
  State *state = pointer;
  state->row_count++;
  Text root = root_name(task, arguments[ROOT_FRAME]);
  if (!row_options_update(call, arguments[OPTIONS], &state->row, &(bool){false})) return false;
  Summary everything = {.window = WHOLE_WINDOW};
  Options options = state->row.options;
  options.read.summary = &everything;
  Source source;
  if (source_open(call, arguments[SOURCE], &options, &source) && merge_resume(&state->merge, task))
    merge_profile(&state->merge, source.indexed->profile, root);
  source_close(&source);
  return task_ok(task) || task_locate(task, "row %zu", state->row_count);
}

static bool finish(Call *call, sqlite3_context *context, void *state) {
  return result_merge(&call->task, context, &((State *)state)->merge);
}

static void clear(void *pointer) {
  State *state = pointer;
  merge_free(&state->merge);
  row_options_free(&state->row);
}

const SqlFunction FLAMEGRAPH_MERGE = {.name = "flamegraph_merge",
                                      .least_arguments = 1,
                                      .most_arguments = 3,
                                      .state_size = sizeof(State),
                                      .step = step,
                                      .finish = finish,
                                      .clear = clear};
