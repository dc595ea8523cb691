// flamegraph_agg: rows as a profile.
#include "formats/folded/read.h"
#include "functions/functions.h"
#include "functions/merge.h"
#include "query/merge/stacks.h"
#include "store/load.h"

enum { STACK, VALUE, COUNT, OPTIONS };

typedef struct {
  Merge merge;
  RowOptions row;
  bool saw_value;

  // Those of the latest row, the value's before the count's. There are none at first.
  uint32_t metrics[2];
  size_t metric_count;

  StoredProfile *stored; // once a callsite id has come
  StackPicker picker;
} State;

static void forget_stored(State *state) {
  stored_release(state->stored);
  state->stored = NULL;
  picker_free(&state->picker);
}

// Reads names as the folded format does.
static uint32_t callsite_of_names(Builder *builder, Text names) {
  if (text_ends_with(names, TEXT(";"))) names.size--;
  if (!names.size) names = TEXT("[no stack]");
  uint32_t callsite = NONE;
  for (size_t start = 0; start <= names.size && task_tick(builder->task, 1);) {
    Text name = text_from(names, start);
    name = text_split(&name, ';');
    start += name.size + 1;
    uint32_t frame =
        builder_named_frame(builder, name.size ? name_without_offset(name) : (Text){0});
    callsite = builder_callsite(builder, callsite, frame);
  }
  return callsite;
}

static uint32_t callsite_of_stack(Call *call, State *state, sqlite3_value *stack) {
  Task *task = &call->task;
  Builder *builder = &state->merge.builder;
  int64_t id = 0;
  int type = sqlite3_value_type(stack);
  if (type == SQLITE_TEXT) return callsite_of_names(builder, value_text(task, stack));
  if (!value_to_integer(stack, &id))
    task_fail(task, "stack must be a callsite id or text such as 'a;b;c', not %s",
              type == SQLITE_BLOB ? "a BLOB (flamegraph_merge adds up profiles)" : "a fraction");
  else if (!state->stored)
    state->stored = stored_stacks(call, state->row.options.schema);
  if (!task_ok(task)) return NONE;
  return picker_callsite(&state->picker, builder, state->stored->indexed.profile,
                         stored_callsite(task, state->stored, id));
}

// `number` is NULL for 1.
static bool add_number(Task *task, MergedMetric *metric, uint32_t row, sqlite3_value *number,
                       const char *name) {
  int64_t digits = 1;
  unsigned decimals = 0;
  if (number && sqlite3_value_type(number) == SQLITE_BLOB)
    return task_fail(task, "%s must be a number, not a BLOB", name);
  if (number && !value_to_integer(number, &digits)) {
    Text text = value_text(task, number);
    if (!task_ok(task) || !text_to_decimal(text, &digits, &decimals))
      return task_fail(task, "%s must be a number that fits 64 bits, not '%.*s'%s", name,
                       TEXT_SHOWN(text),
                       text_starts_with(text, TEXT("{")) ? "; options come fourth" : "");
  }
  return merged_metric_add(task, metric, row, digits, decimals);
}

static bool match_metrics(Task *task, State *state, bool has_value, bool has_count) {
  size_t count = has_value && has_count ? 2 : 1;
  if (count == state->metric_count) return true;
  const ReadOptions *options = &state->row.options.read;
  InputMetric inputs[] = {{.name = text_of(options->as_metric ? options->as_metric : "value"),
                           .unit = text_of(options->unit),
                           .is_default = true},
                          {.name = TEXT("samples"), .is_default = !has_value}};
  state->metric_count = count;
  return merged_metrics_match(task, &state->merge.metrics, &inputs[!has_value], count,
                              state->metrics);
}

// A NULL value skips its row. But NULL is also the only way to leave `value` out and give a later
// argument, so where that may be meant, rows count until one turns out to have a value.
static bool takes_row(State *state, sqlite3_value **arguments) {
  const ReadOptions *options = &state->row.options.read;
  if (!arguments[VALUE]) return true;
  if (argument_is_null(arguments[VALUE]))
    return arguments[COUNT] && !state->saw_value && !options->as_metric && !options->unit;
  if (!state->saw_value) {
    merge_free(&state->merge);
    picker_free(&state->picker);
    state->metric_count = 0;
    state->saw_value = true;
  }
  return true;
}

static bool step(Call *call, void *pointer, sqlite3_value **arguments) {
  Task *task = &call->task;
  State *state = pointer;
  Merge *merge = &state->merge;
  bool has_new_options = false;
  if (!row_options_update(call, arguments[OPTIONS], &state->row, &has_new_options)) return false;
  if (has_new_options) {
    forget_stored(state);
    state->metric_count = 0;
  }
  if (!takes_row(state, arguments)) return true;
  sqlite3_value *value = argument_is_null(arguments[VALUE]) ? NULL : arguments[VALUE];
  sqlite3_value *count = argument_is_null(arguments[COUNT]) ? NULL : arguments[COUNT];
  if (argument_is_null(arguments[STACK])) return true;
  if (!merge_resume(merge, task) || !match_metrics(task, state, value, count)) return false;
  uint32_t row = merge_row(merge, callsite_of_stack(call, state, arguments[STACK]), 0);
  if (row == NONE) return false;
  MergedMetric *metrics = merge->metrics.list.items;
  if (value) add_number(task, &metrics[state->metrics[0]], row, value, "value");
  if (count || !value)
    add_number(task, &metrics[state->metrics[state->metric_count - 1]], row, count, "count");
  return task_ok(task);
}

static bool finish(Call *call, sqlite3_context *context, void *state) {
  return result_merge(&call->task, context, &((State *)state)->merge);
}

static void clear(void *pointer) {
  State *state = pointer;
  forget_stored(state);
  merge_free(&state->merge);
  row_options_free(&state->row);
}

const SqlFunction FLAMEGRAPH_AGG = {.name = "flamegraph_agg",
                                    .least_arguments = 1,
                                    .most_arguments = 4,
                                    .state_size = sizeof(State),
                                    .step = step,
                                    .finish = finish,
                                    .clear = clear};
