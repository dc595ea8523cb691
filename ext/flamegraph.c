// The entry points, and the one table of everything registered.
#include "flamegraph.h"

#include "functions/functions.h"
#include "sqlite/cache.h"
#include "sqlite/scan.h"

SQLITE_EXTENSION_INIT1

enum { OLDEST_SQLITE = 3040000 };

static bool run_version(Call *call, sqlite3_context *context, sqlite3_value **arguments) {
  (void)call, (void)arguments;
  result_cell(context, cell_text(TEXT(FLAMEGRAPH_VERSION)));
  return true;
}

static const SqlFunction FLAMEGRAPH_VERSION_FUNCTION = {.name = "flamegraph_version",
                                                        .run = run_version};

static const TableFunction *const TABLE_FUNCTIONS[] = {
    &EXPERIMENTAL_FLAMEGRAPH, &FLAMEGRAPH,          &FLAMEGRAPH_TOP,
    &FLAMEGRAPH_DIFF,         &FLAMEGRAPH_TOP_DIFF, &FLAMEGRAPH_METRICS,
    &FLAMEGRAPH_INFO,         &FLAMEGRAPH_SAMPLES,  &FLAMEGRAPH_STACK,
    &FLAMEGRAPH_CPUPROFILES,
};

static const SqlFunction *const FUNCTIONS[] = {
    &FLAMEGRAPH_IMPORT,       &FLAMEGRAPH_DROP,   &FLAMEGRAPH_READ,
    &FLAMEGRAPH_AGG,          &FLAMEGRAPH_MERGE,  &FLAMEGRAPH_MERGE_DEEPEST,
    &FLAMEGRAPH_STACK_TEXT,   &FLAMEGRAPH_FOLDED, &FLAMEGRAPH_SPEEDSCOPE,
    &FLAMEGRAPH_TRACE_EVENTS, &FLAMEGRAPH_PPROF,  &FLAMEGRAPH_SVG,
    &FLAMEGRAPH_DIFF_SVG,     &FLAMEGRAPH_TEXT,   &FLAMEGRAPH_VERSION_FUNCTION,
};

static void never_stop(sqlite3_context *context, int count, sqlite3_value **values) {
  (void)count, (void)values;
  sqlite3_result_int(context, 0);
}

static int register_internals(Session *session) {
  // It takes any number of arguments, so that SQLite prefers a host's function that takes none.
  int code = sqlite3_create_function(session->db, STOP_FUNCTION_NAME, -1, SQLITE_UTF8, NULL,
                                     never_stop, NULL, NULL);
  if (code != SQLITE_OK) return code;
  session->references++;
  code = sqlite3_create_module_v2(session->db, CACHE_ANCHOR_NAME, &CACHE_ANCHOR, session,
                                  session_release);
  if (code != SQLITE_OK) return code;
  session->references++;
  return sqlite3_create_function_v2(session->db, SCAN_FUNCTION_NAME, -1,
                                    SQLITE_UTF8 | SQLITE_DIRECTONLY, session, NULL, scan_step,
                                    scan_final, session_release);
}

static int register_all(Session *session, bool with_side_effects) {
  int code = register_internals(session);
  for (size_t i = 0; code == SQLITE_OK && i < COUNT_OF(TABLE_FUNCTIONS); i++)
    code = table_function_register(session, TABLE_FUNCTIONS[i]);
  for (size_t i = 0; code == SQLITE_OK && i < COUNT_OF(FUNCTIONS); i++)
    if (with_side_effects || !FUNCTIONS[i]->has_side_effects)
      code = function_register(session, FUNCTIONS[i]);
  if (code == SQLITE_OK) code = tree_register(session);
  if (code == SQLITE_OK) code = perfetto_tree_register(session);
  return code;
}

static int initialize(sqlite3 *db, char **message, const sqlite3_api_routines *api,
                      bool with_side_effects) {
#ifdef SQLITE_CORE
  (void)api;
#else
  // Written once only, as other connections go on reading it.
  if (!sqlite3_api) SQLITE_EXTENSION_INIT2(api)
  if (sqlite3_api != api) {
    if (message)
      *message = api->mprintf("this file is already loaded into another SQLite library in this "
                              "process; load a copy of the file");
    return SQLITE_ERROR;
  }
#endif
  if (sqlite3_libversion_number() < OLDEST_SQLITE) {
    if (message)
      *message = sqlite3_mprintf("flamegraph needs SQLite 3.40 or newer, and this is %s",
                                 sqlite3_libversion());
    return SQLITE_ERROR;
  }
  Session *session = session_new(db);
  if (!session) return SQLITE_NOMEM;
  int code = register_all(session, with_side_effects);
  session_release(session);
  if (code != SQLITE_OK && message)
    *message = sqlite3_mprintf("flamegraph cannot register its functions: %s", sqlite3_errmsg(db));
  return code;
}

int sqlite3_flamegraph_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
  return initialize(db, message, api, true);
}

int sqlite3_flamegraph_safe_init(sqlite3 *db, char **message, const sqlite3_api_routines *api) {
  return initialize(db, message, api, false);
}
