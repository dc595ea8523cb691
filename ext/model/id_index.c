#include "model/id_index.h"

#include <inttypes.h>

static bool list_id(Task *task, IdIndex *index, int64_t id) {
  uint32_t row = (uint32_t)index->ids.count;
  if (int_map_intern(task, &index->rows, (uint64_t)id, row) != row)
    return task_fail(task, "duplicate id %" PRId64, id);
  return VECTOR_PUSH(task, &index->ids, id);
}

bool id_index_add(Task *task, IdIndex *index, int64_t id) {
  if (!index->count) index->first = id;
  if (index->ids.count || (uint64_t)id - (uint64_t)index->first != index->count) {
    for (size_t row = index->ids.count; row < index->count; row++)
      if (!list_id(task, index, (int64_t)((uint64_t)index->first + row))) return false;
    if (!list_id(task, index, id)) return false;
  }
  return ++index->count < NONE / 2 || task_out_of_memory(task);
}

void id_index_free(IdIndex *index) {
  memory_free(index->ids.items);
  int_map_free(&index->rows);
  *index = (IdIndex){0};
}
