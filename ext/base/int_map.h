// An open-addressed table from 64-bit keys to indices. A zeroed map is empty.
#pragma once

#include "base/memory.h"

typedef struct __attribute__((packed, aligned(4))) {
  uint64_t key;
  uint32_t value; // NONE in a free slot
} IntMapSlot;

typedef struct {
  IntMapSlot *slots;
  size_t count, capacity; // the capacity is a power of two
} IntMap;

static inline uint64_t int_map_pair(uint32_t high, uint32_t low) {
  return high * ((uint64_t)1 << 32) | low;
}

static inline size_t int_map_hash(uint64_t key) {
  uint64_t hash = (key ^ key >> 32) * 0x9e3779b97f4a7c15U;
  return (size_t)((hash ^ hash >> 29) * 0xbf58476d1ce4e5b9U >> 32);
}

// Starts to fetch the key's slot from memory, for a look-up that is to come.
static inline __attribute__((always_inline)) void int_map_prefetch(const IntMap *map,
                                                                   uint64_t key) {
  if (map->count) __builtin_prefetch(&map->slots[int_map_hash(key) & (map->capacity - 1)]);
}

// Where the key is, or would go. The map must have slots.
static inline IntMapSlot *int_map_probe(const IntMap *map, uint64_t key) {
  for (size_t at = int_map_hash(key);; at++) {
    IntMapSlot *slot = &map->slots[at & (map->capacity - 1)];
    if (slot->value == NONE || slot->key == key) return slot;
  }
}

// The key's value, or NONE.
static inline uint32_t int_map_get(const IntMap *map, uint64_t key) {
  return map->count ? int_map_probe(map, key)->value : NONE;
}

// Makes room for `total` keys in all.
bool int_map_reserve(Task *task, IntMap *map, size_t total);

// Where the key's value is. For an absent key it is NONE there, and the caller must at once set it
// to something else. NULL on failure.
static inline uint32_t *int_map_place(Task *task, IntMap *map, uint64_t key) {
  if (map->count * 2 >= map->capacity && !int_map_reserve(task, map, map->count + 1)) return NULL;
  IntMapSlot *slot = int_map_probe(map, key);
  if (slot->value == NONE) {
    slot->key = key;
    map->count++;
  }
  return &slot->value;
}

// The key's value; an absent key is added with `fresh`, which is not NONE. NONE on failure.
static inline uint32_t int_map_intern(Task *task, IntMap *map, uint64_t key, uint32_t fresh) {
  uint32_t *value = int_map_place(task, map, key);
  if (value && *value == NONE) *value = fresh;
  return value ? *value : NONE;
}

// Adds the key or replaces its value, which is not NONE.
bool int_map_set(Task *task, IntMap *map, uint64_t key, uint32_t value);
void int_map_free(IntMap *map);
