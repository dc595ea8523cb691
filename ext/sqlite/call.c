#include "sqlite/call.h"

#include <sched.h>
#include <stdarg.h>
#include <time.h>

#include "base/bounds.h"
#include "sqlite/cache.h"

enum { HOST_INTERVAL_MS = 50 };

void *host_realloc(void *block, size_t size) { return sqlite3_realloc64(block, size); }

void host_free(void *block) { sqlite3_free(block); }

// Workers use SQLite's allocator, which has no lock in single-thread mode. There, every mutex is
// the same dummy.
static bool allocator_is_locked(void) {
  if (!sqlite3_threadsafe()) return false;
  sqlite3_mutex *one = sqlite3_mutex_alloc(SQLITE_MUTEX_FAST);
  sqlite3_mutex *other = sqlite3_mutex_alloc(SQLITE_MUTEX_FAST);
  bool distinct = one && other && one != other;
  sqlite3_mutex_free(one);
  sqlite3_mutex_free(other);
  return distinct;
}

Session *session_new(sqlite3 *db) {
  Session *session = sqlite3_malloc(sizeof *session);
  if (!session) return NULL;
  *session = (Session){.db = db, .references = 1, .workers = 1};
  cpu_set_t cpus;
  if (allocator_is_locked() && sched_getaffinity(0, sizeof cpus, &cpus) == 0)
    session->workers = (unsigned)CPU_COUNT(&cpus);
  return session;
}

void session_release(void *pointer) {
  Session *session = pointer;
  if (--session->references) return;
  cache_close(session);
  sqlite3_free(session);
}

// Asked seldom, as the host's function may have to wait for an interpreter's lock.
static bool host_asks_to_stop(Session *session) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  int64_t now_ms = (int64_t)now.tv_sec * 1000 + now.tv_nsec / 1000000;
  if (now_ms - session->host_asked_ms < HOST_INTERVAL_MS) return false;
  session->host_asked_ms = now_ms;
  sqlite3_stmt *ask = NULL;
  sqlite3_prepare_v2(session->db, "SELECT 1 WHERE " STOP_FUNCTION_NAME "()", -1, &ask, NULL);
  int code = ask ? sqlite3_step(ask) : SQLITE_DONE;
  sqlite3_finalize(ask);
  return code != SQLITE_DONE && code != SQLITE_NOMEM;
}

// Any step notices an interrupt, and drives the host's progress handler.
static bool should_stop(Task *task) {
  Call *call = (Call *)task;
  if (!call->poll) call->poll = call_prepare(call, "SELECT 1");
  call_step(call, call->poll);
  sqlite3_reset(call->poll);
  return !task_ok(task) || host_asks_to_stop(call->session);
}

bool call_begin(Call *call, Session *session, Pins *pins) {
  *call = (Call){.task = {.workers = session->workers, .should_stop = should_stop},
                 .session = session,
                 .db = session->db,
                 .pins = pins};
  return ++session->depth <= LIMIT_CALL_DEPTH ||
         task_fail(&call->task, "calls nest deeper than the limit of %d: does a view read itself?",
                   LIMIT_CALL_DEPTH);
}

int task_outcome(const Task *task, const char *function, char **message) {
  *message = NULL;
  if (task->status == TASK_OK) return SQLITE_OK;
  if (task->status == TASK_OUT_OF_MEMORY) return SQLITE_NOMEM;
  if (task->status == TASK_STOPPED) return SQLITE_INTERRUPT;
  Task formatting = {0};
  Buffer text = {.task = &formatting};
  buffer_printf(&text, "%s: ", function);
  buffer_append_printable(&text, text_of(task->message));
  if (buffer_string(&text))
    *message = text.data;
  else
    buffer_free(&text);
  return *message ? SQLITE_ERROR : SQLITE_NOMEM;
}

int call_end(Call *call, const char *function, char **message) {
  sqlite3_finalize(call->poll);
  call->session->depth--;
  // Under a heap limit, the cache could otherwise make every later call fail as well.
  if (call->task.status == TASK_OUT_OF_MEMORY) cache_forget(call->session);
  int code = task_outcome(&call->task, function, message);
  return code == SQLITE_ERROR && call->code ? call->code : code;
}

