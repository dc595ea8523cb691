#include <inttypes.h>

#include "model/profile.h"
#include "sqlite/cache.h"
#include "sqlite/scan.h"
#include "store/tree_source.h"

static bool append_value(Task *task, Column *column, sqlite3_value *value) {
  switch (sqlite3_value_type(value)) {
  case SQLITE_INTEGER:
    return column_append(task, column, DATUM_INTEGER, (Datum){sqlite3_value_int64(value)});
  case SQLITE_FLOAT: // adding 0 takes the sign off -0
    return column_append(task, column, DATUM_REAL,
                         (Datum){.real = sqlite3_value_double(value) + 0.0});
  case SQLITE_TEXT: return column_append_bytes(task, column, DATUM_TEXT, value_text(task, value));
  case SQLITE_BLOB: {
    const char *bytes = sqlite3_value_blob(value);
    size_t size = (size_t)sqlite3_value_bytes(value);
    if (size && !bytes) return task_out_of_memory(task);
    return column_append_bytes(task, column, DATUM_BLOB, (Text){size ? bytes : "", size});
  }
  default: return column_append(task, column, DATUM_NULL, (Datum){0});
  }
}

// A table imported from CSV has its numbers as text, and empty text for NULL.
static bool append_number(Task *task, Column *column, sqlite3_value *value) {
  if (sqlite3_value_type(value) == SQLITE_TEXT &&
      sqlite3_value_numeric_type(value) == SQLITE_TEXT && !sqlite3_value_bytes(value))
    return column_append(task, column, DATUM_NULL, (Datum){0});
  return append_value(task, column, value);
}

static bool append_id(Task *task, TableTree *tree, int column, sqlite3_value *value) {
  const char *name = table_tree_column_name(tree, (size_t)column);
  int64_t id = 0;
  if (!scan_integer(task, value, name, &id)) return false;
  Column *ids = &tree->columns.items[column].column;
  if (id != NO_NUMBER) return column_append(task, ids, DATUM_INTEGER, (Datum){id});
  if (sqlite3_value_int64(value) == NO_NUMBER)
    return task_fail(task, "%s is %" PRId64 ", one below the least", name, id);
  return column == TREE_ID ? task_fail(task, "it has no id")
                           : column_append(task, ids, DATUM_NULL, (Datum){0});
}

static bool append_row(Task *task, TableTree *tree, sqlite3_stmt *rows) {
  for (int i = 0; i < (int)tree->columns.count; i++) {
    sqlite3_value *value = sqlite3_column_value(rows, i);
    Column *column = &tree->columns.items[i].column;
    bool appended = i <= TREE_PARENT_ID ? append_id(task, tree, i, value)
                    : i == TREE_VALUE   ? append_number(task, column, value)
                                        : append_value(task, column, value);
    if (!appended) return false;
  }
  return task_ok(task);
}

// Stepped, not scanned: a source may have more columns than a function has arguments.
static bool load_tree(Call *call, void *content, unsigned parts, const void *argument) {
  (void)parts;
  Task *task = &call->task;
  TableTree *tree = content;
  const TreeSource *source = argument;
  if (!tree_source_check(call, source, "_tree_source")) return false;
  sqlite3_str *list = sqlite3_str_new(call->db);
  for (size_t i = 0; i < source->columns.count; i++) {
    sqlite3_str_appendf(list, "%ss.\"%w\"", i ? ", " : "", source->columns.items[i].name);
    table_tree_add_column(task, tree, source->columns.items[i].name);
  }
  if (sqlite3_str_errcode(list)) task_out_of_memory(task);
  sqlite3_stmt *rows = call_prepare(call, "SELECT %s FROM \"%w\".\"%w_tree_source\" AS s",
                                    sqlite3_str_value(list), source->schema, source->table);
  sqlite3_free(sqlite3_str_finish(list));
  for (size_t number = 1; call_step(call, rows); number++)
    if (!append_row(task, tree, rows)) task_locate(task, "row %zu of the source", number);
  sqlite3_finalize(rows);
  return task_ok(task) && table_tree_link(task, tree);
}

static void clear_tree(void *content) { table_tree_free(content); }

static const CacheKind TREE_CACHE = {sizeof(TableTree), load_tree, clear_tree};

TableTree *tree_source_load(Call *call, const TreeSource *source) {
  char *key = call_format(call, "%Q.%Q", source->schema, source->table);
  TableTree *tree = key ? cache_get(call, &TREE_CACHE, key, 1, source) : NULL;
  sqlite3_free(key);
  return tree;
}
