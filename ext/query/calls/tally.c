#include "query/calls/tally.h"

enum { ROWS_PER_TICK = 1 << 20 };

static size_t block_end(const Selected *selected, size_t start) {
  return selected->end - start < ROWS_PER_TICK ? selected->end : start + ROWS_PER_TICK;
}

// The loops below do not branch on the origin: threads interleave too freely to be predicted.
int64_t *tally_leaves(Task *task, const Profile *profile, const Leaves *leaves,
                      const Selected *selected, uint32_t metric) {
  int64_t *sums = NEW(task, int64_t, leaves->node_of_leaf.count);
  const int64_t *values = metric == NONE ? NULL : profile->metrics.items[metric].values;
  const uint32_t *leaf = leaves->leaf_of_row;
  const uint32_t *origin = profile->series.items[selected->series].origin;
  const bool *takes = selected->takes_origin;
  bool overflows = false;
  for (size_t row = selected->begin; row < selected->end && task_poll(task);) {
    size_t end = block_end(selected, row);
    if (values) {
      for (; row < end; row++) {
        int64_t value = values[row] * (!takes || takes[origin[row]]);
        overflows |= __builtin_add_overflow(sums[leaf[row]], value, &sums[leaf[row]]);
      }
    } else if (takes) {
      for (; row < end; row++) sums[leaf[row]] += takes[origin[row]];
    } else {
      for (; row < end; row++) sums[leaf[row]]++;
    }
  }
  if (overflows) task_overflow(task);
  if (task_ok(task)) return sums;
  memory_free(sums);
  return NULL;
}

uint32_t *tally_last_rows(Task *task, const Profile *profile, const Leaves *leaves,
                          const Selected *selected) {
  uint32_t spare = (uint32_t)leaves->node_of_leaf.count; // takes the rows that are not selected
  uint32_t *last = memory_nones(task, (size_t)spare + 1);
  const uint32_t *origin = profile->series.items[selected->series].origin;
  for (size_t row = selected->begin; last && row < selected->end; row++) {
    uint32_t mask = 0U - selected_takes(selected, origin[row]);
    last[(leaves->leaf_of_row[row] & mask) | (spare & ~mask)] = (uint32_t)row;
  }
  return last;
}

bool tally_total(Task *task, const Profile *profile, const Selected *selected, uint32_t metric,
                 int64_t *total) {
  const int64_t *values = metric == NONE ? NULL : profile->metrics.items[metric].values;
  const uint32_t *origin = profile->series.items[selected->series].origin;
  *total = 0;
  for (size_t row = selected->begin; row < selected->end && task_tick(task, 1); row++)
    task_add(task, total, (values ? values[row] : 1) * selected_takes(selected, origin[row]));
  return task_ok(task);
}

bool tally_ancestors(Task *task, const uint32_t *parent, size_t count, int64_t *values) {
  bool overflows = false;
  for (size_t node = count; node--;)
    if (parent[node] != NONE)
      overflows |=
          __builtin_add_overflow(values[parent[node]], values[node], &values[parent[node]]);
  return overflows ? task_overflow(task) : task_tick(task, count);
}

bool tally_magnitude(Task *task, int64_t *sum, int64_t term) {
  return (term >= 0 || task_multiply(task, &term, -1)) && task_add(task, sum, term);
}
