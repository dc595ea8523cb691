// Typed arguments of SQL functions. An argument that was left out is a NULL pointer.
#pragma once

#include "sqlite/call.h"

enum { MOST_ARGUMENTS = 6 };

static inline bool argument_is_null(sqlite3_value *argument) {
  return !argument || sqlite3_value_type(argument) == SQLITE_NULL;
}

// Text without a NUL in it; NULL for NULL, and on failure.
const char *argument_string(Task *task, sqlite3_value *argument, const char *name);
// NO_NUMBER for NULL, and on failure.
int64_t argument_integer(Task *task, sqlite3_value *argument, const char *name);
// The bytes of a BLOB. The data is NULL on failure only.
Text argument_bytes(Task *task, sqlite3_value *argument);
