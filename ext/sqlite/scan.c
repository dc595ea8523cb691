#include "sqlite/scan.h"

struct Scan {
  Task *task;
  int count;
  RowReader read;
  void *context;
};

bool scan_rows(Call *call, const char *columns, int count, const char *from, RowReader read,
               void *context) {
  Scan scan = {&call->task, count, read, context};
  Scan *outer = call->session->scan;
  call->session->scan = &scan;
  call_execute(call, "SELECT " SCAN_FUNCTION_NAME "(%s) FROM %s", columns, from);
  call->session->scan = outer;
  return task_ok(&call->task);
}

void scan_step(sqlite3_context *context, int count, sqlite3_value **values) {
  const Scan *scan = ((Session *)sqlite3_user_data(context))->scan;
  // If the reader fails, the call reports the reader's message and not this one.
  if (!scan || scan->count != count || !scan->read(scan->task, scan->context, values) ||
      !task_tick(scan->task, 1))
    sqlite3_result_error(context, SCAN_FUNCTION_NAME " is for the extension's own use", -1);
}

void scan_final(sqlite3_context *context) { (void)context; }

bool scan_convert_integer(Task *task, sqlite3_value *value, const char *column, int64_t *integer) {
  int type = sqlite3_value_type(value);
  if (type != SQLITE_NULL && value_to_integer(value, integer)) return true;
  *integer = NO_NUMBER;
  Text text = value_text(task, value);
  return text.size ? task_fail(task, "%s is '%.*s', not an integer", column, TEXT_SHOWN(text))
                   : task_ok(task);
}
