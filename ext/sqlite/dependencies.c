#include "sqlite/dependencies.h"

#include "sqlite/scan.h"

enum { FIRST_ATTACHED = 2, SCHEMA_ROOT_PAGE = 1 };

// What computes on registers and cursors that are open already, in SQLite 3.40 to 3.53.
static const char HARMLESS_OPCODES[] =
    " Abortable Add AddImm Affinity AggFinal AggInverse AggValue And BeginSubrtn BitAnd BitNot "
    "BitOr"
    " Blob Cast Close ClrSubtype CollSeq Column ColumnsUsed Compare Concat Copy Count CursorHint"
    " DecrJumpZero DeferredSeek Delete Divide ElseEq EndCoroutine Eq Explain Filter FilterAdd Found"
    " Ge GetSubtype Gosub Goto Gt Halt IdxDelete IdxGE IdxGT IdxInsert IdxLE IdxLT IdxRowid If"
    " IfEmpty IfNoHope IfNot IfNotOpen IfNotZero IfNullRow IfPos IfSizeBetween IfSmaller Init"
    " InitCoroutine Insert Int64 IntCopy Integer IsNull IsTrue IsType Jump Last Le Lt MakeRecord"
    " Move Multiply MustBeInt Ne NewRowid Next Noop Not NotExists NotFound NotNull Null NullRow"
    " OffsetLimit Once OpenAutoindex OpenDup OpenEphemeral OpenPseudo Or Permutation Prev Real"
    " RealAffinity ReleaseReg Remainder ResetSorter ResultRow Return Rewind RowData RowSetTest "
    "Rowid"
    " SCopy SeekEnd SeekGE SeekGT SeekHit SeekLE SeekLT SeekRowid SeekScan Sequence SequenceTest"
    " SetSubtype ShiftLeft ShiftRight SoftNull Sort SorterData SorterInsert SorterNext SorterOpen"
    " SorterSort String String8 Subtract TableLock Transaction TypeCheck Yield ZeroOrNull ";

static bool is_among(const char *words, Text word) {
  for (const char *at = words; word.size && (at = strstr(at + 1, word.data)) != NULL;)
    if (at[-1] == ' ' && at[word.size] == ' ') return true;
  return false;
}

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

// A statement that keeps a read transaction open on an attached database, until it is finalized.
static sqlite3_stmt *hold_database(Call *call, int database) {
  const char *name = database < FIRST_ATTACHED ? NULL : sqlite3_db_name(call->db, database);
  if (!name) return NULL;
  sqlite3_stmt *hold =
      call_prepare_aside(call, "SELECT 1 UNION ALL SELECT 1 FROM \"%w\".sqlite_schema", name);
  call_step(call, hold);
  return hold;
}

static void add_database(Call *call, Dependencies *dependencies, int database, bool is_read) {
  for (size_t i = 0; i < dependencies->databases.count; i++)
    if (dependencies->databases.items[i].database == database) return;
  if (!VECTOR_PUSH(&call->task, &dependencies->databases,
                   (Dependency){.database = database, .is_read = is_read}))
    return;
  Dependency *added = &dependencies->databases.items[dependencies->databases.count - 1];
  if (is_read) added->hold = hold_database(call, database);
  if (!read_data_version(call->db, database, &added->data_version))
    dependencies->is_volatile = true;
}

// `signature` is "name(argument count)". SQLite marks its clock functions as deterministic, though
// they take 'now', and none of its aggregates, though they are. A direct-only function may read
// files.
static bool is_deterministic(Call *call, Text signature) {
  Text name = text_split(&signature, '(');
  if (text_equals(name, TEXT(SCAN_FUNCTION_NAME))) return true;
  sqlite3_stmt *row = call_prepare_aside(
      call,
      "SELECT min(flags & %d = %d OR (builtin AND type != 's')) "
      "FROM temp.pragma_function_list() WHERE name = %.*Q COLLATE NOCASE AND name NOT IN "
      "('date', 'time', 'datetime', 'julianday', 'unixepoch', 'strftime', "
      "'timediff', 'current_date', 'current_time', 'current_timestamp')",
      SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY, SQLITE_DETERMINISTIC, (int)name.size, name.data);
  bool is_known = call_step(call, row) && sqlite3_column_int(row, 0);
  sqlite3_finalize(row);
  return is_known;
}

// Reading a schema makes no dependency: a change to one is noticed as such.
static void inspect(Call *call, void *context, sqlite3_stmt *statement) {
  Dependencies *dependencies = context;
  sqlite3_stmt *program = call_prepare_aside(call, "EXPLAIN %s", sqlite3_sql(statement));
  while (call_step(call, program)) {
    Text opcode = column_text(&call->task, program, EXPLAIN_OPCODE);
    if (is_among(" OpenRead ReopenIdx ", opcode)) {
      if (sqlite3_column_int(program, EXPLAIN_P2) != SCHEMA_ROOT_PAGE)
        add_database(call, dependencies, sqlite3_column_int(program, EXPLAIN_P3), true);
    } else if (is_among(" Function PureFunc AggStep ", opcode)) {
      if (!dependencies->is_volatile &&
          !is_deterministic(call, column_text(&call->task, program, EXPLAIN_P4)))
        dependencies->is_volatile = true;
    } else if (!is_among(HARMLESS_OPCODES, opcode)) {
      dependencies->is_volatile = true;
    }
  }
  sqlite3_finalize(program);
}

static int count_databases(sqlite3 *db) {
  int count = 0;
  while (sqlite3_db_name(db, count)) count++;
  return count;
}

void dependencies_start(Call *call, Dependencies *dependencies, const char *schema) {
  // A view in temp may name a table of any database.
  if (!schema || sqlite3_stricmp(schema, "temp") == 0)
    dependencies->searched_count = count_databases(call->db);
  call->inspect = inspect;
  call->inspect_context = dependencies;
}

void dependencies_finish(Call *call, Dependencies *dependencies) {
  call->inspect = NULL;
  for (int database = FIRST_ATTACHED; database < dependencies->searched_count; database++)
    add_database(call, dependencies, database, false);
  for (size_t i = 0; i < dependencies->databases.count; i++) {
    sqlite3_finalize(dependencies->databases.items[i].hold);
    dependencies->databases.items[i].hold = NULL;
  }
}

bool dependencies_hold(Call *call, const Dependencies *dependencies) {
  bool holds =
      !dependencies->is_volatile &&
      (!dependencies->searched_count || dependencies->searched_count == count_databases(call->db));
  for (size_t i = 0; holds && i < dependencies->databases.count; i++) {
    Dependency then = dependencies->databases.items[i];
    sqlite3_stmt *hold = then.is_read ? hold_database(call, then.database) : NULL;
    unsigned now = 0;
    holds = read_data_version(call->db, then.database, &now) && now == then.data_version;
    sqlite3_finalize(hold);
  }
  return holds;
}

void dependencies_free(Dependencies *dependencies) { VECTOR_FREE(&dependencies->databases); }
