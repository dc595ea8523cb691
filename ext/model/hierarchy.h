// Rows that have ids, and name their parents by id, in any order: as users and other tools keep
// trees in tables. This turns them into indices, with parents first.
#pragma once

#include "base/int_map.h"

// Ids that count up by one, the usual case, take no memory.
typedef struct {
  size_t count;
  int64_t first;
  Numbers ids; // by row; empty while the ids count up
  IntMap rows;
} IdIndex;

// Gives the id the next row. An id that is there already is an error that names it.
bool id_index_add(Task *task, IdIndex *index, int64_t id);

// The id's row, or NONE.
static inline uint32_t id_index_row(const IdIndex *index, int64_t id) {
  if (index->ids.count) return int_map_get(&index->rows, (uint64_t)id);
  uint64_t row = (uint64_t)id - (uint64_t)index->first;
  return row < index->count ? (uint32_t)row : NONE;
}

static inline int64_t id_index_id(const IdIndex *index, uint32_t row) {
  return index->ids.count ? index->ids.items[row] : (int64_t)((uint64_t)index->first + row);
}

void id_index_free(IdIndex *index);

typedef struct {
  uint32_t *order;  // by position: the given row; NULL if no row had to move
  uint32_t *parent; // by position: the parent's position, or NONE
} Hierarchy;

// Rows keep their order, except that ancestors move ahead of the first row that needs them.
// A root's parent id is NO_NUMBER. A missing parent or a cycle is an error that names the row's id.
// Call hierarchy_free whatever happens.
bool parents_first(Task *task, const IdIndex *ids, const int64_t *parent_ids, Hierarchy *hierarchy);
void hierarchy_free(Hierarchy *hierarchy);
