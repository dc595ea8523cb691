#include "sqlite/dependencies.h"

#include "sqlite/scan.h"

enum { EXPLAIN_OPCODE = 1, EXPLAIN_P2 = 3, EXPLAIN_P3 = 4, EXPLAIN_P4 = 5, SCHEMA_ROOT_PAGE = 1 };

// False where the data version can miss a change: one not yet committed, or made in the memory
// that sqlite3_deserialize was given.
static bool read_data_version(sqlite3 *db, int database, unsigned *version) {
  const char *name = sqlite3_db_name(db, database);
  sqlite3_vfs *vfs = NULL;
  return name && sqlite3_txn_state(db, name) != SQLITE_TXN_WRITE &&
         sqlite3_file_control(db, name, SQLITE_FCNTL_VFS_POINTER, &vfs) == SQLITE_OK && vfs &&
         strcmp(vfs->zName, "memdb") != 0 &&
         sqlite3_file_control(db, name, SQLITE_FCNTL_DATA_VERSION, version) == SQLITE_OK;
}

static void add_database(Call *call, Dependencies *dependencies, int database) {
  for (size_t i = 0; i < dependencies->databases.count; i++)
    if (dependencies->databases.items[i].database == database) return;
  Dependency dependency = {.database = database};
  if (!read_data_version(call->db, database, &dependency.data_version) ||
      !VECTOR_PUSH(&call->task, &dependencies->databases, dependency))
    dependencies->is_volatile = true;
}

// `signature` is "name(argument count)". SQLite marks its clock functions as deterministic, though
// they take 'now', and none of its aggregates, though they are. A direct-only function may read
// files.
static bool is_deterministic(Call *call, Text signature) {
  Text name = text_split(&signature, '(');
  return text_equals(name, TEXT(SCAN_FUNCTION_NAME)) ||
         call_integer(
             call, 0,
             "SELECT min(flags & %d = %d OR (builtin AND type != 's')) "
             "FROM temp.pragma_function_list() WHERE name = %.*Q COLLATE NOCASE AND name NOT IN "
             "('date', 'time', 'datetime', 'julianday', 'unixepoch', 'strftime', "
             "'timediff', 'current_date', 'current_time', 'current_timestamp')",
             SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, SQLITE_DETERMINISTIC, (int)name.size,
             name.data);
}

void dependencies_add(Call *call, Dependencies *dependencies, sqlite3_stmt *statement) {
  if (dependencies->is_volatile) return;
  sqlite3_stmt *program = call_prepare(call, "EXPLAIN %s", sqlite3_sql(statement));
  while (!dependencies->is_volatile && call_step(call, program)) {
    Text opcode = column_text(&call->task, program, EXPLAIN_OPCODE);
    if (text_equals(opcode, TEXT("OpenRead")) || text_equals(opcode, TEXT("ReopenIdx"))) {
      if (sqlite3_column_int(program, EXPLAIN_P2) != SCHEMA_ROOT_PAGE)
        add_database(call, dependencies, sqlite3_column_int(program, EXPLAIN_P3));
    } else if (text_equals(opcode, TEXT("Function")) || text_equals(opcode, TEXT("PureFunc")) ||
               text_equals(opcode, TEXT("AggStep"))) {
      dependencies->is_volatile =
          !is_deterministic(call, column_text(&call->task, program, EXPLAIN_P4));
    } else if (text_equals(opcode, TEXT("VOpen"))) {
      dependencies->is_volatile = true;
    }
  }
  sqlite3_finalize(program);
}

bool dependencies_hold(sqlite3 *db, const Dependencies *dependencies) {
  for (size_t i = 0; i < dependencies->databases.count; i++) {
    Dependency then = dependencies->databases.items[i];
    unsigned now = 0;
    if (!read_data_version(db, then.database, &now) || now != then.data_version) return false;
  }
  return !dependencies->is_volatile;
}
