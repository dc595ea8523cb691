#include "store/store.h"

#include "store/catalog.h"
#include "store/save.h"
#include "store/transaction.h"

static const unsigned char SCHEMA_SQL[] = {
#include "sql/schema.sql.inc"
    0};

#define CREATE_TABLE "CREATE TABLE IF NOT EXISTS "

// Moves *sql on to the next table's name, which its definition follows. False after the last.
static bool next_table(const char **sql) {
  const char *statement = strstr(*sql, CREATE_TABLE);
  if (statement) *sql = statement + strlen(CREATE_TABLE);
  return statement != NULL;
}

static bool check_names_are_free(Call *call, const char *schema) {
  for (const char *sql = (const char *)SCHEMA_SQL; task_ok(&call->task) && next_table(&sql);) {
    char *table = call_format(call, "%.*s", (int)strcspn(sql, "("), sql);
    if (table && catalog_has_table(call, schema, table))
      task_fail(&call->task,
                "'%s' has a table %s that is not ours; ATTACH another database, and name it in the "
                "option schema",
                schema, table);
    sqlite3_free(table);
  }
  return task_ok(&call->task);
}

static bool create_tables(Call *call, const char *schema) {
  for (const char *sql = (const char *)SCHEMA_SQL; next_table(&sql);)
    call_execute(call, CREATE_TABLE "\"%w\".%s", schema, sql); // runs the first statement only
  return call_execute(call,
                      "INSERT INTO \"%w\".flamegraph_format SELECT %d "
                      "WHERE NOT EXISTS (SELECT 1 FROM \"%w\".flamegraph_format)",
                      schema, STORE_FORMAT_VERSION, schema);
}

static bool check_name(Call *call, const Location *location, const Destination *destination) {
  if (!destination->replace && catalog_has_profile(call, location, destination->name))
    task_fail(&call->task,
              "a profile named '%.200s' exists; choose another name, or pass the option replace",
              destination->name);
  return task_ok(&call->task);
}

static bool locate_for_import(Call *call, const Destination *destination, Location *location) {
  if (!catalog_locate(call, destination->schema, location)) return false;
  if (!location->schema) location->schema = call_format(call, "main");
  if (location->schema && sqlite3_db_readonly(call->db, location->schema) == 1) {
    call->code = SQLITE_READONLY;
    return task_fail(&call->task, "the database '%s' is read-only; flamegraph_read needs no tables",
                     location->schema);
  }
  return location->is_store ? check_name(call, location, destination)
                            : check_names_are_free(call, location->schema);
}

bool store_check(Call *call, const Destination *destination) {
  Location location;
  locate_for_import(call, destination, &location);
  sqlite3_free(location.schema);
  return task_ok(&call->task);
}

// A transaction that starts with a write waits its turn. One that has read first is refused.
static bool lock_for_writing(Call *call, const char *schema) {
  return call_execute(call, "DELETE FROM \"%w\".flamegraph_format WHERE 0", schema);
}

static bool delete_profile(Call *call, const char *schema, const char *name) {
  static const char *const notes[] = {"problem", "range", "series", "metric"};
  IdRange ranges[RANGED_TABLE_COUNT];
  catalog_ranges(call, schema, name, ranges);
  for (RangedTable table = TABLE_PROCESS; table < RANGED_TABLE_COUNT; table++)
    call_execute(call, "DELETE FROM \"%w\".%s WHERE %s BETWEEN %lld AND %lld", schema,
                 table_name(table), table_id_column(table), ranges[table].first,
                 ranges[table].last);
  for (size_t i = 0; i < COUNT_OF(notes); i++)
    call_execute(call, "DELETE FROM \"%w\".flamegraph_%s WHERE profile = %Q", schema, notes[i],
                 name);
  return call_execute(call, "DELETE FROM \"%w\".flamegraph_profile WHERE name = %Q", schema, name);
}

bool store_import(Call *call, const Destination *destination, const char *path,
                  const Profile *profile) {
  sqlite3_int64 last_rowid = sqlite3_last_insert_rowid(call->db);
  Location location;
  Transaction transaction = {0};
  if (locate_for_import(call, destination, &location) && transaction_begin(call, &transaction) &&
      (location.is_store ? lock_for_writing : create_tables)(call, location.schema)) {
    location.is_store = true;
    // Checked again under the lock, since another connection may have taken the name.
    if (check_name(call, &location, destination) &&
        delete_profile(call, location.schema, destination->name))
      save_profile(call, location.schema, destination->name, path, profile);
  }
  sqlite3_free(location.schema);
  sqlite3_set_last_insert_rowid(call->db, last_rowid);
  return transaction_end(call, &transaction);
}

bool store_drop(Call *call, const char *schema, const char *name) {
  Location location;
  Transaction transaction = {0};
  if (catalog_locate(call, schema, &location) &&
      (catalog_has_profile(call, &location, name) ||
       catalog_unknown_profile(call, &location, name)) &&
      transaction_begin(call, &transaction) && lock_for_writing(call, location.schema))
    delete_profile(call, location.schema, name);
  sqlite3_free(location.schema);
  return transaction_end(call, &transaction);
}
