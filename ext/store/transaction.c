#include "store/transaction.h"

enum { ROLLBACK_ATTEMPTS = 4 };

static bool a_write_is_under_way(sqlite3 *db) {
  for (sqlite3_stmt *other = sqlite3_next_stmt(db, NULL); other;
       other = sqlite3_next_stmt(db, other))
    if (sqlite3_stmt_busy(other) && !sqlite3_stmt_readonly(other)) return true;
  return false;
}

bool transaction_begin(Call *call, Transaction *transaction) {
  *transaction = (Transaction){.is_outermost = sqlite3_get_autocommit(call->db)};
  if (a_write_is_under_way(call->db))
    return task_fail(&call->task, "it cannot write while an INSERT, UPDATE, DELETE or CREATE TABLE "
                                  "AS is running; call it from a plain SELECT");
  transaction->release = call_prepare(call, "RELEASE flamegraph");
  transaction->rollback =
      call_prepare(call, transaction->is_outermost ? "ROLLBACK" : "ROLLBACK TO flamegraph");
  transaction->any_write = call_prepare(call, "BEGIN IMMEDIATE");
  bool prepared = task_ok(&call->task);
  transaction->is_open = call_execute(call, "SAVEPOINT flamegraph");
  // An interrupt may be reported just after the savepoint was made.
  if (prepared && transaction->is_outermost)
    transaction->is_open = !sqlite3_get_autocommit(call->db);
  return task_ok(&call->task);
}

static int run(sqlite3_stmt *statement) {
  int code = sqlite3_step(statement);
  sqlite3_reset(statement);
  return code;
}

static void roll_back(sqlite3 *db, const Transaction *transaction) {
  for (int attempt = 0; attempt < ROLLBACK_ATTEMPTS && !sqlite3_get_autocommit(db); attempt++) {
    int code = run(transaction->rollback);
    if (code == SQLITE_DONE) {
      if (!transaction->is_outermost) run(transaction->release);
      return;
    }
    // An interrupt stops a rollback too. But when it stops a write, SQLite rolls everything back.
    if (code == SQLITE_INTERRUPT) run(transaction->any_write);
  }
}

bool transaction_end(Call *call, Transaction *transaction) {
  if (transaction->is_open) {
    call->session->writes++;
    if (task_ok(&call->task)) {
      int code = sqlite3_step(transaction->release);
      // A progress handler may ask to stop when the commit has been made.
      if (code != SQLITE_INTERRUPT || !sqlite3_get_autocommit(call->db)) call_check(call, code);
      sqlite3_reset(transaction->release);
    }
    if (!task_ok(&call->task)) roll_back(call->db, transaction);
  }
  sqlite3_finalize(transaction->release);
  sqlite3_finalize(transaction->rollback);
  sqlite3_finalize(transaction->any_write);
  return task_ok(&call->task);
}
