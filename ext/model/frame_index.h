// Finds a frame by what it was made from. A merge asks this for every frame of every input, so the
// whole key lies in the slot, and a look-up waits for memory only once. A zeroed index is empty.
#pragma once

#include "model/profile.h"

typedef struct {
  uint64_t address;
  StringId name;
  uint32_t mapping;
  StringId symbols; // their bytes, in FrameIndex.symbols
  uint32_t row;     // NONE in a free slot
} FrameSlot;

typedef struct {
  FrameSlot *slots;
  size_t count, capacity; // the capacity is a power of two
  Pool symbols;
} FrameIndex;

static inline size_t frame_slot_hash(const FrameSlot *key) {
  return int_map_hash(key->address * 0x9e3779b97f4a7c15U +
                      int_map_pair(key->symbols ^ key->mapping << 16, key->name));
}

// Starts to fetch the key's slot from memory, for a look-up that is to come.
static inline __attribute__((always_inline)) void frame_index_prefetch(const FrameIndex *index,
                                                                       const FrameSlot *key) {
  if (index->count) __builtin_prefetch(&index->slots[frame_slot_hash(key) & (index->capacity - 1)]);
}

// The row of the frame with this key; a new key is added with its own. NONE on failure.
uint32_t frame_index_intern(Task *task, FrameIndex *index, const FrameSlot *key);
void frame_index_free(FrameIndex *index);
