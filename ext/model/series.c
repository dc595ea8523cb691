#include "model/series.h"

#include "base/sort.h"

bool series_reserve(Task *task, Profile *profile, uint32_t index, size_t total) {
  Series *series = &profile->series.items[index];
  if (total <= series->capacity) return true;
  size_t capacity = series->capacity;
  if (!vector_grow(task, &series->callsite, &capacity, total, sizeof *series->callsite) ||
      !memory_resize(task, &series->origin, capacity, sizeof *series->origin) ||
      (series->is_timed && !memory_resize(task, &series->ts, capacity, sizeof *series->ts)))
    return false;
  for (uint32_t i = 0; i < series->metric_count; i++) {
    Metric *metric = &profile->metrics.items[series->first_metric + i];
    if (metric->values && !memory_resize(task, &metric->values, capacity, sizeof *metric->values))
      return false;
  }
  series->capacity = capacity;
  return true;
}

bool metric_materialize(Task *task, const Profile *profile, Metric *metric) {
  if (metric->values) return true;
  const Series *series = &profile->series.items[metric->series];
  metric->values = NEW_UNSET(task, int64_t, series->capacity);
  for (size_t row = 0; metric->values && row < series->count; row++) metric->values[row] = 1;
  return metric->values != NULL;
}

bool series_sort(Task *task, Profile *profile, uint32_t index) {
  Series *series = &profile->series.items[index];
  if (!series->is_timed || numbers_ascend(series->ts, series->count)) return true;
  uint32_t *order = sort_by_key(task, series->ts, series->count);
  if (!order) return false;
  series->capacity = series->count;
  column_reorder(task, &series->ts, sizeof *series->ts, order, series->count);
  column_reorder(task, &series->callsite, sizeof *series->callsite, order, series->count);
  column_reorder(task, &series->origin, sizeof *series->origin, order, series->count);
  for (uint32_t i = 0; i < series->metric_count; i++)
    column_reorder(task, &profile->metrics.items[series->first_metric + i].values, sizeof(int64_t),
                   order, series->count);
  memory_free(order);
  return task_ok(task);
}
