#include "sqlite/cache.h"

#include <stdalign.h>

#include "sqlite/dependencies.h"

enum { KEPT_ENTRIES = 8 };

struct CacheEntry {
  size_t references;
  const CacheKind *kind;
  char *key;
  unsigned parts; // none after a load has failed
  Dependencies dependencies;
  alignas(int64_t) char content[];
};

struct Cache {
  // Reads every schema. While it is stepped all databases hold still, and SQLite prepares it anew
  // after any change to a schema, a function, a collation or the list of databases.
  sqlite3_stmt *guard;
  int guarded_databases, times_prepared;
  unsigned holders;
  bool reads_uncommitted;
  CacheEntry *entries[KEPT_ENTRIES]; // the last used first
};

static void entry_release(CacheEntry *entry) {
  if (!entry || --entry->references) return;
  entry->kind->clear(entry->content);
  sqlite3_free(entry->key);
  memory_free(entry->dependencies.databases.items);
  memory_free(entry);
}

// Takes the entry off the list, with the list's reference.
static CacheEntry *list_take(CacheEntry **list, size_t length, const CacheKind *kind,
                             const char *key) {
  for (size_t i = 0; i < length; i++) {
    CacheEntry *entry = list[i];
    if (!entry || entry->kind != kind || strcmp(entry->key, key) != 0) continue;
    list[i] = NULL;
    return entry;
  }
  return NULL;
}

static void list_put_first(CacheEntry **list, size_t length, CacheEntry *entry) {
  entry->references++;
  for (size_t i = 0; entry && i < length; i++) {
    CacheEntry *displaced = list[i];
    list[i] = entry;
    entry = displaced;
  }
  entry_release(entry);
}

static void list_clear(CacheEntry **list, size_t length) {
  for (size_t i = 0; i < length; i++) {
    entry_release(list[i]);
    list[i] = NULL;
  }
}

void pins_clear(Pins *pins) { list_clear(pins->entries, COUNT_OF(pins->entries)); }

void cache_release(void *content) {
  if (content) entry_release((CacheEntry *)((char *)content - offsetof(CacheEntry, content)));
}

void cache_forget(Session *session) {
  if (session->cache) list_clear(session->cache->entries, KEPT_ENTRIES);
}

void cache_close(Session *session) {
  Cache *cache = session->cache;
  if (!cache || cache->holders) return;
  session->cache = NULL;
  sqlite3_finalize(cache->guard);
  list_clear(cache->entries, KEPT_ENTRIES);
  memory_free(cache);
}

static int count_databases(sqlite3 *db) {
  int count = 0;
  while (sqlite3_db_name(db, count)) count++;
  return count;
}

static bool guard_prepare(Call *call, Cache *cache) {
  sqlite3_finalize(cache->guard);
  cache->guarded_databases = count_databases(call->db);
  cache->times_prepared = -1;
  sqlite3_str *sql = sqlite3_str_new(call->db);
  for (int i = 0; i < cache->guarded_databases; i++)
    sqlite3_str_appendf(sql, " UNION ALL SELECT 1 FROM \"%w\".sqlite_schema",
                        sqlite3_db_name(call->db, i));
  if (sqlite3_str_errcode(sql)) task_out_of_memory(&call->task);
  // The anchor is named in a statement of its own, as one that uses it would keep it connected.
  sqlite3_finalize(call_prepare(call, "SELECT 1 FROM temp." CACHE_ANCHOR_NAME "()"));
  cache->guard = call_prepare(call, "SELECT 1%s", sqlite3_str_value(sql));
  sqlite3_free(sqlite3_str_finish(sql));
  return cache->guard != NULL;
}

// The kept guard fails if a database that it names has been detached, or replaced by another.
static bool guard_step(Call *call, Cache *cache) {
  if (cache->guard && cache->guarded_databases == count_databases(call->db)) {
    int code = sqlite3_step(cache->guard);
    if (code != SQLITE_ERROR) return call_check(call, code);
  }
  return guard_prepare(call, cache) && call_step(call, cache->guard);
}

// Opens the read transactions, and forgets what is stale.
static bool guard_hold(Call *call, Cache *cache) {
  if (cache->holders++) return true;
  if (!guard_step(call, cache)) return false;
  int times_prepared = sqlite3_stmt_status(cache->guard, SQLITE_STMTSTATUS_REPREPARE, 0);
  if (times_prepared != cache->times_prepared) {
    list_clear(cache->entries, KEPT_ENTRIES);
    cache->reads_uncommitted = call_integer(call, 1, "PRAGMA read_uncommitted");
    if (task_ok(&call->task)) cache->times_prepared = times_prepared;
  }
  for (size_t i = 0; i < KEPT_ENTRIES; i++)
    if (cache->entries[i] && !dependencies_hold(call->db, &cache->entries[i]->dependencies))
      list_clear(&cache->entries[i], 1);
  return task_ok(&call->task);
}

static void guard_let_go(Cache *cache) {
  if (!--cache->holders) sqlite3_reset(cache->guard);
}

void cache_note_statement(Call *call, sqlite3_stmt *statement) {
  CacheEntry *entry = call->loading;
  call->loading = NULL;
  dependencies_add(call, &entry->dependencies, statement);
  call->loading = entry;
}

static CacheEntry *entry_new(Call *call, const CacheKind *kind, const char *key) {
  CacheEntry *entry = memory_zeroed(&call->task, 1, sizeof *entry + kind->size);
  if (!entry) return NULL;
  *entry = (CacheEntry){.references = 1, .kind = kind, .key = call_format(call, "%s", key)};
  entry->dependencies.is_volatile = call->session->cache->reads_uncommitted;
  return entry;
}

// The entry is off the list while it loads, so that a call inside this one cannot find it half
// done.
static CacheEntry *fetch(Call *call, Cache *cache, const CacheKind *kind, const char *key,
                         unsigned parts, const void *argument) {
  CacheEntry *entry = list_take(cache->entries, KEPT_ENTRIES, kind, key);
  if (!entry) entry = entry_new(call, kind, key);
  if (task_ok(&call->task) && parts & ~entry->parts) {
    CacheEntry *outer = call->loading;
    call->loading = entry;
    kind->load(call, entry->content, parts & ~entry->parts, argument);
    call->loading = outer;
    entry->parts = task_ok(&call->task) ? entry->parts | parts : 0;
  }
  if (!task_ok(&call->task)) {
    entry_release(entry);
    return NULL;
  }
  if (!entry->dependencies.is_volatile) list_put_first(cache->entries, KEPT_ENTRIES, entry);
  return entry;
}

void *cache_get(Call *call, const CacheKind *kind, const char *key, unsigned parts,
                const void *argument) {
  Session *session = call->session;
  Pins *pins = call->pins;
  if (!session->cache) session->cache = NEW(&call->task, Cache, 1);
  if (!task_ok(&call->task)) return NULL;
  if (pins && pins->writes != session->writes) pins_clear(pins);
  CacheEntry *entry = pins ? list_take(pins->entries, COUNT_OF(pins->entries), kind, key) : NULL;
  if (!entry || parts & ~entry->parts) {
    if (entry) parts |= entry->parts;
    entry_release(entry);
    Cache *cache = session->cache;
    entry = guard_hold(call, cache) ? fetch(call, cache, kind, key, parts, argument) : NULL;
    guard_let_go(cache);
  }
  if (!entry) return NULL;
  if (pins) {
    pins->writes = session->writes;
    list_put_first(pins->entries, COUNT_OF(pins->entries), entry);
  }
  return entry->content;
}
