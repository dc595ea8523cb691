// Goes through a chunk's events, and lists those that are samples. It looks no constant up and
// needs no builder, so it can run beside the work on the chunk before.
#pragma once

#include "formats/jfr/chunk.h"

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

// How the events of one type are read.
typedef struct {
  const char *name;
  JfrSeries series; // for JFR_CPU, the state of the thread may choose another
  JfrRole weight, label, thread;
} JfrKind;

// The events that have one type, stack, thread and label.
typedef struct {
  uint64_t stack, thread, label; // as the events have them
  uint32_t type;
  uint32_t offset; // in the chunk, of the fields of the first
  int64_t count, weight;
} JfrGroup;

typedef struct {
  int64_t ts, weight;
  uint32_t group;
} JfrRow;

// Start zeroed, but for `keeps_rows`.
typedef struct {
  bool keeps_rows;
  VECTOR(JfrKind) kinds; // by type; those that are no samples have no name
  VECTOR(JfrGroup) groups;
  IntMap groups_by_hash;
  VECTOR(JfrRow) rows;
  uint32_t jvm_type, jvm_offset; // of the fields of JVMInformation; 0 if there is none
  int64_t lost_samples, impossible_events;
} JfrEvents;

// Replaces those of the chunk before.
bool jfr_events_list(JfrEvents *events, const JfrChunk *chunk);
void jfr_events_free(JfrEvents *events);
