#include "formats/perf_data/stack_batch.h"

bool stack_batch_place(Task *task, StackBatch *batch, StackLanes *lanes, Trie *callsites) {
  // Copies, so that no cache line is shared with the thread that reads.
  Trie tree = *callsites;
  const StackBatch own = *batch;
  for (size_t i = 0; i < own.stacks.count && task_ok(task); i++) {
    BatchedStack *stack = &own.stacks.items[i];
    Indices *path = &lanes->callsites[stack->lane];
    if (!VECTOR_RESERVE(task, path, (size_t)stack->kept_depth + stack->frame_count)) break;
    uint32_t callsite = stack->kept_depth ? path->items[stack->kept_depth - 1] : NONE;
    for (uint32_t at = 0; at < stack->frame_count && task_tick(task, 1); at++)
      path->items[stack->kept_depth + at] = callsite =
          trie_child(task, &tree, callsite, own.frames.items[stack->first_frame + at]);
    stack->callsite = callsite;
  }
  *callsites = tree;
  return task_ok(task);
}

void stack_batch_free(StackBatch *batch) {
  VECTOR_FREE(&batch->stacks);
  VECTOR_FREE(&batch->frames);
}

void stack_lanes_free(StackLanes *lanes) {
  for (size_t i = 0; i < STACK_LANES; i++) VECTOR_FREE(&lanes->callsites[i]);
}
