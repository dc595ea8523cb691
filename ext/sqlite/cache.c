#include "sqlite/cache.h"

#include <stdalign.h>

#include "sqlite/dependencies.h"

// Under a heap limit, nothing idle is kept while more than one part in so many is in use.
enum { HEAP_LIMIT_PARTS = 4 };

typedef struct Entry Entry;
struct Entry {
  Entry *next;       // in the cache, where the last used comes first
  size_t references; // being in the cache is one
  const CacheKind *kind;
  char *key;
  Dependencies dependencies;
  uint64_t run, writes; // of the session, when it was last found good
  alignas(int64_t) char content[];
};

struct Cache {
  Entry *entries;
  // Reads the schemas of main and temp. While it is stepped they hold still, and SQLite prepares it
  // anew after any change to them, to a function or a collation, or when a database is detached.
  sqlite3_stmt *guard;
  int times_prepared;
  unsigned holders;
  bool reads_uncommitted;
};

// ---- Entries.

static void entry_release(Entry *entry) {
  if (!entry || --entry->references) return;
  entry->kind->clear(entry->content);
  sqlite3_free(entry->key);
  dependencies_free(&entry->dependencies);
  memory_free(entry);
}

void cache_release(void *content) {
  if (content) entry_release((Entry *)((char *)content - offsetof(Entry, content)));
}

// The cache's reference goes to the caller.
static Entry *unlink_entry(Entry **link) {
  Entry *entry = *link;
  *link = entry->next;
  return entry;
}

static void put_first(Cache *cache, Entry *entry) {
  entry->references++;
  entry->next = cache->entries;
  cache->entries = entry;
}

static bool is_current(const Session *session, const Entry *entry) {
  return entry->run == session->runs && entry->writes == session->writes;
}

static bool is_needed(const Session *session, const Entry *entry) {
  return entry->references > 1 || (entry->kind->is_used_by_rows && is_current(session, entry));
}

// Makes room for one more of a kind, and drops what served an earlier run only.
static void trim(Session *session, const CacheKind *kind) {
  size_t kept = 1;
  for (Entry **link = &session->cache->entries; *link;) {
    Entry *entry = *link;
    bool is_spent = entry->dependencies.is_volatile && !is_current(session, entry);
    if (is_spent || (entry->kind == kind && !is_needed(session, entry) && ++kept > kind->most_kept))
      entry_release(unlink_entry(link));
    else
      link = &entry->next;
  }
}

static bool drop_idle(Session *session, bool spares_needed) {
  bool has_dropped = false;
  for (Entry **link = session->cache ? &session->cache->entries : NULL; link && *link;) {
    if ((*link)->references > 1 || (spares_needed && is_needed(session, *link))) {
      link = &(*link)->next;
    } else {
      entry_release(unlink_entry(link));
      has_dropped = true;
    }
  }
  return has_dropped;
}

void cache_give_way(Session *session) {
  if (!session->cache || !session->cache->entries) return;
  int64_t limit = sqlite3_soft_heap_limit64(-1); // a hard limit sets this one too
  if (limit && sqlite3_memory_used() > limit / HEAP_LIMIT_PARTS) drop_idle(session, true);
}

bool cache_forget(Session *session) { return drop_idle(session, false); }

void cache_close(Session *session) {
  Cache *cache = session->cache;
  if (!cache || cache->holders) return;
  session->cache = NULL;
  sqlite3_finalize(cache->guard);
  while (cache->entries) entry_release(unlink_entry(&cache->entries));
  memory_free(cache);
}

// ---- The guard.

static bool guard_step(Call *call, Cache *cache) {
  if (!cache->guard) {
    // The anchor is named in a statement of its own, as one that uses it would keep it connected.
    sqlite3_finalize(call_prepare(call, "SELECT 1 FROM temp." CACHE_ANCHOR_NAME "()"));
    cache->guard = call_prepare(call, "SELECT 1 UNION ALL SELECT 1 FROM main.sqlite_schema "
                                      "UNION ALL SELECT 1 FROM temp.sqlite_schema");
    cache->times_prepared = -1;
  }
  return call_step(call, cache->guard);
}

