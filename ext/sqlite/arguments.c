#include "sqlite/arguments.h"

#include "model/profile.h"

const char *argument_string(Task *task, sqlite3_value *argument, const char *name) {
  if (argument_is_null(argument)) return NULL;
  if (sqlite3_value_type(argument) != SQLITE_TEXT) task_fail(task, "%s must be text", name);
  Text text = task_ok(task) ? value_text(task, argument) : (Text){0};
  if (text.data && strlen(text.data) != text.size) task_fail(task, "%s has a NUL in it", name);
  return task_ok(task) ? text.data : NULL;
}

int64_t argument_integer(Task *task, sqlite3_value *argument, const char *name) {
  int64_t integer = NO_NUMBER;
  if (argument_is_null(argument) || value_to_integer(argument, &integer)) return integer;
  Text text = value_text(task, argument);
  task_fail(task, "%s must be an integer, not '%.*s'", name, TEXT_SHOWN(text));
  return NO_NUMBER;
}

Text argument_bytes(Task *task, sqlite3_value *argument) {
  if (!sqlite3_value_bytes(argument)) return TEXT("");
  const char *data = sqlite3_value_blob(argument);
  if (!data) task_out_of_memory(task);
  return (Text){data, data ? (size_t)sqlite3_value_bytes(argument) : 0};
}
