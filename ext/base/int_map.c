#include "base/int_map.h"

#include <string.h>

bool int_map_reserve(Task *task, IntMap *map, size_t total) {
  if (total * 2 <= map->capacity) return true;
  IntMap grown = {.count = map->count, .capacity = 16};
  while (grown.capacity < total * 2) grown.capacity *= 2;
  grown.slots = NEW_UNSET(task, IntMapSlot, grown.capacity);
  if (!grown.slots) return false;
  memset(grown.slots, 0xff, grown.capacity * sizeof *grown.slots);
  for (size_t i = 0; i < map->capacity; i++)
    if (map->slots[i].value != NONE) *int_map_probe(&grown, map->slots[i].key) = map->slots[i];
  memory_free(map->slots);
  *map = grown;
  return true;
}

bool int_map_set(Task *task, IntMap *map, uint64_t key, uint32_t value) {
  uint32_t *place = int_map_place(task, map, key);
  if (place) *place = value;
  return place != NULL;
}

void int_map_free(IntMap *map) {
  memory_free(map->slots);
  *map = (IntMap){0};
}
