// One call of an SQL function on one connection, and the statements that it runs there.
#pragma once

#include <sqlite3ext.h>

#include "base/buffer.h"

SQLITE_EXTENSION_INIT3

// A host may define this SQL function, to stop long calls by returning true or by failing.
#define STOP_FUNCTION_NAME "flamegraph_should_stop"

typedef struct Cache Cache;
typedef struct CacheEntry CacheEntry;
typedef struct Scan Scan;

// What the extension keeps for a connection.
typedef struct {
  sqlite3 *db;
  size_t references; // one for each thing registered
  unsigned workers;
  unsigned depth;  // calls under way, one inside another
  uint64_t writes; // imports and drops so far
  int64_t host_asked_ms;
  Cache *cache;
  Scan *scan; // the innermost one under way
} Session;

// Cache entries that one run of a statement has used, and keeps. Zeroed, it holds none.
typedef struct {
  CacheEntry *entries[3];
  uint64_t writes;
} Pins;

typedef struct {
  Task task; // first, so that a task's callbacks can find their call
  Session *session;
  sqlite3 *db;
  int code; // SQLite's, if it caused the failure
  Pins *pins;
  CacheEntry *loading; // the entry that statements are being run for
  sqlite3_stmt *poll;
} Call;

Session *session_new(sqlite3 *db);
void session_release(void *session);

// False if calls nest too deeply. Call call_end whatever happens. `pins` may be NULL.
bool call_begin(Call *call, Session *session, Pins *pins);
// SQLite's code for the outcome. Unless that is OK, *message is for sqlite3_free, or NULL.
int call_end(Call *call, const char *function, char **message);
// The same for a task that was no call's.
int task_outcome(const Task *task, const char *function, char **message);

// Starts a task that outlives calls, and stops as they do.
void task_follow_session(Task *task, Session *session);

// Whether `code` is OK, ROW or DONE. Otherwise fails the call with the connection's message.
bool call_check(Call *call, int code);

// These take SQLite's printf formats, with %Q and "%w", and do nothing after a failure.
// Name a table function as temp.NAME, where no table of a database from elsewhere can stand in.
char *call_format(Call *call, const char *format, ...); // for sqlite3_free
sqlite3_stmt *call_prepare(Call *call, const char *format, ...);
bool call_execute(Call *call, const char *format, ...);
// The first column of the first row, or `otherwise` without one, for NULL and on failure.
int64_t call_integer(Call *call, int64_t otherwise, const char *format, ...);

// Whether there is another row. False for a NULL statement.
bool call_step(Call *call, sqlite3_stmt *statement);

// A value as UTF-8. The data is NULL for NULL, and on failure.
Text value_text(Task *task, sqlite3_value *value);
Text column_text(Task *task, sqlite3_stmt *statement, int column);
// Accepts an integer, a whole real, or text that spells one.
bool value_to_integer(sqlite3_value *value, int64_t *integer);
