// The series and metrics of a perf recording, the same whether it is read as text or as perf.data.
//
// Each event is a series. Its periods are a metric under its name, and its samples are counted by
// `samples`, or by `samples:EVENT` if there are several events. The default metric belongs to the
// event with the most samples. The profile must have no other series.
#pragma once

#include "model/builder.h"

// Start with `{.builder = builder}`.
typedef struct {
  Builder *builder;
  IntMap series_by_name;
  StringId last_name;
  Numbers sample_counts; // by series; before any selection, which must not change the default
} PerfEvents;

// The series of the event with this name, which may be empty, or NONE on failure. The other
// arguments count on the first call for a name. Wait for an event's first sample, so that events
// such as `dummy` leave no trace.
uint32_t perf_events_series(PerfEvents *events, Text name, bool has_periods, bool is_timed);

// As builder_sample. `period` is ignored for an event without periods.
bool perf_events_sample(PerfEvents *events, uint32_t series, int64_t ts, uint32_t callsite,
                        uint32_t origin, int64_t period);

// Settles the names of the counts and the default metric, after the last sample.
bool perf_events_finish(PerfEvents *events);
void perf_events_free(PerfEvents *events);
