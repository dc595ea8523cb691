// All or nothing, for writes made from inside an SQL function.
#pragma once

#include "sqlite/call.h"

typedef struct {
  bool is_open;
  bool is_outermost;
  // Prepared beforehand, since nothing can be prepared after an interrupt or without memory.
  sqlite3_stmt *release, *rollback, *any_write;
} Transaction;

// Fails if the running statements are no place for a call of this function, which writes.
bool transaction_check_callers(Call *call, const char *function, int argument_count);

// Call transaction_end whatever happens.
bool transaction_begin(Call *call, Transaction *transaction);
// Keeps the writes, or undoes them if the call has failed.
bool transaction_end(Call *call, Transaction *transaction);
