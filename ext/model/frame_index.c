#include "model/frame_index.h"

static FrameSlot *probe(const FrameIndex *index, const FrameSlot *key) {
  for (size_t at = frame_slot_hash(key);; at++) {
    FrameSlot *slot = &index->slots[at & (index->capacity - 1)];
    bool is_equal = slot->address == key->address && slot->name == key->name &&
                    slot->mapping == key->mapping && slot->symbols == key->symbols;
    if (is_equal || slot->row == NONE) return slot;
  }
}

static bool grow(Task *task, FrameIndex *index) {
  FrameIndex grown = *index;
  grown.capacity = index->capacity ? 2 * index->capacity : 16;
  grown.slots = NEW_UNSET(task, FrameSlot, grown.capacity);
  if (!grown.slots) return false;
  memset(grown.slots, 0xff, grown.capacity * sizeof *grown.slots);
  for (size_t i = 0; i < index->capacity; i++)
    if (index->slots[i].row != NONE) *probe(&grown, &index->slots[i]) = index->slots[i];
  memory_free(index->slots);
  *index = grown;
  return true;
}

uint32_t frame_index_intern(Task *task, FrameIndex *index, const FrameSlot *key) {
  if (index->count * 2 >= index->capacity && !grow(task, index)) return NONE;
  FrameSlot *slot = probe(index, key);
  if (slot->row == NONE) {
    *slot = *key;
    index->count++;
  }
  return slot->row;
}

void frame_index_free(FrameIndex *index) {
  memory_free(index->slots);
  pool_free(&index->symbols);
  *index = (FrameIndex){0};
}
