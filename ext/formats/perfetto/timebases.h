// What a trace's samples were taken on: a clock, cycles, a tracepoint, allocated bytes. Each such
// timebase is a series. Its first metric counts the samples, and the others are the counters whose
// weights they carry.
#pragma once

#include "model/builder.h"

// A perf event has no unit here, as its samples have no weights.
typedef struct {
  StringId name, unit;
} Counter;

typedef struct {
  StringId name;
  uint32_t series;
  uint32_t weight_column; // among the series' metrics; 0 if no sample has a weight
  int64_t sample_count;   // before any selection, which must not change the default
  int64_t weighted_count;
} Timebase;

// Zeroed, it is empty.
typedef struct {
  VECTOR(Timebase) list;
  IntMap rows;      // by counter
  Pool column_keys; // of a timebase and a follower
  Indices columns;  // by the key's id - 1
} Timebases;

// Each of these three adds what it has not met before, and gives NONE on failure.
uint32_t timebases_find(Builder *builder, Timebases *timebases, Counter counter);
uint32_t timebases_weight_column(Builder *builder, Timebases *timebases, uint32_t timebase,
                                 Counter counter);
uint32_t timebases_follower_column(Builder *builder, Timebases *timebases, uint32_t timebase,
                                   Counter counter);

// Settles the metrics' names and the default, after the last row.
bool timebases_finish(Builder *builder, const Timebases *timebases);
void timebases_free(Timebases *timebases);

// The name that Perfetto gives the timebase of a PerfSampleDefaults message.
StringId perf_timebase_name(Builder *builder, Text defaults);
