#include "view/branches.h"

#include "view/amounts.h"
#include "view/paths.h"

// ---- The downward half.

// Where no rows can merge, they are the branches.
static void borrow_rows(const Forest *forest, Branches *branches) {
  branches->is_borrowed = true;
  branches->tree = (Trie){.count = forest->count,
                          .parent = (uint32_t *)forest->parent,
                          .key = (uint32_t *)forest->frame};
  for (uint32_t row = 0; row < forest->count; row++) branches->downward[row] = row;
}

// Rows that show nothing make branches too, since the order of creation breaks ties.
static void merge_rows(Task *task, const BranchSource *source, Branches *branches) {
  const Forest *forest = source->forest;
  uint32_t *branch = branches->downward;
  // Few of a merged forest's rows merge again, and growing by steps touches thrice the memory.
  if (forest->is_merged) trie_reserve(task, &branches->tree, forest->count);
  for (uint32_t row = 0; row < forest->count && task_tick(task, 1); row++) {
    uint32_t parent = forest->parent[row], frame = forest->frame[row];
    uint32_t above = parent == NONE ? NONE : branch[parent];
    if (source->filtered->kept[row] != row)
      branch[row] = above;
    else if (source->pivots && source->pivots[frame])
      branch[row] = trie_child(task, &branches->tree, NONE, frame);
    else if (above != NONE || !source->pivots)
      branch[row] = trie_child(task, &branches->tree, above, frame);
  }
}

bool branches_merge_downward(Task *task, const BranchSource *source, Branches *branches) {
  size_t count = source->forest->count;
  uint32_t *branch = branches->downward = memory_nones(task, count);
  if (!branch) return false;
  if (source->forest->is_merged && !source->hides_frames && !source->pivots)
    borrow_rows(source->forest, branches);
  else
    merge_rows(task, source, branches);
  const bool *counts = source->filtered->counts;
  for (size_t row = 0; row < count; row++) branch[row] = counts[row] ? branch[row] : NONE;
  branches->downward_count = branches->tree.count;
  return task_tick(task, count);
}

void branches_free(Branches *branches) {
  if (!branches->is_borrowed) trie_free(&branches->tree);
  VECTOR_FREE(&branches->upward_lengths);
  memory_free(branches->caller);
  memory_free(branches->downward);
  memory_free(branches->upward);
  *branches = (Branches){0};
}

// ---- The upward half.
// Reversed paths are merged without walking each of them, which would be quadratic under recursion:
// once the paths are sorted, what neighbours share tells where the merged tree forks.

// A place where paths part or end.
typedef struct {
  uint32_t parent; // the fork before it
  uint32_t depth;
  uint32_t branch; // that leads here
} Fork;

typedef struct {
  Indices anchors; // the rows that start a path, in order of creation
  Paths paths;
  Fork *forks;   // the first is at depth 0, before every path
  uint32_t *end; // by anchor: the fork where its path ends
} Reversal;

// Each of these leave in anchor_of[row] the anchor whose path carries the row's values.
static void anchor_at_pivots(Task *task, const BranchSource *source, Indices *anchors,
                             uint32_t *anchor_of) {
  const Forest *forest = source->forest;
  for (uint32_t row = 0; row < forest->count; row++) {
    if (source->pivots[forest->frame[row]] && source->filtered->kept[row] == row) {
      anchor_of[row] = (uint32_t)anchors->count;
      if (!VECTOR_PUSH(task, anchors, row)) return;
    } else if (forest->parent[row] != NONE) {
      anchor_of[row] = anchor_of[forest->parent[row]];
    }
  }
}

static void anchor_at_values(Task *task, const BranchSource *source, Indices *anchors,
                             uint32_t *anchor_of) {
  const uint32_t *kept = source->filtered->kept;
  size_t count = source->forest->count;
  for (size_t row = 0; row < count; row++)
    if (source->filtered->counts[row] && !amount_is_zero(source->presence, row))
      anchor_of[kept[row]] = 0;
  for (uint32_t row = 0; row < count; row++) {
    if (kept[row] != row) {
      if (kept[row] != NONE) anchor_of[row] = anchor_of[kept[row]];
    } else if (anchor_of[row] != NONE) {
      anchor_of[row] = (uint32_t)anchors->count;
      if (!VECTOR_PUSH(task, anchors, row)) return;
    }
  }
}

