// Hands values to SQLite. Text always leaves as well-formed UTF-8, which hosts such as Python
// insist on.
#pragma once

#include "sqlite/cell.h"

void result_text(sqlite3_context *context, Text text);

static inline void result_cell(sqlite3_context *context, Cell cell) {
  if (cell.type == SQLITE_INTEGER)
    sqlite3_result_int64(context, cell.integer);
  else if (cell.type == SQLITE_FLOAT)
    sqlite3_result_double(context, cell.real);
  else if (cell.type == SQLITE_TEXT)
    result_text(context, cell.text);
  else if (cell.type == SQLITE_BLOB)
    sqlite3_result_blob64(context, cell.text.data, cell.text.size, SQLITE_TRANSIENT);
}

// Hands the buffer over as the result, of type SQLITE_TEXT or SQLITE_BLOB, or frees it if its task
// has failed.
bool result_buffer(sqlite3_context *context, Buffer *buffer, int type);
