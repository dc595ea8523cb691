#include "analysis/preorder.h"

bool preorder_build(Task *task, const uint32_t *parent, size_t count, Preorder *preorder) {
  *preorder = (Preorder){NEW_UNSET(task, uint32_t, count), NEW(task, uint32_t, count)};
  uint32_t *next_free = NEW_UNSET(task, uint32_t, count); // position for a node's next child
  if (task_tick(task, count)) {
    for (size_t node = count; node--;) {
      preorder->size[node]++;
      if (parent[node] != NONE) preorder->size[parent[node]] += preorder->size[node];
    }
    for (uint32_t node = 0, next_root = 0; node < count; node++) {
      uint32_t *position = parent[node] == NONE ? &next_root : &next_free[parent[node]];
      preorder->node[*position] = node;
      next_free[node] = *position + 1;
      *position += preorder->size[node];
    }
  }
  memory_free(next_free);
  return task_ok(task);
}

void preorder_free(Preorder *preorder) {
  memory_free(preorder->node);
  memory_free(preorder->size);
}
