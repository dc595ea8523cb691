#include "sqlite/transaction.h"

#include "base/int_map.h"

enum { ROLLBACK_ATTEMPTS = 4 };

// Numbered by the depth of the call, so that it is the only savepoint of its name.
#define SAVEPOINT_NAME "flamegraph_internal_%u"

// ---- Who may write.

// A statement's text from its first keyword on.
static const char *skip_to_keyword(const char *sql) {
  for (const char *end = sql; end; sql = end ? end : "") {
    sql += strspn(sql, " \t\n\f\r;");
    if (text_starts_with(text_of(sql), TEXT("\xef\xbb\xbf")))
      end = sql + 3;
    else if (sql[0] == '-' && sql[1] == '-')
      end = strchr(sql, '\n');
    else if (sql[0] == '/' && sql[1] == '*')
      end = strstr(sql + 2, "*/") ? strstr(sql + 2, "*/") + 2 : NULL;
    else
      break;
  }
  return sql;
}

// Whether it is PRAGMA integrity_check or quick_check: the one way to evaluate CHECK constraints
// without writing.
static bool checks_constraints(const char *sql) {
  return sqlite3_strlike("pragma%check%", skip_to_keyword(sql), 0) == 0;
}

// For ORDER BY with LIMIT, SQLite computes the result's columns for rows that it later throws away.
// Its program then opens a sorter, calls the function, and inserts into the sorter, which it keeps
// short with IfNotZero and Last. A listing in which that is not seen refuses nothing.
static bool is_called_before_limit(Call *call, sqlite3_stmt *statement, const char *function,
                                   int argument_count) {
  char *sql = call_format(call, "EXPLAIN %s", skip_to_keyword(sqlite3_sql(statement)));
  sqlite3_stmt *program = NULL;
  int code = sql ? sqlite3_prepare_v2(call->db, sql, -1, &program, NULL) : SQLITE_OK;
  sqlite3_free(sql);
  if (code != SQLITE_ERROR) call_check(call, code);
  IntMap calls_at_opening = {0}; // by cursor
  uint32_t calls = 0;
  int limited_sorter = -1;
  bool follows_counter = false, is_harmful = false;
  while (!is_harmful && call_step(call, program)) {
    Text opcode = column_text(&call->task, program, EXPLAIN_OPCODE);
    Text callee = column_text(&call->task, program, EXPLAIN_P4);
    int p1 = sqlite3_column_int(program, EXPLAIN_P1);
    // For a function, P1 has a bit for each constant argument. With all constant it runs once.
    if (text_equals(opcode, TEXT("Function")))
      calls += ~p1 & ((1 << argument_count) - 1) &&
               text_equals(text_split(&callee, '('), text_of(function));
    if (text_equals(opcode, TEXT("OpenEphemeral")))
      int_map_set(&call->task, &calls_at_opening, (uint64_t)p1, calls);
    if (text_equals(opcode, TEXT("Last")) && follows_counter) limited_sorter = p1;
    if (text_equals(opcode, TEXT("IdxInsert")) && p1 == limited_sorter)
      is_harmful = int_map_get(&calls_at_opening, (uint64_t)p1) < calls;
    follows_counter = text_equals(opcode, TEXT("IfNotZero"));
  }
  int_map_free(&calls_at_opening);
  sqlite3_finalize(program);
  return is_harmful;
}

static bool check_caller(Call *call, sqlite3_stmt *caller, const char *function) {
  const char *sql = sqlite3_sql(caller);
  if (!sqlite3_stmt_readonly(caller))
    return task_fail(&call->task, "it cannot write while an INSERT, UPDATE, DELETE or CREATE TABLE "
                                  "AS is running; call it from a plain SELECT");
  if (sql && checks_constraints(sql))
    return task_fail(&call->task, "unsafe use of %s() while constraints are being checked",
                     function);
  return task_ok(&call->task);
}

bool transaction_check_callers(Call *call, const char *function, int argument_count) {
  // A statement is listed once, and not at each of its rows.
  Session *session = call->session;
  bool is_checked =
      call_current_run(call) == session->checked_run && function == session->checked_function;
  for (sqlite3_stmt *caller = NULL; (caller = sqlite3_next_stmt(call->db, caller)) != NULL;) {
    if (!sqlite3_stmt_busy(caller)) continue;
    if (!check_caller(call, caller, function)) return false;
    if (!is_checked && sqlite3_sql(caller) &&
        is_called_before_limit(call, caller, function, argument_count))
      return task_fail(&call->task,
                       "beside ORDER BY and LIMIT, SQLite would call it for rows that it then "
                       "leaves out. Choose the rows in a subquery; or to remove profiles, DELETE "
                       "FROM flamegraph_profile WHERE name IN (...)");
  }
  session->checked_run = session->runs;
  session->checked_function = task_ok(&call->task) ? function : NULL;
  return task_ok(&call->task);
}

// ---- Savepoints.

static int run(sqlite3_stmt *statement) {
  int code = sqlite3_step(statement);
  sqlite3_reset(statement);
  return code;
}

bool transaction_begin(Call *call, Transaction *transaction) {
  *transaction = (Transaction){.is_outermost = sqlite3_get_autocommit(call->db)};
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
