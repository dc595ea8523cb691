// Values on their way in from SQLite and out to it. Memory is SQLite's, so it can be handed over.
#pragma once

#include <sqlite3ext.h>

#include "base/buffer.h"

SQLITE_EXTENSION_INIT3

// ---- In. An argument that was left out is a NULL pointer.

enum { MOST_ARGUMENTS = 7 };

static inline bool value_is_null(sqlite3_value *value) {
  return !value || sqlite3_value_type(value) == SQLITE_NULL;
}
static inline bool value_is_blob(sqlite3_value *value) {
  return value && sqlite3_value_type(value) == SQLITE_BLOB;
}

// A value as UTF-8. The data is NULL for NULL, and on failure.
Text value_text(Task *task, sqlite3_value *value);
Text column_text(Task *task, sqlite3_stmt *statement, int column);
// The bytes of a BLOB. The data is NULL on failure only.
Text value_blob(Task *task, sqlite3_value *value);
// Accepts an integer, a whole real, or text that spells one.
bool value_to_integer(sqlite3_value *value, int64_t *integer);

// Text without a NUL in it; NULL for NULL, and on failure. `name` is for the message.
const char *argument_string(Task *task, sqlite3_value *argument, const char *name);
// Fails for a NULL that came from cell_missing.
bool argument_check_null(Task *task, sqlite3_value *argument);
// NO_NUMBER for NULL, and on failure.
int64_t argument_integer(Task *task, sqlite3_value *argument, const char *name);

// ---- Out. Text always leaves as well-formed UTF-8, which hosts such as Python insist on.

typedef struct {
  int type; // one of SQLite's; 0 for a plain NULL
  union {
    int64_t integer;
    double real;
    Text text; // borrowed until the next cell is asked for
  };
} Cell;

#define NULL_CELL ((Cell){0})

static inline Cell cell_integer(int64_t integer) {
  return (Cell){.type = SQLITE_INTEGER, .integer = integer};
}
static inline Cell cell_real(double real) { return (Cell){.type = SQLITE_FLOAT, .real = real}; }
static inline Cell cell_blob(Text bytes) { return (Cell){.type = SQLITE_BLOB, .text = bytes}; }
// A NULL that is an error when it is passed straight to one of our functions, where a plain one
// would be skipped without a word. The message must be a literal.
static inline Cell cell_missing(const char *message) {
  return (Cell){.type = SQLITE_NULL, .text = {message, 0}};
}
// These give NULL for NO_NUMBER, for NONE, and for a text whose data is NULL.
static inline Cell cell_number(int64_t number) {
  return number == NO_NUMBER ? NULL_CELL : cell_integer(number);
}
static inline Cell cell_index(uint32_t index) {
  return index == NONE ? NULL_CELL : cell_integer(index);
}
static inline Cell cell_text(Text text) {
  return text.data ? (Cell){.type = SQLITE_TEXT, .text = text} : NULL_CELL;
}
// A metric's value: a real if the metric has fractions.
static inline Cell cell_amount(int64_t value, unsigned decimals) {
  return decimals ? cell_real((double)value / (double)power_of_ten(decimals)) : cell_integer(value);
}
// A share from 0 to 100; 0 of a total of nothing.
static inline Cell cell_percentage(int64_t part, int64_t total) {
  return cell_real(total ? 100.0 * ((double)part / (double)total) : 0.0);
}

void result_text(sqlite3_context *context, Text text);
void result_missing(sqlite3_context *context, const char *message);

static inline void result_cell(sqlite3_context *context, Cell cell) {
  if (cell.type == SQLITE_INTEGER)
    sqlite3_result_int64(context, cell.integer);
  else if (cell.type == SQLITE_FLOAT)
    sqlite3_result_double(context, cell.real);
  else if (cell.type == SQLITE_TEXT)
    result_text(context, cell.text);
  else if (cell.type == SQLITE_BLOB)
    sqlite3_result_blob64(context, cell.text.data, cell.text.size, SQLITE_TRANSIENT);
  else if (cell.type == SQLITE_NULL)
    result_missing(context, cell.text.data);
}

// Hands the buffer over as the result, of type SQLITE_TEXT or SQLITE_BLOB, or frees it if its task
// has failed.
bool result_buffer(sqlite3_context *context, Buffer *buffer, int type);

// SQLite's code for the way that a task has ended. Unless that is OK, *message names the function
// and is for sqlite3_free, or is NULL.
int task_outcome(const Task *task, const char *function, char **message);
// Makes that outcome a scalar or aggregate function's, and frees the message.
void result_error(sqlite3_context *context, int code, char *message);
