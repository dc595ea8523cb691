// The builder's series, metrics and samples.
#include "base/bounds.h"
#include "base/buffer.h"
#include "model/builder.h"
#include "model/decimals.h"
#include "model/metrics.h"
#include "model/series.h"

uint32_t builder_series(Builder *builder, unsigned flags) {
  Profile *profile = builder->profile;
  bool timed = flags & SERIES_TIMED;
  Series series = {.first_metric = (uint32_t)profile->metrics.count,
                   .is_timed = timed && !builder->summary,
                   .is_summed = builder->summary,
                   .is_heap = flags & SERIES_HEAP};
  if (!task_ok(builder->task) ||
      !VECTOR_PUSH(builder->task, &builder->summed, (SummedSeries){.had_times = timed}) ||
      !VECTOR_PUSH(builder->task, &profile->series, series))
    return NONE;
  return (uint32_t)profile->series.count - 1;
}

// Users name a metric in SQL and JSON, so it must be text that survives both.
static StringId printable_string(Builder *builder, Text text) {
  if (!text.data) return NO_STRING;
  Buffer printable = {.task = builder->task};
  buffer_append_printable(&printable, text);
  StringId id = builder_string(builder, buffer_text(&printable));
  buffer_free(&printable);
  return id;
}

uint32_t builder_metric(Builder *builder, Text name, Text unit) {
  Profile *profile = builder->profile;
  if (profile->metrics.count == LIMIT_METRICS)
    task_fail(builder->task, "more metrics than the limit of %d", LIMIT_METRICS);
  Metric metric = {.name = printable_string(builder, name),
                   .unit = printable_string(builder, unit),
                   .series = (uint32_t)profile->series.count - 1};
  if (!task_ok(builder->task) || !VECTOR_PUSH(builder->task, &profile->metrics, metric))
    return NONE;
  profile->series.items[metric.series].metric_count++;
  return (uint32_t)profile->metrics.count - 1;
}

uint32_t builder_heap_series(Builder *builder, unsigned flags) {
  uint32_t series = builder_series(builder, flags | SERIES_HEAP);
  for (HeapRole role = HEAP_SIZE; role < NOT_HEAP; role++)
    builder_metric(builder, text_of(heap_role_name(role)), text_of(heap_role_unit(role)));
  return task_ok(builder->task) ? series : NONE;
}

static bool window_holds(Window window, int64_t ts, bool is_heap) {
  return (window.start == NO_NUMBER || (is_heap ? ts > window.start : ts >= window.start)) &&
         (window.end == NO_NUMBER || (is_heap ? ts <= window.end : ts < window.end));
}

static bool sum_sample(Builder *builder, uint32_t index, int64_t ts, uint32_t callsite,
                       uint32_t origin, const int64_t *values) {
  Task *task = builder->task;
  Profile *profile = builder->profile;
  const Series *series = &profile->series.items[index];
  if (profile->origins.items[origin].cpu != NO_NUMBER ||
      !window_holds(builder->summary->window, ts, series->is_heap))
    return true;
  uint32_t row = int_map_intern(task, &builder->summed.items[index].rows,
                                int_map_pair(callsite, origin), (uint32_t)series->count);
  if (row == NONE) return false;
  if (row == series->count) return series_append(task, profile, index, 0, callsite, origin, values);
  for (uint32_t i = 0; i < series->metric_count; i++) {
    Metric *metric = &profile->metrics.items[series->first_metric + i];
    if (!metric_materialize(task, profile, metric) ||
        !task_add(task, &metric->values[row], values[i]))
      return false;
  }
  return true;
}

bool builder_sample(Builder *builder, uint32_t series, int64_t ts, uint32_t callsite,
                    uint32_t origin, const int64_t *values) {
  if (callsite == NONE)
    callsite = builder_callsite(builder, NONE, builder_named_frame(builder, TEXT("[no stack]")));
  if (!task_tick(builder->task, 1)) return false;
  return builder->summary
             ? sum_sample(builder, series, ts, callsite, origin, values)
             : series_append(builder->task, builder->profile, series, ts, callsite, origin, values);
}

bool builder_align_decimals(Builder *builder, uint32_t index, int64_t *value, unsigned decimals) {
  Task *task = builder->task;
  if (!task_ok(task)) return false;
  Metric *metric = &builder->profile->metrics.items[index];
  unsigned before = metric->decimals;
  metric->decimals = decimals_choose(&metric->magnitude, before, *value, decimals);
  size_t rows = builder->profile->series.items[metric->series].count;
  return (metric->decimals == before ||
          (metric_materialize(task, builder->profile, metric) &&
           decimals_convert(task, metric->values, rows, before, metric->decimals))) &&
         decimals_convert(task, value, 1, decimals, metric->decimals);
}
