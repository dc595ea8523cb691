// Interned runs of bytes: names, or any key without padding. A zeroed pool is empty.
#pragma once

#include "base/memory.h"
#include "base/text.h"

// Ids count from 1 in order of first use, so a zeroed field holds no string: SQL's NULL.
typedef uint32_t StringId;
#define NO_STRING 0U

typedef struct PoolBlock PoolBlock;

typedef struct {
  VECTOR(Text) entries; // by id - 1
  uint64_t *slots;      // 32 bits of hash, then the id; 0 in a free slot
  size_t slot_count;
  PoolBlock *blocks;
} Pool;

uint64_t hash_text(Text text);

// XXH3's 128 bits: enough to stand for the bytes themselves.
typedef struct {
  uint64_t low, high;
} Digest;

Digest digest_of(Text bytes, uint64_t seed);

// NO_STRING on failure, and for a text whose data is NULL.
StringId pool_intern(Task *task, Pool *pool, Text text);
// Gives the text the next id without hashing it, for texts that are known to differ. No look-up
// will find it.
StringId pool_append(Task *task, Pool *pool, Text text);
// NO_STRING if absent.
StringId pool_find(const Pool *pool, Text text);

// The bytes never move, have a NUL after them, and are not aligned. NO_STRING has NULL data.
static inline Text pool_text(const Pool *pool, StringId id) {
  return id ? pool->entries.items[id - 1] : (Text){0};
}
// As a C string, "" for NO_STRING.
static inline const char *pool_string(const Pool *pool, StringId id) {
  return id ? pool->entries.items[id - 1].data : "";
}
// One more than the highest id: the length of an array indexed by id.
static inline size_t pool_id_limit(const Pool *pool) { return pool->entries.count + 1; }

void pool_free(Pool *pool);
