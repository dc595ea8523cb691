#include "query/calls/tally.h"

// ---- Sums by leaf.

// A block has this many rows for each leaf, so that block sums take at most a byte for each row.
enum { ROWS_PER_TICK = 1 << 20, BLOCK_ROWS_PER_LEAF = 8, LEAST_BLOCK_ROWS = 1 << 14 };

typedef struct {
  const uint32_t *leaf, *origin;
  const int64_t *values; // NULL if each is 1
  const bool *takes;     // by origin; NULL takes all
} Rows;

// Adds the rows from `row` up to `last`, each times `sign`. The loops do not branch on the origin:
// threads interleave too freely to be predicted.
static void add_rows(Task *task, Rows rows, size_t row, size_t last, int64_t sign, int64_t *sums) {
  const uint32_t *leaf = rows.leaf;
  bool overflows = false;
  while (row < last && task_ok(task)) {
    size_t end = last - row < ROWS_PER_TICK ? last : row + ROWS_PER_TICK;
    task_tick(task, end - row);
    if (rows.values) {
      for (; row < end; row++) {
        int64_t value = rows.values[row] * sign * (!rows.takes || rows.takes[rows.origin[row]]);
        overflows |= __builtin_add_overflow(sums[leaf[row]], value, &sums[leaf[row]]);
      }
    } else if (rows.takes) {
      for (; row < end; row++) sums[leaf[row]] += rows.takes[rows.origin[row]];
    } else {
      for (; row < end; row++) sums[leaf[row]] += sign;
    }
  }
  if (overflows) task_overflow(task);
}

// Where block `index` starts; after the last, where the rows end.
static size_t block_start(const BlockSums *blocks, size_t index, size_t row_count) {
  return index < blocks->block_count ? index * blocks->block_rows : row_count;
}

static void make_block_sums(Task *task, Rows rows, size_t row_count, size_t leaf_count,
                            size_t origin_count, BlockSums *blocks) {
  uint64_t bits = 0;
  for (size_t row = 0; rows.values && row < row_count; row++)
    bits |= (uint64_t)(rows.values[row] < 0 ? ~rows.values[row] : rows.values[row]);
  if (bits >= INT64_MAX / 4 / row_count) return;
  int64_t *sums = NEW(task, int64_t, blocks->block_count * leaf_count);
  bool *has_origin = NEW(task, bool, origin_count);
  for (size_t row = 0; has_origin && row < row_count; row++) has_origin[rows.origin[row]] = true;
  for (size_t i = 0; i < blocks->block_count && task_ok(task); i++) {
    if (i) memcpy(sums + i * leaf_count, sums + (i - 1) * leaf_count, leaf_count * sizeof *sums);
    add_rows(task, rows, block_start(blocks, i, row_count), block_start(blocks, i + 1, row_count),
             1, sums + i * leaf_count);
  }
  if (task_ok(task)) {
    blocks->sums_before = sums;
    blocks->has_origin = has_origin;
  } else {
    memory_free(sums);
    memory_free(has_origin);
  }
}

// The block sums that serve this selection, or NULL. They cost a pass to make, so that waits until
// a second long pass shows that the profile is being asked again.
static const BlockSums *find_block_sums(Task *task, const Profile *profile, Leaves *leaves,
                                        const Selected *selected, uint32_t metric, Rows rows) {
  size_t leaf_count = leaves->node_of_leaf.count,
         row_count = profile->series.items[selected->series].count;
  size_t block_rows = LEAST_BLOCK_ROWS + BLOCK_ROWS_PER_LEAF * leaf_count, at = 0;
  if (selected->end - selected->begin < 2 * block_rows) return NULL;
  while (at < leaves->blocks.count && leaves->blocks.items[at].metric != metric) at++;
  BlockSums fresh = {.metric = metric,
                     .block_rows = block_rows,
                     .block_count = (row_count + block_rows / 2) / block_rows};
  if (at == leaves->blocks.count && !VECTOR_PUSH(task, &leaves->blocks, fresh)) return NULL;
  BlockSums *blocks = &leaves->blocks.items[at];
  rows.takes = NULL;
  if (++blocks->long_passes == 2)
    make_block_sums(task, rows, row_count, leaf_count, profile->origins.count, blocks);
  if (!blocks->sums_before) return NULL;
  for (uint32_t origin = 0; selected->takes_origin && origin < profile->origins.count; origin++)
    if (blocks->has_origin[origin] && !selected->takes_origin[origin]) return NULL;
  return blocks;
}

// Adds all the rows before `bound`, each times `sign`, starting from the nearest block's sums.
static void add_rows_before(Task *task, const BlockSums *blocks, Rows rows, size_t row_count,
                            size_t bound, int64_t sign, int64_t *sums, size_t leaf_count) {
  size_t nearest = (bound + blocks->block_rows / 2) / blocks->block_rows;
  size_t start = block_start(blocks, nearest, row_count);
  for (size_t leaf = 0; nearest && leaf < leaf_count; leaf++)
    sums[leaf] += sign * blocks->sums_before[(nearest - 1) * leaf_count + leaf];
  add_rows(task, rows, start, bound, sign, sums);
  add_rows(task, rows, bound, start, -sign, sums);
}

int64_t *tally_leaves(Task *task, const Profile *profile, Leaves *leaves, const Selected *selected,
                      uint32_t metric) {
  const Series *series = &profile->series.items[selected->series];
  size_t leaf_count = leaves->node_of_leaf.count;
  Rows rows = {leaves->leaf_of_row, series->origin,
               metric == NONE ? NULL : profile->metrics.items[metric].values,
               selected->takes_origin};
  const BlockSums *blocks = find_block_sums(task, profile, leaves, selected, metric, rows);
  int64_t *sums = NEW(task, int64_t, leaf_count);
  if (sums && blocks) {
    rows.takes = NULL;
    add_rows_before(task, blocks, rows, series->count, selected->end, 1, sums, leaf_count);
    add_rows_before(task, blocks, rows, series->count, selected->begin, -1, sums, leaf_count);
  } else if (sums) {
    add_rows(task, rows, selected->begin, selected->end, 1, sums);
  }
  if (task_ok(task)) return sums;
  memory_free(sums);
  return NULL;
}

// ---- Other passes.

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
