#include "sqlite/cache.h"

typedef struct {
  sqlite3_vtab base;
  Session *session;
} Anchor;

static int anchor_connect(sqlite3 *db, void *session, int count, const char *const *arguments,
                          sqlite3_vtab **table, char **message) {
  (void)count, (void)arguments, (void)message;
  int code = sqlite3_declare_vtab(db, "CREATE TABLE x(unused)");
  if (code != SQLITE_OK) return code;
  Anchor *anchor = sqlite3_malloc(sizeof *anchor);
  if (!anchor) return SQLITE_NOMEM;
  *anchor = (Anchor){.session = session};
  // SQLite 3.40 destroys a replaced module before it disconnects the module's table.
  anchor->session->references++;
  *table = &anchor->base;
  return SQLITE_OK;
}

static int anchor_disconnect(sqlite3_vtab *table) {
  cache_close(((Anchor *)table)->session);
  session_release(((Anchor *)table)->session);
  sqlite3_free(table);
  return SQLITE_OK;
}

static int anchor_plan(sqlite3_vtab *table, sqlite3_index_info *plan) {
  (void)table, (void)plan;
  return SQLITE_OK;
}

static int anchor_open(sqlite3_vtab *table, sqlite3_vtab_cursor **cursor) {
  (void)cursor;
  sqlite3_free(table->zErrMsg);
  table->zErrMsg = sqlite3_mprintf(CACHE_ANCHOR_NAME " is for the extension's own use");
  return SQLITE_ERROR;
}

const sqlite3_module CACHE_ANCHOR = {.xConnect = anchor_connect,
                                     .xBestIndex = anchor_plan,
                                     .xDisconnect = anchor_disconnect,
                                     .xOpen = anchor_open};
