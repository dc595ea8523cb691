// The scaffold for scalar and aggregate functions.
#pragma once

#include "sqlite/arguments.h"
#include "sqlite/result.h"

typedef struct {
  const char *name;
  int least_arguments, most_arguments;
  // It opens files or writes: no stored view or trigger may call it, and the safe entry point
  // leaves it out.
  bool has_side_effects;

  // A scalar function has `run`. Arguments that were left out are NULL pointers.
  bool (*run)(Call *call, sqlite3_context *context, sqlite3_value **arguments);

  // An aggregate has these instead. Its state starts zeroed and never moves. Each step has a call
  // of its own, so whatever in the state holds a task must be pointed at the current one.
  size_t state_size;
  bool (*step)(Call *call, void *state, sqlite3_value **arguments);
  bool (*finish)(Call *call, sqlite3_context *context, void *state); // not after a failed step
  void (*clear)(void *state);
} SqlFunction;

int function_register(Session *session, const SqlFunction *function);
