#include "sqlite/transaction.h"

enum { ROLLBACK_ATTEMPTS = 4 };

// Numbered by the depth of the call, so that it is the only savepoint of its name.
#define SAVEPOINT_NAME "flamegraph_internal_%u"

static bool a_write_is_under_way(sqlite3 *db) {
  for (sqlite3_stmt *other = sqlite3_next_stmt(db, NULL); other;
       other = sqlite3_next_stmt(db, other))
    if (sqlite3_stmt_busy(other) && !sqlite3_stmt_readonly(other)) return true;
  return false;
}

static int run(sqlite3_stmt *statement) {
  int code = sqlite3_step(statement);
  sqlite3_reset(statement);
  return code;
}

bool transaction_begin(Call *call, Transaction *transaction) {
  *transaction = (Transaction){.is_outermost = sqlite3_get_autocommit(call->db)};
  if (a_write_is_under_way(call->db))
    return task_fail(&call->task, "it cannot write while an INSERT, UPDATE, DELETE or CREATE TABLE "
                                  "AS is running; call it from a plain SELECT");
  unsigned depth = call->session->depth;
  transaction->release = call_prepare(call, "RELEASE " SAVEPOINT_NAME, depth);
  transaction->rollback = call_prepare(
      call, transaction->is_outermost ? "ROLLBACK" : "ROLLBACK TO " SAVEPOINT_NAME, depth);
  transaction->any_write = call_prepare(call, "BEGIN IMMEDIATE");
  if (!task_ok(&call->task)) return false;
  transaction->is_open = call_execute(call, "SAVEPOINT " SAVEPOINT_NAME, depth);
  // An interrupt may be reported just after the savepoint was made.
  if (transaction->is_outermost)
    transaction->is_open = !sqlite3_get_autocommit(call->db);
  else if (!transaction->is_open)
    run(transaction->release);
  return task_ok(&call->task);
}

// False if there is no savepoint to go back to.
static bool roll_back(sqlite3 *db, const Transaction *transaction) {
  for (int attempt = 0; attempt < ROLLBACK_ATTEMPTS && !sqlite3_get_autocommit(db); attempt++) {
    int code = run(transaction->rollback);
    if (code == SQLITE_ERROR) return false;
    if (code == SQLITE_DONE) {
      if (!transaction->is_outermost) run(transaction->release);
      break;
    }
    // An interrupt stops a rollback too. But when it stops a write, SQLite rolls everything back.
    if (code == SQLITE_INTERRUPT) run(transaction->any_write);
  }
  return true;
}

// A progress handler may ask to stop when the savepoint has been released, and that is too late.
static void release(Call *call, const Transaction *transaction) {
  int code = sqlite3_step(transaction->release);
  if (code != SQLITE_INTERRUPT) call_check(call, code);
  sqlite3_reset(transaction->release);
  if (code == SQLITE_DONE || (code == SQLITE_INTERRUPT && sqlite3_get_autocommit(call->db))) return;
  if (roll_back(call->db, transaction)) call_check(call, code);
}

bool transaction_end(Call *call, Transaction *transaction) {
  if (transaction->is_open) {
    call->session->writes++;
    if (task_ok(&call->task))
      release(call, transaction);
    else
      roll_back(call->db, transaction);
    if (!transaction->is_outermost && sqlite3_get_autocommit(call->db))
      task_explain(&call->task, "; SQLite has rolled back the whole transaction");
  }
  sqlite3_finalize(transaction->release);
  sqlite3_finalize(transaction->rollback);
  sqlite3_finalize(transaction->any_write);
  return task_ok(&call->task);
}
