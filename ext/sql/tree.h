// Tables that show views of a user's tree, in our spelling and in Perfetto's.
#pragma once

#include "sql/table_function.h"
#include "store/tree_source.h"

// A table's columns after its arguments. The source's further ones follow.
enum {
  NODE_ID,
  NODE_PARENT_ID,
  NODE_DEPTH,
  NODE_NAME,
  NODE_SELF,
  NODE_CUMULATIVE,
  NODE_PARENT_CUMULATIVE,
  NODE_X_START,
  NODE_X_END,
  NODE_FURTHER
};

typedef struct {
  FunctionTable base;
  TreeSource source;
} TreeTable;

typedef struct TreeOutput TreeOutput;

typedef struct {
  TableTree *tree;
  TreeAnswer answer;
  TreeOutput *outputs; // by column, from NODE_FURTHER
  int argument_count;
} TreeRows;

// The parts of a TableFunction whose first argument is the options. Its rows start with TreeRows.
bool tree_compute(Call *call, sqlite3_value **arguments, void *rows, size_t *count);
Cell tree_cell(Task *task, void *rows, size_t row, int column);
void tree_clear(void *rows);

// For xCreate and xConnect. The spelling's `columns` are its arguments and those before NODE_DEPTH.
int tree_table_attach(const TableFunction *spelling, Session *session, bool is_new, int count,
                      const char *const *arguments, sqlite3_vtab **table, char **message);
int tree_table_disconnect(sqlite3_vtab *table);
int tree_table_destroy(sqlite3_vtab *table);
int tree_table_rename(sqlite3_vtab *table, const char *name);

// All but xCreate, xConnect and xBestIndex.
#define TREE_TABLE_METHODS                                                                         \
  .xDisconnect = tree_table_disconnect, .xDestroy = tree_table_destroy,                            \
  .xRename = tree_table_rename, .xOpen = table_open, .xClose = table_close,                        \
  .xFilter = table_filter, .xNext = table_next, .xEof = table_eof, .xColumn = table_column,        \
  .xRowid = table_rowid
