// Turns rows that name their parents by id, in any order, into a forest with parents first.
#pragma once

#include "model/id_index.h"
#include "model/profile.h"

typedef struct {
  uint32_t *order;  // by position: the given row; NULL if no row had to move
  uint32_t *parent; // by position: the parent's position, or NONE
} Hierarchy;

// Rows keep their order, except that ancestors move ahead of the first row that needs them.
// A root's parent id is NO_NUMBER. A missing parent or a cycle is an error that names the row's id.
// Call hierarchy_free whatever happens.
bool parents_first(Task *task, const IdIndex *ids, const int64_t *parent_ids, Hierarchy *hierarchy);
void hierarchy_free(Hierarchy *hierarchy);
