// Reading whole tables. Rows arrive through an aggregate function, twice as fast as by stepping.
#pragma once

#include "sqlite/call.h"

typedef bool (*RowReader)(Task *task, void *context, sqlite3_value **values);

// Gives `read` the `count` values of each row of "SELECT columns FROM from". At most 100 columns.
bool scan_rows(Call *call, const char *columns, int count, const char *from, RowReader read,
               void *context);

#define SCAN_FUNCTION_NAME "flamegraph_internal_scan"
void scan_step(sqlite3_context *context, int count, sqlite3_value **values);
void scan_final(sqlite3_context *context);

bool scan_convert_integer(Task *task, sqlite3_value *value, const char *column, int64_t *integer);

// An integer, also where pandas made it a real or a CSV file made it text. NULL and empty text
// give NO_NUMBER; anything else is an error that names the column.
static inline bool scan_integer(Task *task, sqlite3_value *value, const char *column,
                                int64_t *integer) {
  if (sqlite3_value_type(value) != SQLITE_INTEGER)
    return scan_convert_integer(task, value, column, integer);
  *integer = sqlite3_value_int64(value);
  return true;
}
