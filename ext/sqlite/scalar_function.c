#include "sqlite/scalar_function.h"

#include <stdalign.h>

#include "sqlite/transaction.h"

static const ScalarFunction *function_of(sqlite3_context *context) {
  return ((Registration *)sqlite3_user_data(context))->definition;
}

static bool begin_call(Call *call, sqlite3_context *context) {
  return call_begin(call, ((Registration *)sqlite3_user_data(context))->session);
}

// Starts a call for one row, and pads its arguments.
static bool begin_row(Call *call, sqlite3_context *context, int count, sqlite3_value **values,
                      sqlite3_value **arguments) {
  const ScalarFunction *function = function_of(context);
  if (!begin_call(call, context)) return false;
  if (count < function->least_arguments || count > function->most_arguments)
    return task_fail(&call->task, "wrong number of arguments: it takes %d to %d, not %d",
                     function->least_arguments, function->most_arguments, count);
  for (int i = 0; i < count; i++) arguments[i] = values[i];
  return true;
}

static void end_call(Call *call, sqlite3_context *context) {
  char *message = NULL;
  int code = call_end(call, function_of(context)->name, &message);
  result_error(context, code, message);
}

// ---- Functions with effects.

// Their result is shared between the statement, which may ask again, and SQLite's values. The
// destructor of a value is given only the bytes, so these follow the count of references.
typedef struct {
  size_t references, size;
  char bytes[];
} SharedResult;

static void release_bytes(void *bytes) {
  SharedResult *shared = (SharedResult *)((char *)bytes - offsetof(SharedResult, bytes));
  if (!--shared->references) memory_free(shared);
}

static void free_slot(void *slot) {
  SharedResult *shared = *(SharedResult **)slot;
  if (shared) release_bytes(shared->bytes);
  memory_free(slot);
}

// Where the result for these arguments is kept; it is empty at first. SQLite keeps data for an
// argument only while that is constant, so the result holds if every argument still has some.
static SharedResult **result_slot(Task *task, sqlite3_context *context, int count) {
  bool is_kept = true;
  for (int i = 0; i < count; i++) is_kept = is_kept && sqlite3_get_auxdata(context, i);
  if (is_kept) return sqlite3_get_auxdata(context, 0);
  SharedResult **slot = NEW(task, SharedResult *, 1);
  if (!slot) return NULL;
  sqlite3_set_auxdata(context, 0, slot, free_slot);
  for (int i = 1; i < count; i++) sqlite3_set_auxdata(context, i, context, NULL);
  for (int i = 0; i < count; i++)
    if (!sqlite3_get_auxdata(context, i)) return task_out_of_memory(task), NULL;
  return slot;
}

// Nothing is allocated after the function has run, as a write must not be reported as a failure.
static void run_once(Call *call, sqlite3_context *context, int count, sqlite3_value **arguments) {
  const ScalarFunction *function = function_of(context);
  SharedResult **slot = result_slot(&call->task, context, count);
  if (slot && !*slot &&
      (function->effects != WRITES || transaction_check_callers(call, function->name))) {
    Buffer out = {.task = &call->task};
    buffer_append(&out, BYTES_OF((SharedResult){0}));
    if (task_ok(&call->task) && function->run(call, arguments, &out)) {
      *slot = (SharedResult *)out.data;
      **slot = (SharedResult){.references = 1, .size = out.size - sizeof(SharedResult)};
    } else {
      buffer_free(&out);
    }
  }
  if (!slot || !*slot) return;
  (*slot)->references++;
  if (function->result_type == SQLITE_BLOB)
    sqlite3_result_blob64(context, (*slot)->bytes, (*slot)->size, release_bytes);
  else
    sqlite3_result_text64(context, (*slot)->bytes, (*slot)->size, release_bytes, SQLITE_UTF8);
}

// ---- The callbacks.

static void run_scalar(sqlite3_context *context, int count, sqlite3_value **values) {
  const ScalarFunction *function = function_of(context);
  Call call;
  sqlite3_value *arguments[MOST_ARGUMENTS] = {0};
  Buffer out = {.task = &call.task};
  if (begin_row(&call, context, count, values, arguments)) {
    if (function->effects != ONLY_COMPUTES)
      run_once(&call, context, count, arguments);
    else if (function->run(&call, arguments, &out))
      result_buffer(context, &out, function->result_type);
  }
  buffer_free(&out);
  end_call(&call, context);
}

typedef struct {
  bool has_failed;
  alignas(int64_t) char state[];
} Aggregate;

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
  const ScalarFunction *function = function_of(context);
  Call call;
  begin_call(&call, context);
  Aggregate *aggregate = aggregate_of(&call, context);
  Buffer out = {.task = &call.task};
  if (task_ok(&call.task) && !aggregate->has_failed &&
      function->finish(&call, aggregate->state, &out))
    result_buffer(context, &out, function->result_type);
  buffer_free(&out);
  if (aggregate) function->clear(aggregate->state);
  end_call(&call, context);
}

int scalar_function_register(Session *session, const ScalarFunction *function) {
  // SQLite may call a deterministic function where no row needs it, so what writes must not be one.
  // But in a CHECK constraint SQLite 3.40 keeps to DIRECTONLY for deterministic functions only:
  // transaction_check_callers makes up for that.
  static const int FLAGS[] = {[ONLY_COMPUTES] = SQLITE_INNOCUOUS,
                              [OPENS_FILES] = SQLITE_DIRECTONLY | SQLITE_DETERMINISTIC,
                              [WRITES] = SQLITE_DIRECTONLY};
  Registration *registration = registration_new(session, function);
  if (!registration) return SQLITE_NOMEM;
  return sqlite3_create_function_v2(
      session->db, function->name, -1, SQLITE_UTF8 | FLAGS[function->effects], registration,
      function->run ? run_scalar : NULL, function->run ? NULL : step_aggregate,
      function->run ? NULL : finish_aggregate, registration_free);
}
