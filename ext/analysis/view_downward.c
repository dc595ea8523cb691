#include "analysis/view_amounts.h"
#include "analysis/view_merge.h"

// Where no rows can merge, the branches are the rows that have something to show.
static void copy_rows(Task *task, const SkeletonSource *source, Skeleton *skeleton) {
  const Forest *forest = source->forest;
  const uint32_t *parent = forest->parent;
  const bool *counts = source->filtered->counts;
  bool *needed = NEW(task, bool, forest->count);
  if (!needed) return;
  size_t total = 0;
  for (size_t row = forest->count; row-- > 0;) {
    bool is_needed = needed[row] | (counts[row] & !amount_is_zero(source->presence, row));
    needed[row] = is_needed;
    total += is_needed;
    if (parent[row] != NONE) needed[parent[row]] |= is_needed;
  }
  uint32_t *branch = skeleton->downward;
  if (trie_reserve(task, &skeleton->branches, total))
    for (size_t row = 0; row < forest->count; row++)
      if (needed[row])
        branch[row] =
            trie_append(task, &skeleton->branches, parent[row] == NONE ? NONE : branch[parent[row]],
                        forest->frame[row]);
  memory_free(needed);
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
    copy_rows(task, source, skeleton);
  else
    merge_rows(task, source, skeleton);
  const bool *counts = source->filtered->counts;
  for (size_t row = 0; row < count; row++) branch[row] = counts[row] ? branch[row] : NONE;
  skeleton->downward_count = skeleton->branches.count;
  return task_tick(task, count);
}

void skeleton_free(Skeleton *skeleton) {
  trie_free(&skeleton->branches);
  VECTOR_FREE(&skeleton->upward_lengths);
  memory_free(skeleton->caller);
  memory_free(skeleton->downward);
  memory_free(skeleton->upward);
  *skeleton = (Skeleton){0};
}
