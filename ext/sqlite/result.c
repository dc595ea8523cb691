#include "sqlite/result.h"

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
