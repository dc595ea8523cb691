#include "sqlite/table_function.h"

typedef struct {
  Session *session;
  const TableFunction *function;
} Registration;

static int connect_table(sqlite3 *db, void *pointer, int count, const char *const *arguments,
                         sqlite3_vtab **connected, char **message) {
  (void)count, (void)arguments, (void)message;
  const Registration *registration = pointer;
  char *declaration = sqlite3_mprintf("CREATE TABLE x(%s)", registration->function->columns);
  int code = declaration ? sqlite3_declare_vtab(db, declaration) : SQLITE_NOMEM;
  sqlite3_free(declaration);
  if (code != SQLITE_OK) return code;
  sqlite3_vtab_config(db, SQLITE_VTAB_INNOCUOUS);
  FunctionTable *table = sqlite3_malloc(sizeof *table);
  if (!table) return SQLITE_NOMEM;
  *table = (FunctionTable){.session = registration->session, .function = *registration->function};
  *connected = &table->base;
  return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table) {
  sqlite3_free(table->zErrMsg);
  sqlite3_free(table);
  return SQLITE_OK;
}

static void unregister(void *registration) {
  session_release(((Registration *)registration)->session);
  sqlite3_free(registration);
}

static const sqlite3_module EPONYMOUS_MODULE = {
    .xConnect = connect_table, .xDisconnect = disconnect_table, TABLE_FUNCTION_METHODS};

int table_function_register(Session *session, const TableFunction *function) {
  Registration *registration = sqlite3_malloc(sizeof *registration);
  if (!registration) return SQLITE_NOMEM;
  *registration = (Registration){session, function};
  session->references++;
  return sqlite3_create_module_v2(session->db, function->name, &EPONYMOUS_MODULE, registration,
                                  unregister);
}
