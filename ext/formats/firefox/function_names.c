#include "formats/firefox/function_names.h"

#include <inttypes.h>

typedef struct {
  StringId name, file;
  uint32_t line;
} LineKey;

// The processed form makes up a name for what has none.
static LineKey line_key(const FunctionNames *names, Symbol function) {
  Text name = profile_text(names->builder->profile, function.name);
  bool is_made_up =
      text_equals(name, TEXT("<anonymous>")) || text_starts_with(name, TEXT("(root scope) "));
  return (LineKey){is_made_up ? NO_STRING : function.name, function.source_file,
                   function.start_line};
}

void function_names_note(FunctionNames *names, Symbol function, uint32_t start_column) {
  Task *task = names->builder->task;
  if (!function.start_line || !start_column || !task_ok(task)) return;
  LineKey key = line_key(names, function);
  StringId line = pool_intern(task, &names->lines, BYTES_OF(key));
  if (line > names->columns.count)
    (void)VECTOR_PUSH(task, &names->columns, start_column);
  else if (line && names->columns.items[line - 1] != start_column)
    names->columns.items[line - 1] = 0;
}

StringId function_names_choose(FunctionNames *names, Symbol function, uint32_t start_column) {
  if (!function.start_line || !task_ok(names->builder->task)) return function.name;
  LineKey key = line_key(names, function);
  StringId line = start_column ? pool_find(&names->lines, BYTES_OF(key)) : NO_STRING;
  bool is_shared = line && !names->columns.items[line - 1];
  if (key.name && !is_shared) return key.name;
  Buffer *text = &names->text;
  text->size = 0;
  buffer_append(text,
                key.name ? profile_text(names->builder->profile, key.name) : TEXT("(anonymous)"));
  buffer_printf(text, ":%" PRIu32, key.line);
  if (is_shared) buffer_printf(text, ":%" PRIu32, start_column);
  return builder_string(names->builder, buffer_text(text));
}

void function_names_free(FunctionNames *names) {
  pool_free(&names->lines);
  VECTOR_FREE(&names->columns);
  buffer_free(&names->text);
}
