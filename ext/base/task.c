#include "base/task.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

bool task_fail(Task *task, const char *format, ...) {
  if (!task_ok(task)) return false;
  task->status = TASK_FAILED;
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(task->message, sizeof task->message, format, arguments);
  va_end(arguments);
  return false;
}

bool task_out_of_memory(Task *task) {
  if (task_ok(task)) task->status = TASK_OUT_OF_MEMORY;
  return false;
}

bool task_locate(Task *task, const char *format, ...) {
  if (task->status != TASK_FAILED) return false;
  char cause[sizeof task->message];
  memcpy(cause, task->message, sizeof cause);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(task->message, sizeof task->message / 2, format, arguments);
  va_end(arguments);
  task_explain(task, ": %s", cause);
  return false;
}

void task_explain(Task *task, const char *format, ...) {
  if (task->status != TASK_FAILED) return;
  size_t used = strlen(task->message);
  va_list arguments;
  va_start(arguments, format);
  (void)vsnprintf(task->message + used, sizeof task->message - used, format, arguments);
  va_end(arguments);
}

bool task_poll(Task *task) {
  task->work = 0;
  if (task_ok(task) && task->should_stop && task->should_stop(task) && task_ok(task))
    task->status = TASK_STOPPED;
  return task_ok(task);
}
