// An array in front of a hash table of ids. Recorders mostly count their ids up from 1, and the
// array of those fits the CPU's cache where the table does not. A zeroed cache is empty.
#pragma once

#include "base/memory.h"

typedef Indices IdCache;

// NONE if the table has to be asked.
static inline uint32_t id_cache_get(const IdCache *cache, uint64_t id) {
  return id < cache->count ? cache->items[id] : NONE;
}

// Keeps the value unless the id is far above `id_count`, the number of ids in the table.
static inline void id_cache_put(Task *task, IdCache *cache, size_t id_count, uint64_t id,
                                uint32_t value) {
  if (id / 4 > id_count || !VECTOR_RESERVE(task, cache, (size_t)id + 1)) return;
  while (cache->count <= id) cache->items[cache->count++] = NONE;
  cache->items[id] = value;
}
