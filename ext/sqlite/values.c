#include "sqlite/values.h"

// The type of the pointer that a NULL from cell_missing carries.
#define MISSING_VALUE "flamegraph_missing_value"

void *host_realloc(void *block, size_t size) { return sqlite3_realloc64(block, size); }

void host_free(void *block) { sqlite3_free(block); }

// ---- In.

Text value_text(Task *task, sqlite3_value *value) {
  if (!value || sqlite3_value_type(value) == SQLITE_NULL) return (Text){0};
  const char *data = (const char *)sqlite3_value_text(value);
  if (!data) task_out_of_memory(task);
  return (Text){data, data ? (size_t)sqlite3_value_bytes(value) : 0};
}

Text column_text(Task *task, sqlite3_stmt *statement, int column) {
  // The connection's mutex is held for as long as SQLite is calling us.
  return value_text(task, sqlite3_column_value(statement, column));
}

bool value_to_integer(sqlite3_value *value, int64_t *integer) {
  // Not sqlite3_value_numeric_type, which in SQLite 3.53 crashes on text from sqlite3_value_dup.
  int type = sqlite3_value_type(value);
  if (type == SQLITE_TEXT) {
    unsigned decimals = 0;
    Text text = {(const char *)sqlite3_value_text(value), (size_t)sqlite3_value_bytes(value)};
    return text.data && text_to_decimal(text_trim(text), integer, &decimals) && !decimals;
  }
  *integer = sqlite3_value_int64(value);
  if (type != SQLITE_FLOAT) return type == SQLITE_INTEGER;
  double real = sqlite3_value_double(value);
  return real == (double)*integer && real < 0x1p63;
}

const char *argument_string(Task *task, sqlite3_value *argument, const char *name) {
  if (value_is_null(argument)) return NULL;
  if (sqlite3_value_type(argument) != SQLITE_TEXT) task_fail(task, "%s must be text", name);
  Text text = task_ok(task) ? value_text(task, argument) : (Text){0};
  if (text.data && strlen(text.data) != text.size) task_fail(task, "%s has a NUL in it", name);
  return task_ok(task) ? text.data : NULL;
}

bool argument_check_null(Task *task, sqlite3_value *argument) {
  const char *message = sqlite3_value_pointer(argument, MISSING_VALUE);
  return !message || task_fail(task, "%s", message);
}

int64_t argument_integer(Task *task, sqlite3_value *argument, const char *name) {
  int64_t integer = NO_NUMBER;
  if (value_is_null(argument) || value_to_integer(argument, &integer)) return integer;
  Text text = value_text(task, argument);
  task_fail(task, "%s must be an integer, not '%.*s'", name, TEXT_SHOWN(text));
  return NO_NUMBER;
}

Text value_blob(Task *task, sqlite3_value *value) {
  if (!sqlite3_value_bytes(value)) return TEXT("");
  const char *data = sqlite3_value_blob(value);
  if (!data) task_out_of_memory(task);
  return (Text){data, data ? (size_t)sqlite3_value_bytes(value) : 0};
}

// ---- Out.

void result_text(sqlite3_context *context, Text text) {
  if (text_valid_size(text) == text.size) {
    sqlite3_result_text64(context, text.data, text.size, SQLITE_TRANSIENT, SQLITE_UTF8);
    return;
  }
  Task task = {0};
  Buffer valid = {.task = &task};
  buffer_append_valid(&valid, text);
  if (task_ok(&task))
    sqlite3_result_text64(context, valid.data, valid.size, SQLITE_TRANSIENT, SQLITE_UTF8);
  else if (task.status == TASK_FAILED)
    sqlite3_result_error_toobig(context);
  else
    sqlite3_result_error_nomem(context);
  buffer_free(&valid);
}

void result_missing(sqlite3_context *context, const char *message) {
  sqlite3_result_pointer(context, (void *)message, MISSING_VALUE, NULL);
}

// In parts, so that checking a huge text can be interrupted.
static bool is_valid(Task *task, Text text) {
  enum { PART_BYTES = 16 << 20 };
  while (text.size > PART_BYTES) {
    size_t size = text_valid_size(text_head(text, PART_BYTES));
    if (!size || !task_poll(task)) return false;
    text = text_from(text, size);
  }
  return text_valid_size(text) == text.size;
}

bool result_buffer(sqlite3_context *context, Buffer *buffer, int type) {
  bool is_ready = type == SQLITE_BLOB || is_valid(buffer->task, buffer_text(buffer));
  if (!buffer_string(buffer)) {
    buffer_free(buffer);
    return false;
  }
  if (type == SQLITE_BLOB) {
    sqlite3_result_blob64(context, buffer->data, buffer->size, host_free);
  } else if (is_ready) {
    sqlite3_result_text64(context, buffer->data, buffer->size, host_free, SQLITE_UTF8);
  } else {
    result_text(context, buffer_text(buffer));
    memory_free(buffer->data);
  }
  *buffer = (Buffer){.task = buffer->task};
  return true;
}

int task_outcome(const Task *task, const char *function, char **message) {
  *message = NULL;
  if (task->status == TASK_OK) return SQLITE_OK;
  if (task->status == TASK_OUT_OF_MEMORY) return SQLITE_NOMEM;
  if (task->status == TASK_STOPPED) return SQLITE_INTERRUPT;
  Task formatting = {0};
  Buffer text = {.task = &formatting};
  buffer_printf(&text, "%s: ", function);
  buffer_append_printable(&text, text_of(task->message));
  if (buffer_string(&text))
    *message = text.data;
  else
    buffer_free(&text);
  return *message ? SQLITE_ERROR : SQLITE_NOMEM;
}

void result_error(sqlite3_context *context, int code, char *message) {
  if (code == SQLITE_NOMEM) {
    sqlite3_result_error_nomem(context);
  } else if (code != SQLITE_OK) {
    sqlite3_result_error(context, message ? message : sqlite3_errstr(code), -1);
    sqlite3_result_error_code(context, code);
  }
  sqlite3_free(message);
}
