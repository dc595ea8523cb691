#include "view/paths.h"

#include <string.h>

#include "base/int_map.h"
#include "base/sort.h"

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

bool paths_index(Task *task, const uint32_t *parent, const uint32_t *frame, size_t count,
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

void paths_free(Paths *paths) {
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

uint32_t paths_shared_length(const Paths *paths, uint32_t a, uint32_t b) {
  uint32_t length = paths->length[a];
  skip_shared(paths, &a, &b);
  return a == b || a == NONE ? length : length - paths->length[a];
}

uint32_t paths_climb(const Paths *paths, uint32_t row, uint32_t steps) {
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
uint32_t *paths_sort(Task *task, const Paths *paths, const uint32_t *rows, size_t count) {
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
