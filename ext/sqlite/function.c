#include "sqlite/function.h"

#include <stdalign.h>

#include "sqlite/cache.h"

// Data under a negative index belongs to the whole run of a statement, as for SQLite's JSON cache.
enum { PINS_INDEX = -0x466c616d };

typedef struct {
  Session *session;
  const SqlFunction *function;
} Registration;

typedef struct {
  bool has_failed;
  alignas(int64_t) char state[];
} Aggregate;

static void free_pins(void *pins) {
  pins_clear(pins);
  memory_free(pins);
}

// Starts a call for one row, and pads its arguments.
static bool begin_row(Call *call, sqlite3_context *context, int count, sqlite3_value **values,
                      sqlite3_value **arguments) {
  const Registration *registration = sqlite3_user_data(context);
  const SqlFunction *function = registration->function;
  if (!call_begin(call, registration->session, sqlite3_get_auxdata(context, PINS_INDEX)))
    return false;
  if (count < function->least_arguments || count > function->most_arguments)
    return task_fail(&call->task, "wrong number of arguments: it takes %d to %d, not %d",
                     function->least_arguments, function->most_arguments, count);
  for (int i = 0; i < count; i++) arguments[i] = values[i];
  if (call->pins) return true;
  Pins *pins = NEW(&call->task, Pins, 1);
  if (pins) sqlite3_set_auxdata(context, PINS_INDEX, pins, free_pins);
  call->pins = sqlite3_get_auxdata(context, PINS_INDEX);
  return task_ok(&call->task);
}

static void end_call(Call *call, sqlite3_context *context) {
  const Registration *registration = sqlite3_user_data(context);
  char *message = NULL;
  int code = call_end(call, registration->function->name, &message);
  if (code == SQLITE_NOMEM) {
    sqlite3_result_error_nomem(context);
  } else if (code != SQLITE_OK) {
    sqlite3_result_error(context, message ? message : sqlite3_errstr(code), -1);
    sqlite3_result_error_code(context, code);
  }
  sqlite3_free(message);
}

static const SqlFunction *function_of(sqlite3_context *context) {
  return ((Registration *)sqlite3_user_data(context))->function;
}

static void run_scalar(sqlite3_context *context, int count, sqlite3_value **values) {
  Call call;
  sqlite3_value *arguments[MOST_ARGUMENTS] = {0};
  if (begin_row(&call, context, count, values, arguments))
    function_of(context)->run(&call, context, arguments);
  end_call(&call, context);
}

static Aggregate *aggregate_of(Call *call, sqlite3_context *context) {
  size_t size = sizeof(Aggregate) + function_of(context)->state_size;
  Aggregate *aggregate = sqlite3_aggregate_context(context, (int)size);
  if (!aggregate) task_out_of_memory(&call->task);
  return aggregate;
}

static void step_aggregate(sqlite3_context *context, int count, sqlite3_value **values) {
  Call call;
  sqlite3_value *arguments[MOST_ARGUMENTS] = {0};
  begin_row(&call, context, count, values, arguments);
  Aggregate *aggregate = aggregate_of(&call, context);
  if (task_ok(&call.task)) function_of(context)->step(&call, aggregate->state, arguments);
  if (aggregate && !task_ok(&call.task)) aggregate->has_failed = true;
  end_call(&call, context);
}

static void finish_aggregate(sqlite3_context *context) {
  Call call;
  call_begin(&call, ((Registration *)sqlite3_user_data(context))->session, NULL);
  Aggregate *aggregate = aggregate_of(&call, context);
  if (task_ok(&call.task) && !aggregate->has_failed)
    function_of(context)->finish(&call, context, aggregate->state);
  if (aggregate) function_of(context)->clear(aggregate->state);
  end_call(&call, context);
}

static void unregister(void *registration) {
  session_release(((Registration *)registration)->session);
  sqlite3_free(registration);
}

int function_register(Session *session, const SqlFunction *function) {
  Registration *registration = sqlite3_malloc(sizeof *registration);
  if (!registration) return SQLITE_NOMEM;
  *registration = (Registration){session, function};
  session->references++;
  // In a CHECK constraint, SQLite 3.40 keeps to DIRECTONLY for deterministic functions only.
  int flags = SQLITE_UTF8 | (function->has_side_effects ? SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC
                                                        : SQLITE_INNOCUOUS);
  return sqlite3_create_function_v2(
      session->db, function->name, -1, flags, registration, function->run ? run_scalar : NULL,
      function->run ? NULL : step_aggregate, function->run ? NULL : finish_aggregate, unregister);
}
