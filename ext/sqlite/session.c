#include "sqlite/session.h"

#include "base/bounds.h"
#include "base/os.h"
#include "sqlite/cache.h"
#include "sqlite/scan.h"

enum { HOST_INTERVAL_MS = 50 };

// ---- Sessions.

Session *session_new(sqlite3 *db) {
  Session *session = sqlite3_malloc(sizeof *session);
  if (!session) return NULL;
  *session = (Session){.db = db, .references = 1};
  sqlite3_randomness(sizeof session->digest_seed, &session->digest_seed);
  return session;
}

void session_release(void *pointer) {
  Session *session = pointer;
  if (--session->references) return;
  cache_close(session);
  sqlite3_free(session);
}

Registration *registration_new(Session *session, const void *definition) {
  Registration *registration = sqlite3_malloc(sizeof *registration);
  if (!registration) return NULL;
  *registration = (Registration){session, definition};
  session->references++;
  return registration;
}

void registration_free(void *registration) {
  session_release(((Registration *)registration)->session);
  sqlite3_free(registration);
}

// ---- What the extension registers for itself.

typedef struct {
  sqlite3_vtab base;
  Session *session;
} Anchor;

static int anchor_connect(sqlite3 *db, void *session, int count, const char *const *arguments,
                          sqlite3_vtab **table, char **message) {
  (void)count, (void)arguments, (void)message;
  int code = sqlite3_declare_vtab(db, "CREATE TABLE x(unused)");
  if (code != SQLITE_OK) return code;
  Anchor *anchor = sqlite3_malloc(sizeof *anchor);
  if (!anchor) return SQLITE_NOMEM;
  *anchor = (Anchor){.session = session};
  // SQLite 3.40 destroys a replaced module before it disconnects the module's table.
  anchor->session->references++;
  *table = &anchor->base;
  return SQLITE_OK;
}

static int anchor_disconnect(sqlite3_vtab *table) {
  cache_close(((Anchor *)table)->session);
  session_release(((Anchor *)table)->session);
  sqlite3_free(table);
  return SQLITE_OK;
}

static int anchor_plan(sqlite3_vtab *table, sqlite3_index_info *plan) {
  (void)table, (void)plan;
  return SQLITE_OK;
}

static int anchor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
  (void)cursor;
  sqlite3_free(table->zErrMsg);
  table->zErrMsg = sqlite3_mprintf(CACHE_ANCHOR_NAME " is for the extension's own use");
  return SQLITE_ERROR;
}

static const sqlite3_module CACHE_ANCHOR = {.xConnect = anchor_connect,
                                            .xBestIndex = anchor_plan,
                                            .xDisconnect = anchor_disconnect,
                                            .xOpen = anchor_open};

static void never_stop(sqlite3_context *context, int count, sqlite3_value **values) {
  (void)count, (void)values;
  sqlite3_result_int(context, 0);
}

int session_register(Session *session) {
  // It takes any number of arguments, so that SQLite prefers a host's function that takes none.
  int code = sqlite3_create_function(session->db, STOP_FUNCTION_NAME, -1, SQLITE_UTF8, NULL,
                                     never_stop, NULL, NULL);
  if (code != SQLITE_OK) return code;
  session->references++;
  code = sqlite3_create_module_v2(session->db, CACHE_ANCHOR_NAME, &CACHE_ANCHOR, session,
                                  session_release);
  if (code != SQLITE_OK) return code;
  session->references++;
  return sqlite3_create_function_v2(session->db, SCAN_FUNCTION_NAME, -1,
                                    SQLITE_UTF8 | SQLITE_DIRECTONLY, session, NULL, scan_step,
                                    scan_final, session_release);
}

// ---- Calls.

// Workers use SQLite's allocator, which has no lock in single-thread mode. That is the one mode in
// which a connection cannot be given a mutex of its own.
static bool allocator_is_locked(sqlite3 *db) {
  if (sqlite3_db_mutex(db) || !sqlite3_threadsafe()) return sqlite3_threadsafe();
  sqlite3 *trial = NULL;
  int code =
      sqlite3_open_v2(":memory:", &trial, SQLITE_OPEN_READONLY | SQLITE_OPEN_FULLMUTEX, NULL);
  bool has_mutex = code == SQLITE_OK && sqlite3_db_mutex(trial);
  sqlite3_close(trial);
  return has_mutex;
}

// Asked seldom, as the host's function may have to wait for an interpreter's lock.
static bool host_asks_to_stop(Session *session) {
  int64_t now_ms = os_now_ms();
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
  if (!call->poll) call->poll = call_prepare_aside(call, "SELECT 1");
  call_step(call, call->poll);
  sqlite3_reset(call->poll);
  return !task_ok(task) || host_asks_to_stop(call->session);
}

static bool make_room(Task *task) { return cache_forget(((Call *)task)->session); }

bool call_begin(Call *call, Session *session) {
  // Not when the extension is loaded: opening a connection would load it again, if it is automatic.
  if (!session->workers) session->workers = allocator_is_locked(session->db) ? os_core_count() : 1;
  cache_give_way(session);
  *call = (Call){
      .task = {.workers = session->workers, .should_stop = should_stop, .make_room = make_room},
      .session = session,
      .db = session->db};
  return ++session->depth <= LIMIT_CALL_DEPTH ||
         task_fail(&call->task, "calls nest deeper than the limit of %d: does a view read itself?",
                   LIMIT_CALL_DEPTH);
}

int call_end(Call *call, const char *function, char **message) {
  sqlite3_finalize(call->poll);
  call->session->depth--;
  if (call->task.status == TASK_OUT_OF_MEMORY) cache_forget(call->session);
  cache_give_way(call->session);
  int code = task_outcome(&call->task, function, message);
  return code == SQLITE_ERROR && call->code ? call->code : code;
}

static bool should_stop_between_calls(Task *task) {
  Call call;
  char *message = NULL;
  if (call_begin(&call, task->host)) task_poll(&call.task);
  int code = call_end(&call, "", &message);
  sqlite3_free(message);
  return code == SQLITE_INTERRUPT;
}

static bool make_room_between_calls(Task *task) { return cache_forget(task->host); }

void task_follow_session(Task *task, Session *session) {
  *task = (Task){.should_stop = should_stop_between_calls,
                 .make_room = make_room_between_calls,
                 .host = session};
}
