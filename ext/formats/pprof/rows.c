#include "formats/pprof/rows.h"

// For each origin, the first one that differs from it in nothing but the CPU.
static uint32_t *origins_without_cpus(Task *task, const Profile *profile) {
  uint32_t *first = NEW_UNSET(task, uint32_t, profile->origins.count);
  IntMap seen = {0};
  for (uint32_t i = 0; first && i < profile->origins.count && task_tick(task, 1); i++) {
    Origin origin = profile->origins.items[i];
    first[i] = int_map_intern(task, &seen, int_map_pair(origin.thread, origin.labels), i);
  }
  int_map_free(&seen);
  return first;
}

static bool add_row(Task *task, SummedRows *summed, SummedRow row, size_t width) {
  Numbers *values = &summed->values;
  if (!VECTOR_RESERVE(task, values, values->count + width)) return false;
  memset(values->items + values->count, 0, width * sizeof *values->items);
  values->count += width;
  return VECTOR_PUSH(task, &summed->rows, row);
}

static void sum_series(Task *task, const Profile *profile, uint32_t index, const uint32_t *origins,
                       SummedRows *summed) {
  const Series *series = &profile->series.items[index];
  if (!series->metric_count) return;
  const Metric *metrics = &profile->metrics.items[series->first_metric];
  IntMap seen = {0};
  if (!series->is_timed && !series->is_summed) int_map_reserve(task, &seen, series->count + 1);
  for (size_t i = 0; i < series->count && task_tick(task, series->metric_count); i++) {
    SummedRow row = {series->callsite[i], origins[series->origin[i]], index,
                     (uint32_t)summed->values.count};
    uint32_t first =
        series->is_summed
            ? row.first_value
            : int_map_intern(task, &seen, int_map_pair(row.callsite, row.origin), row.first_value);
    if (first == NONE) break;
    if (first == row.first_value && !add_row(task, summed, row, series->metric_count)) break;
    for (uint32_t m = 0; m < series->metric_count; m++)
      task_add(task, &summed->values.items[first + m], metric_value(&metrics[m], i));
  }
  int_map_free(&seen);
}

// A counting sort: each subtree gets a run of places, its children's first and then its own.
static bool order_by_tree(Task *task, const Trie *tree, SummedRows *summed) {
  const SummedRow *rows = summed->rows.items;
  summed->order = NEW_UNSET(task, uint32_t, summed->rows.count);
  uint32_t *place = summed->order ? NEW(task, uint32_t, tree->count) : NULL;
  if (!place) return false;
  for (size_t i = 0; i < summed->rows.count; i++) place[rows[i].callsite]++;
  for (size_t node = tree->count; node--;)
    if (tree->parent[node] != NONE) place[tree->parent[node]] += place[node];
  uint32_t next_root = 0;
  for (size_t node = 0; node < tree->count; node++) {
    uint32_t *next = tree->parent[node] == NONE ? &next_root : &place[tree->parent[node]];
    uint32_t size = place[node];
    place[node] = *next;
    *next += size;
  }
  for (uint32_t i = 0; i < summed->rows.count; i++) summed->order[place[rows[i].callsite]++] = i;
  memory_free(place);
  return task_tick(task, tree->count);
}

bool summed_rows_collect(Task *task, const Profile *profile, SummedRows *summed) {
  uint32_t *origins = origins_without_cpus(task, profile);
  for (uint32_t i = 0; origins && i < profile->series.count && task_ok(task); i++)
    sum_series(task, profile, i, origins, summed);
  memory_free(origins);
  return task_ok(task) && order_by_tree(task, &profile->callsites, summed);
}

void summed_rows_free(SummedRows *summed) {
  memory_free(summed->rows.items);
  memory_free(summed->values.items);
  memory_free(summed->order);
}
