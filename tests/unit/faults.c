// Runs one statement again and again, with a fault at each possible point in turn, through the real
// library. tests/sql/boundary/test_faults.py builds this program and gives it its cases.
//
// usage: faults EXTENSION DATABASE SETUP STATEMENT FAULT MOST_TRIALS
//
// Each trial has a fresh connection to a copy of DATABASE, on which SETUP has run. The statement
// must give its usual result, or fail with the fault's code and leave no trace, so that it then
// succeeds. The SQL function finished(x) ends the faults, for what follows a write that is done.
#include <sqlite3.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

typedef struct {
  const char *name;
  int code;
  bool persists;   // every later point fails too
  bool interrupts; // by sqlite3_interrupt, and not by the progress handler's answer
} Fault;

static const Fault FAULTS[] = {
    {"one allocation", SQLITE_NOMEM, false, false}, {"all allocations", SQLITE_NOMEM, true, false},
    {"one step", SQLITE_INTERRUPT, false, false},   {"all steps", SQLITE_INTERRUPT, true, false},
    {"interrupt", SQLITE_INTERRUPT, false, true},
};

static const char *extension, *setup, *statement;
static const Fault *fault;
static sqlite3 *original;
static sqlite3_mem_methods allocator;
static atomic_bool is_armed;
static bool has_finished;
static atomic_long points_passed;
static long failing_point; // from 1; 0 for none

static void expect(bool holds, const char *complaint, const char *detail) {
  if (holds) return;
  (void)fprintf(stderr, "%s, point %ld: %s %s\n", fault->name, failing_point, complaint, detail);
  _exit(EXIT_FAILURE);
}

static bool strikes(int code) {
  if (!is_armed || code != fault->code) return false;
  long point = ++points_passed;
  return failing_point && (fault->persists ? point >= failing_point : point == failing_point);
}

static void *allocate(int size) { return strikes(SQLITE_NOMEM) ? NULL : allocator.xMalloc(size); }

static void *reallocate(void *block, int size) {
  return strikes(SQLITE_NOMEM) ? NULL : allocator.xRealloc(block, size);
}

static int on_progress(void *db) {
  if (!strikes(SQLITE_INTERRUPT)) return 0;
  if (fault->interrupts) sqlite3_interrupt(db);
  return !fault->interrupts;
}

static void finished(sqlite3_context *context, int count, sqlite3_value **values) {
  (void)count;
  is_armed = false;
  has_finished = true;
  sqlite3_result_value(context, values[0]);
}

static uint64_t hash_database(sqlite3 *db) {
  sqlite3_int64 size = 0;
  unsigned char *bytes = sqlite3_serialize(db, "main", &size, 0);
  expect(bytes || !size, "cannot read the database:", sqlite3_errmsg(db));
  enum { HEADER_BYTES = 100 }; // its counters tell copies apart
  uint64_t hash = size ? XXH3_64bits(bytes + HEADER_BYTES, (size_t)size - HEADER_BYTES) : 0;
  sqlite3_free(bytes);
  return hash;
}

static sqlite3 *open_copy(void) {
  sqlite3 *db = NULL;
  sqlite3_open(":memory:", &db);
  sqlite3_backup *backup = sqlite3_backup_init(db, "main", original, "main");
  sqlite3_backup_step(backup, -1);
  expect(sqlite3_backup_finish(backup) == SQLITE_OK, "cannot copy the database", "");
  sqlite3_enable_load_extension(db, 1);
  char *message = NULL;
  int code = sqlite3_load_extension(db, extension, NULL, &message);
  expect(code == SQLITE_OK, "cannot load the extension:", message);
  sqlite3_create_function(db, "finished", 1, SQLITE_UTF8, NULL, finished, NULL, NULL);
  sqlite3_progress_handler(db, 1, on_progress, db);
  code = sqlite3_exec(db, setup, NULL, NULL, &message);
  expect(code == SQLITE_OK, "the setup fails:", message);
  return db;
}

typedef struct {
  int code;
  uint64_t rows, database; // hashes
  char message[512];
} Outcome;

