#include "base/pool.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { FIRST_BLOCK_BYTES = 1024, LARGEST_BLOCK_BYTES = 1 << 20, BYTES_PER_UNIT = 256 };

struct PoolBlock {
  PoolBlock *previous;
  size_t used, capacity;
  char bytes[];
};

uint64_t hash_text(Text text) { return XXH3_64bits(text.data, text.size); }

Digest digest_of(Text bytes, uint64_t seed) {
  XXH128_hash_t hash = XXH3_128bits_withSeed(bytes.data, bytes.size, seed);
  return (Digest){hash.low64, hash.high64};
}

static uint64_t *find_slot(const Pool *pool, Text text, uint32_t hash) {
  for (size_t at = hash;; at++) {
    uint64_t *slot = &pool->slots[at & (pool->slot_count - 1)];
    if (!*slot || (*slot >> 32 == hash && text_equals(pool_text(pool, (StringId)*slot), text)))
      return slot;
  }
}

static bool grow_slots(Task *task, Pool *pool) {
  size_t count = pool->slot_count ? pool->slot_count * 2 : 32;
  uint64_t *slots = NEW(task, uint64_t, count);
  if (!slots) return false;
  for (size_t i = 0; i < pool->slot_count; i++) {
    if (!pool->slots[i]) continue;
    size_t at = (size_t)(pool->slots[i] >> 32);
    while (slots[at & (count - 1)]) at++;
    slots[at & (count - 1)] = pool->slots[i];
  }
  memory_free(pool->slots);
  pool->slots = slots;
  pool->slot_count = count;
  return true;
}

static const char *keep_copy(Task *task, Pool *pool, Text text) {
  PoolBlock *block = pool->blocks;
  if (!block || block->capacity - block->used <= text.size) {
    size_t capacity = block ? block->capacity * 2 : FIRST_BLOCK_BYTES;
    if (capacity > LARGEST_BLOCK_BYTES) capacity = LARGEST_BLOCK_BYTES;
    if (capacity <= text.size) capacity = text.size + 1;
    block = memory_unset(task, 1, sizeof *block + capacity);
    if (!block) return NULL;
    *block = (PoolBlock){.previous = pool->blocks, .capacity = capacity};
    pool->blocks = block;
  }
  char *copy = memcpy(block->bytes + block->used, text.data, text.size);
  copy[text.size] = '\0';
  block->used += text.size + 1;
  return copy;
}

StringId pool_append(Task *task, Pool *pool, Text text) {
  Text copy = {keep_copy(task, pool, text), text.size};
  return copy.data && VECTOR_PUSH(task, &pool->entries, copy) ? (StringId)pool->entries.count
                                                              : NO_STRING;
}

StringId pool_intern(Task *task, Pool *pool, Text text) {
  if (!text.data) return NO_STRING;
  task->work += text.size / BYTES_PER_UNIT; // so that loops over long names poll in time
  if (pool->entries.count * 2 >= pool->slot_count && !grow_slots(task, pool)) return NO_STRING;
  uint32_t hash = (uint32_t)hash_text(text);
  uint64_t *slot = find_slot(pool, text, hash);
  if (!*slot) {
    if (!pool_append(task, pool, text)) return NO_STRING;
    *slot = (uint64_t)hash << 32 | pool->entries.count;
  }
  return (StringId)*slot;
}

StringId pool_find(const Pool *pool, Text text) {
  if (!text.data || !pool->slot_count) return NO_STRING;
  return (StringId)*find_slot(pool, text, (uint32_t)hash_text(text));
}

void pool_free(Pool *pool) {
  while (pool->blocks) {
    PoolBlock *previous = pool->blocks->previous;
    memory_free(pool->blocks);
    pool->blocks = previous;
  }
  memory_free(pool->entries.items);
  memory_free(pool->slots);
  *pool = (Pool){0};
}