// Call guard_let_go whatever happens.
static bool guard_hold(Call *call, Cache *cache) {
  if (cache->holders++) return true;
  if (!guard_step(call, cache)) return false;
  int times_prepared = sqlite3_stmt_status(cache->guard, SQLITE_STMTSTATUS_REPREPARE, 0);
  if (times_prepared == cache->times_prepared) return true;
  for (Entry *entry = cache->entries; entry; entry = entry->next)
    entry->dependencies.is_volatile |= entry->kind->reads_tables;
  cache->reads_uncommitted = call_integer(call, 1, "PRAGMA read_uncommitted");
  if (task_ok(&call->task)) cache->times_prepared = times_prepared;
  return task_ok(&call->task);
}

static void guard_let_go(Cache *cache) {
  if (!--cache->holders) sqlite3_reset(cache->guard);
}

// ---- Looking up.

static Entry **find_link(Cache *cache, const CacheKind *kind, const char *key) {
  Entry **link = &cache->entries;
  while (*link && ((*link)->kind != kind || strcmp((*link)->key, key) != 0)) link = &(*link)->next;
  return link;
}

// The entry is not in the cache while it loads, so a call inside this one cannot find it half done.
static Entry *load(Call *call, const CacheKind *kind, const char *key, const char *schema,
                   const void *request) {
  trim(call->session, kind);
  Entry *entry = memory_zeroed(&call->task, 1, sizeof *entry + kind->size);
  if (!entry) return NULL;
  *entry = (Entry){.references = 1, .kind = kind, .key = call_format(call, "%s", key)};
  if (kind->reads_tables) {
    entry->dependencies.is_volatile = call->session->cache->reads_uncommitted;
    dependencies_start(call, &entry->dependencies, schema);
  }
  if (task_ok(&call->task)) kind->load(call, entry->content, request);
  if (kind->reads_tables) dependencies_finish(call, &entry->dependencies);
  return entry;
}

static Entry *check_or_load(Call *call, const CacheKind *kind, const char *key, const char *schema,
                            const void *request) {
  Cache *cache = call->session->cache;
  Entry *entry = NULL;
  if (guard_hold(call, cache)) {
    Entry **link = find_link(cache, kind, key);
    if (*link) entry = unlink_entry(link);
    if (!entry || !dependencies_hold(call, &entry->dependencies)) {
      entry_release(entry);
      entry = load(call, kind, key, schema, request);
    }
  }
  guard_let_go(cache);
  return entry;
}

void *cache_get(Call *call, const CacheKind *kind, char *key, const char *schema,
                const void *request) {
  Session *session = call->session;
  if (!session->cache) session->cache = NEW(&call->task, Cache, 1);
  Entry *entry = NULL;
  if (key && session->cache && task_ok(&call->task)) {
    if (kind->reads_tables) call_current_run(call);
    Entry **link = find_link(session->cache, kind, key);
    if (*link && (!kind->reads_tables || is_current(session, *link)))
      entry = unlink_entry(link);
    else
      entry = (kind->reads_tables ? check_or_load : load)(call, kind, key, schema, request);
  }
  sqlite3_free(key);
  if (!entry || !task_ok(&call->task)) {
    entry_release(entry);
    return NULL;
  }
  entry->run = session->runs;
  entry->writes = session->writes;
  put_first(session->cache, entry);
  return entry->content;
}

void *cache_find(Call *call, const CacheKind *kind, Text key_start,
                 bool (*fits)(const void *content, const void *wanted), const void *wanted) {
  Session *session = call->session;
  if (!session->cache) return NULL;
  call_current_run(call);
  for (Entry **link = &session->cache->entries; *link; link = &(*link)->next) {
    Entry *entry = *link;
    if (entry->kind != kind || !is_current(session, entry) || !fits(entry->content, wanted) ||
        strncmp(entry->key, key_start.data, key_start.size) != 0)
      continue;
    put_first(session->cache, unlink_entry(link));
    return entry->content;
  }
  return NULL;
}
