// The scaffold for scalar and aggregate functions.
#pragma once

#include "sqlite/session.h"

// What a function does beside computing. No stored view, trigger or constraint may call one that
// opens files or writes, and the safe entry point leaves them out. With constant arguments such a
// function runs once in a statement, however many rows ask for it: a pipe can be read only once.
// So does any function that gives a BLOB, as a join asks for a source again at each outer row.
typedef enum { ONLY_COMPUTES, OPENS_FILES, WRITES } Effects;

typedef struct {
  const char *name;
  int least_arguments, most_arguments;
  Effects effects;
  int result_type; // SQLITE_TEXT or SQLITE_BLOB

  // A scalar function has `run`. It appends its result to `out`, or returns false for NULL and on
  // failure. Arguments that were left out are NULL pointers.
  bool (*run)(Call *call, sqlite3_value **arguments, Buffer *out);

  // An aggregate has these instead. Its state starts zeroed and never moves. Each step has a call
  // of its own, so whatever in the state holds a task must be pointed at the current one.
  size_t state_size;
  bool (*step)(Call *call, void *state, sqlite3_value **arguments);
  bool (*finish)(Call *call, void *state, Buffer *out); // not after a failed step
  void (*clear)(void *state);
} ScalarFunction;

int scalar_function_register(Session *session, const ScalarFunction *function);
