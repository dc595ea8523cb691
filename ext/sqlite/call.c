#include "sqlite/call.h"

#include <stdarg.h>

// SQLite has no callback for the start of a statement that we may take, but each statement counts
// its runs. Setting that count back to 0 marks the run as seen. Comparing counts would not do: a
// new statement may have the address and the count of one that is gone.
uint64_t call_current_run(Call *call) {
  bool is_new = false;
  for (sqlite3_stmt *other = NULL; (other = sqlite3_next_stmt(call->db, other)) != NULL;)
    if (sqlite3_stmt_busy(other) && sqlite3_stmt_status(other, SQLITE_STMTSTATUS_RUN, true))
      is_new = true;
  return call->session->runs += is_new;
}

bool call_check(Call *call, int code) {
  code &= 0xff;
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return true;
  if (!task_ok(&call->task)) return false;
  if (code == SQLITE_NOMEM) return task_out_of_memory(&call->task);
  if (code == SQLITE_INTERRUPT) {
    call->task.status = TASK_STOPPED;
    return false;
  }
  // SQLITE_SCHEMA would have the host run the whole statement again.
  call->code = code == SQLITE_SCHEMA ? SQLITE_ERROR : code;
  return task_fail(&call->task, "%s", sqlite3_errmsg(call->db));
}

static char *format_list(Call *call, const char *format, va_list arguments) {
  char *text = task_ok(&call->task) ? sqlite3_vmprintf(format, arguments) : NULL;
  if (!text) task_out_of_memory(&call->task);
  return text;
}

static sqlite3_stmt *prepare_aside(Call *call, const char *format, va_list arguments) {
  char *sql = format_list(call, format, arguments);
  sqlite3_stmt *statement = NULL;
  if (sql) call_check(call, sqlite3_prepare_v2(call->db, sql, -1, &statement, NULL));
  sqlite3_free(sql);
  return statement;
}

static sqlite3_stmt *prepare_list(Call *call, const char *format, va_list arguments) {
  sqlite3_stmt *statement = prepare_aside(call, format, arguments);
  if (statement && call->inspect) call->inspect(call, call->inspect_context, statement);
  return statement;
}

char *call_format(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_list(call, format, arguments);
  va_end(arguments);
  return text;
}

sqlite3_stmt *call_prepare(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  return statement;
}

sqlite3_stmt *call_prepare_aside(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_aside(call, format, arguments);
  va_end(arguments);
  return statement;
}

bool call_execute(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  while (call_step(call, statement)) continue;
  sqlite3_finalize(statement);
  return task_ok(&call->task);
}

int64_t call_integer(Call *call, int64_t otherwise, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  bool found = call_step(call, statement) && sqlite3_column_type(statement, 0) != SQLITE_NULL;
  int64_t value = found ? sqlite3_column_int64(statement, 0) : otherwise;
  sqlite3_finalize(statement);
  return value;
}

char *call_string(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  Text found = call_step(call, statement) ? column_text(&call->task, statement, 0) : (Text){0};
  char *copy = found.data ? call_format(call, "%s", found.data) : NULL;
  sqlite3_finalize(statement);
  return copy;
}

bool call_step(Call *call, sqlite3_stmt *statement) {
  if (!statement || !task_ok(&call->task)) return false;
  int code = sqlite3_step(statement);
  return call_check(call, code) && code == SQLITE_ROW;
}