static void anchor_as_listed(Task *task, const BranchSource *source, Indices *anchors,
                             uint32_t *anchor_of) {
  const Indices *listed = source->forest->valued_rows;
  for (size_t i = 0; i < listed->count; i++) {
    if (!source->filtered->counts[listed->items[i]]) continue;
    anchor_of[listed->items[i]] = (uint32_t)anchors->count;
    if (!VECTOR_PUSH(task, anchors, listed->items[i])) return;
  }
}

static bool find_forks(Task *task, Reversal *reversal) {
  const uint32_t *rows = reversal->anchors.items;
  size_t count = reversal->anchors.count;
  uint32_t *order = paths_sort(task, &reversal->paths, rows, count);
  Fork *forks = reversal->forks = NEW_UNSET(task, Fork, 2 * count + 1);
  uint32_t *end = reversal->end = NEW_UNSET(task, uint32_t, count);
  bool ready = order && forks && end;
  if (ready) forks[0] = (Fork){NONE, 0, NONE};
  uint32_t fork_count = 1, at = 0;
  for (size_t i = 0; ready && i < count && task_tick(task, 4); i++) {
    uint32_t row = rows[order[i]], length = reversal->paths.length[row];
    uint32_t shared = i ? paths_shared_length(&reversal->paths, rows[order[i - 1]], row) : 0;
    uint32_t beyond = 0;
    for (; forks[at].depth > shared; at = forks[at].parent) beyond = at;
    if (forks[at].depth < shared) {
      forks[fork_count] = (Fork){at, shared, NONE};
      at = forks[beyond].parent = fork_count++;
    }
    if (length > shared) {
      forks[fork_count] = (Fork){at, length, NONE};
      at = fork_count++;
    }
    end[order[i]] = at;
  }
  memory_free(order);
  return ready && task_ok(task);
}

// Each path in turn creates the branches that no earlier one has.
static bool create_branches(Task *task, const Reversal *reversal, Branches *branches) {
  Fork *forks = reversal->forks;
  Indices fresh = {0};
  for (size_t i = 0; i < reversal->anchors.count && task_tick(task, 4); i++) {
    for (uint32_t at = reversal->end[i]; at && forks[at].branch == NONE; at = forks[at].parent)
      if (!VECTOR_PUSH(task, &fresh, at)) break;
    uint32_t row = reversal->anchors.items[i], climbed = 0;
    while (fresh.count && task_ok(task)) {
      Fork *fork = &forks[fresh.items[--fresh.count]];
      Fork before = forks[fork->parent];
      row = paths_climb(&reversal->paths, row, before.depth - climbed);
      climbed = before.depth;
      if (VECTOR_PUSH(task, &branches->upward_lengths, fork->depth - before.depth))
        fork->branch = trie_append(task, &branches->tree, before.branch, row);
    }
  }
  VECTOR_FREE(&fresh);
  return task_ok(task);
}

bool branches_merge_upward(Task *task, const BranchSource *source, Branches *branches) {
  const Forest *forest = source->forest;
  uint32_t *caller = branches->caller = NEW_UNSET(task, uint32_t, forest->count);
  uint32_t *target = branches->upward = memory_nones(task, forest->count);
  if (!caller || !target) return false;
  for (size_t row = 0; row < forest->count; row++)
    caller[row] = forest->parent[row] == NONE ? NONE : source->filtered->kept[forest->parent[row]];

  Reversal reversal = {0};
  if (source->pivots)
    anchor_at_pivots(task, source, &reversal.anchors, target);
  else if (forest->valued_rows)
    anchor_as_listed(task, source, &reversal.anchors, target);
  else
    anchor_at_values(task, source, &reversal.anchors, target);
  if (task_tick(task, forest->count) &&
      paths_index(task, caller, forest->frame, forest->count, &reversal.anchors, &reversal.paths) &&
      find_forks(task, &reversal) && create_branches(task, &reversal, branches))
    for (size_t row = 0; row < forest->count; row++)
      if (target[row] != NONE)
        target[row] =
            source->filtered->counts[row] ? reversal.forks[reversal.end[target[row]]].branch : NONE;
  VECTOR_FREE(&reversal.anchors);
  paths_free(&reversal.paths);
  memory_free(reversal.forks);
  memory_free(reversal.end);
  return task_ok(task);
}
