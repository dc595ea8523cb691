// A merge in progress: one row for each distinct stack and origin.
#pragma once

#include "query/merge/metrics.h"

typedef struct {
  uint32_t callsite, origin;
} MergedRow;

// Zeroed, it is empty. Begin every use with merge_resume, and end with merge_free.
typedef struct {
  Builder builder; // holds the stacks, origins and notes
  MergedMetrics metrics;
  VECTOR(MergedRow) rows;
  IntMap row_index;
} Merge;
