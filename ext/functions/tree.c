// CREATE VIRTUAL TABLE ... USING flamegraph_tree: the life of a table.
#include "functions/tree.h"

#include "functions/functions.h"

enum { ARGUMENT_SCHEMA = 1, ARGUMENT_TABLE, ARGUMENT_SOURCE, ARGUMENT_COUNT };

typedef struct {
  Session *session;
  const TreeSpelling *spelling;
} TreeModule;

static bool is_named(const char *name, const char *prefix, const char *rest) {
  int size = (int)strlen(prefix);
  return sqlite3_strnicmp(name, prefix, size) == 0 && sqlite3_stricmp(name + size, rest) == 0;
}

// Whether a column that the table computes has this name.
static bool is_taken(const TreeSource *source, const char *name) {
  static const char *const FIXED[] = {
      "options",    "_tree_id",         "_tree_parent_id",         "depth",
      "self_value", "cumulative_value", "parent_cumulative_value", "x_start",
      "x_end"};
  for (size_t i = 0; i < COUNT_OF(FIXED); i++)
    if (sqlite3_stricmp(name, FIXED[i]) == 0) return true;
  for (size_t i = TREE_FURTHER; i < source->columns.count; i++) {
    const SourceColumn *column = &source->columns.items[i];
    if (column->is_numeric &&
        (is_named(name, "self_", column->name) || is_named(name, "cumulative_", column->name)))
      return true;
  }
  return false;
}

static bool declare_columns(Call *call, const TableFunction *spelling, const TreeSource *source) {
  sqlite3_str *sql = sqlite3_str_new(call->db);
  sqlite3_str_appendf(sql,
                      "CREATE TABLE x(%s, depth INTEGER, name TEXT, self_value, cumulative_value, "
                      "parent_cumulative_value, x_start, x_end",
                      spelling->columns);
  const SourceColumn *columns = source->columns.items;
  for (size_t i = TREE_FURTHER; i < source->columns.count; i++)
    sqlite3_str_appendf(sql, ", \"%s%w\"", is_taken(source, columns[i].name) ? "source_" : "",
                        columns[i].name);
  for (size_t i = TREE_FURTHER; i < source->columns.count; i++)
    if (columns[i].is_numeric)
      sqlite3_str_appendf(sql, ", \"self_%w\", \"cumulative_%w\"", columns[i].name,
                          columns[i].name);
  sqlite3_str_appendall(sql, ")");
  if (sqlite3_str_errcode(sql))
    task_out_of_memory(&call->task);
  else if (!call_check(call, sqlite3_declare_vtab(call->db, sqlite3_str_value(sql))))
    task_explain(&call->task, "; rename or leave out columns of the source, with a subquery");
  sqlite3_free(sqlite3_str_finish(sql));
  return task_ok(&call->task);
}

static int disconnect_table(sqlite3_vtab *table) {
  tree_source_close(&((TreeTable *)table)->source);
  sqlite3_free(table->zErrMsg);
  memory_free(table);
  return SQLITE_OK;
}

static int attach_table(const TreeModule *module, bool is_new, int count,
                        const char *const *arguments, sqlite3_vtab **attached, char **message) {
  Session *session = module->session;
  const TableFunction *spelling = &module->spelling->function;
  Call call;
  call_begin(&call, session, NULL);
  const char *schema = arguments[ARGUMENT_SCHEMA], *name = arguments[ARGUMENT_TABLE];
  if (count != ARGUMENT_COUNT)
    task_fail(&call.task,
              "it takes one argument: a table, or a subquery in parentheses of its own");
  else if (is_new)
    tree_source_create(&call, schema, name, arguments[ARGUMENT_SOURCE]);
  TreeTable *table = task_ok(&call.task) ? NEW(&call.task, TreeTable, 1) : NULL;
  if (table && tree_source_open(&call, schema, name, &table->source) &&
      declare_columns(&call, spelling, &table->source)) {
    sqlite3_vtab_config(call.db, SQLITE_VTAB_INNOCUOUS);
    table->base = (FunctionTable){.session = session, .function = *spelling};
    table->base.function.id_column = LOOKUP(spelling->argument_count + NODE_ID);
    table->base.function.group_column = LOOKUP(spelling->argument_count + NODE_PARENT_ID);
    table->spelling = module->spelling;
    *attached = &table->base.base;
  } else if (table) {
    disconnect_table(&table->base.base);
  }
  return call_end(&call, spelling->name, message);
}

static int create_table(sqlite3 *db, void *module, int count, const char *const *arguments,
                        sqlite3_vtab **table, char **message) {
  (void)db;
  return attach_table(module, true, count, arguments, table, message);
}

static int connect_table(sqlite3 *db, void *module, int count, const char *const *arguments,
                         sqlite3_vtab **table, char **message) {
  (void)db;
  return attach_table(module, false, count, arguments, table, message);
}

// Renames the table's views, or without a name drops them.
static int move_views(sqlite3_vtab *base, const char *name) {
  TreeTable *table = (TreeTable *)base;
  Call call;
  if (call_begin(&call, table->base.session, NULL))
    name ? tree_source_rename(&call, &table->source, name)
         : tree_source_drop(&call, &table->source);
  sqlite3_free(base->zErrMsg);
  return call_end(&call, table->base.function.name, &base->zErrMsg);
}

static int destroy_table(sqlite3_vtab *table) {
  int code = move_views(table, NULL);
  return code == SQLITE_OK ? disconnect_table(table) : code;
}

static int plan_table(sqlite3_vtab *table, sqlite3_index_info *info) {
  return ((TreeTable *)table)->spelling->best_index(table, info);
}

static int find_function(sqlite3_vtab *table, int count, const char *name,
                         ScalarFunction **function, void **data) {
  (void)count, (void)data;
  const TreeSpelling *spelling = ((TreeTable *)table)->spelling;
  if (!spelling->condition_name || sqlite3_stricmp(name, spelling->condition_name) != 0) return 0;
  *function = spelling->condition;
  return SQLITE_INDEX_CONSTRAINT_FUNCTION;
}

static const sqlite3_module METHODS = {.iVersion = 1,
                                       .xCreate = create_table,
                                       .xConnect = connect_table,
                                       .xBestIndex = plan_table,
                                       .xDisconnect = disconnect_table,
                                       .xDestroy = destroy_table,
                                       .xOpen = table_open,
                                       .xClose = table_close,
                                       .xFilter = table_filter,
                                       .xNext = table_next,
                                       .xEof = table_eof,
                                       .xColumn = table_column,
                                       .xRowid = table_rowid,
                                       .xFindFunction = find_function,
                                       .xRename = move_views};

static void unregister_module(void *module) {
  session_release(((TreeModule *)module)->session);
  sqlite3_free(module);
}

int tree_module_register(Session *session, const TreeSpelling *spelling) {
  TreeModule *module = sqlite3_malloc(sizeof *module);
  if (!module) return SQLITE_NOMEM;
  *module = (TreeModule){session, spelling};
  session->references++;
  return sqlite3_create_module_v2(session->db, spelling->function.name, &METHODS, module,
                                  unregister_module);
}

static const TreeSpelling FLAMEGRAPH_TREE = {
    .function = {.name = "flamegraph_tree",
                 .columns = "options HIDDEN, id INTEGER, parent_id INTEGER",
                 .argument_count = 1,
                 .rows_size = sizeof(TreeRows),
                 .compute = tree_compute,
                 .cell = tree_cell,
                 .clear = tree_clear},
    .best_index = table_best_index,
};

int tree_register(Session *session) { return tree_module_register(session, &FLAMEGRAPH_TREE); }
