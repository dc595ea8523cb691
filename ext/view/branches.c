#include "view/branches.h"

#include "base/sort.h"
#include "view/amounts.h"

// ---- The downward half.

void branches_borrow_rows(const Forest *forest, Branches *branches) {
  branches->is_borrowed = true;
  branches->tree = (Trie){.count = forest->count,
                          .parent = (uint32_t *)forest->parent,
                          .key = (uint32_t *)forest->frame};
  branches->downward_count = forest->count;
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
  const bool *counts = source->filtered->counts;
  uint32_t *branch = branches->downward = NEW_UNSET(task, uint32_t, count);
  if (!branch) return false;
  if (source->forest->is_merged && !source->hides_frames && !source->pivots) {
    branches_borrow_rows(source->forest, branches);
    for (uint32_t row = 0; row < count; row++) branch[row] = counts[row] ? row : NONE;
  } else {
    memset(branch, 0xff, count * sizeof *branch);
    merge_rows(task, source, branches);
    for (size_t row = 0; row < count; row++) branch[row] = counts[row] ? branch[row] : NONE;
  }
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

// ---- Paths from rows up to their roots, compared in time that does not grow with their length.

// For each row, the run of a fixed number of rows that starts there and leads towards the root.
// Two runs have the same name exactly if they have the same frames, so one comparison skips a run.
typedef struct {
  const uint32_t *name;  // by the run's first row
  const uint32_t *after; // the row that follows the run, or NONE
} Runs;

enum { RUN_GROWTH_BITS = 4, RUN_LEVELS = 8 };

typedef struct {
  Runs levels[RUN_LEVELS]; // runs of 1, 16, 256, ... rows; the first is borrowed
  unsigned level_count;
  uint32_t *length; // by row
} Paths;

// Walking is cheaper than naming runs, unless paths go beyond WALKED_LENGTH by more than
// WALKED_PER_ROW steps for each row of the forest.
enum { WALKED_LENGTH = 256, WALKED_PER_ROW = 4 };

// Turns runs into runs of twice the length. Children go first, as they read their ancestors.
static bool double_runs(Task *task, uint32_t *name, uint32_t *after, size_t count) {
  IntMap names = {0};
  for (size_t row = count; row-- > 0 && task_tick(task, 1);) {
    uint32_t half = after[row];
    uint64_t halves = int_map_pair(name[row], half == NONE ? NONE : name[half]);
    name[row] = int_map_intern(task, &names, halves, (uint32_t)names.count);
    if (half != NONE) after[row] = after[half];
  }
  int_map_free(&names);
  return task_ok(task);
}

static bool add_level(Task *task, Paths *paths, size_t count) {
  const Runs *shorter = &paths->levels[paths->level_count - 1];
  uint32_t *name = NEW_UNSET(task, uint32_t, count), *after = NEW_UNSET(task, uint32_t, count);
  paths->levels[paths->level_count++] = (Runs){name, after};
  if (!name || !after) return false;
  memcpy(name, shorter->name, count * sizeof *name);
  memcpy(after, shorter->after, count * sizeof *after);
  for (unsigned i = 0; i < RUN_GROWTH_BITS; i++)
    if (!double_runs(task, name, after, count)) return false;
  return true;
}

// Parents come first. `starts` are the rows whose paths will be compared.
// Call paths_free whatever happens.
static bool paths_index(Task *task, const uint32_t *parent, const uint32_t *frame, size_t count,
                        const Indices *starts, Paths *paths) {
  uint32_t *length = NEW_UNSET(task, uint32_t, count), longest = 0;
  *paths = (Paths){.levels = {{frame, parent}}, .level_count = 1, .length = length};
  if (!length) return false;
  for (size_t row = 0; row < count; row++)
    length[row] = parent[row] == NONE ? 1 : length[parent[row]] + 1;
  uint64_t excess = 0;
  for (size_t i = 0; i < starts->count; i++) {
    uint32_t steps = length[starts->items[i]];
    if (steps > longest) longest = steps;
    if (steps > WALKED_LENGTH) excess += steps - WALKED_LENGTH;
  }
  if (excess > (uint64_t)count * WALKED_PER_ROW)
    while (longest >>= RUN_GROWTH_BITS)
      if (!add_level(task, paths, count)) return false;
  return task_tick(task, count);
}

static void paths_free(Paths *paths) {
  for (unsigned level = 1; level < paths->level_count; level++) {
    memory_free((void *)paths->levels[level].name);
    memory_free((void *)paths->levels[level].after);
  }
  memory_free(paths->length);
  *paths = (Paths){0};
}

// Moves both rows past the frames that their paths share, or until they meet.
static void skip_shared(const Paths *paths, uint32_t *a, uint32_t *b) {
  uint32_t left = *a, right = *b;
  for (unsigned level = paths->level_count; level-- > 0;) {
    Runs runs = paths->levels[level];
    while (left != right && left != NONE && right != NONE && runs.name[left] == runs.name[right]) {
      left = runs.after[left];
      right = runs.after[right];
    }
  }
  *a = left;
  *b = right;
}

// How many frames the paths of two rows have in common at their start.
static uint32_t paths_shared_length(const Paths *paths, uint32_t a, uint32_t b) {
  uint32_t length = paths->length[a];
  skip_shared(paths, &a, &b);
  return a == b || a == NONE ? length : length - paths->length[a];
}

// The row that many steps nearer to the root.
static uint32_t paths_climb(const Paths *paths, uint32_t row, uint32_t steps) {
  for (unsigned level = paths->level_count; level-- > 0;)
    for (uint32_t run = 1U << level * RUN_GROWTH_BITS; steps >= run; steps -= run)
      row = paths->levels[level].after[row];
  return row;
}

typedef struct {
  const Paths *paths;
  const uint32_t *rows;
} Sorting;

static int compare_paths(const void *context, uint32_t first, uint32_t second) {
  const Sorting *sorting = context;
  uint32_t a = sorting->rows[first], b = sorting->rows[second];
  skip_shared(sorting->paths, &a, &b);
  if (a == b) return 0;
  const uint32_t *frame = sorting->paths->levels[0].name;
  return a == NONE || (b != NONE && frame[a] < frame[b]) ? -1 : 1;
}

// The first two frames are sorted as numbers, which leaves small groups to compare.
// Indices into `rows`, in the dictionary order of their paths. The caller frees them.
static uint32_t *paths_sort(Task *task, const Paths *paths, const uint32_t *rows, size_t count) {
  int64_t *keys = NEW_UNSET(task, int64_t, count);
  if (!keys) return NULL;
  Runs single = paths->levels[0];
  for (size_t i = 0; i < count; i++) {
    uint32_t second = single.after[rows[i]];
    keys[i] =
        (int64_t)int_map_pair(single.name[rows[i]], second == NONE ? 0 : single.name[second] + 1);
  }
  uint32_t *order = sort_by_key(task, keys, count);
  Sorting sorting = {paths, rows};
  for (size_t start = 0, end = 0; order && start < count && task_tick(task, 1); start = end) {
    while (end < count && keys[order[end]] == keys[order[start]]) end++;
    if (end - start > 1) sort_indices(task, order + start, end - start, compare_paths, &sorting);
  }
  memory_free(keys);
  if (task_ok(task)) return order;
  memory_free(order);
  return NULL;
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

// The next three functions list the anchors. They set anchor_of[row] to the position in that list
// of the anchor whose path carries the row's values.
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
