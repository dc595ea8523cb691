// From the events of each chunk to the profile's samples and metrics.
#pragma once

#include "formats/jfr/events.h"
#include "formats/jfr/stacks.h"

// Where the events of a group go. A sample of a runnable thread is in two series.
typedef struct {
  uint32_t stack; // the constant
  uint32_t callsite;
  struct {
    uint32_t series, origin; // the series is NONE for none
  } places[2];
} JfrTarget;

typedef struct {
  Builder *builder;
  JfrChunk *chunk;
  JfrStacks stacks;
  uint32_t series[JFR_SERIES_COUNT]; // NONE until it has a sample
  uint32_t process;
  int64_t end_ns;            // of the chunk before
  IntMap origins;            // by the constants of the thread and the label
  VECTOR(JfrTarget) targets; // by group
  int64_t missing_stacks, impossible_events;
} JfrSamples;

void jfr_samples_start(JfrSamples *samples, Builder *builder);
bool jfr_samples_add(JfrSamples *samples, JfrChunk *chunk, const JfrEvents *events);
// Settles what only the whole file can tell: the metrics' names and order, and the problems.
bool jfr_samples_finish(JfrSamples *samples);
void jfr_samples_free(JfrSamples *samples);
