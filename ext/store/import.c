#include "store/import.h"

#include "sqlite/transaction.h"
#include "store/catalog.h"
#include "store/save.h"
#include "store/schema.h"

// Another connection may be making the store just now, and then the tables are ours after all.
static bool check_names_are_free(Call *call, Location *location) {
  const char *schema = location->schema;
  for (StoreTable table = {0}; store_table_next(&table);) {
    if (!catalog_has_table(call, schema, table.name)) continue;
    location->is_store = catalog_is_store(call, schema);
    return location->is_store ||
           task_fail(&call->task,
                     "'%s' has a table %s that is not ours; ATTACH another database, and name it "
                     "in the option schema",
                     schema, table.name);
  }
  return task_ok(&call->task);
}

static bool create_tables(Call *call, const char *schema) {
  for (StoreTable table = {0}; store_table_next(&table);) // each runs the first statement only
    call_execute(call, CREATE_TABLE "\"%w\".%s", schema, table.definition);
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
  return (location->is_store || check_names_are_free(call, location)) &&
         check_name(call, location, destination);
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
