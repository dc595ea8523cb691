// What was loaded from tables, kept for as long as it cannot be stale.
//
// Every statement that a loader prepares with call_prepare is inspected. The entry is kept while
// no schema has changed and the databases that those statements read have the same data version.
// It is not kept if one of them is in a write transaction or deserialized, or if a statement uses
// a virtual table or a function that is not deterministic. Kept or not, it stays pinned for the
// rest of the statement that asked for it.
#pragma once

#include "sqlite/call.h"

typedef struct {
  size_t size; // of the content, which starts zeroed
  // Adds `parts`, which the content lacks. Others may be using the parts that it has.
  bool (*load)(Call *call, void *content, unsigned parts, const void *argument);
  void (*clear)(void *content);
} CacheKind;

// The content for this kind and key with at least `parts`, a non-zero set of bits, or NULL.
// `argument` must say nothing that the key does not. Release the content when done.
void *cache_get(Call *call, const CacheKind *kind, const char *key, unsigned parts,
                const void *argument);
void cache_release(void *content);

void pins_clear(Pins *pins);

void cache_note_statement(Call *call, sqlite3_stmt *statement);
// Lets go of every entry. Those in use live on until they are released.
void cache_forget(Session *session);
void cache_close(Session *session);

// An empty virtual table that the cache connects to. SQLite disconnects it before it looks for
// open statements, and so the cache's own never keeps sqlite3_close from succeeding.
#define CACHE_ANCHOR_NAME "flamegraph_internal_anchor"
extern const sqlite3_module CACHE_ANCHOR;
