// CREATE VIRTUAL TABLE ... USING flamegraph_tree: the life of a table.
#include "sql/tree.h"

#include "sql/functions.h"

enum { ARGUMENT_SCHEMA = 1, ARGUMENT_TABLE, ARGUMENT_SOURCE, ARGUMENT_COUNT };

static bool declare_columns(Call *call, const TableFunction *spelling, const TreeSource *source) {
  sqlite3_str *sql = sqlite3_str_new(call->db);
  sqlite3_str_appendf(sql,
                      "CREATE TABLE x(%s, depth INTEGER, name TEXT, self_value, cumulative_value, "
                      "parent_cumulative_value, x_start, x_end",
                      spelling->columns);
  const SourceColumn *columns = source->columns.items;
  for (size_t i = TREE_FURTHER; i < source->columns.count; i++)
    sqlite3_str_appendf(sql, ", \"%w\"", columns[i].name);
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

int tree_table_attach(const TableFunction *spelling, Session *session, bool is_new, int count,
                      const char *const *arguments, sqlite3_vtab **attached, char **message) {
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
    *attached = &table->base.base;
  } else if (table) {
    tree_table_disconnect(&table->base.base);
  }
  return call_end(&call, spelling->name, message);
}

int tree_table_disconnect(sqlite3_vtab *table) {
  tree_source_close(&((TreeTable *)table)->source);
  sqlite3_free(table->zErrMsg);
  memory_free(table);
  return SQLITE_OK;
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

int tree_table_destroy(sqlite3_vtab *table) {
  int code = move_views(table, NULL);
  return code == SQLITE_OK ? tree_table_disconnect(table) : code;
}

int tree_table_rename(sqlite3_vtab *table, const char *name) { return move_views(table, name); }

static const TableFunction FLAMEGRAPH_TREE = {
    .name = "flamegraph_tree",
    .columns = "options HIDDEN, id INTEGER, parent_id INTEGER",
    .argument_count = 1,
    .rows_size = sizeof(TreeRows),
    .compute = tree_compute,
    .cell = tree_cell,
    .clear = tree_clear,
};

static int create_table(sqlite3 *db, void *session, int count, const char *const *arguments,
                        sqlite3_vtab **table, char **message) {
  (void)db;
  return tree_table_attach(&FLAMEGRAPH_TREE, session, true, count, arguments, table, message);
}

static int connect_table(sqlite3 *db, void *session, int count, const char *const *arguments,
                         sqlite3_vtab **table, char **message) {
  (void)db;
  return tree_table_attach(&FLAMEGRAPH_TREE, session, false, count, arguments, table, message);
}

static const sqlite3_module MODULE = {.iVersion = 1,
                                      .xCreate = create_table,
                                      .xConnect = connect_table,
                                      .xBestIndex = table_best_index,
                                      TREE_TABLE_METHODS};

int tree_register(Session *session) {
  session->references++;
  return sqlite3_create_module_v2(session->db, FLAMEGRAPH_TREE.name, &MODULE, session,
                                  session_release);
}
