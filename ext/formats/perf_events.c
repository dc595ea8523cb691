#include "formats/perf_events.h"

#include "base/buffer.h"

// The name may carry modifiers or terms: `cpu-clock:u`, `task-clock/freq=99/`.
static Text period_unit(Text name) {
  Text event = text_split(&name, ':');
  event = text_split(&event, '/');
  bool is_clock = text_equals(event, TEXT("cpu-clock")) || text_equals(event, TEXT("task-clock"));
  return is_clock ? TEXT("nanoseconds") : TEXT("count");
}

uint32_t perf_events_series(PerfEvents *events, Text name, bool has_periods, bool is_timed) {
  Builder *builder = events->builder;
  if (!name.size) name = TEXT("period");
  if (!text_equals(name, profile_text(builder->profile, events->last_name)))
    events->last_name = builder_string(builder, name);
  if (!task_ok(builder->task)) return NONE;
  uint32_t fresh = (uint32_t)events->sample_counts.count;
  uint32_t series =
      int_map_intern(builder->task, &events->series_by_name, events->last_name, fresh);
  if (series != fresh) return series;
  if (!VECTOR_PUSH(builder->task, &events->sample_counts, 0)) return NONE;

  builder_series(builder, is_timed ? SERIES_TIMED : SERIES_UNTIMED);
  if (has_periods) builder_metric(builder, name, period_unit(name));
  Buffer count_name = {.task = builder->task};
  buffer_append(&count_name, TEXT("samples:"));
  buffer_append(&count_name, name);
  builder_metric(builder, buffer_text(&count_name), TEXT("count"));
  buffer_free(&count_name);
  return task_ok(builder->task) ? series : NONE;
}

bool perf_events_sample(PerfEvents *events, uint32_t series, int64_t ts, uint32_t callsite,
                        uint32_t origin, int64_t period) {
  Builder *builder = events->builder;
  if (!task_ok(builder->task)) return false;
  events->sample_counts.items[series]++;
  bool has_periods = builder->profile->series.items[series].metric_count == 2;
  int64_t values[] = {has_periods ? period : 1, 1};
  return builder_sample(builder, series, ts, callsite, origin, values);
}

bool perf_events_finish(PerfEvents *events) {
  Builder *builder = events->builder;
  Profile *profile = builder->profile;
  const Numbers *counts = &events->sample_counts;
  if (!task_ok(builder->task) || !counts->count) return task_ok(builder->task);
  size_t busiest = 0;
  for (size_t i = 1; i < counts->count; i++)
    if (counts->items[i] > counts->items[busiest]) busiest = i;
  profile->default_metric = profile->series.items[busiest].first_metric;
  if (counts->count == 1)
    profile->metrics.items[profile->metrics.count - 1].name =
        builder_string(builder, TEXT("samples"));
  return task_ok(builder->task);
}

void perf_events_free(PerfEvents *events) {
  int_map_free(&events->series_by_name);
  VECTOR_FREE(&events->sample_counts);
}
