// The columns of a series and its metrics, kept in step.
#pragma once

#include "model/profile.h"

// Makes room for `total` rows in all.
bool series_reserve(Task *task, Profile *profile, uint32_t series, size_t total);

// Gives a metric whose values are all 1 a column that says so.
bool metric_materialize(Task *task, const Profile *profile, Metric *metric);

// Adds a row, with one value for each metric.
static inline bool series_append(Task *task, Profile *profile, uint32_t index, int64_t ts,
                                 uint32_t callsite, uint32_t origin, const int64_t *values) {
  Series *series = &profile->series.items[index];
  size_t row = series->count;
  if (row == series->capacity && !series_reserve(task, profile, index, row + 1)) return false;
  for (uint32_t i = 0; i < series->metric_count; i++) {
    Metric *metric = &profile->metrics.items[series->first_metric + i];
    if (!metric->values && values[i] == 1) continue;
    if (!metric->values && !metric_materialize(task, profile, metric)) return false;
    metric->values[row] = values[i];
  }
  if (series->is_timed) series->ts[row] = ts;
  series->callsite[row] = callsite;
  series->origin[row] = origin;
  series->count++;
  return true;
}

// Puts the rows in order of time. Rows of one time keep their order.
bool series_sort(Task *task, Profile *profile, uint32_t series);
