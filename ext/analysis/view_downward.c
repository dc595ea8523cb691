#include "analysis/view_merge.h"

// Where no rows can merge, they are the branches.
static void borrow_rows(const Forest *forest, Skeleton *skeleton) {
  skeleton->is_borrowed = true;
  skeleton->branches = (Trie){.count = forest->count,
                              .parent = (uint32_t *)forest->parent,
                              .key = (uint32_t *)forest->frame};
  for (uint32_t row = 0; row < forest->count; row++) skeleton->downward[row] = row;
}

// Rows that show nothing make branches too, since the order of creation breaks ties.
static void merge_rows(Task *task, const SkeletonSource *source, Skeleton *skeleton) {
  const Forest *forest = source->forest;
  uint32_t *branch = skeleton->downward;
  // Few of a merged forest's rows merge again, and growing by steps touches thrice the memory.
  if (forest->is_merged) trie_reserve(task, &skeleton->branches, forest->count);
  for (uint32_t row = 0; row < forest->count && task_tick(task, 1); row++) {
    uint32_t parent = forest->parent[row], frame = forest->frame[row];
    uint32_t above = parent == NONE ? NONE : branch[parent];
    if (source->filtered->kept[row] != row)
      branch[row] = above;
    else if (source->pivots && source->pivots[frame])
      branch[row] = trie_child(task, &skeleton->branches, NONE, frame);
    else if (above != NONE || !source->pivots)
      branch[row] = trie_child(task, &skeleton->branches, above, frame);
  }
}

bool skeleton_merge_downward(Task *task, const SkeletonSource *source, Skeleton *skeleton) {
  size_t count = source->forest->count;
  uint32_t *branch = skeleton->downward = memory_nones(task, count);
  if (!branch) return false;
  if (source->forest->is_merged && !source->hides_frames && !source->pivots)
    borrow_rows(source->forest, skeleton);
  else
    merge_rows(task, source, skeleton);
  const bool *counts = source->filtered->counts;
  for (size_t row = 0; row < count; row++) branch[row] = counts[row] ? branch[row] : NONE;
  skeleton->downward_count = skeleton->branches.count;
  return task_tick(task, count);
}

void skeleton_free(Skeleton *skeleton) {
  if (!skeleton->is_borrowed) trie_free(&skeleton->branches);
  VECTOR_FREE(&skeleton->upward_lengths);
  memory_free(skeleton->caller);
  memory_free(skeleton->downward);
  memory_free(skeleton->upward);
  *skeleton = (Skeleton){0};
}