static bool should_stop_between_calls(Task *task) {
  Call call;
  char *message = NULL;
  if (call_begin(&call, task->host, NULL)) task_poll(&call.task);
  int code = call_end(&call, "", &message);
  sqlite3_free(message);
  return code == SQLITE_INTERRUPT;
}

void task_follow_session(Task *task, Session *session) {
  *task = (Task){.should_stop = should_stop_between_calls, .host = session};
}

bool call_check(Call *call, int code) {
  code &= 0xff;
  if (code == SQLITE_OK || code == SQLITE_ROW || code == SQLITE_DONE) return true;
  if (!task_ok(&call->task)) return false;
  if (code == SQLITE_NOMEM) return task_out_of_memory(&call->task);
  if (code == SQLITE_INTERRUPT) {
    call->task.status = TASK_STOPPED;
    return false;
  }
  // SQLITE_SCHEMA would have the host run the whole statement again.
  call->code = code == SQLITE_SCHEMA ? SQLITE_ERROR : code;
  return task_fail(&call->task, "%s", sqlite3_errmsg(call->db));
}

static char *format_list(Call *call, const char *format, va_list arguments) {
  char *text = task_ok(&call->task) ? sqlite3_vmprintf(format, arguments) : NULL;
  if (!text) task_out_of_memory(&call->task);
  return text;
}

static sqlite3_stmt *prepare_list(Call *call, const char *format, va_list arguments) {
  char *sql = format_list(call, format, arguments);
  sqlite3_stmt *statement = NULL;
  if (sql) call_check(call, sqlite3_prepare_v2(call->db, sql, -1, &statement, NULL));
  sqlite3_free(sql);
  if (statement && call->loading) cache_note_statement(call, statement);
  return statement;
}

char *call_format(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  char *text = format_list(call, format, arguments);
  va_end(arguments);
  return text;
}

sqlite3_stmt *call_prepare(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  return statement;
}

bool call_execute(Call *call, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  while (call_step(call, statement)) continue;
  sqlite3_finalize(statement);
  return task_ok(&call->task);
}

int64_t call_integer(Call *call, int64_t otherwise, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sqlite3_stmt *statement = prepare_list(call, format, arguments);
  va_end(arguments);
  bool found = call_step(call, statement) && sqlite3_column_type(statement, 0) != SQLITE_NULL;
  int64_t value = found ? sqlite3_column_int64(statement, 0) : otherwise;
  sqlite3_finalize(statement);
  return value;
}

bool call_step(Call *call, sqlite3_stmt *statement) {
  if (!statement || !task_ok(&call->task)) return false;
  int code = sqlite3_step(statement);
  return call_check(call, code) && code == SQLITE_ROW;
}

Text value_text(Task *task, sqlite3_value *value) {
  if (!value || sqlite3_value_type(value) == SQLITE_NULL) return (Text){0};
  const char *data = (const char *)sqlite3_value_text(value);
  if (!data) task_out_of_memory(task);
  return (Text){data, data ? (size_t)sqlite3_value_bytes(value) : 0};
}

Text column_text(Task *task, sqlite3_stmt *statement, int column) {
  // The connection's mutex is held for as long as SQLite is calling us.
  return value_text(task, sqlite3_column_value(statement, column));
}

bool value_to_integer(sqlite3_value *value, int64_t *integer) {
  // Not sqlite3_value_numeric_type, which in SQLite 3.53 crashes on text from sqlite3_value_dup.
  int type = sqlite3_value_type(value);
  if (type == SQLITE_TEXT) {
    unsigned decimals = 0;
    Text text = {(const char *)sqlite3_value_text(value), (size_t)sqlite3_value_bytes(value)};
    return text.data && text_to_decimal(text_trim(text), integer, &decimals) && !decimals;
  }
  *integer = sqlite3_value_int64(value);
  if (type != SQLITE_FLOAT) return type == SQLITE_INTEGER;
  double real = sqlite3_value_double(value);
  return real == (double)*integer && real < 0x1p63;
}
