// flamegraph_stack and flamegraph_stack_text: the functions of one callsite.
#include "functions/function_cells.h"
#include "functions/functions.h"
#include "sqlite/options.h"
#include "store/load.h"

enum { DEPTH, NAME, CALLSITE_ID = NAME + FUNCTION_COLUMN_COUNT };

typedef struct {
  StoredProfile *stored; // NULL for a NULL id
  Functions functions;   // root first, under their stored names
  Buffer name;
} Stack;

static bool list_functions(Task *task, const Profile *profile, uint32_t callsite,
                           Functions *functions) {
  Indices path = {0};
  trie_path(task, &profile->callsites, callsite, &path);
  for (size_t i = 0; i < path.count && task_ok(task); i++) {
    const Frame *frame = &profile->frames.items[profile->callsites.key[path.items[i]]];
    Text library = profile_text(profile, profile->mappings.items[frame->mapping].name);
    for (uint32_t index = 0; index < frame_function_count(frame); index++) {
      Symbol symbol = frame_function(profile, frame, index);
      Function function = {.name = profile_text(profile, symbol.name),
                           .map_name = library.size ? library : (Text){0},
                           .source_file = profile_text(profile, symbol.source_file),
                           .line = symbol.line};
      if (!VECTOR_PUSH(task, functions, function)) break;
    }
  }
  memory_free(path.items);
  return task_ok(task);
}

static bool compute(Call *call, sqlite3_value **arguments, void *pointer, size_t *count) {
  Task *task = &call->task;
  Stack *stack = pointer;
  if (!arguments[0]) return task_fail(task, "callsite_id is missing");
  int64_t id = argument_integer(task, arguments[0], "callsite_id");
  Options options;
  if (options_parse(call, arguments[1], OPTIONS_SCHEMA, &options) && id != NO_NUMBER)
    stack->stored = stored_stacks(call, options.schema);
  options_free(&options);
  if (stack->stored)
    list_functions(task, stack->stored->indexed.profile, stored_callsite(task, stack->stored, id),
                   &stack->functions);
  *count = stack->functions.count;
  return task_ok(task);
}

static Cell cell(Task *task, void *pointer, size_t row, int column) {
  Stack *stack = pointer;
  const Function *function = &stack->functions.items[row];
  if (column == DEPTH) return cell_integer((int64_t)row);
  if (column != NAME) return function_cell(function, column - NAME);
  stack->name.task = task;
  stack->name.size = 0;
  append_shown_name(&stack->name, function->name, function->map_name);
  return cell_text(buffer_text(&stack->name));
}

static void clear(void *pointer) {
  Stack *stack = pointer;
  buffer_free(&stack->name);
  memory_free(stack->functions.items);
  stored_release(stack->stored);
}

const TableFunction FLAMEGRAPH_STACK = {.name = "flamegraph_stack",
                                        .columns = "depth INTEGER, " FUNCTION_COLUMNS
                                                   ", callsite_id HIDDEN, options HIDDEN",
                                        .first_argument = CALLSITE_ID,
                                        .argument_count = 2,
                                        .rows_size = sizeof(Stack),
                                        .compute = compute,
                                        .cell = cell,
                                        .clear = clear};

static bool run_stack_text(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  Stack stack = {0};
  size_t count = 0;
  if (compute(call, arguments, &stack, &count) && count) {
    Buffer text = {.task = &call->task};
    for (size_t i = 0; i < count && task_tick(&call->task, 1); i++) {
      if (i) buffer_append_char(&text, ';');
      append_shown_name(&text, stack.functions.items[i].name, stack.functions.items[i].map_name);
    }
    result_buffer(context, &text, SQLITE_TEXT);
  }
  clear(&stack);
  return task_ok(&call->task);
}

const SqlFunction FLAMEGRAPH_STACK_TEXT = {.name = "flamegraph_stack_text",
                                           .least_arguments = 1,
                                           .most_arguments = 2,
                                           .run = run_stack_text};
