// From a chunk's events to samples.
#pragma once

#include "formats/jfr/stacks.h"

// In the order that their metrics are listed in.
typedef enum {
  JFR_CPU,
  JFR_RUNNABLE,
  JFR_CPU_TIME,
  JFR_WALL,
  JFR_TLAB_ALLOCATIONS,
  JFR_SAMPLED_ALLOCATIONS,
  JFR_LIVE_OBJECTS,
  JFR_LOCKS,
  JFR_NATIVE_LOCKS,
  JFR_MALLOCS,
  JFR_SERIES_COUNT
} JfrSeries;

typedef struct {
  Builder *builder;
  JfrChunk *chunk;
  JfrStacks stacks;
  uint32_t series[JFR_SERIES_COUNT]; // NONE until it has a sample
  uint32_t process;
  int64_t end_ns;      // of the chunk before
  IntMap origins;      // by the constants of the thread and the label
  uint32_t last_state; // of an execution sample, with the series that it chose
  JfrSeries last_series;
  int64_t missing_stacks, impossible_events;
} JfrEvents;

void jfr_events_start(JfrEvents *events, Builder *builder, JfrChunk *chunk);
// Reads those of the chunk that is loaded.
bool jfr_events_read(JfrEvents *events);
// Settles what only the whole file can tell: the metrics' names and order, and the problems.
bool jfr_events_finish(JfrEvents *events);
void jfr_events_free(JfrEvents *events);