static Outcome run(sqlite3 *db, bool with_faults) {
  Outcome outcome = {0};
  sqlite3_stmt *rows = NULL;
  outcome.code = sqlite3_prepare_v2(db, statement, -1, &rows, NULL);
  points_passed = 0;
  has_finished = false;
  for (bool more = rows != NULL; more;) {
    is_armed = with_faults;
    outcome.code = sqlite3_step(rows);
    with_faults = is_armed;
    is_armed = false;
    more = outcome.code == SQLITE_ROW;
    for (int i = 0; more && i < sqlite3_column_count(rows); i++) {
      uint64_t seed = outcome.rows + (uint64_t)sqlite3_column_type(rows, i);
      const void *bytes = sqlite3_column_blob(rows, i);
      outcome.rows = XXH3_64bits_withSeed(bytes, (size_t)sqlite3_column_bytes(rows, i), seed);
    }
  }
  if (has_finished) outcome.code = SQLITE_DONE; // though an interrupt may still end the statement
  if (outcome.code != SQLITE_DONE)
    (void)snprintf(outcome.message, sizeof outcome.message, "%s", sqlite3_errmsg(db));
  sqlite3_finalize(rows);
  outcome.database = hash_database(db);
  return outcome;
}

static int first_free_descriptor(void) {
  int descriptor = dup(STDERR_FILENO);
  close(descriptor);
  return descriptor;
}

static void check_failure(sqlite3 *db, const Outcome *outcome, uint64_t before,
                          bool was_in_transaction) {
  // SQLite itself reports some failed allocations as other errors, or drops an error's message.
  expect(outcome->code == fault->code || strstr(outcome->message, "out of memory") ||
             strstr(outcome->message, "vtable constructor failed") ||
             strcmp(outcome->message, sqlite3_errstr(SQLITE_ERROR)) == 0,
         "a misleading error:", outcome->message);
  bool is_in_transaction = !sqlite3_get_autocommit(db);
  expect(was_in_transaction || !is_in_transaction, "a transaction is left open", "");
  bool is_rolled_back = was_in_transaction && !is_in_transaction;
  expect(outcome->database == (is_rolled_back ? hash_database(original) : before),
         "the database has changed after:", outcome->message);
  if (is_rolled_back) sqlite3_exec(db, setup, NULL, NULL, NULL);
}

// Returns whether the statement failed.
static bool try_point(const Outcome *usual) {
  sqlite3_int64 memory = sqlite3_memory_used();
  int descriptor = first_free_descriptor();
  sqlite3 *db = open_copy();
  uint64_t before = hash_database(db);
  bool was_in_transaction = !sqlite3_get_autocommit(db);
  Outcome outcome = run(db, true);
  bool has_failed = outcome.code != usual->code || strcmp(outcome.message, usual->message) != 0;
  if (has_failed) {
    check_failure(db, &outcome, before, was_in_transaction);
    outcome = run(db, false);
  }
  expect(outcome.code == usual->code, "the connection no longer works:", outcome.message);
  expect(outcome.rows == usual->rows, "a wrong answer", has_failed ? "afterwards" : "");
  expect(outcome.database == usual->database, "wrong tables", has_failed ? "afterwards" : "");
  expect(was_in_transaction == !sqlite3_get_autocommit(db), "the transaction has changed", "");
  expect(sqlite3_close(db) == SQLITE_OK, "the connection cannot be closed", "");
  expect(sqlite3_memory_used() == memory, "memory leaks", "");
  expect(first_free_descriptor() == descriptor, "a file is left open", "");
  return has_failed;
}

// Prints the number of points, the number of trials that failed, and the usual message.
int main(int argc, char **argv) {
  enum { EXTENSION = 1, DATABASE, SETUP, STATEMENT, FAULT, MOST_TRIALS, ARGUMENT_COUNT };
  for (size_t i = 0; argc == ARGUMENT_COUNT && i < sizeof FAULTS / sizeof *FAULTS; i++)
    if (strcmp(argv[FAULT], FAULTS[i].name) == 0) fault = &FAULTS[i];
  if (!fault) return EXIT_FAILURE;
  extension = argv[EXTENSION];
  setup = argv[SETUP];
  statement = argv[STATEMENT];

  sqlite3_config(SQLITE_CONFIG_GETMALLOC, &allocator);
  sqlite3_mem_methods failing = allocator;
  failing.xMalloc = allocate;
  failing.xRealloc = reallocate;
  sqlite3_config(SQLITE_CONFIG_MALLOC, &failing);
  sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 1);
  sqlite3_open_v2(argv[DATABASE], &original, SQLITE_OPEN_READONLY, NULL);
  hash_database(original); // fills its page cache, which would pass for a leak

  sqlite3 *db = open_copy();
  Outcome usual = run(db, true);
  sqlite3_close(db);
  // The points are spread evenly, but for the last ones, where a write is committed.
  long points = points_passed, half = strtol(argv[MOST_TRIALS], NULL, 10) / 2, failures = 0;
  for (failing_point = 1; failing_point <= points; failing_point++)
    if (failing_point % (points / half + 1) == 0 || points - failing_point < half / 2)
      failures += try_point(&usual);
  printf("%ld %ld %s\n", points, failures, usual.message);
  return sqlite3_close(original);
}
