// The one cache: profiles and trees that were loaded from BLOBs or tables, shared by counted
// references and kept for as long as they cannot be stale.
//
// What comes from a BLOB has the BLOB's digest in its key, and is never stale. For what comes from
// tables, sqlite/dependencies.h finds out which databases were read. It is checked once in each run
// of a statement, so all rows of that run see the same. What cannot be checked serves that run
// only.
#pragma once

#include "sqlite/call.h"

typedef struct {
  size_t size; // of the content, which starts zeroed and never moves
  bool (*load)(Call *call, void *content, const void *request);
  void (*clear)(void *content);
  size_t most_kept; // of those that nobody is using
  bool reads_tables;
  // A function asks for these at each row. All that the current run has used are kept, as it would
  // otherwise load them over and over.
  bool is_used_by_rows;
} CacheKind;

// The content for this kind and key, or NULL. `request` must say nothing that the key does not.
// `schema` is the one database that the load looks in, or NULL if it searches.
// The key is freed, and may be NULL after a failure. Release the content when done.
void *cache_get(Call *call, const CacheKind *kind, char *key, const char *schema,
                const void *request);
// Content that the current run has had already, whose key starts so and that `fits`; or NULL.
void *cache_find(Call *call, const CacheKind *kind, Text key_start,
                 bool (*fits)(const void *content, const void *wanted), const void *wanted);
void cache_release(void *content);

// Under a heap limit, lets go of what nobody is using unless there is plenty of room.
void cache_give_way(Session *session);
// Lets go of all that nobody is using. Returns whether there was any.
bool cache_forget(Session *session);
void cache_close(Session *session);

// An empty virtual table that the cache connects to. SQLite disconnects it before it looks for
// open statements, and so the cache's own never keeps sqlite3_close from succeeding.
#define CACHE_ANCHOR_NAME "flamegraph_internal_anchor"
