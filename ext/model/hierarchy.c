#include <inttypes.h>

#include "model/hierarchy.h"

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

#define WAITING (NONE - 1) // for its ancestors to be placed

static bool reorder(Task *task, const IdIndex *ids, Hierarchy *hierarchy) {
  const uint32_t *parent_row = hierarchy->parent;
  uint32_t *position = memory_nones(task, ids->count);
  uint32_t *parent = NEW_UNSET(task, uint32_t, ids->count);
  hierarchy->order = NEW_UNSET(task, uint32_t, ids->count);
  uint32_t placed = 0;
  for (uint32_t row = 0; row < ids->count && task_tick(task, 1); row++) {
    uint32_t above = row, waiting = 0;
    for (; above != NONE && position[above] == NONE; above = parent_row[above], waiting++)
      position[above] = WAITING;
    if (above != NONE && position[above] == WAITING) {
      task_fail(task, "the row with id %" PRId64 " is its own ancestor (a cycle)",
                id_index_id(ids, above));
      break;
    }
    for (uint32_t at = row, to = placed + waiting; at != above; at = parent_row[at]) {
      position[at] = --to;
      hierarchy->order[to] = at;
      parent[to] = to > placed ? to - 1 : above == NONE ? NONE : position[above];
    }
    placed += waiting;
  }
  memory_free(position);
  memory_free(hierarchy->parent);
  hierarchy->parent = parent;
  return task_ok(task);
}

bool parents_first(Task *task, const IdIndex *ids, const int64_t *parent_ids,
                   Hierarchy *hierarchy) {
  *hierarchy = (Hierarchy){.parent = NEW_UNSET(task, uint32_t, ids->count)};
  if (!hierarchy->parent) return false;
  bool in_order = true;
  for (uint32_t row = 0; row < ids->count; row++) {
    hierarchy->parent[row] = NONE;
    if (parent_ids[row] == NO_NUMBER) continue;
    hierarchy->parent[row] = id_index_row(ids, parent_ids[row]);
    if (hierarchy->parent[row] == NONE)
      return task_fail(task, "the row with id %" PRId64 " has the missing parent_id %" PRId64,
                       id_index_id(ids, row), parent_ids[row]);
    in_order = in_order && hierarchy->parent[row] < row;
  }
  return task_tick(task, ids->count) && (in_order || reorder(task, ids, hierarchy));
}

void hierarchy_free(Hierarchy *hierarchy) {
  memory_free(hierarchy->order);
  memory_free(hierarchy->parent);
  *hierarchy = (Hierarchy){0};
}
