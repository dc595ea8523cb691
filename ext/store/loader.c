#include "store/loader.h"

#include <inttypes.h>

#define HOW_TO_GET_DATA                                                                            \
  "import a profile with flamegraph_import('FILE'), or open a database from Perfetto's "           \
  "`trace_processor export sqlite`"

int64_t row_id(Task *task, const Row *row, int column, const char *name) {
  int64_t id = row_integer(task, row, column, name);
  if (id == NO_NUMBER) task_fail(task, "%s is NULL", name);
  return id;
}

StringId row_string(Task *task, const Row *row, int column) {
  return builder_string(row->loader->builder, value_text(task, row_value(row, column)));
}

bool row_dangles(Task *task, const char *column, int64_t id, const char *table) {
  return task_fail(task, "%s %" PRId64 " is not in %s", column, id, table);
}

// Sets a bit for each of the spec's columns that the table has. False if there is no such table.
static bool find_columns(Loader *loader, const TableSpec *spec, unsigned *found) {
  Call *call = loader->call;
  const char *schema =
      loader->schema
          ? loader->schema
          : catalog_lookup(call, spec->table, spec->is_optional ? SEARCH_RELATED : SEARCH_ALL);
  if (!schema || !catalog_check_not_virtual(call, loader->schema, spec->table)) return false;
  sqlite3_stmt *column =
      call_prepare_aside(call, "PRAGMA \"%w\".table_xinfo(%s)", schema, spec->table);
  bool exists = false;
  *found = 0;
  while (call_step(call, column)) {
    exists = true;
    Text name = column_text(&call->task, column, 1);
    for (size_t i = 0; name.data && spec->columns[i]; i++)
      if (strcspn(spec->columns[i], "?") == name.size &&
          sqlite3_strnicmp(spec->columns[i], name.data, (int)name.size) == 0)
        *found |= 1U << i;
  }
  sqlite3_finalize(column);
  return task_ok(&call->task) ? exists : task_locate(&call->task, "table %s", spec->table);
}

bool loader_has_table(Loader *loader, const char *table) {
  unsigned found = 0;
  return find_columns(loader, &(TableSpec){.table = table, .is_optional = true}, &found);
}

// Writes the list of columns to select, and returns their number: 0 without a table.
static int list_columns(Loader *loader, const TableSpec *spec, Buffer *list) {
  Task *task = &loader->call->task;
  unsigned found = 0;
  if (!find_columns(loader, spec, &found))
    return !spec->is_optional &&
           task_fail(task, "no such table: %s; " HOW_TO_GET_DATA, spec->table);
  int count = 0;
  size_t size = 0;
  for (int i = 0; spec->columns[i]; i++) {
    const char *column = spec->columns[i];
    int name_size = (int)strcspn(column, "?");
    bool is_there = found >> i & 1;
    if (!is_there && !column[name_size])
      return task_fail(task, "table %s has no column %s; add it, or " HOW_TO_GET_DATA, spec->table,
                       column);
    if (!is_there || (strstr(column, "??") && !loader->wants_details)) {
      buffer_append(list, TEXT(", NULL"));
      continue;
    }
    buffer_printf(list, "%st.\"%.*s\"", i ? ", " : "", name_size, column);
    count = i + 1;
    size = list->size;
  }
  list->size = size;
  return buffer_string(list) ? count : 0;
}

bool loader_check(Loader *loader, const TableSpec *spec) {
  Buffer list = {.task = &loader->call->task};
  list_columns(loader, spec, &list);
  buffer_free(&list);
  return task_ok(&loader->call->task);
}

typedef struct {
  Row row;
  LoadRow load;
  const TableSpec *spec;
  int64_t rows_read;
} Reading;

static bool read_row(Task *task, void *context, sqlite3_value **values) {
  Reading *reading = context;
  reading->row.values = values;
  reading->rows_read++;
  if (reading->load(task, &reading->row) && task_ok(task)) return true;
  Task quiet = {0};
  Text first = value_text(&quiet, values[0]);
  if (!first.data) first = TEXT("NULL");
  return task_locate(task, "table %s, row %" PRId64 " (%s %.*s)", reading->spec->table,
                     reading->rows_read, reading->spec->columns[0], TEXT_SHOWN(first));
}

bool loader_scan(Loader *loader, const TableSpec *spec, const IdRange *range, LoadRow load,
                 void *state) {
  Call *call = loader->call;
  Buffer list = {.task = &call->task};
  Reading reading = {{loader, state, NULL, list_columns(loader, spec, &list)}, load, spec, 0};
  RangedTable table = table_named(text_of(spec->table));
  if (!range && loader->ranges) range = &loader->ranges[table];
  char *name = spec->subquery   ? call_format(call, "(%s)", spec->subquery)
               : loader->schema ? call_format(call, "\"%w\".%s", loader->schema, spec->table)
                                : call_format(call, "%s", spec->table);
  char *from = range ? call_format(call, "%s AS t WHERE t.%s BETWEEN %lld AND %lld", name,
                                   table_id_column(table), range->first, range->last)
                     : call_format(call, "%s AS t %s%s", name, spec->condition ? "WHERE " : "",
                                   spec->condition ? spec->condition : "");
  if (from && reading.row.count)
    scan_rows(call, list.data, reading.row.count, from, read_row, &reading);
  sqlite3_free(name);
  sqlite3_free(from);
  buffer_free(&list);
  return task_ok(&call->task);
}
