#include "base/pool_batch.h"

enum { BATCH = 32, CACHE_LINE = 64, PREFETCHED_BYTES = 4096 };

// The id in the first slot that has this hash, which is nearly always the text's.
static StringId likely_id(const Pool *pool, uint32_t hash) {
  for (size_t at = hash;; at++) {
    uint64_t slot = pool->slots[at & (pool->slot_count - 1)];
    if (!slot || slot >> 32 == hash) return (StringId)slot;
  }
}

// A look-up waits for memory three times: the slot, the entry, the bytes. Taking each step for all
// texts before the next lets those waits overlap.
static void guess_ids(const Pool *pool, const Text *texts, size_t count, StringId *ids) {
  uint32_t hashes[BATCH];
  for (size_t i = 0; i < count; i++) {
    hashes[i] = (uint32_t)hash_text(texts[i]);
    __builtin_prefetch(&pool->slots[hashes[i] & (pool->slot_count - 1)]);
  }
  for (size_t i = 0; i < count; i++) {
    ids[i] = likely_id(pool, hashes[i]);
    if (ids[i]) __builtin_prefetch(&pool->entries.items[ids[i] - 1]);
  }
  for (size_t i = 0; i < count; i++) {
    Text kept = pool_text(pool, ids[i]);
    if (!kept.size) continue;
    __builtin_prefetch(kept.data);
    __builtin_prefetch(kept.data + (kept.size > CACHE_LINE ? CACHE_LINE : 0));
    __builtin_prefetch(kept.data + kept.size - 1);
    for (size_t at = 2 * CACHE_LINE; at < kept.size && at < PREFETCHED_BYTES; at += CACHE_LINE)
      __builtin_prefetch(kept.data + at);
  }
}

void pool_find_all(const Pool *pool, const Text *texts, size_t count, StringId *ids) {
  for (size_t i = 0; i < count; i++) {
    if (!pool->slot_count)
      ids[i] = NO_STRING;
    else if (i % BATCH == 0)
      guess_ids(pool, texts + i, count - i < BATCH ? count - i : BATCH, ids + i);
    if (ids[i] && (!texts[i].data || !text_equals(pool_text(pool, ids[i]), texts[i])))
      ids[i] = pool_find(pool, texts[i]);
  }
}

bool pool_intern_all(Task *task, Pool *pool, const Text *texts, size_t count, StringId *ids) {
  pool_find_all(pool, texts, count, ids);
  for (size_t i = 0; i < count; i++)
    if (!ids[i]) ids[i] = pool_intern(task, pool, texts[i]);
  return task_tick(task, count);
}
