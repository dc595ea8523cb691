// One call of an SQL function on one connection, and the statements that it runs there.
// sqlite/session.h begins and ends calls.
#pragma once

#include "sqlite/values.h"

typedef struct Cache Cache;
typedef struct KeptResult KeptResult;
typedef struct Scan Scan;

// What the extension keeps for a connection.
typedef struct {
  sqlite3 *db;
  size_t references; // one for each thing registered
  unsigned workers;  // 0 until the first call
  unsigned depth;    // calls under way, one inside another
  uint64_t runs;     // see call_current_run
  // The last run that was found fit to call a function that writes, and that function.
  uint64_t checked_run;
  const char *checked_function;
  uint64_t writes; // imports and drops so far
  int64_t host_asked_ms;
  uint64_t digest_seed; // random, so that nobody can prepare two BLOBs that have one digest
  Cache *cache;
  KeptResult *kept_results; // of the statements that are running
  uint64_t results_kept;    // so far
  Scan *scan;               // the innermost one under way
} Session;

typedef struct Call Call;
struct Call {
  Task task; // first, so that a task's callbacks can find their call
  Session *session;
  sqlite3 *db;
  int code; // SQLite's, if it caused the failure
  // While the cache loads something, it is shown each statement that is prepared for that.
  void (*inspect)(Call *call, void *context, sqlite3_stmt *statement);
  void *inspect_context;
  sqlite3_stmt *poll;
};

// A number that stays the same from row to row of a statement, and is another once any statement
// has started to run, even the same one again.
uint64_t call_current_run(Call *call);

// Whether `code` is OK, ROW or DONE. Otherwise fails the call with the connection's message.
bool call_check(Call *call, int code);

// These take SQLite's printf formats, with %Q and "%w", and do nothing after a failure.
// Name a table function as temp.NAME, where no table of a database from elsewhere can stand in.
char *call_format(Call *call, const char *format, ...); // for sqlite3_free
sqlite3_stmt *call_prepare(Call *call, const char *format, ...);
// The same for a statement that reads no data of the user's, and so is not shown to the cache.
sqlite3_stmt *call_prepare_aside(Call *call, const char *format, ...);
bool call_execute(Call *call, const char *format, ...);
// The first column of the first row, or `otherwise` without one, for NULL and on failure.
int64_t call_integer(Call *call, int64_t otherwise, const char *format, ...);
// The same as text, for sqlite3_free, or NULL.
char *call_string(Call *call, const char *format, ...);

// Whether there is another row. False for a NULL statement.
bool call_step(Call *call, sqlite3_stmt *statement);

// The columns of EXPLAIN.
enum { EXPLAIN_ADDRESS, EXPLAIN_OPCODE, EXPLAIN_P1, EXPLAIN_P2, EXPLAIN_P3, EXPLAIN_P4 };
