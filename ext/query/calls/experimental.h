// The tree that experimental_flamegraph returns: every node, with Perfetto's four measures.
#pragma once

#include "model/metrics.h"
#include "query/calls/tally.h"

typedef struct {
  bool is_heap;  // the rows of heap_profile_allocation, and not of perf_sample
  bool is_table; // the profile was loaded from that table, and has no other series
  TimeRange times;
  const Numbers *upids; // NULL for all processes
  Text focus;           // empty for none
} ExperimentalQuery;

typedef struct {
  size_t count;
  const CallTree *tree;
  const uint32_t *parent;                               // by row
  uint32_t *node_of_row, *row_of_node, *focused_parent; // NULL without focus, when rows are nodes
  const Profile *samples;                               // has the series that is selected from
  Selected selected;
  Leaves *leaves;
  unsigned decimals;
  int64_t *leaf_sums[NOT_HEAP]; // NULL for zeros: CPU samples fill HEAP_COUNT alone

  // By row, and made when first asked for, as most queries read few columns.
  int64_t *measures[NOT_HEAP][2]; // self, then cumulative
  uint32_t *last_sample;
} ExperimentalTree;

// The profile counts as the rows that an import of it would put in Perfetto's tables.
// Call experimental_free whatever happens.
bool experimental_build(Task *task, IndexedProfile *indexed, const ExperimentalQuery *query,
                        ExperimentalTree *result);
// By row. NULL if it is all zeros, and on failure.
const int64_t *experimental_measure(Task *task, ExperimentalTree *result, HeapRole role,
                                    bool is_cumulative);
// The time of the row's latest selected sample, or NO_NUMBER.
int64_t experimental_latest(Task *task, ExperimentalTree *result, size_t row);
void experimental_free(ExperimentalTree *result);
